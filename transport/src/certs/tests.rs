use std::fs;

use super::*;

#[test]
fn a_second_run_adds_nodes_under_the_same_ca() {
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str| read(&dir.path().join(name)).unwrap();
    issue(&dir, ["a"]).unwrap();
    let key = file("a/node.key");
    let created: Vec<_> = issue(&dir, ["a", "b"]).unwrap().iter().map(|node| node.created).collect();
    assert_eq!(created, [false, true]);
    assert_eq!(file("a/node.key"), key);
    assert_eq!(file("a/ca.crt"), file("b/ca.crt"));
    assert!(!dir.path().join("b").join(CA_KEY).exists());
}

#[cfg(unix)]
#[test]
fn keys_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let dir = tempfile::tempdir().unwrap();
    issue(&dir, ["a"]).unwrap();
    for key in ["ca.key", "a/node.key"] {
        assert_eq!(fs::metadata(dir.path().join(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn one_bad_name_stops_the_run_before_it_writes() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["", "..", "../x", "a/b", "a\\b", ".hidden", "CA.key", &"n".repeat(65)] {
        assert!(matches!(issue(&dir, ["good", name]), Err(CertError::Name(_))), "{name}");
    }
    assert!(is_vacant(dir.path()).unwrap());
}

#[test]
fn a_ca_without_its_key_is_not_replaced() {
    let dir = tempfile::tempdir().unwrap();
    issue(&dir, ["a"]).unwrap();
    assert!(matches!(issue(dir.path().join("a"), ["b"]), Err(CertError::NoCaKey(_))));
}

#[test]
fn a_lone_node_keeps_its_certificate_and_reports_a_missing_file() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("data/certs");
    assert_eq!(Identity::load_or_create(&dir).unwrap(), Identity::load_or_create(&dir).unwrap());
    fs::remove_file(dir.join(NODE_CERT)).unwrap();
    assert!(Identity::load_or_create(&dir).err().unwrap().to_string().contains(NODE_CERT));
}

#[test]
fn renewing_retires_the_former_certificate_and_revoking_spares_later_ones() {
    let dir = tempfile::tempdir().unwrap();
    let (cluster, names, later) = (Cluster(dir.path()), ["a".to_owned()], SystemTime::now() + DEFAULT_VALIDITY);
    let load = |name| Identity::load(dir.path().join(name)).unwrap();
    let is_trusted = |node: &Identity| load("b").verify_member(&node.certified.cert[0], &[], UnixTime::now()).is_ok();
    issue(&dir, ["a", "b"]).unwrap();
    let first = load("a");
    cluster.renew(&names, later).unwrap();
    let second = load("a");
    assert_eq!([&first, &second].map(is_trusted), [false, true]);

    cluster.revoke(&names).unwrap();
    assert_eq!(cluster.list().unwrap().iter().map(|node| node.is_revoked).collect::<Vec<_>>(), [true, false]);
    cluster.renew(&names, later).unwrap();
    assert_eq!([&first, &second, &load("a")].map(is_trusted), [false, false, true]);
    assert!(matches!(cluster.revoke(&["c".to_owned()]), Err(CertError::UnknownNode { .. })));
}

#[test]
fn revoking_a_node_covers_the_certificates_of_its_deleted_folders() {
    for is_issued_again in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let load = |name| Identity::load(dir.path().join(name)).unwrap();
        issue(&dir, ["a", "b"]).unwrap();
        let mut had = vec![load("a")];
        fs::remove_dir_all(dir.path().join("a")).unwrap();
        if is_issued_again {
            issue(&dir, ["a"]).unwrap();
            had.push(load("a"));
        }
        Cluster(dir.path()).revoke(&["a".to_owned()]).unwrap();
        for node in had {
            let verdict = load("b").verify_member(&node.certified.cert[0], &[], UnixTime::now());
            assert_eq!(verdict, Err(CertificateError::Revoked.into()));
        }
        assert!(!load("b").is_revoked && (!is_issued_again || load("a").is_revoked));
    }
}

#[test]
fn revoking_a_node_covers_what_the_first_release_left_in_the_folder() {
    let dir = tempfile::tempdir().unwrap();
    let (cluster, names) = (Cluster(dir.path()), ["a".to_owned()]);
    let load = |name| Identity::load(dir.path().join(name)).unwrap();
    issue(&dir, ["a", "b"]).unwrap();
    let first = load("a");
    fs::rename(dir.path().join(".issued"), dir.path().join(".replaced")).unwrap();
    fs::remove_dir_all(dir.path().join("a")).unwrap();
    issue(&dir, ["a"]).unwrap();
    let second = load("a");
    fs::remove_dir_all(dir.path().join(".issued")).unwrap();

    cluster.renew(&names, SystemTime::now() + DEFAULT_VALIDITY).unwrap();
    cluster.revoke(&names).unwrap();
    for node in [first, second] {
        assert!(load("b").verify_member(&node.certified.cert[0], &[], UnixTime::now()).is_err());
    }
}

#[test]
fn a_revocation_list_that_cannot_be_read_is_an_error() {
    let dir = tempfile::tempdir().unwrap();
    issue(&dir, ["a"]).unwrap();
    fs::write(dir.path().join("a").join(REVOKED), "cut sh").unwrap();
    assert!(Identity::load(dir.path().join("a")).unwrap_err().to_string().contains(REVOKED));
}

use std::io;
use std::path::Path;

use super::*;

/// Splits the first file, with `env` set from outside.
fn split(files: &[(&str, &str)]) -> Result<Vec<Batch>, String> {
    let mut splitter = Splitter::new(|name: &str, _: &Path| {
        let (path, text) = files.iter().find(|(path, _)| *path == name).ok_or(io::Error::other("missing"))?;
        Ok(Included { path: path.into(), bytes: text.as_bytes().to_vec() })
    });
    splitter.set_variable("env", "two\nlines");
    splitter.split(Path::new(files[0].0), files[0].1).map_err(|error| error.to_string())
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn a_mark_or_a_name_gives_the_encoding() {
    let saved = "PRINT 'чай €'\r\nGO\r\n";
    let marked = format!("\u{feff}{saved}");
    for (bytes, label) in [
        (saved.as_bytes().to_vec(), ""),
        (marked.as_bytes().to_vec(), ""),
        (marked.as_bytes().to_vec(), "windows-1251"),
        (utf16(&marked, u16::to_le_bytes), ""),
        (utf16(&marked, u16::to_be_bytes), ""),
        (utf16(saved, u16::to_be_bytes), "utf-16be"),
        (b"PRINT '\xF7\xE0\xE9 \x88'\rGO\r".to_vec(), "windows-1251"),
    ] {
        let text = decode(&bytes, Encoding::for_label(label.as_bytes()));
        assert_eq!(text.unwrap(), "PRINT 'чай €'\nGO\n", "{bytes:?}");
    }
    assert_eq!(decode(b"", None).unwrap(), "");
    assert_eq!(decode(b"'\0'", Encoding::for_label(b"utf-8")).unwrap(), "'\0'");
}

#[test]
fn any_other_file_is_refused_at_its_line() {
    for (bytes, line, encoding) in [
        (&b"-- \xEF\xBF\xBD\r\n\r\nPRINT '\xF7\xE0\xE9'\r\n"[..], 3, "UTF-8"),
        (b"a\rb\xC3", 2, "UTF-8"),
        (&utf16("a\nb", u16::to_le_bytes), 1, "UTF-8"),
        (b"\xFF\xFEa\0\n\0b", 2, "UTF-16LE"),
        (b"\xFF\xFE\0\0a\0\0\0", 1, "UTF-16LE"),
    ] {
        assert_eq!(decode(bytes, None), Err(DecodeError { line, encoding }), "{bytes:?}");
    }
}

#[test]
fn a_batch_names_the_databases_that_it_uses() {
    let script = "use a; PRINT 'USE b' -- USE c\nSELECT FROM OPTION (USE HINT ('d')) USE [e]]f] USE \"g\"";
    assert_eq!(split(&[("main", script)]).unwrap()[0].databases_used(), ["a", "e]f", "g"]);
}

#[test]
fn scripts_split_into_batches() {
    // Each batch is shown as first line, count and text.
    for (script, expected) in [
        ("a\nGO\nb", &["1 x1 a\n", "3 x1 b\n"][..]),
        ("a\r\n\t go  3 -- thrice\r\nb\r\nGo;\r\n", &["1 x3 a\n", "3 x1 b\n"]),
        ("a\nGO--c\nb\nGO /* c */\nGO\n-- only a comment\nGO", &["1 x1 a\n", "3 x1 b\n"]),
        ("a\nGO /* c\nGO\n*/ b", &["1 x1 a\n", "2 x1 /* c\nGO\n*/ b\n"]),
        ("GOTO x\ngo_on:\nGO x", &["1 x1 GOTO x\ngo_on:\nGO x\n"]),
        ("'it''s\nGO\n:r x\n'", &["1 x1 'it''s\nGO\n:r x\n'\n"]),
        ("[a]]\nGO\n]", &["1 x1 [a]]\nGO\n]\n"]),
        ("/* /* */\nGO\n*/ a -- it's\nGO\nb", &["1 x1 /* /* */\nGO\n*/ a -- it's\n", "5 x1 b\n"]),
        ("/* never closed\nGO", &["1 x1 /* never closed\nGO\n"]),
        (":setvar N 2\n:SETVAR t \"a \"\"b\"\"\" -- c\n'$(T)'\nGO $(n)", &["3 x2 'a \"b\"'\n"]),
        (":setvar env \"\"\n:setvar b $(env)x\n$(b) $(1 + 2) -- $(unset)", &["3 x1 x $(1 + 2) -- $(unset)\n"]),
    ] {
        let batches = split(&[("main", script)]).unwrap();
        let shown: Vec<_> = batches.iter().map(|b| format!("{} x{} {}", b.start.line, b.repeat, b.text)).collect();
        assert_eq!(shown, expected, "{script}");
    }
}

#[test]
fn lines_are_traced_through_includes_and_variables() {
    let main = "a\n:setvar dir lib\n:r $(dir)/\"my part\"\n$(env)\ne";
    let batches = split(&[("main", main), ("lib/my part", "b\nGO\nc\n")]).unwrap();
    let origins = |batch: &Batch| -> Vec<String> {
        batch.text.lines().zip(1..).map(|(text, line)| format!("{text} {}", batch.locate(line))).collect()
    };
    assert_eq!(origins(&batches[0]), ["a main:1", "b lib/my part:1"]);
    assert_eq!(origins(&batches[1]), ["c lib/my part:3", "two main:4", "lines main:4", "e main:5"]);
}

#[test]
fn an_order_ends_the_batch_before_it() {
    let steps = |script| {
        Splitter::new(load_from_disk).steps(Path::new("x"), script, Order::ALL).map_err(|error| error.to_string())
    };
    let shown = |step| match step {
        Step::Batch(batch) => batch.text,
        Step::Order(order, at) => format!("{order:?} at {}", at.line),
    };
    let all: Vec<_> = steps(":CONNECT a -- first\nx\n:cut a b\n:eventually 5\ny\nGO\n:kill b")
        .unwrap()
        .into_iter()
        .map(shown)
        .collect();
    assert_eq!(
        all,
        [
            r#"Connect("a") at 1"#,
            "x\n",
            r#"Cut("a", "b") at 3"#,
            "Eventually(Some(5)) at 4",
            "y\n",
            r#"Kill("b") at 7"#
        ]
    );
    assert_eq!(steps("\n:cut a A").unwrap_err(), "x:2: this line should read :cut NAME OTHER");
}

#[test]
fn on_error_holds_from_its_batch_on() {
    let batches = split(&[("main", "a\nGO\n:on error exit\nb\nGO\nc\nGO\nd\n:ON ERROR IGNORE")]).unwrap();
    let actions: Vec<_> = batches.iter().map(|batch| batch.on_error).collect();
    assert_eq!(actions, [None, Some(OnError::Exit), Some(OnError::Exit), Some(OnError::Ignore)]);
}

#[test]
fn faults_name_their_file_and_line() {
    for (script, expected) in [
        ("\n'$(nope)'", "main:2: the variable $(nope) has no value"),
        (":setvar env\n$(env)", "main:2: the variable $(env) has no value"),
        (":setvar a two words", "main:1: this line should read :setvar"),
        (":setvar a \"open", "main:1: this line should read :setvar"),
        (":on error retry", "main:1: this line should read :on error"),
        ("a\nGO 0", "main:2: this line should read GO"),
        (":connect other", "main:1: the sqlcmd directive :connect is not supported"),
        ("!! dir", "main:1: the sqlcmd directive !! is not supported"),
        (":r", "main:1: this line should read :r"),
        (":r absent", "main:1: cannot read absent: missing"),
        (":r back", "back:2: main includes itself"),
    ] {
        let error = split(&[("main", script), ("back", "\n:r main")]).unwrap_err();
        assert!(error.starts_with(expected), "{script}: {error}");
    }
}

#[test]
fn endless_includes_are_stopped() {
    // Each file has a new name, so none is a cycle.
    let error_with = |text_at_depth: fn(usize) -> &'static str| {
        let loader = |name: &str, including: &Path| {
            let path = including.join(name);
            Ok(Included { bytes: text_at_depth(path.iter().count()).into(), path })
        };
        Splitter::new(loader).split(Path::new("x"), ":r x").unwrap_err().kind
    };
    assert!(matches!(error_with(|_| ":r x"), ScriptErrorKind::IncludedTooDeeply));
    let fan_out = |depth| if depth < 12 { ":r x\n:r x\n:r x\n:r x" } else { "" };
    assert!(matches!(error_with(fan_out), ScriptErrorKind::TooLarge));
}

#[test]
fn the_disk_loader_looks_beside_the_including_file() {
    let including = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/main.sql");
    assert!(load_from_disk("script\\tests.rs", &including).unwrap().path.ends_with("src/script/tests.rs"));
    assert_eq!(load_from_disk("absent.sql", &including).unwrap_err().kind(), io::ErrorKind::NotFound);
}

//! Reading and writing PEM files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{CA_KEY, CertError, NODE_KEY};

pub fn is_vacant(dir: &Path) -> Result<bool, CertError> {
    match fs::read_dir(dir) {
        Ok(mut entries) => Ok(entries.next().is_none()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(at(dir)(error)),
    }
}

/// Writes a file durably, and whole or not at all. A key is readable only by its owner.
pub fn write(dir: &Path, name: &str, pem: &str) -> Result<(), CertError> {
    let path = dir.join(name);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = if [CA_KEY, NODE_KEY].contains(&name) { 0o600 } else { 0o644 };
            file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        }
        file.write_all(pem.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        sync_dir(dir)
    };
    write().map_err(at(&path))
}

pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

pub fn read(path: &Path) -> Result<String, CertError> {
    fs::read_to_string(path).map_err(at(path))
}

pub fn read_if_present(path: &Path) -> Result<Option<String>, CertError> {
    path.try_exists().map_err(at(path))?.then(|| read(path)).transpose()
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, CertError> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    certificates.ok().filter(|found| !found.is_empty()).ok_or_else(|| unusable(path, "certificate"))
}

pub fn at(path: &Path) -> impl FnOnce(io::Error) -> CertError {
    move |cause| CertError::File { path: path.to_owned(), cause }
}

pub fn unusable(path: &Path, expected: &'static str) -> CertError {
    CertError::Content { path: path.to_owned(), expected }
}

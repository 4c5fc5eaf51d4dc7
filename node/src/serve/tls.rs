//! The flags that say how SQL and HTTP connections are encrypted.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use duologue_tds::{ServerTls, TlsPolicy};
use duologue_transport::certs::{CA_CERT, NODE_CERT, NODE_KEY};

#[derive(clap::Args)]
pub struct TlsArgs {
    /// Whether SQL clients must encrypt [default: optional if --sql is on loopback, else required]
    #[arg(long, value_name = "WHEN")]
    sql_tls: Option<When>,

    /// Whether --http speaks HTTPS, with the certificate that SQL clients are shown [default: false on loopback, else true]
    #[arg(long, value_name = "BOOL")]
    http_tls: Option<bool>,

    /// The certificate that SQL clients are shown, then any intermediate ones (PEM) [default: the node's own]
    #[arg(long, value_name = "FILE")]
    sql_cert: Option<PathBuf>,

    /// The key of --sql-cert (PEM)
    #[arg(long, value_name = "FILE")]
    sql_key: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    Optional,
    Required,
}

impl TlsArgs {
    pub fn policy(&self, listener: SocketAddr) -> TlsPolicy {
        match self.sql_tls {
            Some(When::Optional) => TlsPolicy::Optional,
            None if listener.ip().to_canonical().is_loopback() => TlsPolicy::Optional,
            Some(When::Required) | None => TlsPolicy::Required,
        }
    }

    pub fn covers_http(&self, listener: SocketAddr) -> bool {
        self.http_tls.unwrap_or(!listener.ip().to_canonical().is_loopback())
    }

    /// `certs` is the node's own folder of certificates.
    pub fn load(&self, listener: SocketAddr, certs: &Path) -> Result<ServerTls> {
        self.check_pair()?;
        let certificate = self.sql_cert.clone().unwrap_or_else(|| certs.join(NODE_CERT));
        let key = self.sql_key.clone().unwrap_or_else(|| certs.join(NODE_KEY));
        Ok(ServerTls::load(&certificate, &key, self.policy(listener))?)
    }

    /// Not left to clap, since one of the two may be a flag and the other in the configuration file.
    fn check_pair(&self) -> Result<()> {
        ensure!(self.sql_cert.is_some() == self.sql_key.is_some(), "--sql-cert and --sql-key must be given together");
        Ok(())
    }

    pub fn check_files(&self) -> Result<()> {
        self.check_pair()?;
        if let Some((certificate, key)) = self.sql_cert.as_ref().zip(self.sql_key.as_ref()) {
            ServerTls::load(certificate, key, TlsPolicy::Required)?;
        }
        Ok(())
    }

    /// For the lines that a starting node prints.
    pub fn describe(&self, listener: SocketAddr, certs: &Path) -> String {
        let policy = match self.policy(listener) {
            TlsPolicy::Optional => "optional",
            TlsPolicy::Required => "required",
        };
        match &self.sql_cert {
            Some(certificate) => format!("{policy}, with the certificate {}", certificate.display()),
            None => format!("{policy}, under the CA {}", certs.join(CA_CERT).display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_optional_unless_told() {
        let policy = |sql_tls, listener: &str| {
            TlsArgs { sql_tls, http_tls: None, sql_cert: None, sql_key: None }.policy(listener.parse().unwrap())
        };
        for loopback in ["127.0.0.1:1433", "[::1]:1433"] {
            assert_eq!(policy(None, loopback), TlsPolicy::Optional);
            assert_eq!(policy(Some(When::Required), loopback), TlsPolicy::Required);
        }
        for open in ["0.0.0.0:1433", "[::]:1433", "192.0.2.1:1433"] {
            assert_eq!(policy(None, open), TlsPolicy::Required);
            assert_eq!(policy(Some(When::Optional), open), TlsPolicy::Optional);
        }
    }
}

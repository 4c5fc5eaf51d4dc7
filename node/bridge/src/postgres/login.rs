//! Connecting to PostgreSQL. Off this machine, its certificate is always checked.

use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{Error, Result};

/// A peer that has vanished is given up after about this long.
const PATIENCE: Duration = Duration::from_secs(15);

/// A role's own settings must not cut the bridge off, or let a crash undo what it has settled. The server's keep-alives free
/// the locks of a bridge whose machine has gone.
const SETTINGS: &str = "
    SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;
    SET default_transaction_isolation = 'read committed';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; SET tcp_user_timeout = 15000;
    SELECT pg_catalog.set_config('synchronous_commit', 'on', false) WHERE pg_catalog.current_setting('synchronous_commit') = 'off'";

#[derive(Clone)]
pub struct PostgresLogin {
    config: Config,
    tls: MakeRustlsConnect,
}

pub(crate) struct Connection {
    pub client: Client,
    /// For each notification, and for the end of the connection.
    pub news: Arc<Notify>,
    driver: AbortHandle,
}

impl PostgresLogin {
    /// `password` is for a URL that has none.
    pub fn new(url: &str, password: Option<String>) -> Result<Self> {
        let (url, root_file) = without_libpq_options(url);
        // The parser's error quotes the text, and so perhaps the password.
        let mut config: Config = url.parse().map_err(|_| Error::NotAUrl)?;
        match (is_local(&config), config.get_ssl_mode()) {
            (true, SslMode::Prefer) if root_file.is_none() => config.ssl_mode(SslMode::Disable),
            (true, SslMode::Disable) => &mut config,
            (false, SslMode::Disable) => return Err(Error::TlsDisabled),
            _ => config.ssl_mode(SslMode::Require),
        };
        if let (Some(password), None) = (password, config.get_password()) {
            config.password(password);
        }
        config.application_name("duologue bridge").target_session_attrs(TargetSessionAttrs::ReadWrite);
        config
            .keepalives_idle(PATIENCE / 3)
            .keepalives_interval(PATIENCE / 5)
            .tcp_user_timeout(PATIENCE)
            .connect_timeout(PATIENCE);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match root_file.filter(|file| file != "system") {
            Some(file) => CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect)
                .map_err(|error| Error::Roots(error.into()))?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let tls = tls
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        let (client, mut socket) = self.config.connect(self.tls.clone()).await?;
        let news = Arc::new(Notify::new());
        let teller = news.clone();
        let driver = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|task| socket.poll_message(task)).await {
                if let AsyncMessage::Notification(_) = message {
                    teller.notify_one();
                }
            }
            drop(socket);
            teller.notify_one();
        });
        let connection = Connection { client, news, driver: driver.abort_handle() };
        let is_fit = "SELECT pg_catalog.current_setting('server_version_num')::integer >= 140000 AND pg_catalog.getdatabaseencoding() = 'UTF8'";
        if !connection.client.query_one(is_fit, &[]).await?.get::<_, bool>(0) {
            return Err(Error::UnfitDatabase);
        }
        connection.client.batch_execute(SETTINGS).await?;
        Ok(connection)
    }
}

/// Otherwise it would stay open, with its locks, until a running statement ends.
impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

/// tokio-postgres knows neither `sslrootcert`, whose value this gives, nor the modes that verify.
fn without_libpq_options(url: &str) -> (String, Option<String>) {
    let Some((start, query)) = url.rsplit_once('?').filter(|(_, query)| !query.contains('@')) else {
        return (url.to_owned(), None);
    };
    let (mut kept, mut root_file) = (Vec::new(), None);
    for option in query.split('&') {
        match option.split_once('=') {
            Some(("sslrootcert", file)) => root_file = Some(percent_decode_str(file).decode_utf8_lossy().into_owned()),
            Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
            _ => kept.push(option),
        }
    }
    (format!("{start}?{}", kept.join("&")), root_file)
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear() {
        let mode = |url| PostgresLogin::new(url, None).ok().map(|login| login.config.get_ssl_mode());
        for url in ["postgres://a@127.0.0.1/b", "postgres://a@[::1]/b?sslmode=disable", "host=/run/postgresql user=a"] {
            assert_eq!(mode(url), Some(SslMode::Disable), "{url}");
        }
        for url in [
            "postgres://a@db.example/b",
            "postgres://a@localhost,db.example/b?sslmode=prefer",
            "postgres://a@localhost/b?hostaddr=192.0.2.1",
            "postgres://a@localhost/b?sslmode=verify-full&sslrootcert=system",
        ] {
            assert_eq!(mode(url), Some(SslMode::Require), "{url}");
        }
        assert_eq!(mode("postgres://a@db.example/b?sslmode=disable"), None);
    }

    #[test]
    fn no_part_of_a_bad_url_is_quoted() {
        for url in ["postgres://a@localhost/b?password=hun&ter2=1", "password=hun ter2=1"] {
            let error = PostgresLogin::new(url, None).err().unwrap().to_string();
            assert!(!error.contains("ter2"), "{error}");
        }
    }
}

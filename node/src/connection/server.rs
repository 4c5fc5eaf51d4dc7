//! A running node, and how to log in to it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use duologue_tds::Trust;
use duologue_tds::client::{Client, ClientError};

use crate::password;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// The flags that go with `--server`.
#[derive(clap::Args)]
pub struct AccessArgs {
    /// The login at --server. Its password is DUOLOGUE_SA_PASSWORD for `sa`, or else DUOLOGUE_PASSWORD, or is asked for
    #[arg(long, value_name = "NAME", default_value = password::USER, requires = "server")]
    login: String,

    /// Encrypt, and check the certificate of --server against the CAs in this file (PEM)
    #[arg(long, value_name = "FILE", requires = "server")]
    ca: Option<PathBuf>,

    /// Take any certificate from --server, as is done on loopback. Whoever can intercept the connection gets the password
    #[arg(long, requires = "server", conflicts_with = "ca")]
    trust_server_certificate: bool,
}

impl AccessArgs {
    pub fn to(&self, address: &str) -> Result<Server> {
        let (trust, password) = (self.trust_in(address)?, password::from_environment_or_prompt(&self.login)?);
        Ok(Server { address: address.to_owned(), trust, login: self.login.clone(), password })
    }

    /// The same login at another address.
    pub fn beside(&self, Server { login, password, .. }: &Server, address: String) -> Result<Server> {
        Ok(Server { trust: self.trust_in(&address)?, address, login: login.clone(), password: password.clone() })
    }

    fn trust_in(&self, address: &str) -> Result<Trust> {
        Ok(match &self.ca {
            Some(file) => Trust::authority(file, host_of(address))?,
            None if self.trust_server_certificate => Trust::Anyone,
            None => Trust::Loopback,
        })
    }
}

pub struct Server {
    pub address: String,
    pub trust: Trust,
    pub login: String,
    pub password: String,
}

fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _port)| host).trim_matches(['[', ']'])
}

impl Server {
    pub fn host(&self) -> &str {
        host_of(&self.address)
    }

    pub async fn connect(&self, database: Option<&str>) -> Result<Client> {
        let Self { address, trust, login, password } = self;
        match tokio::time::timeout(LOGIN_TIMEOUT, Client::connect_trusting(address, trust, login, password, database))
            .await
        {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(error @ ClientError::Untrusted)) => {
                Err(anyhow!("cannot log in to {address}: {error}; give --ca FILE, or --trust-server-certificate"))
            }
            Ok(Err(error)) => Err(anyhow!("cannot log in to {address}: {error}")),
            Err(_) => Err(anyhow!("cannot log in to {address}: no answer in {} s", LOGIN_TIMEOUT.as_secs())),
        }
    }
}

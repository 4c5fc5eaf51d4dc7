//! A session through tiberius, a stock driver.

use std::io;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use futures_util::future::select_ok;
pub use tiberius::error::Error as SqlError;
use tiberius::{AuthMethod, Client, Config, EncryptionLevel, FromSqlOwned, Row};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};

use crate::{PATIENCE, wait_for};

pub struct Sql(Client<Compat<TcpStream>>);

impl Sql {
    pub async fn connect(address: SocketAddr, password: &str) -> Result<Self, SqlError> {
        match Self::connect_directly(address, password).await {
            Err(SqlError::Routing { host, port }) => {
                Self::connect_directly((host.parse::<IpAddr>().map_err(io::Error::other)?, port).into(), password).await
            }
            outcome => outcome,
        }
    }

    /// Takes the first of a set's members that lets it in, as a driver does with `MultiSubnetFailover`.
    pub async fn connect_to_any(addresses: &[SocketAddr], password: &str) -> Result<Self, SqlError> {
        let attempts = addresses.iter().map(|address| Box::pin(Self::connect(*address, password)));
        select_ok(attempts).await.map(|(sql, _)| sql)
    }

    /// A member that does not lead gives [`SqlError::Routing`].
    pub async fn connect_directly(address: SocketAddr, password: &str) -> Result<Self, SqlError> {
        let mut config = Config::new();
        config.authentication(AuthMethod::sql_server("sa", password));
        config.encryption(EncryptionLevel::NotSupported);
        config.command_timeout(Some(PATIENCE));
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Client::connect(config, socket.compat_write()).await.map(Self)
    }

    pub async fn run(&mut self, batch: &str) -> Result<(), SqlError> {
        self.rows(batch).await.map(drop)
    }

    /// Reads nothing more of the batch's first result until `meanwhile` is done.
    pub async fn run_stalling(&mut self, batch: &str, meanwhile: impl Future<Output = ()>) -> Result<(), SqlError> {
        let results = self.0.simple_query(batch).await?;
        meanwhile.await;
        results.into_results().await.map(drop)
    }

    /// The first cell of each row, leaving out NULLs.
    pub async fn column<T: FromSqlOwned>(&mut self, batch: &str) -> Result<Vec<T>, SqlError> {
        let cells = self.rows(batch).await?.into_iter().filter_map(|row| row.into_iter().next());
        cells.filter_map(|cell| T::from_sql_owned(cell).transpose()).collect()
    }

    /// For a batch whose columns are all text. NULL is empty.
    pub async fn texts(&mut self, batch: &str) -> Result<Vec<Vec<String>>, SqlError> {
        let text = |cell| String::from_sql_owned(cell).map(Option::unwrap_or_default);
        self.rows(batch).await?.into_iter().map(|row| row.into_iter().map(text).collect()).collect()
    }

    /// The one cell of a batch that gives one row.
    pub async fn value<T: FromSqlOwned>(&mut self, batch: &str) -> Result<T> {
        let mut cells = self.column(batch).await?;
        ensure!(cells.len() == 1, "{} values came from: {batch}", cells.len());
        Ok(cells.remove(0))
    }

    /// `source` is what follows FROM.
    pub async fn count(&mut self, source: &str) -> Result<i32> {
        self.value(&format!("SELECT COUNT(*) FROM {source}")).await
    }

    pub async fn wait_for_count(&mut self, source: &str, expected: i32) -> Result<()> {
        wait_for(&format!("{expected} rows in {source}"), async || {
            let count = self.count(source).await?;
            ensure!(count == expected, "there are {count}");
            Ok(())
        })
        .await
    }

    /// Until some message in the transmission queue has a status with these words.
    pub async fn wait_for_status(&mut self, words: &str) -> Result<()> {
        wait_for(&format!("a status with {words:?}"), async || {
            let statuses: Vec<String> =
                self.column("SELECT DISTINCT transmission_status FROM sys.transmission_queue").await?;
            ensure!(statuses.iter().any(|status| status.contains(words)), "there are {statuses:?}");
            Ok(())
        })
        .await
    }

    async fn rows(&mut self, batch: &str) -> Result<Vec<Row>, SqlError> {
        Ok(self.0.simple_query(batch).await?.into_results().await?.into_iter().flatten().collect())
    }
}

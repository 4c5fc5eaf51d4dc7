//! A session at the node, or at the leader of its set.

use std::time::Duration;

use duologue_tds::Trust;
use duologue_tds::client::Client;
use duologue_values::{SqlType, Value};
use futures_util::future::select_ok;
use tokio::time::timeout;

use crate::error::{Error, Result};

const LOGIN_PATIENCE: Duration = Duration::from_secs(15);
/// A machine that has vanished closes no connection.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct NodeLogin {
    /// One node, or members of one set.
    pub servers: Vec<(String, Trust)>,
    pub login: String,
    pub password: String,
    pub database: String,
}

pub(super) type Parameter = (String, SqlType, Value);

pub(super) struct Session(Client);

impl Session {
    pub async fn open(NodeLogin { servers, login, password, database }: &NodeLogin) -> Result<Self> {
        let attempts = servers.iter().map(|(address, trust)| {
            Box::pin(Client::connect_trusting(address, trust, login, password, Some(database)))
        });
        let mut session = Self(timeout(LOGIN_PATIENCE, select_ok(attempts)).await.map_err(|_| Error::NodeIsSilent)??.0);
        session.run("SET NOCOUNT ON; SET LOCK_TIMEOUT 2000").await?;
        Ok(session)
    }

    pub async fn run(&mut self, batch: &str) -> Result<Vec<Vec<Value>>> {
        Ok(timeout(PATIENCE, self.0.query(batch)).await.map_err(|_| Error::NodeIsSilent)??)
    }

    pub async fn run_with(&mut self, batch: &str, parameters: Vec<Parameter>) -> Result<Vec<Vec<Value>>> {
        timeout(PATIENCE, self.run_for_long(batch, parameters)).await.map_err(|_| Error::NodeIsSilent)?
    }

    pub async fn run_for_long(&mut self, batch: &str, parameters: Vec<Parameter>) -> Result<Vec<Vec<Value>>> {
        let declarations: Vec<_> = parameters.iter().map(|(name, ty, _)| format!("@{name} {ty}")).collect();
        let texts = [batch, &declarations.join(", ")].map(|text| (SqlType::NVARCHAR_MAX, text.into()));
        let arguments: Vec<_> =
            texts.into_iter().chain(parameters.into_iter().map(|(_, ty, value)| (ty, value))).collect();
        Ok(self.0.call("sp_executesql", &arguments).await?)
    }
}

pub(super) fn parameter(name: &str, ty: SqlType, value: impl Into<Value>) -> Parameter {
    (name.to_owned(), ty, value.into())
}

/// As JSON, for OPENJSON.
pub(super) fn services_parameter(services: &[String]) -> Parameter {
    parameter("services", SqlType::NVARCHAR_MAX, serde_json::Value::from(services).to_string())
}

//! The listeners for SQL and HTTP, and the lines that say where they are.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use actix_rt::ArbiterHandle;
use anyhow::{Context, Result, bail};
use duologue_engine::{Host, VERSION};
use duologue_tds::{ServerTls, TlsPolicy};
use tokio::net::TcpListener;

use super::files::Connections;
use super::listen::{Port, reachable};
use super::{ADDRESS_FILE, Args, READY};
use crate::node::OWN_CERTS;
use crate::password::USER;

/// The ports are bound, and still refuse connections.
pub struct Claimed<'a> {
    args: &'a Args,
    data: &'a Path,
    certs: PathBuf,
    tls: ServerTls,
    ports: (Port, Port),
}

pub struct Listeners<'a> {
    pub front: Front<'a>,
    sockets: (TcpListener, TcpListener),
}

/// What clients see of the node.
#[derive(Clone)]
pub struct Front<'a> {
    args: &'a Args,
    data: &'a Path,
    certs: PathBuf,
    pub tls: ServerTls,
    pub sql: SocketAddr,
    pub http: SocketAddr,
    pub is_https: bool,
}

impl<'a> Claimed<'a> {
    pub fn new(args: &'a Args, data: &'a Path) -> Result<Self> {
        let certs = args.certs.clone().unwrap_or_else(|| data.join(OWN_CERTS));
        let tls = args.tls.load(args.sql, &certs)?;
        Ok(Self { args, data, certs, tls, ports: (Port::claim("--sql", args.sql)?, Port::claim("--http", args.http)?) })
    }

    pub fn listen(self) -> Result<Listeners<'a>> {
        let Self { args, data, certs, tls, ports: (sql, http) } = self;
        let (http, sql) = (http.listen()?, sql.listen()?);
        let is_https = args.tls.covers_http(args.http);
        let front = Front { args, data, certs, tls, sql: sql.local_addr()?, http: http.local_addr()?, is_https };
        if let Err(error) = std::fs::write(data.join(ADDRESS_FILE), reachable(front.sql).to_string()) {
            tracing::warn!(%error, "cannot note the SQL address for `duologue ping`");
        }
        if !args.sql.ip().to_canonical().is_loopback() && args.tls.policy(args.sql) == TlsPolicy::Optional {
            tracing::warn!(address = %front.sql, "SQL connections need not be encrypted: keep this port on a trusted network");
        }
        Ok(Listeners { front, sockets: (sql, http) })
    }
}

impl Listeners<'_> {
    /// The future ends only with an error.
    pub fn serve(
        self,
        host: Host,
        arbiters: &[ArbiterHandle],
        connections: Connections,
    ) -> Result<impl Future<Output = Result<()>>> {
        let (Front { data, tls, is_https, .. }, (sql, http)) = (self.front, self.sockets);
        let options = duologue_http::Options {
            tls: is_https.then(|| tls.plain_config()),
            data: data.to_owned(),
            connections: connections.http,
        };
        let http = duologue_http::serve(http.into_std()?, host.clone(), options)?;
        Ok(async move {
            tokio::select! {
                () = duologue_tds::serve(sql, host, arbiters, connections.sql, tls) => {}
                ended = http => ended.context("the HTTP listener has failed")?,
            }
            bail!("a listener has stopped")
        })
    }
}

impl Front<'_> {
    /// `network` has the lines that say where other nodes connect.
    pub fn announce(&self, network: &str) {
        let Self { args, sql, http, .. } = self;
        let (data, server, tls) = (self.data.display(), reachable(*sql), args.tls.describe(args.sql, &self.certs));
        let (host, port, scheme) = (server.ip(), server.port(), if self.is_https { "https" } else { "http" });
        let banner = format!(
            "\
{VERSION}
  Data   {data}
  SQL    {sql}
  TLS    {tls}
  {network}
  HTTP   {scheme}://{http}

Run a script:       duologue run --server {server} FILE
Connection string:  Server={host},{port};User Id={USER};Password=...;TrustServerCertificate=True

{READY} Ctrl-C stops the node.
"
        );
        // A node serves whether or not anyone reads this.
        io::stdout().write_all(banner.as_bytes()).ok();
    }
}

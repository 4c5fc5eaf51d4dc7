//! From the accept to a session: PRELOGIN, TLS if any, then LOGIN7.

use std::net::SocketAddr;

use bytes::Bytes;
use duologue_engine::{Connection, Engine, Host, Language, Session, Venue};
use duologue_values::{ErrorKind, SqlError};

use super::encryption::{self, Cover};
use super::response::Response;
use super::socket::Inbound;
use super::{Hangup, Limits};
use crate::client;
use crate::codec::{
    DecodeError, DoneStatus, Encryption, EnvChange, Login, PacketKind, Packetizer, Prelogin, TdsVersion,
};
use crate::tls::{Framing, ServerTls, TlsPolicy};

/// The largest message before login. A login by name and password needs a fraction of it.
pub const MAX_MESSAGE: usize = 8 << 10;

/// A connection that was not `admitted` goes as far as LOGIN7, which is where drivers can be given an error.
pub async fn log_in(
    inbound: &mut Inbound,
    response: &mut Response,
    host: &Host,
    limits: &Limits,
    tls: &ServerTls,
    client: SocketAddr,
    admitted: bool,
) -> Result<Session, Hangup> {
    let (mut login, terms) = read_login(inbound, response, tls).await?;
    if login.version == TdsVersion::V8 {
        login.version = TdsVersion::V7_4;
    }
    check(&login)?;
    if !admitted {
        let message = format!("The node has its limit of {} connections.", limits.connections);
        return Err(ErrorKind::TooManyConnections.with(message).into());
    }
    match host.venue().await? {
        Venue::Here(engine) => tokio::select! {
            biased;
            () = engine.kernel().closed() => Err(Hangup::Closed),
            opened = open_session(&engine, &login, terms, inbound, response, client) => opened,
        },
        // Only the leader knows the logins, so the password is checked there.
        Venue::Elsewhere(leader, contact) => {
            let (host, port) = contact.sql.ok_or_else(|| Host::out_of_reach(&leader, "--sql"))?;
            response.tokens().login_ack(login.version.min(TdsVersion::V7_4));
            response.tokens().env_change(EnvChange::Routing { host: &host, port });
            response.finish(DoneStatus::default()).await?;
            Err(Hangup::Routed)
        }
    }
}

async fn open_session(
    engine: &Engine,
    login: &Login,
    terms: Terms,
    inbound: &mut Inbound,
    response: &mut Response,
    client: SocketAddr,
) -> Result<Session, Hangup> {
    response.outbound.engine = Some(engine.clone());
    let database = Some(login.database.as_str()).filter(|name| !name.is_empty());
    let mut session = engine.login(&login.user, &login.password, database, client.ip()).await?;
    session.describe_client(&login.host, &login.application);
    if login.application == client::APPLICATION {
        session.name_dynamic_sql();
    }

    let packetizer = Packetizer::new(login.packet_size, session.id());
    session.describe_connection(Connection {
        client,
        local: inbound.local_address()?,
        interface: login.interface.as_str().into(),
        process_id: login.process_id,
        protocol_version: login.version.min(TdsVersion::V7_4).0,
        packet_size: packetizer.size(),
        is_encrypted: terms.is_encrypted,
    });
    let language = Language::named(&login.language).unwrap_or_default();
    session.set_login_language(language);
    let tokens = response.tokens();
    tokens.env_change(EnvChange::Database { old: "master", new: session.database() });
    tokens.env_change(EnvChange::Collation);
    tokens.env_change(EnvChange::Language(language.name()));
    tokens.login_ack(login.version.min(TdsVersion::V7_4));
    tokens.env_change(EnvChange::PacketSize(packetizer.size()));
    response.outbound.packetizer = packetizer;
    response.finish(DoneStatus::default()).await?;
    if terms.uses_mars {
        inbound.multiplex(&mut response.outbound);
    }
    Ok(session)
}

/// What has been agreed before the login.
#[derive(Clone, Copy)]
struct Terms {
    is_encrypted: bool,
    uses_mars: bool,
}

/// Old clients skip PRELOGIN.
async fn read_login(inbound: &mut Inbound, response: &mut Response, tls: &ServerTls) -> Result<(Login, Terms), Hangup> {
    let strict = inbound.opens_with_tls().await?;
    if strict {
        encryption::start(inbound, &mut response.outbound, tls, Framing::Bare, Cover::Everything).await?;
    }
    let (mut cover, mut uses_mars) = (Cover::Nothing, false);
    let mut message = next(inbound).await?;
    if let (PacketKind::Prelogin, body) = &message {
        let offer = Prelogin::decode(body).map_err(malformed)?;
        uses_mars = offer.uses_mars;
        // A strict connection needs no second layer.
        let mut answer = Encryption::NotSupported;
        if !strict {
            (answer, cover) = encryption::agree(offer.encryption, tls.policy);
        }
        Prelogin { encryption: answer, uses_mars }.encode(response.tokens());
        response.outbound.send(true).await?;
        if cover != Cover::Nothing {
            encryption::start(inbound, &mut response.outbound, tls, Framing::Prelogin, cover).await?;
        }
        message = next(inbound).await?;
    }
    if cover == Cover::Login {
        inbound.stop_decrypting();
    }
    let login = match message {
        (PacketKind::Login, body) => Login::decode(&body).map_err(malformed)?,
        (PacketKind::OldLogin, _) => return Err(too_old()),
        _ => return Err(ErrorKind::MalformedLogin.with("A connection must log in before it sends a request.").into()),
    };
    let is_encrypted = strict || cover == Cover::Everything;
    if login.version < TdsVersion::V7_2 && login.version != TdsVersion::V8 {
        Err(too_old())
    } else if tls.policy == TlsPolicy::Required && !is_encrypted {
        Err(encryption::missing(tls.policy).into())
    } else {
        Ok((login, Terms { is_encrypted, uses_mars }))
    }
}

async fn next(inbound: &mut Inbound) -> Result<(PacketKind, Bytes), Hangup> {
    let message = inbound.next().await?;
    Ok((message.kind, message.body.unwrap_or_default()))
}

fn check(login: &Login) -> Result<(), Hangup> {
    let refused = |message: &str| Err(ErrorKind::LoginFailed.with(message).into());
    if login.integrated_security {
        refused("Duologue does not support integrated security: log in with a name and a password.")
    } else if login.changes_password {
        refused("Duologue does not support changing a password while logging in.")
    } else if !login.language.is_empty() && Language::named(&login.language).is_none() {
        refused(&format!("Duologue does not support the language '{}'. It has us_english and British.", login.language))
    } else {
        Ok(())
    }
}

fn malformed(error: DecodeError) -> SqlError {
    ErrorKind::MalformedLogin.with(format!("Cannot read the login: {error}."))
}

fn too_old() -> Hangup {
    Hangup::TooOld(
        ErrorKind::UnsupportedTdsVersion
            .with("The client speaks a version of TDS before 7.2. Use a newer driver, or set its TDS version to 7.4."),
    )
}

//! Agreeing on what to encrypt, and the TLS handshake.

use std::cell::RefCell;
use std::rc::Rc;

use duologue_values::{ErrorKind, SqlError};

use super::Hangup;
use super::socket::{Inbound, Outbound};
use crate::codec::{Encryption, PacketKind};
use crate::tls::{Framing, ServerTls, TlsPolicy};

/// What TLS covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Nothing,
    /// LOGIN7, and not even its answer.
    Login,
    Everything,
}

/// Gives the answer to the ENCRYPTION option of a client's PRELOGIN, and what follows from the two.
pub fn agree(offer: Encryption, policy: TlsPolicy) -> (Encryption, Cover) {
    match (offer, policy) {
        (Encryption::On | Encryption::Required, _) => (Encryption::On, Cover::Everything),
        (Encryption::Off | Encryption::NotSupported, TlsPolicy::Required) => (Encryption::Required, Cover::Everything),
        (Encryption::Off, TlsPolicy::Optional) => (Encryption::Off, Cover::Login),
        (Encryption::NotSupported, TlsPolicy::Optional) => (Encryption::NotSupported, Cover::Nothing),
    }
}

pub async fn start(
    inbound: &mut Inbound,
    outbound: &mut Outbound,
    tls: &ServerTls,
    framing: Framing,
    cover: Cover,
) -> Result<(), Hangup> {
    let mut tunnel = tls.accept(framing)?;
    // Data can arrive in one read with the end of the handshake.
    let mut early = Vec::new();
    while tunnel.is_handshaking() {
        let records = match framing {
            Framing::Bare => inbound.next_bytes().await?,
            Framing::Prelogin => match inbound.next().await? {
                message if message.kind == PacketKind::Prelogin => message.body.unwrap_or_default(),
                _ => return Err(missing(tls.policy).into()),
            },
        };
        // After a failure, the flight is the alert that tells the client why.
        let outcome = tunnel.decrypt(&records, &mut early);
        let mut flight = Vec::new();
        tunnel.take_records(&mut flight)?;
        outbound.send_flight(&flight, framing).await?;
        outcome?;
    }
    let tunnel = Rc::new(RefCell::new(tunnel));
    if cover == Cover::Everything {
        outbound.encrypt_with(tunnel.clone());
    }
    Ok(inbound.decrypt_with(tunnel, early)?)
}

/// For a client that goes on in the clear, where it may not.
pub fn missing(policy: TlsPolicy) -> SqlError {
    ErrorKind::EncryptionMismatch.with(match policy {
        TlsPolicy::Required => "This node takes only encrypted connections: turn encryption on in the client.",
        TlsPolicy::Optional => "The client agreed to encrypt its login, and then did not start TLS.",
    })
}

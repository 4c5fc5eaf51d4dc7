//! CREATE, ALTER and DROP ENDPOINT.

use std::fmt::Display;
use std::ops::RangeInclusive;

use duologue_broker::catalog::{EndpointOptions, EndpointState};
use duologue_tsql::ast::{self, EndpointClauses, EndpointDdl};
use duologue_values::{ErrorKind, Result};

use super::Numbered;
use crate::metadata::LOGIN;
use crate::names::same_name;
use crate::run::Context;

const PORTS: RangeInclusive<u16> = 1024..=32767;
const FORWARD_MEGABYTES: RangeInclusive<u32> = 1..=i32::MAX as u32;

pub(crate) async fn define_endpoint(cx: &mut Context<'_>, statement: &EndpointDdl) -> Result<()> {
    if cx.session.transaction_count() > 0 {
        let message = "An endpoint cannot be created, altered or dropped inside a transaction.";
        return Err(ErrorKind::NotAllowedInUserTransaction.with(message));
    }
    match statement {
        EndpointDdl::Create { name, clauses } => {
            let mut options = EndpointOptions::default();
            change(clauses)?(&mut options);
            cx.transaction().create_endpoint(name, options).await
        }
        EndpointDdl::Alter { name, clauses } if *clauses == EndpointClauses::default() => {
            let message = format!("The statement changes nothing in the endpoint '{name}'.");
            return Err(ErrorKind::EndpointUnchanged.with(message));
        }
        EndpointDdl::Alter { name, clauses } => cx.transaction().alter_endpoint(name, change(clauses)?).await,
        EndpointDdl::Drop(name) => cx.transaction().drop_endpoint(name).await,
    }
    .numbered()
}

/// Sets the options that are written, and leaves the others.
fn change(written: &EndpointClauses) -> Result<impl FnOnce(&mut EndpointOptions) + '_> {
    if let Some(login) = written.owner.as_ref().filter(|login| !same_name(login, LOGIN)) {
        return Err(ErrorKind::NotFound.with(format!("There is no login named '{login}'.")));
    }
    if let Some(certificate) = &written.certificate {
        let advice = "Nodes under one cluster CA trust each other without AUTHENTICATION";
        return Err(ErrorKind::NotFound.with(format!("There is no certificate named '{certificate}'. {advice}.")));
    }
    let port = written.port.map(|port| within("LISTENER_PORT", port, PORTS)).transpose()?;
    let megabytes = written.forward_megabytes.map(|size| within("MESSAGE_FORWARD_SIZE", size, FORWARD_MEGABYTES));
    let megabytes = megabytes.transpose()?;
    Ok(move |options: &mut EndpointOptions| {
        *options = EndpointOptions {
            state: written.state.map_or(options.state, state),
            port: port.unwrap_or(options.port),
            ip: written.ip.or(options.ip),
            forwards: written.forwards.unwrap_or(options.forwards),
            forward_megabytes: megabytes.unwrap_or(options.forward_megabytes),
        };
    })
}

fn within<T: TryFrom<i64> + PartialOrd + Display>(option: &str, value: i64, range: RangeInclusive<T>) -> Result<T> {
    T::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
        let message = format!("{option} must be from {} to {}, not {value}.", range.start(), range.end());
        ErrorKind::EndpointOptionOutOfRange.with(message)
    })
}

fn state(state: ast::EndpointState) -> EndpointState {
    match state {
        ast::EndpointState::Started => EndpointState::Started,
        ast::EndpointState::Stopped => EndpointState::Stopped,
        ast::EndpointState::Disabled => EndpointState::Disabled,
    }
}

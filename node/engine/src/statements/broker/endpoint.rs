//! CREATE, ALTER and DROP ENDPOINT.

use std::fmt::Display;
use std::ops::RangeInclusive;

use duologue_broker::catalog::{Certificate, EndpointOptions, EndpointState};
use duologue_tsql::ast::{self, EndpointClauses, EndpointDdl, SecurableClass};
use duologue_txn::catalog::{Class, Permission};
use duologue_txn::{CertificateId, DatabaseId, LockMode};
use duologue_values::{ErrorKind, Result};

use crate::catalog::errors::Numbered;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::security::grant::assign_owner;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

impl Statement for EndpointDdl {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        match self {
            Self::Create { .. } => demands.need_on_server(Permission::CreateEndpoint),
            Self::Alter { name, clauses } => demands.need_on(
                if clauses.owner.is_some() { Permission::Control } else { Permission::Alter },
                SecurableClass::Endpoint,
                name,
            ),
            Self::Drop(name) => demands.need_to_drop(SecurableClass::Endpoint, name),
        }
        if let Self::Create { clauses, .. } | Self::Alter { clauses, .. } = self {
            demands.need_to_act_as(DatabaseId::MASTER, Class::Login, clauses.owner.as_deref());
        }
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), define))
    }
}

const PORTS: RangeInclusive<u16> = 1024..=32767;
const FORWARD_MEGABYTES: RangeInclusive<u32> = 1..=i32::MAX as u32;

async fn define(statement: &EndpointDdl, cx: &mut Context<'_>) -> Result<()> {
    if cx.session.transaction_count() > 0 {
        let message = "An endpoint cannot be created, altered or dropped inside a transaction.";
        return Err(ErrorKind::NotAllowedInUserTransaction.with(message));
    }
    if let EndpointDdl::Create { clauses, .. } | EndpointDdl::Alter { clauses, .. } = statement
        && clauses.ip.is_some_and(|ip| !ip.is_unspecified())
        && cx.session.node.replica.is_some()
    {
        return Err(ErrorKind::Unsupported.with(
            "A replica set does not support an address in LISTENER_IP, since any of its machines may lead. Use ALL, or give each member its own --quic.",
        ));
    }
    match statement {
        EndpointDdl::Create { name, clauses } => {
            let mut options = EndpointOptions::default();
            change(cx, clauses).await?(&mut options);
            cx.transaction().create_endpoint(name, options).await.numbered()?;
            assign_owner(cx, SecurableClass::Endpoint, name, &clauses.owner).await
        }
        EndpointDdl::Alter { name, clauses } if *clauses == EndpointClauses::default() => {
            let message = format!("The statement changes nothing in the endpoint '{name}'.");
            Err(ErrorKind::EndpointUnchanged.with(message))
        }
        EndpointDdl::Alter { name, clauses } => {
            let change = change(cx, clauses).await?;
            cx.transaction().alter_endpoint(name, change).await.numbered()?;
            if clauses.owner.is_some() {
                assign_owner(cx, SecurableClass::Endpoint, name, &clauses.owner).await
            } else {
                Ok(())
            }
        }
        EndpointDdl::Drop(name) => cx.transaction().drop_endpoint(name).await.numbered(),
    }
}

async fn usable_certificate(cx: &mut Context<'_>, name: &str) -> Result<CertificateId> {
    let found =
        cx.transaction().lock_named::<Certificate>(DatabaseId::MASTER, name, LockMode::Shared).await.numbered()?;
    if found.open_key().is_none() || !found.public.is_in_date(cx.now().into()) {
        let message =
            format!("The certificate '{name}' must be in date, and have a private key that needs no password.");
        return Err(ErrorKind::EndpointCertificateUnfit.with(message));
    }
    Ok(found.id)
}

/// Sets the options that are written, and leaves the others.
async fn change<'w>(
    cx: &mut Context<'_>,
    written: &'w EndpointClauses,
) -> Result<impl FnOnce(&mut EndpointOptions) + use<'w>> {
    let certificate = match &written.certificate {
        Some(Some(name)) => Some(usable_certificate(cx, name).await?),
        _ => None,
    };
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
            certificate: if written.certificate.is_some() { certificate } else { options.certificate },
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

//! `sp_getapplock` and `sp_releaseapplock`.

use std::time::Duration;

use duologue_values::{ErrorKind, Result, SqlError, Value};

use super::work::Work;
use crate::query::context::Context;
use crate::state::application_locks::lock_mode;

/// The status of a call that was wrong.
const MISUSE: i32 = -999;

pub(super) const GET: Work = Work::Native {
    parameters: "@Resource nvarchar(255) = NULL, @LockMode varchar(32), @LockOwner varchar(32) = 'Transaction', \
                 @LockTimeout int = NULL, @DbPrincipal sysname = 'public'",
    body: |cx, arguments| Box::pin(get(cx, arguments)),
};

pub(super) const RELEASE: Work = Work::Native {
    parameters: "@Resource nvarchar(255) = NULL, @LockOwner varchar(32) = 'Transaction', @DbPrincipal sysname = 'public'",
    body: |cx, arguments| Box::pin(async move { release(cx, &arguments) }),
};

async fn get(cx: &mut Context<'_>, arguments: Vec<Value>) -> Result<i32> {
    cx.frame.failure_status = Some(MISUSE);
    let [resource, mode, owner, _, principal] = [0, 1, 2, 3, 4].map(|place| arguments[place].as_str());
    let mode = lock_mode(mode)?;
    let timeout = match arguments[3].as_int().unwrap_or(cx.session.options.lock_timeout.into()) {
        -1 => None,
        milliseconds @ 0.. => Some(Duration::from_millis(milliseconds.unsigned_abs())),
        _ => return Err(ErrorKind::BadLockTimeout.with("@LockTimeout must be from -1 up.")),
    };
    match cx.session.claim(principal, resource, owner) {
        // SQL Server only remarks on this, so it does not reach a CATCH block.
        Err(error) if error.number == ErrorKind::NeedsTransaction.number() => {
            cx.out.message(&SqlError::raised(0, 0, 1, error.message.clone()));
            Ok(MISUSE)
        }
        claim => cx.session.take_application_lock(claim?, mode, timeout).await.map(|grant| grant as i32),
    }
}

fn release(cx: &mut Context<'_>, arguments: &[Value]) -> Result<i32> {
    cx.frame.failure_status = Some(MISUSE);
    let [resource, owner, principal] = [0, 1, 2].map(|place| arguments[place].as_str());
    let claim = cx.session.claim(principal, resource, owner)?;
    if cx.session.release_application_lock(&claim) {
        return Ok(0);
    }
    let message =
        format!("The application lock '{}' is not held, so it cannot be released.", resource.unwrap_or_default());
    Err(ErrorKind::LockNotHeld.with(message))
}

//! WAITFOR DELAY and WAITFOR TIME.

use chrono::{DateTime, Local, NaiveTime, TimeDelta};
use duologue_tsql::ast;
use duologue_values::{ErrorKind, Result, SqlType, Value, convert};

use crate::binder::Binder;
use crate::expr::Typed;
use crate::run::Context;
use crate::session::Activity;

pub(crate) enum Wait {
    Delay(Typed),
    /// A local time of day: tomorrow's, if today's has passed.
    Until(Typed),
}

impl Binder<'_> {
    pub(super) fn wait_time(&mut self, time: &ast::Expr) -> Result<Typed> {
        let time = self.standalone(time)?;
        let ty = time.shape.ty;
        if !(ty.is_text() || ty == SqlType::DateTime) {
            return Err(ErrorKind::BadWaitType.with(format!("WAITFOR needs a string or a datetime, not a {ty}.")));
        }
        Ok(time)
    }
}

impl Wait {
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let (Self::Delay(time) | Self::Until(time)) = self;
        let Some(time) = time_of_day(cx.eval(&time.expr, &[]).await?, time.shape.ty)? else { return Ok(()) };
        let start = match self {
            Self::Delay(_) => NaiveTime::MIN,
            Self::Until(_) => DateTime::<Local>::from(cx.now()).time(),
        };
        let span = if time < start { time - start + TimeDelta::days(1) } else { time - start };
        if cx.session.has_news {
            cx.flush().await?;
        }
        cx.session.show(Activity::AwaitingTime);
        tokio::time::sleep(span.to_std().unwrap_or_default()).await;
        cx.session.show(Activity::Running);
        Ok(())
    }
}

fn time_of_day(value: Value, ty: SqlType) -> Result<Option<NaiveTime>> {
    match convert(value.clone(), ty, SqlType::DateTime) {
        Ok(Value::DateTime(time)) => Ok(Some(time.time())),
        Ok(_) => Ok(None),
        Err(_) => {
            let text = value.as_str().unwrap_or_default();
            Err(ErrorKind::BadWaitTime.with(format!("'{text:.64}' is not a time. WAITFOR takes 'hh:mm[:ss[.fff]]'.")))
        }
    }
}

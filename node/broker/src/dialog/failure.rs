//! Why a dialog's messages will never be delivered.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Fault;

/// Each dead letter repeats it.
const MOST_DESCRIPTION_CHARS: usize = 400;

/// It is stored and sent, so new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    Validation,
    Lifetime,
    FarSideEnded,
    EndedWithError,
    EndedUnread,
    Denied,
    Dropped,
    Restore,
}

impl Cause {
    pub fn code(self) -> &'static str {
        match self {
            Self::Validation => "validation",
            Self::Lifetime => "lifetime",
            Self::FarSideEnded => "far_side_ended",
            Self::EndedWithError => "ended_with_error",
            Self::EndedUnread => "ended_unread",
            Self::Denied => "denied",
            Self::Dropped => "dropped",
            Self::Restore => "restore",
        }
    }

    /// Whether it means the same to both sides. The others say which side gave up.
    pub(crate) fn is_shared(self) -> bool {
        !matches!(self, Self::FarSideEnded | Self::EndedWithError | Self::EndedUnread)
    }

    /// `None` for an application's error, and for those that only say that the far side has given up.
    fn of(fault: &Fault) -> Option<Self> {
        match fault.code.saturating_neg() {
            9615 | 8430 | 8499 => Some(Self::Validation),
            8489 => Some(Self::Lifetime),
            8494 => Some(Self::Denied),
            8469 | 8470 | 8487 | 49050 => Some(Self::Dropped),
            9719 | 9720 => Some(Self::Restore),
            _ => [Fault::restored(), Fault::out_of_step()].contains(fault).then_some(Self::Restore),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub description: Arc<str>,
}

impl Failure {
    pub(crate) fn new(cause: Cause, description: &str) -> Self {
        Self { cause, description: description.chars().take(MOST_DESCRIPTION_CHARS).collect::<String>().into() }
    }

    /// Of a dialog that a broker has failed.
    pub(crate) fn of(fault: &Fault) -> Self {
        Self::new(Cause::of(fault).unwrap_or(Cause::FarSideEnded), &fault.description)
    }

    pub(crate) fn of_own_error(fault: &Fault) -> Self {
        // The fault is worded for the far side.
        let description =
            if fault.is_of_dropped_service() { "Its service has been dropped." } else { &fault.description };
        Self::new(Cause::of(fault).unwrap_or(Cause::EndedWithError), description)
    }

    /// From the body of the far side's Error message.
    pub(crate) fn of_far_error(body: &[u8]) -> Self {
        Fault::from_body(body).map_or_else(Self::far_side_ended, |fault| Self::of(&fault))
    }

    pub(crate) fn far_side_ended() -> Self {
        Self::new(Cause::FarSideEnded, "The far side had ended the conversation.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_far_sides_error_gives_the_cause() {
        let of = |fault: Fault| Failure::of_far_error(&fault.to_body());
        assert_eq!(of(Fault::service_dropped("a<&>")), Failure::of(&Fault::service_dropped("a<&>")));
        assert_eq!(of(Fault::service_dropped("a")).cause, Cause::Dropped);
        assert_eq!(of(Fault::restored()).cause, Cause::Restore);
        assert_eq!(of(Fault { code: 9615, description: "No.".into() }), Failure::new(Cause::FarSideEnded, "No."));
        assert_eq!(Failure::of_far_error(b"rubbish"), Failure::far_side_ended());
    }
}

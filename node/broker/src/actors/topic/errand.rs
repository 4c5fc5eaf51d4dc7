//! What a Topic actor has a transaction do on one of its dialogs.

use crate::dialog::{Fault, Place};
use crate::ids::Handle;
use crate::topics::{Enrolment, Publication, SubscriberId};

pub(crate) struct Errand {
    pub handle: Handle,
    /// What to store of its subscriber, which without an enrolment is removed.
    pub subscriber: Option<(SubscriberId, Option<Enrolment>)>,
    pub task: Task,
}

pub(crate) enum Task {
    Feed(Vec<Publication>),
    /// Receives the dialog's request, and ends the one whose place it takes.
    Accept {
        supersedes: Option<Handle>,
    },
    /// The Error moves the subscriber to that place, if there is one.
    End {
        fault: Option<(Fault, Option<Place>)>,
        supersedes: Option<Handle>,
    },
}

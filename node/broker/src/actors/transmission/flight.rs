//! What a transmission queue needs to know of a run when its receipt comes.

use std::sync::Arc;

use duologue_txn::{DatabaseId, Serial};
use smallvec::SmallVec;

use super::state::Sent;
use crate::actors::service::Pass;
use crate::dialog::seal::SessionKey;
use crate::dialog::{Identity, Message, MessageKind, Run};
use crate::records::{Entry, Outbox};

/// Goes with a run, and comes back with its receipt.
pub(crate) struct Flight {
    pub database: DatabaseId,
    pub serial: Serial,
    /// The dialog has been held since it last got a message through.
    pub is_retry: bool,
    pub level: u8,
    pub identity: Arc<Identity>,
    pub key: Option<SessionKey>,
    /// Of the catalog that it was sent under.
    pub catalog_version: u64,
    /// The run's messages, as they are stored. A knock has none.
    pub entries: SmallVec<[Entry; 1]>,
    /// For the dialog's next runs, if its service has given one.
    pub pass: Option<Pass>,
    pub(super) run: Sent,
    pub(super) knows_far_broker: bool,
    /// The sequence number of the endpoint's EndDialog or Error.
    pub(super) farewell: Option<u64>,
    pub(super) end_dialog: EndDialog,
}

/// An initiator's EndDialog usually waits until its first message is known to be stored. Within a node, the commit that
/// opens the target also takes that message from the sender, so there is nothing to wait for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EndDialog {
    Stays,
    /// It follows a run that has all the dialog's other messages, and has this stamp.
    MayBoard(duologue_txn::Timestamp),
    Aboard,
}

impl Flight {
    pub fn outbox(&self) -> Outbox {
        Outbox { database: self.database, serial: self.serial }
    }

    /// For a run that is to open its target on this node.
    pub fn board_end_dialog(&mut self, run: &mut Run) {
        if let EndDialog::MayBoard(stamp) = self.end_dialog {
            run.messages.push(Message {
                kind: MessageKind::EndDialog,
                stamp,
                encoding: None,
                labels: Default::default(),
                body: Default::default(),
            });
            self.end_dialog = EndDialog::Aboard;
        }
    }

    /// The sequence number after all that has gone with it.
    pub(super) fn end(&self) -> u64 {
        self.run.end + u64::from(self.end_dialog == EndDialog::Aboard)
    }
}

//! RESEND DEAD LETTERS and DISCARD DEAD LETTERS.

use std::collections::hash_map::Entry;

use duologue_broker::{ConversationId, DeadLetter, Handle, LetterId, NewDialog, Role};
use duologue_tsql::ast::{Condition, LetterAction};
use duologue_values::{Result, SqlType};
use foldhash::HashMap;

use crate::catalog::errors::Numbered;
use crate::output::{Column, DoneKind};
use crate::query::binder::Binder;
use crate::query::binder::scope::{Qualifier, Scope};
use crate::query::context::Context;
use crate::query::expr::predicate::Predicate;
use crate::statements::plan::Completion;
use crate::system::dialog_rights::{authorize_dialog, opener};
use crate::system::views::broker::dead_letters::{letter_fields, letter_row};

pub(crate) struct DeadLetters {
    action: LetterAction,
    condition: Predicate,
}

/// The new dialog for each side of an old one, and the handles in the order in which they were begun.
#[derive(Default)]
struct Successors {
    by_origin: HashMap<(ConversationId, Role), Handle>,
    handles: Vec<Handle>,
}

pub(super) fn bind_dead_letters(
    binder: &mut Binder<'_>,
    action: LetterAction,
    condition: &Condition,
) -> Result<DeadLetters> {
    let mut fields = letter_fields();
    Qualifier::alias("dead_letters").apply(&mut fields);
    Ok(DeadLetters { action, condition: binder.in_scope(Scope::new(fields), |binder| binder.predicate(condition))?.0 })
}

impl DeadLetters {
    /// It acts on the rows that the caller would see in the view.
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let database = cx.session.database.id;
        cx.transaction().lock_letters(database).await.numbered()?;
        let is_seen = cx.session.rights().sees_conversations(cx.session.catalog().database(database).numbered()?, true);
        let (mut successors, mut count) = (Successors::default(), 0);
        for letter in cx.transaction().inspect(database).dead_letters(LetterId(0)) {
            let letter = letter.numbered()?;
            cx.pause().await?;
            let is_meant =
                is_seen(letter.origin.service) && (letter.is_outgoing || self.action == LetterAction::Discard);
            if !is_meant || cx.eval(&self.condition, &letter_row(&letter)).await? != Some(true) {
                continue;
            }
            match self.action {
                LetterAction::Resend => successors.resend(cx, &letter).await?,
                LetterAction::Discard => cx.transaction().discard_letter(database, &letter).numbered()?,
            }
            count += 1;
        }
        if self.action == LetterAction::Discard {
            return Ok(Completion::Rows(DoneKind::Delete, count));
        }
        cx.session.has_news = true;
        cx.out.columns(&[Column::new("conversation_handle", SqlType::UniqueIdentifier, false)]);
        for handle in successors.handles {
            cx.out.row(&[handle.0.into()]);
            cx.pause().await?;
        }
        Ok(Completion::Rows(DoneKind::Select, count))
    }
}

impl Successors {
    async fn resend(&mut self, cx: &mut Context<'_>, letter: &DeadLetter) -> Result<()> {
        let (database, origin) = (cx.session.database.id, (letter.origin.conversation, letter.origin.role));
        let handle = match self.by_origin.entry(origin) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let dialog = NewDialog::succeeding(&letter.origin, opener(cx));
                authorize_dialog(cx, dialog.from_service, dialog.contract)?;
                let handle = cx.transaction().begin_dialog(database, dialog).await.numbered_for_use()?;
                self.handles.push(handle);
                *new.insert(handle)
            }
        };
        cx.transaction().resend_letter(database, letter, handle).await.numbered_for_use()
    }
}

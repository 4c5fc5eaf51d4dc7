//! Taking one folder out of a set that has lost its majority.

use std::pin::Pin;

use duologue_store::{Lease, Member, Store, StoreError};

use crate::consensus::check_format;
use crate::enlist::card_of;
use crate::error::Error;
use crate::format::{self, Card};
use crate::raft::{Log, Machine};
use crate::roster::Roster;
use crate::settings::Settings;

/// A member's folder that nobody serves. From its beginning on, the folder can no longer start as that member.
pub struct Recovery {
    member: Member,
    label: bytes::Bytes,
    pub name: String,
    pub roster: Roster,
}

/// No other can lead, as the operator vouches.
struct Vouched;

impl Lease for Vouched {
    fn held(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async {})
    }
}

impl Recovery {
    /// Applies all of the log. Its last entries may not have reached a majority, but any of them may have been
    /// acknowledged.
    pub async fn begin(member: Member, format: u32) -> Result<Self, Error> {
        let card = card_of(&member)?;
        let settings = Settings::new(card.name.clone(), card.listed.clone(), String::new(), format);
        let (log, _) = Log::open(member.clone(), card.id, &settings).await?;
        let (last, mut machine) = (log.index().last(), Machine::open(member.clone(), log.clone())?);
        check_format(&machine.format, &settings)?;
        machine.label().applied.ok_or(Error::NothingToRecover)?;
        // Before the replay, since a checkpoint may fall into that.
        member.replace_card(format::encode(&Card { is_recovering: true, ..card }))?;
        machine.replay(last.map(|last| last.index)).await?;
        check_format(&machine.format, &settings)?;
        let (label, roster) = (format::encode(machine.label()), machine.label().members.roster());
        Ok(Self { member, label, name: settings.name, roster })
    }

    /// Lets `mend` commit, and then makes the folder a lone node's. Started with a list of members, that founds a set at
    /// once. If this is cut short, it can be begun again.
    pub async fn finish<T, E: From<StoreError>>(self, mend: impl AsyncFnOnce(Store) -> Result<T, E>) -> Result<T, E> {
        let (store, mut groups) = self.member.begin_reign(Box::new(Vouched));
        let confirm = async {
            while let Some(group) = groups.recv().await {
                self.member.confirm(group.last, self.label.clone());
            }
            std::future::pending().await
        };
        let work = async {
            let mended = mend(store.clone()).await?;
            self.member.drain_reign().await;
            Ok::<_, E>(mended)
        };
        let mended = tokio::select! {
            biased;
            error = self.member.failed() => return Err(error.into()),
            mended = work => mended?,
            () = confirm => unreachable!("it never ends"),
        };
        self.member.leave()?;
        Ok(mended)
    }
}

//! Storing what the node has made of a round.

use tokio_postgres::{Client, Row, Statement, Transaction};

use crate::error::{Error, Result};
use crate::round::{Message, Outcome, Receipt};

const RESTORED: (i32, &str) = (8462, "PostgreSQL or the node has gone back to a backup.");

/// How many messages each service has got.
pub(crate) type Arrivals = Vec<(String, i64)>;

pub(super) struct Settler {
    take_outcomes: Statement,
    deliver: Statement,
    finish_round: Statement,
}

impl Settler {
    pub async fn prepare(client: &Client) -> Result<Self> {
        Ok(Self {
            take_outcomes: client.prepare(include_str!("../../sql/postgres/take_outcomes.sql")).await?,
            deliver: client.prepare(include_str!("../../sql/postgres/deliver.sql")).await?,
            finish_round: client.prepare(include_str!("../../sql/postgres/finish_round.sql")).await?,
        })
    }

    pub async fn settle(
        &self,
        client: &mut Client,
        round: i64,
        taken: &[i64],
        mut receipt: Receipt,
    ) -> Result<Arrivals> {
        let transaction = client.transaction().await?;
        receipt.messages.extend(self.take_outcomes(&transaction, &receipt.outcomes, "refused").await?);
        let arrivals = self.deliver(&transaction, &receipt.messages).await?;
        transaction.query_opt(&self.finish_round, &[&taken, &round]).await?.ok_or(Error::Overtaken)?;
        transaction.commit().await?;
        Ok(arrivals)
    }

    /// Fails every dialog, keeps all of the outbox as dead letters, and gives the bridge a new identity.
    pub async fn start_over(&self, client: &mut Client) -> Result<()> {
        let (transaction, (code, reason)) = (client.transaction().await?, RESTORED);
        transaction.batch_execute("LOCK TABLE duologue.outbox").await?;
        let (mut errors, mut after) = (Vec::new(), 0i64);
        loop {
            let next = "SELECT id FROM duologue.outbox WHERE id > $1 ORDER BY id LIMIT 10000";
            let refusal =
                |row: &Row| Outcome { id: row.get(0), handle: None, code: Some(code), reason: Some(reason.to_owned()) };
            let outcomes: Vec<_> = transaction.query(next, &[&after]).await?.iter().map(refusal).collect();
            let Some(last) = outcomes.last() else { break };
            after = last.id;
            errors.extend(self.take_outcomes(&transaction, &outcomes, "restore").await?);
        }
        let others = "UPDATE duologue.links SET error_code = $1, description = $2 WHERE error_code IS NULL RETURNING *";
        errors.extend(transaction.query(others, &[&code, &reason]).await?.iter().map(error_on));
        self.deliver(&transaction, &errors).await?;
        // The ends are still to be carried out, so that their dialogs are forgotten.
        let reset =
            "DELETE FROM duologue.outbox WHERE action <> 'end'; UPDATE duologue.bridge SET id = DEFAULT, round = 0";
        transaction.batch_execute(reset).await?;
        Ok(transaction.commit().await?)
    }

    /// Gives an Error for each dialog that fails.
    async fn take_outcomes(&self, transaction: &Transaction<'_>, all: &[Outcome], cause: &str) -> Result<Vec<Message>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let (ids, handles, codes) = (column(all, |it| it.id), column(all, |it| it.handle), column(all, |it| it.code));
        let failed = transaction
            .query(&self.take_outcomes, &[&ids, &handles, &codes, &column(all, |it| &it.reason), &cause])
            .await?;
        Ok(failed.iter().map(error_on).collect())
    }

    async fn deliver(&self, transaction: &Transaction<'_>, all: &[Message]) -> Result<Arrivals> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let counts = transaction
            .query(
                &self.deliver,
                &[
                    &column(all, |it| it.priority),
                    &column(all, |it| it.group),
                    &column(all, |it| it.handle),
                    &column(all, |it| it.sequence),
                    &column(all, |it| &it.service),
                    &column(all, |it| &it.contract),
                    &column(all, |it| &it.message_type),
                    &column(all, |it| &it.validation),
                    &column(all, |it| it.body.as_deref()),
                    &column(all, |it| it.enqueued),
                    &column(all, |it| &it.encoding),
                    &column(all, |it| &it.subject),
                    &column(all, |it| &it.traceparent),
                ],
            )
            .await?;
        Ok(counts.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}

fn column<'r, R, T>(rows: &'r [R], field: impl Fn(&'r R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

fn error_on(link: &Row) -> Message {
    let (ids, names) = ((link.get("node_handle"), link.get("group_id")), (link.get("service"), link.get("contract")));
    Message::error(ids, names, link.get("error_code"), link.get("description"))
}

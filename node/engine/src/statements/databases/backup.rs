//! BACKUP DATABASE and RESTORE DATABASE, and `duologue.back_up`, which gives a client a backup of the whole node.

use std::path::PathBuf;

use duologue_broker::backup::{Backup, Caution, Label};
use duologue_store::{Archive, ArchiveFile, StoreError};
use duologue_tsql::ast::{self, CopyDirection, DatabaseOption};
use duologue_txn::DatabaseId;
use duologue_txn::catalog::{SecurityOptions, Sid};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value};

use super::set_options;
use crate::catalog::errors::Numbered;
use crate::catalog::names;
use crate::catalog::need::Right;
use crate::output::{Column, Done, DoneKind};
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::statements::blocking::blocking;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::procedures::work::Work;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

pub(crate) const PROCEDURE: Work = Work::Native { parameters: "", body: |cx, _| Box::pin(stream_node(cx)) };

const COLUMNS: [(&str, SqlType); 3] =
    [("piece", SqlType::VARBINARY_MAX), ("entries", SqlType::BigInt), ("most_entries", SqlType::BigInt)];

struct CopyDatabase {
    database: Expr,
    file: Expr,
    direction: CopyDirection,
}

impl Statement for ast::DatabaseCopy {
    fn effects(&self) -> Effects {
        Effects::NODE
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_files();
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let (database, file) = (binder.name(&self.database)?, binder.expr_as(&self.file, SqlType::nvarchar(4000))?);
        Ok(Plan::new(CopyDatabase { database, file, direction: self.direction.clone() }, CopyDatabase::execute))
    }
}

impl CopyDatabase {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        if cx.session.transaction_count() > 0 {
            return Err(ErrorKind::BackupInTransaction.with("BACKUP and RESTORE cannot run inside a transaction."));
        }
        let (database, file) = (cx.eval(&self.database, &[]).await?, cx.eval(&self.file, &[]).await?);
        let name = database.as_str().filter(|name| (1..=128).contains(&name.encode_utf16().count()));
        let name =
            name.ok_or_else(|| ErrorKind::UnknownDatabase.with("A database's name has from 1 to 128 characters."))?;
        let path = file.as_str().filter(|path| !path.is_empty());
        let path = path.ok_or_else(|| ErrorKind::CannotOpenBackup.with("DISK names no file."))?.into();
        match &self.direction {
            CopyDirection::Backup { overwrites } => back_up(cx, name, path, *overwrites).await,
            CopyDirection::Restore { broker_option } => restore(cx, name, path, broker_option.as_slice()).await,
        }
    }
}

async fn back_up(cx: &mut Context<'_>, name: &str, path: PathBuf, overwrites: bool) -> Result<()> {
    let id = names::database_named(&cx.session.catalog(), name)?.id;
    if id.is_system() {
        let message =
            format!("The system database '{name}' can be backed up only with its node, by `duologue backup`.");
        return Err(ErrorKind::CannotBackUpSystemDatabase.with(message));
    }
    let file = blocking(move || ArchiveFile::create(&path, overwrites).map_err(unusable)).await?;
    let mut file = file.spare(cx.session.node.broker().store());
    let mut backup = cx.session.node.broker().back_up(Some(id)).await.numbered()?;
    // A piece at a time, so that a cancel stops it.
    while let Some((piece, rest)) = next_piece(backup).await? {
        file = blocking(move || file.write(&piece).map(|()| file).map_err(unusable)).await?;
        backup = rest;
    }
    blocking(move || file.finish().map_err(unusable)).await
}

async fn restore(cx: &mut Context<'_>, name: &str, path: PathBuf, broker_option: &[DatabaseOption]) -> Result<()> {
    let mut archive = blocking(move || Archive::open(&path).map_err(unusable)).await?;
    let label = Label::of(&archive).numbered()?;
    let taken = label.taken;
    let restore = cx.session.node.broker().begin_restore(label, name).await.numbered()?;
    let mut restore = restore.ok_or_else(|| {
        ErrorKind::BadBackup.with("The backup is of a whole node, which `duologue restore` restores.")
    })?;
    while let Some((entries, rest)) =
        blocking(move || Ok(archive.next_entries().map_err(unusable)?.map(|entries| (entries, archive)))).await?
    {
        restore.load(entries).await.numbered()?;
        archive = rest;
    }
    // As in SQL Server, what another server trusted is not trusted here.
    let options = restore.options();
    options.set_security(SecurityOptions { is_trustworthy: false, ..options.security() });
    options.owner = cx.session.rights().trusted_login().map_or(Sid::SA, |login| login.sid.clone());
    let id = restore.finish().await.numbered()?;
    cx.session.node.broker().settle_doubts(Some(id), taken, Caution::Check).await.numbered()?;
    tracing::info!(database = name, %taken, "a database is restored");

    let mut report = format!("The database '{name}' is restored as it was at {taken}.");
    match broker_option.first().map(|option| &*option.name) {
        None => report += " Its broker is disabled.",
        Some("ENABLE_BROKER") => {
            report += " If it has been used since, it needs ERROR_BROKER_CONVERSATIONS.";
        }
        Some(_) => report += " Its dialogs are ended.",
    }
    set_options(cx, id, broker_option, None).await.map_err(|mut error| {
        error.message += " The database is restored all the same, with its broker disabled.";
        error
    })?;
    cx.message(SqlError::raised(0, 0, 1, report));
    Ok(())
}

async fn stream_node(cx: &mut Context<'_>) -> Result<i32> {
    cx.demand(DatabaseId::MASTER, Right::Sysadmin, &"back up the node".into())?;
    // By this snapshot, a client that stops reading is found to pin too much.
    cx.view();
    let (mut backup, mut count) = (cx.session.node.broker().back_up(None).await.numbered()?, 0);
    cx.session.has_news = true;
    cx.out.columns(&COLUMNS.map(|(name, ty)| Column::new(name, ty, false)));
    while let Some((piece, rest)) = next_piece(backup).await? {
        let [entries, most] = [rest.archiver.entries(), rest.most_entries].map(|count| count.cast_signed().into());
        cx.out.row(&[Value::Binary(piece.into()), entries, most]);
        cx.pause().await?;
        (backup, count) = (rest, count + 1);
    }
    let rows = (!cx.session.options.no_count).then_some(count);
    cx.out.done(Done { kind: DoneKind::Select, rows, failed: false, in_procedure: true });
    Ok(0)
}

async fn next_piece(mut backup: Backup) -> Result<Option<(Vec<u8>, Backup)>> {
    blocking(move || Ok(backup.archiver.next_piece().numbered()?.map(|piece| (piece, backup)))).await
}

fn unusable(error: StoreError) -> SqlError {
    let kind = if matches!(error, StoreError::Io { .. } | StoreError::Full { .. }) {
        ErrorKind::CannotOpenBackup
    } else {
        ErrorKind::BadBackup
    };
    kind.with(format!("The backup file cannot be used: {error}."))
}

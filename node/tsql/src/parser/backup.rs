//! BACKUP DATABASE and RESTORE DATABASE.

use super::{Parser, Result};
use crate::ast::{CopyDirection, DatabaseCopy, DatabaseOption, Expr, StatementKind};
use crate::lexer::Kind;

/// They are about tapes, logs, reports of progress and tuning. A backup is always full and always has checksums.
const WITHOUT_EFFECT: &[&str] = &[
    "BLOCKSIZE",
    "BUFFERCOUNT",
    "CHECKSUM",
    "COMPRESSION",
    "COPY_ONLY",
    "DESCRIPTION",
    "MAXTRANSFERSIZE",
    "MEDIANAME",
    "NAME",
    "NOFORMAT",
    "NOINIT",
    "NOREWIND",
    "NOSKIP",
    "NOUNLOAD",
    "NO_CHECKSUM",
    "NO_COMPRESSION",
    "RECOVERY",
    "SKIP",
    "STATS",
    "STOP_ON_ERROR",
];
const BROKER_OPTIONS: &[&str] = &["ENABLE_BROKER", "ERROR_BROKER_CONVERSATIONS", "NEW_BROKER"];

impl Parser<'_> {
    pub(super) fn backup(&mut self) -> Result<StatementKind> {
        self.expect("BACKUP DATABASE")?;
        let database = self.name_or_variable()?;
        let (file, mut overwrites) = (self.backup_file("BACKUP", "TO")?, false);
        self.copy_options("BACKUP", |p| {
            let is_given = p.eat_any(&["INIT", "FORMAT"]);
            overwrites |= is_given;
            Ok(is_given)
        })?;
        let direction = CopyDirection::Backup { overwrites };
        Ok(StatementKind::CopyDatabase(Box::new(DatabaseCopy { database, file, direction })))
    }

    pub(super) fn restore(&mut self) -> Result<StatementKind> {
        self.expect("RESTORE DATABASE")?;
        let database = self.name_or_variable()?;
        let (file, mut broker_option) = (self.backup_file("RESTORE", "FROM")?, None);
        self.copy_options("RESTORE", |p| {
            if p.at_any(BROKER_OPTIONS) {
                if broker_option.is_some() {
                    return Err(p.expected("only one of the broker's options"));
                }
                broker_option = Some(DatabaseOption { name: p.advance().to_ascii_uppercase(), value: None });
            } else if p.eat("MOVE") {
                // A database has no files of its own.
                p.expr()?;
                p.expect("TO")?;
                p.expr()?;
            } else {
                return Ok(p.eat("FILE = 1"));
            }
            Ok(true)
        })?;
        let direction = CopyDirection::Restore { broker_option };
        Ok(StatementKind::CopyDatabase(Box::new(DatabaseCopy { database, file, direction })))
    }

    fn backup_file(&mut self, statement: &str, preposition: &str) -> Result<Expr> {
        let partial = ["FILE", "FILEGROUP", "PAGE", "READ_WRITE_FILEGROUPS"];
        self.refuse(&format!("{statement} DATABASE "), &partial)?;
        self.expect(preposition)?;
        if !self.eat("DISK =") {
            return Err(self.unsupported(format!("{statement} {preposition} anything but DISK")));
        }
        let file = self.expr()?;
        if self.at(",") || self.at("MIRROR TO") {
            return Err(self.unsupported(format!("{statement} with several files")));
        }
        Ok(file)
    }

    /// `own` reads an option that has an effect, and says whether there was one.
    fn copy_options(&mut self, statement: &str, mut own: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let option = |p: &mut Self| match own(p)? {
            true => Ok(()),
            false if p.eat_any(WITHOUT_EFFECT) => p.after("=", Self::expr).map(drop),
            false if p.kind() == Kind::Word => Err(p.unsupported(format!("{statement} WITH {}", p.upper().as_str()))),
            false => Err(p.expected("an option")),
        };
        if self.eat_with_options() { self.list(option).map(drop) } else { Ok(()) }
    }
}

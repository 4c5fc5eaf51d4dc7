//! Reserved words, and matching words in any letter case without allocating.

/// A word or symbol in upper case, to `match` on. A text too long to be a keyword is held as empty.
#[derive(Clone, Copy)]
pub(crate) struct Upper {
    bytes: [u8; 32],
    length: usize,
}

impl Upper {
    pub fn new(text: &str) -> Self {
        let mut upper = Self { bytes: [0; 32], length: 0 };
        if let Some(bytes) = upper.bytes.get_mut(..text.len()) {
            bytes.copy_from_slice(text.as_bytes());
            bytes.make_ascii_uppercase();
            upper.length = text.len();
        }
        upper
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length]).unwrap_or_default()
    }
}

/// Whether a word needs quotes to be a name.
#[rustfmt::skip]
pub(crate) fn is_reserved(word: &str) -> bool {
    matches!(
        Upper::new(word).as_str(),
        "ADD" | "ALL" | "ALTER" | "AND" | "ANY" | "AS" | "ASC" | "AUTHORIZATION" | "BACKUP" | "BEGIN" | "BETWEEN"
        | "BREAK" | "BROWSE" | "BULK" | "BY" | "CASCADE" | "CASE" | "CHECK" | "CHECKPOINT" | "CLOSE" | "CLUSTERED"
        | "COALESCE" | "COLLATE" | "COLUMN" | "COMMIT" | "COMPUTE" | "CONSTRAINT" | "CONTAINS" | "CONTAINSTABLE"
        | "CONTINUE" | "CONVERT" | "CREATE" | "CROSS" | "CURRENT" | "CURRENT_DATE" | "CURRENT_TIME"
        | "CURRENT_TIMESTAMP" | "CURRENT_USER" | "CURSOR" | "DATABASE" | "DBCC" | "DEALLOCATE" | "DECLARE" | "DEFAULT"
        | "DELETE" | "DENY" | "DESC" | "DISTINCT" | "DISTRIBUTED" | "DOUBLE" | "DROP" | "ELSE" | "END" | "ERRLVL"
        | "ESCAPE" | "EXCEPT" | "EXEC" | "EXECUTE" | "EXISTS" | "EXIT" | "EXTERNAL" | "FETCH" | "FILE" | "FILLFACTOR"
        | "FOR" | "FOREIGN" | "FREETEXT" | "FREETEXTTABLE" | "FROM" | "FULL" | "FUNCTION" | "GOTO" | "GRANT" | "GROUP"
        | "HAVING" | "HOLDLOCK" | "IDENTITY" | "IDENTITYCOL" | "IDENTITY_INSERT" | "IF" | "IN" | "INDEX" | "INNER"
        | "INSERT" | "INTERSECT" | "INTO" | "IS" | "JOIN" | "KEY" | "KILL" | "LEFT" | "LIKE" | "LINENO" | "MERGE"
        | "NATIONAL" | "NOCHECK" | "NONCLUSTERED" | "NOT" | "NULL" | "NULLIF" | "OF" | "OFF" | "OFFSETS" | "ON" | "OPEN"
        | "OPENDATASOURCE" | "OPENQUERY" | "OPENROWSET" | "OPENXML" | "OPTION" | "OR" | "ORDER" | "OUTER" | "OVER"
        | "PERCENT" | "PIVOT" | "PLAN" | "PRIMARY" | "PRINT" | "PROC" | "PROCEDURE" | "PUBLIC" | "RAISERROR" | "READ"
        | "READTEXT" | "RECONFIGURE" | "REFERENCES" | "REPLICATION" | "RESTORE" | "RESTRICT" | "RETURN" | "REVERT"
        | "REVOKE" | "RIGHT" | "ROLLBACK" | "ROWCOUNT" | "ROWGUIDCOL" | "RULE" | "SAVE" | "SCHEMA" | "SELECT"
        | "SEMANTICKEYPHRASETABLE" | "SEMANTICSIMILARITYDETAILSTABLE" | "SEMANTICSIMILARITYTABLE" | "SESSION_USER"
        | "SET" | "SETUSER" | "SHUTDOWN" | "SOME" | "STATISTICS" | "SYSTEM_USER" | "TABLE" | "TABLESAMPLE" | "TEXTSIZE"
        | "THEN" | "TO" | "TOP" | "TRAN" | "TRANSACTION" | "TRIGGER" | "TRUNCATE" | "TRY_CONVERT" | "TSEQUAL" | "UNION"
        | "UNIQUE" | "UNPIVOT" | "UPDATE" | "UPDATETEXT" | "USE" | "USER" | "VALUES" | "VARYING" | "VIEW" | "WAITFOR"
        | "WHEN" | "WHERE" | "WHILE" | "WITH" | "WRITETEXT"
    )
}

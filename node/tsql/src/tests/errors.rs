//! What is refused, as what, and where.

use super::error;
use super::show::show;
use crate::ParseErrorKind;

#[test]
fn errors_have_a_line_a_column_and_a_message() {
    for (sql, line, column, message) in [
        ("PRINT 1\nSELECT 'é', FROM t", 2, 13, "Syntax error near the keyword 'FROM': expected a value."),
        ("SELECT (1\n+ 2\n\n", 2, 3, "Syntax error near '2': expected ')' before the text ends."),
        ("PRINT 1\n PRINT N'a\nb", 2, 8, "The quoted text that begins with 'a' is never closed."),
        ("\n/* /* */\n", 2, 1, "A comment is never closed with '*/'."),
        ("USE d\nCREATE PROC p AS", 2, 1, "CREATE or ALTER PROCEDURE must be the first statement of its batch."),
        ("PRINT 1\nGOTO nowhere\nPRINT 2", 2, 1, "GOTO names the label 'nowhere', which is not declared."),
    ] {
        let error = error(sql);
        assert_eq!((error.line, error.column, error.to_string().as_str()), (line, column, message), "{sql}");
    }
}

#[test]
fn each_fault_has_its_kind() {
    let (long_name, long_number) = (format!("USE {}", "é".repeat(129)), format!("PRINT {}", "9".repeat(39)));
    for (sql, expected) in [
        ("SELECT 1 +;", "{near=;"),
        ("PRINT 1 p", "{near=p"),
        ("SELECT a = b = c", "{near=="),
        ("RAISERROR ('a' + @b, 1, 1)", "{near=+"),
        ("EXEC ('a' + f())", "{near=f"),
        ("SELECT * FROM (SELECT 1 a);", "{near=;"),
        ("SELECT (SELECT @a = 1)", "{near=="),
        ("RECEIVE * FROM q WHERE conversation_handle = @h AND 1 = 1", "{near=AND"),
        ("CREATE QUEUE q WITH ACTIVATION (STATUS = ON)", "{near=)"),
        ("CREATE ROUTE r WITH LIFETIME = 1;", "{near=;"),
        ("CREATE SERVICE s ON QUEUE q (DEFAULT)", "{keyword=DEFAULT"),
        ("BEGIN END", "{keyword=END"),
        ("CREATE VIEW v AS SELECT 1 a; PRINT 1", "{keyword=PRINT"),
        ("SELECT [a", "UnclosedString"),
        (&long_name, "NameTooLong"),
        ("SELECT 1 AS []", "EmptyName"),
        ("SELECT a.b.c.d.e", "TooManyNameParts"),
        ("BEGIN CREATE SCHEMA s END", "NotFirstInBatch"),
        ("IF (@bit) PRINT 1", "ConditionExpected"),
        (&long_number, "NumberTooLong"),
        ("PRINT 1e999", "FloatOutOfRange"),
        ("ALTER QUEUE q WITH ACTIVATION (MAX_QUEUE_READERS = 32768)", "{option=MAX_QUEUE_READERS"),
        ("PRINT DATEPART(fortnight, @d)", "{name=fortnight"),
        ("SET NO_COUNT ON", "UnknownSetOption"),
        ("SELECT * FROM t WITH (NO_LOCK)", "UnknownTableHint"),
        ("ALTER QUEUE q WITH STATUS = ON, STATUS = OFF", "RepeatedOption(STATUS)"),
        ("CREATE EVENT NOTIFICATION n ON QUEUE q FOR CREATE_TABLE", "EventOutOfScope"),
        ("a: A:", "DuplicateLabel"),
        ("GOTO a BEGIN TRY a: END TRY BEGIN CATCH END CATCH", "GotoIntoTryCatch"),
        ("WHILE 1 = 1 PRINT 1 BREAK", "BreakOutsideLoop"),
        ("CONTINUE", "ContinueOutsideLoop"),
        ("THROW", "RethrowOutsideCatch"),
        ("RETURN 1", "ReturnValueNotAllowed"),
        ("CREATE PROC p AS USE d", "UseInModule"),
        ("EXEC p @a = 1, 2", "PositionalAfterNamed(2)"),
        ("EXEC p 1 OUTPUT", "OutputOfConstant"),
        ("SELECT @a = 1, 2", "SelectMixesAssignment"),
        ("RECEIVE a, @b = b FROM q", "ReceiveMixesAssignment"),
        ("RECEIVE @a = a FROM q INTO @t", "ReceiveAssignsWithInto"),
        ("SELECT (SELECT a FROM t ORDER BY a)", "OrderByInSubquery"),
        ("SELECT @x.value(@path, 'int')", "{method=value position=1}"),
    ] {
        let kind = show(&error(sql).kind);
        assert!(kind.starts_with(expected), "{sql}: {kind}");
    }
}

#[test]
fn valid_syntax_without_a_tree_is_named() {
    for (sql, feature) in [
        ("SELECT * FROM t UNPIVOT (a FOR b IN (c)) p", "UNPIVOT"),
        ("IF 1 = 1 GRANT SELECT (c) ON t TO u", "permissions on columns"),
        ("CREATE LOGIN l FROM EXTERNAL PROVIDER", "CREATE LOGIN FROM EXTERNAL PROVIDER"),
        ("CREATE SERVER ROLE r", "CREATE SERVER ROLE"),
        ("CREATE ENDPOINT e AS TCP (LISTENER_PORT = 5022) FOR TSQL ()", "endpoints FOR TSQL"),
        ("BACKUP MASTER KEY TO FILE = 'f'", "BACKUP"),
        ("BACKUP LOG d TO DISK = 'f'", "BACKUP LOG"),
        ("BACKUP DATABASE d TO URL = 'u'", "BACKUP TO anything but DISK"),
        ("BACKUP DATABASE d TO DISK = 'f' WITH INIT, DIFFERENTIAL", "BACKUP WITH DIFFERENTIAL"),
        ("RESTORE DATABASE d FROM DISK = 'f', DISK = 'g'", "RESTORE with several files"),
        ("RESTORE DATABASE d FROM DISK = 'f' WITH REPLACE", "RESTORE WITH REPLACE"),
        ("DBCC CHECKDB", "DBCC CHECKDB"),
        ("SELECT NEXT VALUE FOR s OVER (ORDER BY a)", "NEXT VALUE FOR with OVER"),
        ("SELECT * FROM OPENXML(@d, '/a')", "OPENXML without WITH"),
        ("SELECT * FROM far.d.s.t", "linked servers"),
        ("SELECT a FROM t GROUP BY ROLLUP (a)", "GROUP BY ROLLUP"),
        ("SELECT SUM(a) OVER (ORDER BY a ROWS 1 PRECEDING)", "a window frame with ROWS"),
        ("SELECT d AT TIME ZONE 'UTC'", "AT TIME ZONE"),
        ("SELECT $IDENTITY FROM t", "$IDENTITY"),
        ("CREATE EVENT NOTIFICATION n ON SERVER FOR AUDIT_LOGIN", "the event AUDIT_LOGIN"),
        ("DECLARE @x xml(s.c)", "xml typed by a schema collection"),
        ("DELETE t WHERE CURRENT OF c", "WHERE CURRENT OF"),
        ("CREATE TRIGGER g ON DATABASE FOR DROP_TABLE AS PRINT 1", "triggers ON DATABASE"),
        ("CREATE TABLE t (a int) WITH (SYSTEM_VERSIONING = ON)", "the table option SYSTEM_VERSIONING"),
    ] {
        assert_eq!(error(sql).kind, ParseErrorKind::Unsupported(feature.into()), "{sql}");
    }
}

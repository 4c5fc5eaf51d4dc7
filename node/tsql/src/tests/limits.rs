//! No text overflows the stack or panics.

use std::thread;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::statements::examples;
use crate::*;

/// Parses, and then recurses over the tree in every derived way, on a stack of 2 MiB.
fn parse_on_small_stack(sql: &str) -> Result<(), ParseErrorKind> {
    let exercise = || {
        let tree = parse_batch(sql).map_err(|error| error.kind)?;
        assert!(tree.clone() == tree && !format!("{tree:?}").is_empty());
        Ok(())
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, exercise).unwrap().join().unwrap()
    })
}

#[test]
fn nesting_is_bounded() {
    // The start, what opens a level, the innermost text, what closes a level, and how many levels must be accepted.
    for (start, open, core, close, accepted) in [
        ("PRINT ", "(", "1", ")", 125),
        ("PRINT ", "(", "1", " + 1)", 125),
        ("PRINT ", "(1 + ", "1", ")", 125),
        ("PRINT ", "(", "1", " * 2 + 1)", 60),
        ("PRINT ", "- ", "1", "", 125),
        ("PRINT ", "f(", "1", ")", 125),
        ("PRINT ", "s.f(1 + 2 * ", "1", ")", 40),
        ("PRINT ", "CONVERT(int, ", "1", ")", 125),
        ("PRINT ", "CASE 1 WHEN 1 THEN 1 ELSE ", "1", " END", 125),
        ("PRINT ", "CASE WHEN 1 = 1 OR 1 = 1 AND 1 NOT IN (", "1", ") THEN 1 END", 24),
        ("PRINT ", "f() OVER (ORDER BY ", "1", ")", 125),
        ("PRINT ", "", "@x", ".query('a')", 125),
        ("PRINT ", "(SELECT ", "1", ")", 60),
        ("SELECT 1 WHERE ", "(", "1 = 1", ")", 125),
        ("SELECT 1 WHERE ", "NOT ", "1 = 1", "", 125),
        ("SELECT 1", " WHERE EXISTS (SELECT 1", "", ")", 60),
        ("", "(", "SELECT 1", ")", 125),
        ("", "SELECT 1 UNION (", "SELECT 1", ")", 60),
        ("", "SELECT * FROM (", "SELECT 1", ") d", 60),
        ("", "SELECT * FROM a JOIN b ON 1 = (", "SELECT 1", ")", 30),
        ("SELECT * FROM ", "(", "t", ")", 120),
        ("SELECT * FROM ", "t JOIN ", "t", " ON 1 = 1", 120),
        ("", "BEGIN ", "PRINT 1", " END", 125),
        ("", "IF 1 = 1 ", "PRINT 1", "", 125),
        ("", "WHILE 1 = 1 ", "PRINT 1", "", 125),
        ("", "BEGIN TRY ", "PRINT 1", " END TRY BEGIN CATCH END CATCH", 125),
    ] {
        let nest = |levels| format!("{start}{}{core}{}", open.repeat(levels), close.repeat(levels));
        assert_eq!(parse_on_small_stack(&nest(accepted)), Ok(()), "{}", nest(2));
        for levels in [MAX_DEPTH + 1, if open == "(" { 100_000 } else { 1_000 }] {
            assert_eq!(parse_on_small_stack(&nest(levels)), Err(ParseErrorKind::NestedTooDeeply), "{}", nest(2));
        }
    }
}

#[test]
fn long_chains_cost_no_depth() {
    for (start, link, end, count) in [
        ("PRINT 1", "+1", "", 100_000),
        ("PRINT 1", " - f(1) * -2", "", 2_000),
        ("SELECT 1 WHERE 1 = 1", " OR (1 = 1) AND NOT 1 = 1", "", 2_000),
        ("SELECT 1 WHERE 1 IN (1", ", (1 + 1)", ")", 2_000),
        ("SELECT 1", " UNION ALL SELECT 1 INTERSECT (SELECT 1)", "", 2_000),
        ("SELECT * FROM t", " JOIN t ON 1 = 1", "", 2_000),
        ("INSERT t VALUES (1)", ", (1)", "", 2_000),
        ("IF 1 = 1 PRINT 1", " ELSE IF 1 = 1 BEGIN PRINT 1 END", "", 2_000),
    ] {
        assert_eq!(parse_on_small_stack(&format!("{start}{}{end}", link.repeat(count))), Ok(()), "{link}");
    }
}

#[test]
fn damaged_text_gives_a_tree_or_an_error_inside_the_text() {
    let mut random = StdRng::seed_from_u64(7);
    let statements: Vec<Vec<&str>> =
        examples().map(|(sql, _)| sql.split_inclusive(|c: char| !c.is_alphanumeric()).collect()).collect();
    let mut pieces = statements.concat();
    pieces.extend(
        ["\n", "\"", "/*", "*/", "--", "é", "𝄞", "\0", "$", "0x", "1e", "N'", "\nGO\n", "\n:r ", "$(", ".."].repeat(20),
    );
    for _ in 0..10_000 {
        let mut parts = statements[random.random_range(0..statements.len())].clone();
        for _ in 0..random.random_range(1..4) {
            let (at, piece) = (random.random_range(0..=parts.len()), pieces[random.random_range(0..pieces.len())]);
            match random.random_range(0..4) {
                0 => parts.truncate(at),
                1 if at < parts.len() => drop(parts.remove(at)),
                _ => parts.insert(at, piece),
            }
        }
        let text = parts.concat();
        let lines = text.split('\n').count() as u32;
        match parse_batch(&text) {
            Ok(statements) => assert!(statements.iter().all(|s| !s.span.text(&text).is_empty()), "{text}"),
            Err(error) => assert!((1..=lines).contains(&error.line), "{text}"),
        }
        let mut splitter = script::Splitter::new(|_: &str, _: &_| Err(std::io::ErrorKind::NotFound.into()));
        match splitter.split("script".as_ref(), &text) {
            Ok(batches) => assert!(batches.iter().all(|batch| batch.start.line <= lines), "{text}"),
            Err(error) => assert!(error.location.line <= lines, "{text}"),
        }
    }
}

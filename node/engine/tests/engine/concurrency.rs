//! Many sessions at once on the same rows.

use duologue_engine::Engine;
use futures_util::future::join_all;
use libtest_mimic::Trial;

use crate::api::{lines, on_a_node};
use crate::node::Machine;

const SESSIONS: usize = 16;

/// Lets the other sessions run while a transaction holds its locks.
const LINGER: &str = "WAITFOR DELAY '00:00:00.010'";

pub fn trials() -> impl IntoIterator<Item = Trial> {
    on_a_node![
        "concurrency":
        no_increment_is_lost,
        each_row_of_a_work_table_is_taken_once,
        an_upsert_under_holdlock_never_collides,
    ]
}

/// Runs `work` in every session, and gives all of their lines.
async fn together(engine: &Engine, work: &str) -> Vec<String> {
    join_all((0..SESSIONS).map(|_| alone(engine, work))).await.concat()
}

async fn alone(engine: &Engine, work: &str) -> Vec<String> {
    lines(&mut engine.trusted_session().unwrap(), work).await
}

fn ten_transactions(statements: &str) -> String {
    format!(
        "DECLARE @round int = 0, @c int;
         WHILE @round < 10 BEGIN BEGIN TRAN; {statements}; {LINGER}; COMMIT; SET @round += 1; END"
    )
}

async fn no_increment_is_lost(engine: Engine) {
    alone(&engine, "CREATE TABLE t (id int PRIMARY KEY, name char, c int); INSERT t VALUES (0, 'a', 0), (-1, 'b', 0)")
        .await;
    for increment in [
        "UPDATE t SET c = c + 1 WHERE name = 'a'",
        "UPDATE t SET c += 1, id += 1 WHERE name = 'a'",
        "UPDATE t SET c += 1",
        "UPDATE x SET c = y.c + 1 FROM t AS x JOIN t AS y ON x.id = y.id WHERE y.name = 'a'",
        "UPDATE t SET c = (SELECT MAX(c) FROM t) + 1 WHERE name = 'a'",
        "SELECT @c = c FROM t WITH (UPDLOCK) WHERE name = 'a'; UPDATE t SET c = @c + 1, id += 1 WHERE name = 'a'",
    ] {
        alone(&engine, "UPDATE t SET c = 0").await;
        assert_eq!(together(&engine, &ten_transactions(increment)).await, [""; 0], "{increment}");
        assert_eq!(
            alone(&engine, "SELECT c FROM t WHERE name = 'a'").await,
            [(SESSIONS * 10).to_string()],
            "{increment}"
        );
    }
}

async fn each_row_of_a_work_table_is_taken_once(engine: Engine) {
    let rows = SESSIONS * 10;
    alone(&engine, "CREATE TABLE work (id int PRIMARY KEY, rank AS id * 7 % 13)").await;
    for take in [
        "DELETE TOP (1) work WITH (READPAST) OUTPUT deleted.id",
        "DELETE TOP (1) work OUTPUT deleted.id",
        "WITH next AS (SELECT TOP (1) * FROM work WITH (READPAST) ORDER BY rank) DELETE next OUTPUT deleted.id",
        "WITH next AS (SELECT TOP (1) * FROM work ORDER BY rank) DELETE next OUTPUT deleted.id",
        "DELETE work OUTPUT deleted.id WHERE id = (SELECT TOP (1) id FROM work WITH (UPDLOCK, READPAST) ORDER BY rank)",
        "SELECT TOP (1) @c = id FROM work WITH (UPDLOCK) ORDER BY id DESC; DELETE work WHERE id = @c; SELECT @c",
    ] {
        alone(
            &engine,
            &format!("DECLARE @n int = 0; WHILE @n < {rows} BEGIN INSERT work VALUES (@n); SET @n += 1; END"),
        )
        .await;
        let lines = together(&engine, &ten_transactions(take)).await;
        let mut taken: Vec<usize> = lines.iter().map(|line| line.parse().expect(line)).collect();
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(0..rows), "{take}");
    }
}

async fn an_upsert_under_holdlock_never_collides(engine: Engine) {
    for key in ["PRIMARY KEY", "UNIQUE", ""] {
        alone(&engine, &format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id int {key}, c int)")).await;
        let upsert = format!(
            "IF NOT EXISTS (SELECT * FROM t WITH (UPDLOCK, HOLDLOCK) WHERE id = @round)
             BEGIN {LINGER}; INSERT t VALUES (@round, 1); END
             ELSE UPDATE t SET c += 1 WHERE id = @round"
        );
        assert_eq!(together(&engine, &ten_transactions(&upsert)).await, [""; 0], "{key}");
        assert_eq!(alone(&engine, "SELECT COUNT(*), MIN(c) FROM t").await, [format!("10 | {SESSIONS}")], "{key}");
    }
}

//! Compares the results of generated queries with SQLite's, on tables with and without indexes.
//!
//! `QUERY_SEEDS=0..200 cargo test --workspace --test engine oracle` tries other seeds than the first few.

mod generate;

use duologue_engine::{Engine, Session};
use libtest_mimic::{Failed, Trial};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::node::Machine;
use crate::transcript::Transcript;
use generate::Generator;

const QUERIES_PER_SEED: usize = 50;

pub fn trial() -> Trial {
    Trial::test("oracle/queries_agree_with_sqlite", || {
        let seeds = std::env::var("QUERY_SEEDS").unwrap_or_else(|_| "0..4".to_owned());
        let (first, end) = seeds.split_once("..").ok_or("QUERY_SEEDS must be a range, such as 0..200")?;
        (first.parse()?..end.parse()?)
            .try_for_each(|seed| Machine::new().run(async |engine| compare(engine, seed).await))
    })
}

async fn compare(engine: Engine, seed: u64) -> Result<(), Failed> {
    let mut generator = Generator::new(seed);
    let (mut session, sqlite) = (engine.trusted_session().unwrap(), Connection::open_in_memory()?);
    let tables = generator.tables(seed % 2 == 1);
    sqlite.execute_batch(&tables)?;
    assert_eq!(ours(&mut session, &tables).await, [""; 0], "seed {seed}: {tables}");
    for _ in 0..QUERIES_PER_SEED {
        let query = generator.query();
        let (tsql, lite) = (generate::for_duologue(&query.text), generate::for_sqlite(&query.text));
        let mut expected = theirs(&sqlite, &lite).map_err(|error| format!("seed {seed}: {lite}: {error}"))?;
        let mut actual = ours(&mut session, &tsql).await;
        if !query.ordered {
            expected.sort();
            actual.sort();
        }
        if actual != expected {
            return Err(format!("seed {seed}\n{tables}\n{tsql}\nSQLite:   {expected:?}\nDuologue: {actual:?}").into());
        }
    }
    Ok(())
}

async fn ours(session: &mut Session, sql: &str) -> Vec<String> {
    let mut out = Transcript::default();
    session.run_batch(sql, &mut out).await;
    out.lines
}

fn theirs(sqlite: &Connection, sql: &str) -> rusqlite::Result<Vec<String>> {
    let mut statement = sqlite.prepare(sql)?;
    let width = statement.column_count();
    let rows = statement.query_map([], |row| {
        let cells = (0..width).map(|place| match row.get_ref_unwrap(place) {
            ValueRef::Null => "NULL".to_owned(),
            ValueRef::Integer(number) => number.to_string(),
            other => panic!("only integers are selected, not {other:?}"),
        });
        Ok(cells.collect::<Vec<_>>().join(" | "))
    })?;
    rows.collect()
}

use std::path::Path;

use duologue_tsql::script::{Splitter, load_from_disk};
use duologue_values::{Length, SqlError, SqlType};

use super::*;

const TEXT: SqlType = SqlType::NVarChar(Length::Max);

/// Stdout and stderr, for events of the second batch of a script.
fn printed(format: Format, is_terminal: bool, events: &[Event]) -> (String, String) {
    printed_in(Style { format, raw: false }, is_terminal, events)
}

fn printed_in(style: Style, is_terminal: bool, events: &[Event]) -> (String, String) {
    let script = "SELECT 1\nGO\nSELECT 2;\n\tSELECT * FROM Missing;\n";
    let batches = Splitter::new(load_from_disk).split(Path::new("a.sql"), script).unwrap();
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let mut printer = Printer::new(style, &mut out, is_terminal, &mut err);
    events.iter().try_for_each(|event| printer.print(event, &batches[1])).unwrap();
    (String::from_utf8(out).unwrap(), String::from_utf8(err).unwrap())
}

fn results(names: [&str; 2], rows: &[(i64, Option<&str>)]) -> Vec<Event> {
    let column = |(name, ty): (&str, SqlType)| Column::new(name, ty, true);
    let columns = Event::Columns(names.into_iter().zip([SqlType::Int, TEXT]).map(column).collect());
    let rows = rows.iter().map(|(number, text)| {
        Event::Row(vec![Value::Int(*number), text.map_or(Value::Null, |text| Value::Text(text.into()))])
    });
    [columns].into_iter().chain(rows).chain([Event::Done { rows: None }]).collect()
}

#[test]
fn a_table_aligns_numbers_and_wide_characters() {
    let expected = "\
┌─────┬──────┐
│ id  │ name │
├─────┼──────┤
│   7 │ 日本 │
│ 100 │ NULL │
└─────┴──────┘
(2 rows)
";
    assert_eq!(printed(Format::Table, true, &results(["id", "name"], &[(7, Some("日本")), (100, None)])).0, expected);
}

#[test]
fn csv_quotes_what_needs_it_and_tells_null_from_empty() {
    let events = results(["id", "a,b"], &[(1, None), (2, Some("")), (3, Some("say \"hi\"\r\n\x1b"))]);
    assert_eq!(printed(Format::Csv, false, &events).0, "id,\"a,b\"\n1,\n2,\"\"\n3,\"say \"\"hi\"\"\r\n\x1b\"\n");
}

#[test]
fn csv_keeps_a_formula_as_text_unless_it_is_raw() {
    let texts = ["=1+1", "@A1", "-2+3", "\t+A1", "＝A1", "a;=A1", "-2.5", "a=b"].map(|text| (-1, Some(text)));
    let events = results(["n", "=A1"], &texts);
    let guarded = "n,'=A1\n-1,'=1+1\n-1,'@A1\n-1,'-2+3\n-1,\"'\t+A1\"\n-1,'＝A1\n-1,\"a;=A1\"\n-1,-2.5\n-1,a=b\n";
    assert_eq!(printed(Format::Csv, false, &events).0, guarded);
    assert_eq!(printed_in(Style { format: Format::Csv, raw: true }, false, &events).0, guarded.replace('\'', ""));
}

#[test]
fn csv_tells_a_lone_null_from_text_and_from_the_gap_between_results() {
    let columns = || Event::Columns(vec![Column::new("a", TEXT, true)]);
    let [null, empty, word] = [Value::Null, "".into(), "NULL".into()].map(|value| Event::Row(vec![value]));
    let events = [columns(), null, empty, word, columns()];
    assert_eq!(printed(Format::Csv, false, &events).0, "a\nNULL\n\"\"\n\"NULL\"\n\na\n");
}

#[test]
fn json_keeps_unnamed_and_repeated_columns() {
    let events = [results(["", "x"], &[(1, None), (2, Some("b"))]), results(["x", "x"], &[(3, Some("c"))])].concat();
    let expected = "[{\"column1\":1,\"x\":null},{\"column1\":2,\"x\":\"b\"}]\n[{\"x\":3,\"x_2\":\"c\"}]\n";
    assert_eq!(printed(Format::Json, false, &events).0, expected);
}

#[test]
fn a_query_that_fails_is_not_taken_for_an_empty_one() {
    let failing = |rows| {
        let mut events = results(["n", "x"], rows);
        events.insert(events.len() - 1, Event::Error(SqlError::raised(8134, 16, 1, "Division by zero.")));
        events
    };
    assert_eq!(printed(Format::Json, false, &results(["n", "x"], &[])).0, "[]\n");
    assert_eq!(printed(Format::Json, false, &failing(&[])).0, "");
    assert_eq!(printed(Format::Table, false, &failing(&[])).0, "");
    assert_eq!(printed(Format::Json, false, &failing(&[(1, None)])).0, "[{\"n\":1,\"x\":null}]\n");
}

#[test]
fn no_format_lets_a_control_character_reach_a_terminal() {
    let text = "a\x1b[2J\r\x07\x7f\u{9b}\u{202e}z";
    let report = SqlError::raised(50000, 16, 1, text).in_procedure(text);
    let mut events = results([text, text], &[(1, Some(text))]);
    events.extend([Event::Message(report.clone()), Event::Error(report)]);
    for format in [Format::Table, Format::Csv, Format::Json] {
        let (out, err) = printed(format, true, &events);
        assert!(out.contains("[2J") && err.contains("[2J"));
        assert!(!(out + &err).contains(['\x1b', '\r', '\x07', '\x7f', '\u{9b}', '\u{202e}']), "{format:?}");
    }
}

#[test]
fn an_error_is_placed_in_its_file() {
    let place = |error| printed(Format::Table, true, &[Event::Error(error)]).1;
    let error = SqlError::raised(208, 16, 1, "No such table.");
    let marked = "\
error 208: No such table.
 --> a.sql:4
  |
4 | SELECT * FROM Missing;
  | ^^^^^^^^^^^^^^^^^^^^^^
";
    assert_eq!(place(error.clone().at_line(2)), marked);
    assert!(place(error.clone().at_line(99)).ends_with(" --> the batch at a.sql:3\n"));
    assert!(place(error.at_line(2).in_procedure("Ship")).ends_with(" --> line 2 of Ship, from the batch at a.sql:3\n"));
}

//! Results as CSV. NULL is an empty field, and an empty string is `""`.

use std::io::{self, Write};

use duologue_engine::Column;
use duologue_values::{SqlType, Value, display};

use super::{ResultSet, text};

pub struct Csv {
    types: Vec<SqlType>,
    /// CSV has no escapes, so a file or a pipe gets the text as it is, and only a terminal gets it made safe.
    for_terminal: bool,
}

impl Csv {
    pub fn begin(columns: &[Column], for_terminal: bool, out: &mut dyn Write) -> io::Result<Self> {
        let csv = Self { types: columns.iter().map(|column| column.ty).collect(), for_terminal };
        csv.write_record(columns.iter().map(|column| quote(&column.name)).collect(), out)?;
        Ok(csv)
    }

    fn write_record(&self, fields: Vec<String>, out: &mut dyn Write) -> io::Result<()> {
        let record = fields.join(",");
        writeln!(out, "{}", if self.for_terminal { text::lines(&record) } else { record })
    }
}

impl ResultSet for Csv {
    fn row(&mut self, values: &[Value], out: &mut dyn Write) -> io::Result<()> {
        let field = |(value, ty): (&Value, &SqlType)| match value {
            Value::Null => String::new(),
            _ => quote(&display(value, *ty)),
        };
        self.write_record(values.iter().zip(&self.types).map(field).collect(), out)
    }

    fn end(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

fn quote(field: &str) -> String {
    if field.is_empty() || field.contains([',', '"', '\r', '\n']) {
        format!("\"{}\"", field.replace('"', "\"\""))
    } else {
        field.to_owned()
    }
}

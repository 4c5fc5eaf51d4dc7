//! Results as tables.

use std::io::{self, Write};

use comfy_table::{Cell, CellAlignment, ContentLineStyle, LineStyle, TableStyle};
use duologue_engine::Column;
use duologue_values::{Value, counted, display};

use super::ResultSet;
use super::text::one_line;

/// Widths are known only at a table's end, so a long result is cut into several to bound the memory.
const PAGE_ROWS: usize = 10_000;

const STYLE: TableStyle = TableStyle::new()
    .top_border(LineStyle::new('┌', '─', '┬', '┐'))
    .header_lines(ContentLineStyle::new('│', '│', '│'))
    .header_separator(LineStyle::new('├', '─', '┼', '┤'))
    .content_lines(ContentLineStyle::new('│', '│', '│'))
    .bottom_border(LineStyle::new('└', '─', '┴', '┘'));

pub struct Table {
    columns: Vec<Column>,
    page: Vec<Vec<Cell>>,
    rows: u64,
}

impl Table {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), page: Vec::new(), rows: 0 }
    }

    fn write_page(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = comfy_table::Table::new();
        table.load_style(STYLE).set_header(self.columns.iter().map(|column| one_line(&column.name)));
        writeln!(out, "{}", table.add_rows(self.page.drain(..)))
    }
}

impl ResultSet for Table {
    fn row(&mut self, values: &[Value], out: &mut dyn Write) -> io::Result<()> {
        if self.page.len() == PAGE_ROWS {
            self.write_page(out)?;
        }
        self.page.push(values.iter().zip(&self.columns).map(|(value, column)| cell(value, column)).collect());
        self.rows += 1;
        Ok(())
    }

    fn end(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write_page(out)?;
        writeln!(out, "({})", counted(self.rows, "row"))
    }

    fn abandon(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows > 0 { self.end(out) } else { Ok(()) }
    }
}

fn cell(value: &Value, column: &Column) -> Cell {
    let alignment = if value.as_float().is_some() { CellAlignment::Right } else { CellAlignment::Left };
    Cell::new(one_line(&display(value, column.ty))).set_alignment(alignment)
}

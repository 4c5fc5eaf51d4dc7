//! How the demo looks. Colours, pauses and the moving bar are for a terminal only.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};

use super::tally::{Progress, Tally};
use crate::print::text::one_line;
use crate::site::Site;

/// The time to read a line.
const BEAT: Duration = Duration::from_millis(400);
const BAR_WIDTH: i64 = 24;
const ERASE_LINE: &str = "\r\x1b[K";
/// As wide as the margin that holds a node's name.
const MARGIN: &str = "         ";

const TITLE: Style = Style::new().bold();
const ASIDE: Style = Style::new().dimmed();
const NODE: Style = AnsiColor::Blue.on_default().bold();
const SQL: Style = AnsiColor::Cyan.on_default();
const QUOTED: Style = AnsiColor::Yellow.on_default();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();

pub struct Narrator {
    is_watched: bool,
    has_colours: bool,
}

impl Narrator {
    pub fn new() -> Self {
        let is_watched = io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { is_watched, has_colours: is_watched && env::var_os("NO_COLOR").is_none_or(|set| set.is_empty()) }
    }

    pub async fn scene(&self, title: &str, plot: &str) -> Result<()> {
        self.pause().await;
        self.write(&format!("\n{}\n{}\n\n", self.paint(TITLE, title), self.paint(ASIDE, plot)))?;
        self.pause().await;
        Ok(())
    }

    pub async fn event(&self, site: &Site, text: &str) -> Result<()> {
        let name = self.paint(NODE, &format!("{:<5}", site.name));
        self.write(&format!("  {name}  {}\n", text.replace('\n', &format!("\n{MARGIN}"))))?;
        self.pause().await;
        Ok(())
    }

    pub async fn sql(&self, site: &Site, sql: &str) -> Result<()> {
        self.event(site, &self.paint(SQL, sql)).await
    }

    pub async fn alarm(&self, site: &Site, text: &str) -> Result<()> {
        self.event(site, &self.paint(BAD, text)).await
    }

    /// An event that ends in text which was read from the node.
    pub async fn quote(&self, site: &Site, lead: &str, text: &str) -> Result<()> {
        self.event(site, &format!("{lead}{}", self.paint(QUOTED, &format!("\"{}\"", one_line(text))))).await
    }

    /// Draws the bar, which the next line replaces.
    pub fn show_progress(&self, progress: &Progress) -> Result<()> {
        if self.is_watched { self.write(&self.bar(progress)) } else { Ok(()) }
    }

    pub fn keep_progress(&self, progress: &Progress) -> Result<()> {
        self.write(&(self.bar(progress) + "\n"))
    }

    pub fn tally(&self, tally: &Tally) -> Result<()> {
        let Tally { sent, received, lost, duplicated, out_of_order } = tally;
        let labels = ["sent", "received", "lost", "duplicated", "out of order"];
        for (label, count) in labels.into_iter().zip([sent, received, lost, duplicated, out_of_order]) {
            self.write(&format!("  {label:<13}{count:>5}\n"))?;
        }
        let verdict = if tally.is_right() {
            self.paint(GOOD, "Every order arrived exactly once, and in order.")
        } else {
            self.paint(BAD, "The counts are wrong. This is a bug in Duologue.")
        };
        self.write(&format!("\n  {verdict}\n"))
    }

    pub fn farewell(&self) -> Result<()> {
        let farewell = "All nodes are stopped, and their data is removed. `duologue serve` starts your own.";
        self.write(&format!("\n{}\n", self.paint(ASIDE, farewell)))
    }

    fn bar(&self, Progress { planned, sent, held, booked, .. }: &Progress) -> String {
        // The counts are taken one after another, so Depot's may be ahead.
        let sent = sent.max(booked);
        let cells = |count: i64| (count * BAR_WIDTH / planned).clamp(0, BAR_WIDTH) as usize;
        let (done, on_its_way) = (cells(*booked), cells(*sent));
        let parts = [(GOOD, "█", done), (QUOTED, "▒", on_its_way - done), (ASIDE, "·", cells(*planned) - on_its_way)];
        let bar: String =
            parts.into_iter().map(|(style, cell, count)| self.paint(style, &cell.repeat(count))).collect();
        format!("{MARGIN}{bar}  sent {sent:>4}  held {held:>4}  booked {booked:>4}")
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.has_colours { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    fn write(&self, text: &str) -> Result<()> {
        let mut out = io::stdout();
        write!(out, "{}{text}", if self.is_watched { ERASE_LINE } else { "" })?;
        Ok(out.flush()?)
    }

    async fn pause(&self) {
        if self.is_watched {
            tokio::time::sleep(BEAT).await;
        }
    }
}

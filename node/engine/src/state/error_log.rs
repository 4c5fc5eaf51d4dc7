//! The latest lines of the process's log, for `sp_readerrorlog`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use duologue_governor::Mutex;

const MAX_LINE_BYTES: usize = 4000;

/// Of all lines, with what it takes to keep each.
const MAX_BYTES: usize = 2 << 20;

static LOG: Mutex<ErrorLog> = Mutex::new(ErrorLog { lines: VecDeque::new(), bytes: 0 });

#[derive(Clone)]
pub(crate) struct Line {
    pub time: SystemTime,
    pub text: Arc<str>,
}

impl Line {
    fn size(&self) -> usize {
        2 * size_of::<Self>() + self.text.len()
    }
}

struct ErrorLog {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl ErrorLog {
    fn push(&mut self, text: &str) {
        let line = Line { time: SystemTime::now(), text: text[..text.floor_char_boundary(MAX_LINE_BYTES)].into() };
        self.bytes += line.size();
        self.lines.push_back(line);
        while self.bytes > MAX_BYTES {
            self.bytes -= self.lines.pop_front().map_or(0, |oldest| oldest.size());
        }
    }
}

/// Whoever writes the process's log calls it for each line.
pub fn record_log_line(text: &str) {
    LOG.lock().push(text);
}

/// The oldest first.
pub(crate) fn lines() -> Vec<Line> {
    LOG.lock().lines.iter().cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_lines_make_room_and_long_ones_are_cut() {
        let mut log = ErrorLog { lines: VecDeque::new(), bytes: 0 };
        (0..1000).for_each(|number| log.push(&format!("{number} {}", "é".repeat(5000))));
        assert!(log.lines.iter().map(Line::size).sum::<usize>() <= MAX_BYTES);
        assert!(log.lines.len() > 500 && log.lines.back().unwrap().text.starts_with("999 é"));
    }
}

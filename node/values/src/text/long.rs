//! A text that is too long to read again at each step of a loop over it.

use duologue_governor::{Mutex, pause};

use super::{char_units, unit_count};

const UNITS_PER_PAUSE: usize = 1 << 14;

pub(super) struct LongText {
    text: String,
    units: usize,
    /// The place that was last looked for. A loop that walks the text finds the next one near it.
    bookmark: Mutex<Mark>,
}

/// Where a character starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub unit: usize,
    pub byte: usize,
}

impl Mark {
    /// To the character that holds the unit, or else to the end.
    pub fn moved_to(mut self, unit: usize, text: &str) -> Self {
        let mut before = text[..self.byte].chars();
        while self.unit > unit
            && let Some(c) = before.next_back()
        {
            self = Self { unit: self.unit - char_units(c).count(), byte: self.byte - c.len_utf8() }.paced();
        }
        for c in text[self.byte..].chars() {
            let next = Self { unit: self.unit + char_units(c).count(), byte: self.byte + c.len_utf8() };
            if next.unit > unit {
                break;
            }
            self = next.paced();
        }
        self
    }

    fn paced(self) -> Self {
        if self.unit % UNITS_PER_PAUSE < 2 {
            pause();
        }
        self
    }
}

impl LongText {
    pub fn new(mut text: String) -> Self {
        text.shrink_to_fit();
        Self { units: unit_count(&text), text, bookmark: Mutex::default() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn unit_count(&self) -> usize {
        self.units
    }

    /// Any other character has more bytes than units.
    pub fn is_ascii(&self) -> bool {
        self.units == self.text.len()
    }

    pub fn append(&mut self, more: &str) {
        self.text += more;
        self.units += unit_count(more);
    }

    pub fn find(&self, unit: usize) -> Mark {
        if self.is_ascii() {
            return Mark { unit: unit.min(self.units), byte: unit.min(self.units) };
        }
        let known = [*self.bookmark.lock(), Mark::default(), Mark { unit: self.units, byte: self.text.len() }];
        let nearest = known.into_iter().min_by_key(|mark| mark.unit.abs_diff(unit)).unwrap_or_default();
        let found = nearest.moved_to(unit, &self.text);
        *self.bookmark.lock() = found;
        found
    }
}

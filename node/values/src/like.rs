//! The patterns of LIKE and PATINDEX.

use std::iter::{Peekable, once};

use duologue_governor::Stride;

use crate::text::{excerpt, unit_count, units};
use crate::{Collation, ErrorKind, Result, sized};

/// The longest pattern, as in SQL Server. It bounds the work done for each character of the text.
const MAX_PATTERN_UNITS: usize = 8000;

#[derive(Clone, Debug, PartialEq)]
enum Token {
    /// A unit, folded.
    Unit(u16),
    AnyUnit,
    Set {
        negated: bool,
        ranges: Vec<(u16, u16)>,
    },
    /// An unclosed set, or an escape with nothing after it.
    Nothing,
}

/// A compiled pattern. Matching never backtracks past a `%`, so it takes at most pattern times text steps.
#[derive(Clone, Debug, PartialEq)]
pub struct LikePattern {
    /// The stretches between the `%` signs; one more than there are signs.
    segments: Vec<Vec<Token>>,
    collation: Collation,
}

impl LikePattern {
    pub fn new(pattern: &str, escape: Option<&str>, collation: Collation) -> Result<Self> {
        if let Some(escape) = escape.filter(|escape| units(escape).take(2).count() != 1) {
            return Err(ErrorKind::BadLikeEscape.with(format!("ESCAPE takes one character, not {}.", excerpt(escape))));
        }
        if units(pattern).nth(MAX_PATTERN_UNITS).is_some() {
            return Err(
                ErrorKind::ResultTruncated.with(format!("A pattern has at most {MAX_PATTERN_UNITS} characters."))
            );
        }
        let escape = escape.and_then(|escape| units(escape).next());
        let (mut segments, mut segment) = (Vec::new(), Vec::new());
        let mut rest = units(pattern).peekable();
        while let Some(unit) = rest.next() {
            match u8::try_from(unit) {
                _ if Some(unit) == escape => {
                    segment.push(rest.next().map_or(Token::Nothing, |unit| Token::Unit(collation.fold(unit))));
                }
                Ok(b'%') => segments.push(std::mem::take(&mut segment)),
                Ok(b'_') => segment.push(Token::AnyUnit),
                Ok(b'[') => segment.push(read_set(&mut rest, escape).unwrap_or(Token::Nothing)),
                _ => segment.push(Token::Unit(collation.fold(unit))),
            }
        }
        segments.push(segment);
        Ok(Self { segments, collation })
    }

    /// LIKE. The text's trailing spaces may go unmatched unless an operand is `unicode`.
    pub fn matches(&self, text: &str, unicode: bool) -> Result<bool> {
        sized(text.len(), 2, || Ok(self.position(text, unicode)?.is_some()))
    }

    /// If the text matches, the unit at which the pattern's first stretch does, from 0.
    pub(crate) fn position(&self, text: &str, unicode: bool) -> Result<Option<usize>> {
        let shortest_end = unit_count(if unicode { text } else { text.trim_end_matches(' ') });
        let text: Vec<u16> = units(text).map(|unit| self.collation.fold(unit)).collect();
        let (mut start, mut next, mut stride) = (None, 0, Stride::default());
        for (index, segment) in self.segments.iter().enumerate() {
            let is_last = index + 1 == self.segments.len();
            let earliest = if is_last { next.max(shortest_end.saturating_sub(segment.len())) } else { next };
            let latest = if index == 0 { 0 } else { text.len() };
            let mut found = earliest;
            while found <= latest && !self.matches_at(segment, &text, found, &mut stride)? {
                found += 1;
            }
            if found > latest {
                return Ok(None);
            }
            if !segment.is_empty() {
                start.get_or_insert(found);
            }
            next = found + segment.len();
        }
        Ok(Some(start.unwrap_or(0)))
    }

    fn matches_at(&self, segment: &[Token], text: &[u16], at: usize, stride: &mut Stride) -> Result<bool> {
        let Some(stretch) = text.get(at..at + segment.len()) else { return Ok(false) };
        let in_order = |low, high| self.collation.compare_units(once(low), once(high)).is_le();
        let mut ranges_tried = 0;
        let matched = segment.iter().zip(stretch).take_while(|&(token, &unit)| match token {
            Token::Unit(wanted) => unit == *wanted,
            Token::AnyUnit => true,
            Token::Set { negated, ranges } => {
                ranges_tried += ranges.len();
                *negated != ranges.iter().any(|&(low, high)| in_order(low, unit) && in_order(unit, high))
            }
            Token::Nothing => false,
        });
        let matched = matched.count();
        stride.advance(1 + matched + ranges_tried)?;
        Ok(matched == segment.len())
    }
}

/// Reads what follows a `[`.
fn read_set(rest: &mut Peekable<impl Iterator<Item = u16> + Clone>, escape: Option<u16>) -> Option<Token> {
    let (close, hyphen) = (u16::from(b']'), u16::from(b'-'));
    let negated = rest.next_if_eq(&u16::from(b'^')).is_some();
    let mut ranges = Vec::new();
    loop {
        let low = match rest.next()? {
            unit if Some(unit) == escape => rest.next()?,
            unit if unit == close => return Some(Token::Set { negated, ranges }),
            unit => unit,
        };
        let is_range = rest.peek() == Some(&hyphen) && rest.clone().nth(1) != Some(close);
        ranges.push((low, if is_range { rest.nth(1)? } else { low }));
    }
}

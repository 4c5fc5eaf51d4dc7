//! The `pattern` facet. Its dialect is rewritten for `regex-syntax`, which knows Unicode's categories.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::Arc;

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::matcher::{Particle, Term, UNBOUNDED};
use super::{Budget, Checked, quoted};

const MAX_PATTERN_BYTES: usize = 8000;
const MAX_NESTING: u32 = 100;
/// Bounds the memory of a match, which may hold every position.
const MAX_TEXT_BYTES: usize = 4 << 20;

const NAME_START: &str = r":A-Z_a-z\xC0-\xD6\xD8-\xF6\xF8-\u02FF\u0370-\u037D\u037F-\u1FFF\u200C\u200D\u2070-\u218F\u2C00-\u2FEF\u3001-\uD7FF\uF900-\uFDCF\uFDF0-\uFFFD\U00010000-\U000EFFFF";
const NAME_REST: &str = r"\-.0-9\xB7\u0300-\u036F\u203F\u2040";

/// Ascending ranges of characters.
type Ranges = Vec<(char, char)>;

pub struct Pattern {
    pub written: String,
    particle: Arc<Particle<Ranges>>,
}

impl Pattern {
    pub fn compile(written: &str, budget: &mut Budget) -> Checked<Self> {
        if written.len() > MAX_PATTERN_BYTES {
            return Err(format!("a pattern has at most {MAX_PATTERN_BYTES} bytes"));
        }
        let hir = rewrite(written)
            .and_then(|rewritten| ParserBuilder::new().nest_limit(MAX_NESTING).build().parse(&rewritten).ok())
            .ok_or_else(|| format!("the pattern {} is malformed or not supported", quoted(written)))?;
        Ok(Self { written: written.to_owned(), particle: particle(&hir, budget)? })
    }

    pub fn matches(&self, text: &str, budget: &mut Budget) -> Checked<bool> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(format!("a value that a pattern governs has at most {MAX_TEXT_BYTES} bytes"));
        }
        budget.spend(text.len())?;
        let text: Vec<char> = text.chars().collect();
        self.particle.matches(text.len(), budget, |ranges, at| {
            text.get(at).is_some_and(|&c| {
                ranges.get(ranges.partition_point(|&(_, last)| last < c)).is_some_and(|&(first, _)| first <= c)
            })
        })
    }
}

fn particle(hir: &Hir, budget: &mut Budget) -> Checked<Arc<Particle<Ranges>>> {
    budget.spend(8)?;
    let mut each = |parts: &[Hir]| parts.iter().map(|part| particle(part, budget)).collect::<Checked<_>>();
    Ok(Particle::once(match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => Term::Sequence(Vec::new()),
        HirKind::Literal(literal) => {
            budget.spend(literal.0.len() * 4)?;
            let text = String::from_utf8_lossy(&literal.0);
            Term::Sequence(text.chars().map(|c| Particle::once(Term::Leaf(vec![(c, c)]))).collect())
        }
        HirKind::Class(Class::Unicode(class)) => {
            budget.spend(class.ranges().len())?;
            Term::Leaf(class.iter().map(|range| (range.start(), range.end())).collect())
        }
        HirKind::Class(Class::Bytes(class)) => {
            Term::Leaf(class.iter().map(|range| (range.start().into(), range.end().into())).collect())
        }
        HirKind::Capture(group) => return particle(&group.sub, budget),
        HirKind::Concat(parts) => Term::Sequence(each(parts)?),
        HirKind::Alternation(parts) => Term::Choice(each(parts)?),
        HirKind::Repetition(repeated) => {
            let term = Term::Sequence(vec![particle(&repeated.sub, budget)?]);
            return Ok(Arc::new(Particle {
                term,
                min: repeated.min.into(),
                max: repeated.max.map_or(UNBOUNDED, u64::from),
            }));
        }
    }))
}

/// Each class gets a second pair of brackets, because a subtraction applies after a negation.
fn rewrite(pattern: &str) -> Option<String> {
    let (mut rewritten, mut chars) = (String::new(), pattern.chars().peekable());
    let (mut open_classes, mut subtracted) = (0, false);
    while let Some(c) = chars.next() {
        let next = chars.peek().copied();
        match (c, open_classes > 0) {
            ('\\', _) => rewritten += &escape(&mut chars)?,
            ('[', false) => {
                open_classes = 1;
                rewritten += "[[";
            }
            ('-', true) if next == Some('[') => {
                chars.next();
                open_classes += 1;
                rewritten += "]--[[";
            }
            (']', true) => {
                rewritten += if subtracted { "]" } else { "]]" };
                open_classes -= 1;
                subtracted = open_classes > 0;
            }
            ('[', true) => return None,
            ('(', false) if next == Some('?') => return None,
            ('.', false) => rewritten += r"[^\n\r]",
            ('^' | '$', false) | ('&' | '~', true) => rewritten.extend(['\\', c]),
            ('-', true) if next == Some(']') || rewritten.ends_with('[') => rewritten += r"\-",
            _ => rewritten.push(c),
        }
    }
    Some(rewritten)
}

/// After a backslash.
fn escape(chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let letter = chars.next()?;
    let members = match letter {
        'n' | 'r' | 't' => return Some(format!("\\{letter}")),
        _ if letter.is_ascii_punctuation() => return Some(format!("\\x{:02X}", u32::from(letter))),
        'd' | 'D' => r"\p{Nd}".to_owned(),
        's' | 'S' => r" \t\n\r".to_owned(),
        'w' | 'W' => r"\p{L}\p{M}\p{N}\p{S}".to_owned(),
        'i' | 'I' => NAME_START.to_owned(),
        'c' | 'C' => format!("{NAME_START}{NAME_REST}"),
        'p' | 'P' => {
            chars.next_if_eq(&'{')?;
            match chars.take_while(|&c| c != '}').collect::<String>().as_str() {
                "IsBasicLatin" => r"\x00-\x7F".to_owned(),
                "IsLatin-1Supplement" => r"\x80-\xFF".to_owned(),
                "IsLatinExtended-A" => r"\u0100-\u017F".to_owned(),
                "IsLatinExtended-B" => r"\u0180-\u024F".to_owned(),
                "IsGreek" => r"\u0370-\u03FF".to_owned(),
                "IsCyrillic" => r"\u0400-\u04FF".to_owned(),
                category if category.len() <= 2 => format!("\\p{{{category}}}"),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
}

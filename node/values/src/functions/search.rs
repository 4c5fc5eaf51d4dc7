//! Functions that look for one string in another, under a collation.

use std::collections::{HashMap, HashSet};

use duologue_governor::check;

use super::Parameter::Text as TEXT;
use super::Returns::Derived;
use super::{BIGINT, Call, Function, LIKE_FIRST, count_type, longest_text};
use crate::text::{stand_in, unit_count, units};
use crate::{ErrorKind, LikePattern, Result, Text, Value, check_size, sized};

const FIRST_WINDOW_UNITS: usize = 32;
const LAST_WINDOW_UNITS: usize = 1 << 16;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("CHARINDEX", &[TEXT, TEXT, BIGINT], Derived(|types| count_type(types[1])), char_index)
        .arity(2..=3)
        .skimming(),
    Function::new("PATINDEX", &[TEXT, TEXT], Derived(|types| count_type(types[1])), pattern_index),
    Function::new("REPLACE", &[TEXT, TEXT, TEXT], Derived(|types| longest_text(types[0], types)), replace),
    Function::new("TRANSLATE", &[TEXT, TEXT, TEXT], Derived(|types| longest_text(types[0], types)), translate),
    // The second argument of each is the characters to remove. TRIM's syntax has them first: the binder swaps them.
    Function::new("LTRIM", &[TEXT], LIKE_FIRST, |call| Ok(trim(call, true, false))).arity(1..=2),
    Function::new("RTRIM", &[TEXT], LIKE_FIRST, |call| Ok(trim(call, false, true))).arity(1..=2),
    Function::new("TRIM", &[TEXT], LIKE_FIRST, |call| Ok(trim(call, true, true))).arity(1..=2),
];

fn folded_units<'a>(call: &'a Call<'_>, index: usize) -> impl DoubleEndedIterator<Item = u16> + 'a {
    units(call.str(index)).map(|unit| call.collation().fold(unit))
}

/// One character for each unit, so that the standard library's linear search applies and positions carry over.
fn searchable(units: impl Iterator<Item = u16>) -> String {
    units.map(|unit| char::from_u32(unit.into()).unwrap_or_else(|| stand_in(unit))).collect()
}

/// It searches windows of growing size, so that its cost follows the distance to the match.
fn char_index(call: &Call<'_>) -> Result<Value> {
    let (text, length) = (call.text(1), call.text(0).unit_count());
    let wanted = sized(length, 3, || Ok(searchable(folded_units(call, 0))))?;
    let (mut start, mut step) = (call.int(2).max(1) as usize - 1, FIRST_WINDOW_UNITS.max(length));
    while length > 0 && start < text.unit_count() {
        let (tail, skipped) = text.tail(start);
        let found = sized(step.min(tail.len()), 6, || {
            let window =
                searchable(units(tail).skip(skipped).take(step + length - 1).map(|unit| call.collation().fold(unit)));
            Ok(window.split_once(&wanted).map(|(before, _)| before.chars().count()))
        })?;
        if let Some(before) = found {
            return Ok(Value::Int((start + before + 1) as i64));
        }
        (start, step) = (start + step, (2 * step).min(LAST_WINDOW_UNITS).max(length));
        check()?;
    }
    Ok(Value::Int(0))
}

fn pattern_index(call: &Call<'_>) -> Result<Value> {
    let unicode = call.type_of(0).is_unicode() || call.type_of(1).is_unicode();
    let position = LikePattern::new(call.str(0), None, call.collation())?.position(call.str(1), unicode)?;
    Ok(Value::Int(position.map_or(0, |position| position as i64 + 1)))
}

fn replace(call: &Call<'_>) -> Result<Value> {
    let (text, old) = (searchable(folded_units(call, 0)), searchable(folded_units(call, 1)));
    if old.is_empty() {
        return Ok(call.value(0).clone());
    }
    let (old_units, new) = (unit_count(call.str(1)), call.str(2));
    let limit = call.result().limit().unwrap_or(usize::MAX);
    let matches = text.matches(&old).count();
    let size = limit.min(unit_count(call.str(0)) - matches * old_units + matches * unit_count(new));
    check_size(size * call.result().unit_bytes())?;
    sized(size, 5, || Ok(replaced(call, &text, &old, size).into()))
}

/// `text` and `old` are the searchable forms of the first two arguments.
fn replaced(call: &Call<'_>, text: &str, old: &str, size: usize) -> Text {
    let (old_units, new) = (unit_count(call.str(1)), call.str(2));
    let mut source = units(call.str(0));
    let mut replaced = Vec::with_capacity(size);
    for (index, kept) in text.split(old).enumerate() {
        if index > 0 {
            source.nth(old_units - 1);
            replaced.extend(units(new).take(size.saturating_sub(replaced.len())));
        }
        replaced.extend(source.by_ref().take(kept.chars().count()));
    }
    Text::from_units(replaced)
}

fn translate(call: &Call<'_>) -> Result<Value> {
    if unit_count(call.str(1)) != unit_count(call.str(2)) {
        return Err(call.error(ErrorKind::TranslateLengthMismatch, "needs as many replacements as characters"));
    }
    let mut replacements = HashMap::new();
    for (old, new) in folded_units(call, 1).zip(units(call.str(2))) {
        replacements.entry(old).or_insert(new);
    }
    let translated = |unit| replacements.get(&call.collation().fold(unit)).copied().unwrap_or(unit);
    Ok(Text::from_units(units(call.str(0)).map(translated)).into())
}

fn trim(call: &Call<'_>, start: bool, end: bool) -> Value {
    let listed: HashSet<u16> = folded_units(call, 1).collect();
    let unwanted = |unit: &u16| if call.has(1) { listed.contains(unit) } else { *unit == u16::from(b' ') };
    let leading = folded_units(call, 0).take_while(|unit| start && unwanted(unit)).count();
    let trailing = folded_units(call, 0).rev().take_while(|unit| end && unwanted(unit)).count();
    call.text(0).slice(leading..unit_count(call.str(0)) - trailing).into()
}

//! Functions that look for one string in another, under a collation.

use std::collections::{HashMap, HashSet};

use super::Parameter::Text as TEXT;
use super::Returns::Derived;
use super::{BIGINT, Call, Function, LIKE_FIRST, count_type, longest_text};
use crate::text::{stand_in, unit_count, units};
use crate::{ErrorKind, LikePattern, Result, Text, Value, check_size};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("CHARINDEX", &[TEXT, TEXT, BIGINT], Derived(|types| count_type(types[1])), char_index).arity(2..=3),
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

fn char_index(call: &Call<'_>) -> Result<Value> {
    let skipped = call.int(2).max(1) as usize - 1;
    let (wanted, text) = (searchable(folded_units(call, 0)), searchable(folded_units(call, 1).skip(skipped)));
    let before = text.split_once(&wanted).filter(|_| !wanted.is_empty());
    Ok(Value::Int(before.map_or(0, |(before, _)| skipped + before.chars().count() + 1) as i64))
}

fn pattern_index(call: &Call<'_>) -> Result<Value> {
    let unicode = call.type_of(0).is_unicode() || call.type_of(1).is_unicode();
    let position = LikePattern::new(call.str(0), None, call.collation())?.position(call.str(1), unicode);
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

    let mut source = units(call.str(0));
    let mut replaced = Vec::with_capacity(size);
    for (index, kept) in text.split(&old).enumerate() {
        if index > 0 {
            source.nth(old_units - 1);
            replaced.extend(units(new).take(size.saturating_sub(replaced.len())));
        }
        replaced.extend(source.by_ref().take(kept.chars().count()));
    }
    Ok(Text::from_units(replaced).into())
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

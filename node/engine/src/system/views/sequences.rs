//! `sys.sequences`.

use duologue_values::SqlType::{Bit, Int, TinyInt, Variant};
use duologue_values::{Result, Value};

use super::objects::of_types;
use super::{SystemView, ViewRequest, object_view};
use crate::catalog::sequence::Sequence;
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::objects::types::user_type_id;

pub(super) const VIEWS: &[SystemView] = &[object_view! {
    "sequences", entry, for (entry, sequence, last) in sequences;
    start_value: Variant => variant(&sequence, sequence.start)?;
    increment: Variant => variant(&sequence, sequence.increment)?;
    minimum_value: Variant => variant(&sequence, sequence.minimum)?;
    maximum_value: Variant => variant(&sequence, sequence.maximum)?;
    is_cycling: Bit, nullable => sequence.cycles;
    is_cached: Bit, nullable => sequence.is_cached;
    cache_size: Int, nullable => sequence.cache_size;
    system_type_id: TinyInt => sequence.ty.system_type_id();
    user_type_id: Int => user_type_id(sequence.ty, sequence.alias);
    precision: TinyInt => sequence.ty.precision();
    scale: TinyInt, nullable => 0;
    current_value: Variant => variant(&sequence, last.unwrap_or(sequence.start))?;
    is_exhausted: Bit => sequence.after(last).is_none();
    last_used_value: Variant, nullable => last.map(|last| variant(&sequence, last)).transpose()?;
}];

pub(super) fn variant(sequence: &Sequence, number: i128) -> Result<Value> {
    Ok(sequence.value(number)?.into_variant(sequence.ty))
}

pub(super) fn sequences(
    cx: &Context<'_>,
    request: &ViewRequest,
) -> Result<Vec<(ListedObject, Sequence, Option<i128>)>> {
    let mut listed = Vec::new();
    for entry in of_types(&["SO"])(cx, request)? {
        if let Some(sequence) = entry.database.object(entry.id).map(|object| object.sequence()).transpose()?.flatten() {
            listed.push((entry.clone(), sequence.clone(), cx.session.node.counter(&sequence.key(request.database))?));
        }
    }
    Ok(listed)
}

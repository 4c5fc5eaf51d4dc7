//! One operator in each file, with the binding of its clause.

pub(super) mod aggregate;
pub(super) mod apply;
pub(crate) mod buffered;
pub(super) mod join;
pub(super) mod limit;
pub(super) mod lookup;
pub(super) mod order;
pub(super) mod recursion;
pub(super) mod serialise;
pub(super) mod sets;
pub(super) mod simple;
mod split;
pub(super) mod window;

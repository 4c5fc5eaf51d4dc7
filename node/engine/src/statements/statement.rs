//! What every statement must say of itself.

use duologue_values::Result;

use super::demands::Demands;
use super::effects::Effects;
use super::plan::Plan;
use super::usage::Usage;
use crate::query::binder::Binder;

/// Implemented for a statement's syntax, beside the code that runs it. No method has a default, so a statement that
/// leaves one out does not compile.
pub(crate) trait Statement {
    fn effects(&self) -> Effects;

    /// What it needs of its caller. Binding adds the rights on the objects that its queries name.
    fn rights(&self, demands: &mut Demands<'_>);

    /// The variables that must be declared before any of its batch runs. Binding checks all of them again, but only
    /// once the statement is reached.
    fn variables(&self, usage: Usage<'_>) -> Result<()>;

    /// Called when it first runs, and again when the catalog has changed.
    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan>;
}

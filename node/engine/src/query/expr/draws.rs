//! Keeps what NEWID and its kin have given, for an expression that is evaluated again after a subquery.

use std::cell::RefCell;

use duologue_values::{Result, Value};
use foldhash::HashMap;

use super::Expr;
use crate::state::State;

/// Values by the address of the call that gave them. An evaluation makes each call at most once.
pub(super) type Drawn = HashMap<usize, Value>;

#[derive(Default)]
pub(super) struct Draws {
    /// Those of the latest evaluation.
    fresh: RefCell<Vec<(usize, Value)>>,
    /// While an expression is evaluated again, those of its earlier evaluations.
    pub earlier: Option<Drawn>,
}

impl Draws {
    pub fn once(&self, call: &Expr, session: &State, draw: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let address = std::ptr::from_ref(call).addr();
        if let Some(value) = self.earlier.as_ref().and_then(|earlier| earlier.get(&address)) {
            return Ok(value.clone());
        }
        let value = draw()?;
        session.random.count_draw();
        self.fresh.borrow_mut().push((address, value.clone()));
        Ok(value)
    }

    #[inline]
    pub fn forget(&mut self) {
        self.fresh.get_mut().clear();
    }

    pub fn move_to(&mut self, kept: &mut Drawn) {
        kept.extend(self.fresh.get_mut().drain(..));
    }
}

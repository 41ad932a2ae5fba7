//! Takes the arrays of other crates for contiguous, where their iterators have another way for strided ones.
//!
//! Names only suggest which tests those are. The entry check confirms each answer.

use tune_loops::expr::{Expr, Op};
use tune_loops::ir::ParameterId;
use tune_loops::poly::Symbol;

use super::conditions::moves;
use super::{Approach, Lifted, Lifter};

impl Lifter<'_> {
    /// Whether `value` is a parameter with `word` in its name.
    fn is_named(&self, value: Expr, word: &str) -> bool {
        let has_word = |number: ParameterId| self.function.parameters[number].source.name.contains(word);
        match &self.function.exprs[value].op {
            &Op::Parameter(number) => has_word(number),
            Op::Integer(value) => {
                matches!(value.terms().collect::<Vec<_>>()[..], [(&[Symbol::Size(number)], 1)] if has_word(number))
            }
            _ => false,
        }
    }

    /// Whether a library's `a` equals `b` in a typical contiguous array, which is then demanded. `None` if it is no such test.
    pub(super) fn in_contiguous_array(&mut self, a: Expr, b: Expr) -> Lifted<Option<bool>> {
        let exprs = &self.function.exprs;
        let is_fixed = |side: Expr| !exprs[side].reads && !exprs.positions([side]).into_iter().any(moves);
        if self.approach != Approach::AssumeContiguous || !self.is_in_library() || !is_fixed(a) || !is_fixed(b) {
            return Ok(None);
        }
        let is_short = self.is_named(a, "dim") && matches!(exprs.integer(b), Some(0 | 1));
        let is_stride = self.is_named(a, "stride") != self.is_named(b, "stride") && exprs.integer(b) != Some(0);
        if !is_short && !is_stride {
            return Ok(None);
        }
        let difference = self.difference(a, b)?;
        if is_short {
            return self.require(&(&difference + -1)).map(|()| Some(false));
        }
        self.require(&difference)?;
        self.require(&-&difference).map(|()| Some(true))
    }
}

//! Assumes how the arrays of other crates lie in memory, where their iterators have one way for each layout.
//!
//! Names only suggest which tests those are. The entry check confirms each answer.

use std::collections::BTreeSet;

use tune_loops::expr::{Expr, Test};
use tune_loops::ir::{Condition, Function, ParameterId};
use tune_loops::poly::{Poly, Symbol};

use super::reasons::Lifted;
use super::state::{Approach, ArrayOrder, ArrayOrders, LiftingPass};

const DIMENSIONS: &str = ".dim.";
const STRIDES: &str = ".strides.";
/// The length of each axis of a typical array, and that of the array that a view is cut from.
const LENGTH: i64 = 7;
const PADDED_LENGTH: i64 = 11;
/// With more arrays than this, all are taken to lie alike.
const MAX_MIXED: usize = 3;

/// The name of the array whose stride the parameter is.
fn array_of(function: &Function, id: ParameterId) -> Option<&str> {
    Some(function.parameters[id].source.name.rsplit_once(STRIDES)?.0)
}

/// The other assumptions that are worth a lifting, beside the one that gave `function`.
pub fn other_orders(function: &Function) -> BTreeSet<ArrayOrders> {
    let is_tested = |id: &ParameterId| {
        let mentions =
            |condition: &Condition| matches!(condition, Condition::NotNegative(it) if it.mentions(&Symbol::Size(*id)));
        function.conditions.iter().any(mentions)
    };
    let arrays =
        BTreeSet::from_iter(function.parameters.ids().filter(is_tested).filter_map(|id| array_of(function, id)));
    let has_rows =
        |array: &str| function.parameters.ids().filter(|&id| array_of(function, id) == Some(array)).count() > 1;
    let single = arrays.iter().filter(|_| arrays.len() <= MAX_MIXED).map(|&array| BTreeSet::from([array]));
    let mut all = BTreeSet::new();
    for group in single.chain([arrays.clone()]) {
        for order in [ArrayOrder::Padded, ArrayOrder::ColumnMajor, ArrayOrder::Stepped] {
            let changed = group.iter().filter(|array| order == ArrayOrder::Stepped || has_rows(array));
            all.insert(changed.map(|&array| (array.to_owned(), order)).collect());
        }
    }
    all.remove(&ArrayOrders::new());
    all
}

impl LiftingPass<'_> {
    /// The value of a length or a stride in a typical array. `None` for any other symbol.
    fn in_typical_array(&self, symbol: &Symbol) -> Option<i64> {
        let &Symbol::Size(id) = symbol else { return None };
        let name = &self.function.parameters[id].source.name;
        if name.contains(DIMENSIONS) {
            return Some(LENGTH);
        }
        let (strides, axis) = name.rsplit_once('.')?;
        let (axis, rank) = (axis.parse::<u32>().ok()?, u32::try_from(*self.header_lengths.get(strides)?).ok()?);
        match self.orders.get(array_of(&self.function, id)?) {
            None => LENGTH.checked_pow(rank - 1 - axis),
            Some(ArrayOrder::Padded) => PADDED_LENGTH.checked_pow(rank - 1 - axis),
            Some(ArrayOrder::ColumnMajor) => LENGTH.checked_pow(axis),
            Some(ArrayOrder::Stepped) => PADDED_LENGTH.checked_pow(rank - 1 - axis)?.checked_mul(2),
        }
    }

    /// Compares integers of one type. A library's test of a layout goes as for a typical array, which is then demanded.
    pub(super) fn compare_in_layout(&mut self, test: Test, a: Expr, b: Expr) -> Lifted<Expr> {
        let Some((room, typical)) = self.layout_test(test, a, b) else { return Ok(self.compare(test, a, b)) };
        self.require_fits(&room)?;
        let (margins, truth) = match (test, typical.signum()) {
            (Test::Equal, 0) => (vec![-&room, room], true),
            (Test::Equal, sign) => (vec![&(&room * sign) + -1], false),
            (Test::Less, 1) => (vec![&room + -1], true),
            (Test::Less, _) => (vec![-&room], false),
            (Test::AtMost, -1) => (vec![room.opposite()], false),
            (Test::AtMost, _) => (vec![room], true),
        };
        margins.iter().try_for_each(|margin| self.require(margin))?;
        Ok(self.function.exprs.truth(truth))
    }

    /// `b - a` and its typical value, if the test asks whether an axis is short, or whether a stride is some length.
    fn layout_test(&self, test: Test, a: Expr, b: Expr) -> Option<(Poly, i64)> {
        // A narrower type may have cut a size short.
        let is_word = self.type_of(a).is_integer() && self.type_of(a).bytes() == self.module.pointer_bytes;
        if self.approach != Approach::AssumeLayouts || !is_word || !self.is_in_library() {
            return None;
        }
        let (a, b) = (self.function.exprs.polynomial(a)?, self.function.exprs.polynomial(b)?);
        let has_stride =
            |side: &Poly| side.any(&|it| matches!(it, &Symbol::Size(id) if array_of(&self.function, id).is_some()));
        let is_short = |length: &Poly, limit: &Poly| {
            length.constant().is_none() && !has_stride(length) && matches!(limit.constant(), Some(0..=2))
        };
        let is_stride = test == Test::Equal && has_stride(&a) != has_stride(&b) && !b.is_zero();
        let room = &b - &a;
        if room.any(&|symbol| self.in_typical_array(symbol).is_none())
            || !a.is_never_negative()
            || !b.is_never_negative()
        {
            return None;
        }
        let typical = room.evaluate(&|symbol| self.in_typical_array(symbol).unwrap_or_default())?;
        (is_short(&a, &b) || is_short(&b, &a) || is_stride).then_some((room, typical))
    }
}

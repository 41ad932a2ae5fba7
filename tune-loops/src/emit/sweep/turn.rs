//! One turn of a sweep's loop: the values of its vectors, then its test for an exit, its stores and its new state.

use std::collections::HashMap;
use std::ops::Range;

use super::{Vectors, accumulator};
use crate::emit::stage_code::{local, numbered};
use crate::emit::values::{Address, Lanes, Point, STEP};
use crate::expr::Expr;
use crate::normalise::Compaction;
use crate::scalar_code::Printer;

/// The counters for a compaction's first element and for a mirrored turn's. They are numbered beyond all loops.
const CURSOR: usize = 1 << 20;
const MIRRORED: usize = CURSOR + 1;

/// One vector of steps.
pub struct Steps {
    pub point: Point,
    pub done: HashMap<Expr, String>,
    /// Which of the partial totals it adds to.
    pub chain: i64,
    /// Rust for its first step.
    pub first: String,
    /// The masks of the steps that end the sweep.
    pub exits: Vec<String>,
    /// Each guessed vector, with the expression that has to give it once all accumulators are known.
    pub guesses: Vec<(String, Expr)>,
    /// What was done before an accumulator was guessed.
    pub certain: Option<HashMap<Expr, String>>,
    /// For each cursor, its value before these steps and the bits of those that it counts.
    pub cursors: HashMap<usize, [String; 2]>,
}

impl Vectors<'_> {
    pub(super) fn value(&mut self, expr: Expr, steps: &mut Steps) -> String {
        self.values.value(expr, &steps.point, &mut steps.done)
    }

    /// `vector` in the lanes that are in use, and `rest` in the others.
    pub(super) fn in_use(&mut self, vector: String, rest: &str, steps: &Steps) -> String {
        if steps.point.lanes.count.is_some() {
            self.values.bind(format!("V::first({vector}, count, {rest})"))
        } else {
            vector
        }
    }

    /// The bits of the steps in use that `mask` has set.
    pub(super) fn signs(&mut self, mask: String, steps: &Steps) -> String {
        let mask = self.in_use(mask, "V::int_splat(0)", steps);
        self.values.bind(format!("V::signs({mask})"))
    }

    /// Rust for the lane that has the bit with this number among its [signs](Self::signs).
    pub(super) fn lane_of_bit(&self, bit: &str) -> String {
        format!("({bit} as isize / {})", if self.of.stage.lane.bytes() == 2 { 2 } else { 1 })
    }

    /// The latest value of a variable that turns hand on.
    pub(super) fn current(&self, variable: &str) -> String {
        self.pending.get(variable).map_or(variable, |value| value).to_owned()
    }

    pub(super) fn hand_on(&mut self, variable: String, value: String) {
        let value = self.values.bind(value);
        self.pending.insert(variable, value);
    }

    /// Takes a vector of steps for each of `chains`. A masked turn has only `count` steps.
    pub(super) fn turn(&mut self, chains: Range<i64>, is_masked: bool) {
        let (step, lanes) = (local(STEP, self.axis), self.of.layout.lanes);
        let taken = if is_masked { "count".to_owned() } else { ((chains.end - chains.start) * lanes).to_string() };
        let (mirrored, mut exits) = (numbered(STEP, MIRRORED), Vec::new());
        if self.plan.is_mirrored {
            self.values.barrier(format!("let {mirrored} = extent{} - {step} - {taken};", self.axis));
        }
        for chain in chains.clone() {
            let first = match self.plan.is_mirrored {
                true => &mirrored + (chains.end - 1 - chain) * lanes,
                false => &step + (chain - chains.start) * lanes,
            };
            let accumulators = vec![String::new(); self.of.stage.folds.len()];
            let point =
                Point { counters: vec![(self.axis, first.clone())], accumulators, ..Point::new(self.lanes(is_masked)) };
            let (done, first) = (self.uniform.clone(), first.to_string());
            let (own_exits, guesses, certain, cursors) = Default::default();
            let mut steps = Steps { point, done, chain, first, exits: own_exits, guesses, certain, cursors };
            self.plan.carries.iter().for_each(|(fold, carry)| self.carry(*fold, carry, &mut steps));
            exits.extend(self.plan.exit.map(|exit| self.value(exit, &mut steps)));
            exits.append(&mut steps.exits);
            for (guess, expr) in std::mem::take(&mut steps.guesses) {
                let is_right = format!("V::int_equal({guess}, {})", self.value(expr, &mut steps));
                exits.push(self.values.bind(format!("V::xor({is_right}, V::int_splat(-1))")));
            }
            let roots =
                self.plan.stores.iter().map(|store| store.1).chain(self.plan.compactions.iter().map(|it| it.value));
            let results = Vec::from_iter(roots.map(|root| self.value(root, &mut steps)));
            if chain + 1 == chains.end {
                self.test_exits(std::mem::take(&mut exits), &steps);
            }
            self.store(&results, &steps);
        }
        for (variable, value) in std::mem::take(&mut self.pending) {
            self.values.barrier(format!("{variable} = {value};"));
        }
        self.values.barrier(format!("{step} += {taken};"));
    }

    /// A whole turn with an exit is done again vector by vector, and such a vector again up to its exit.
    fn test_exits(&mut self, exits: Vec<String>, steps: &Steps) {
        let Some(any) = exits.into_iter().reduce(|all, next| format!("V::or({all}, {next})")) else { return };
        let signs = self.signs(any, steps);
        let lane = self.lane_of_bit(&format!("{signs}.trailing_zeros()"));
        self.values.code.line(match steps.point.lanes.count {
            Some(_) => format!("if {signs} != 0 {{ (whole, end) = (0, {} + {lane}); continue; }}", steps.first),
            None => format!("if {signs} != 0 {{ whole = 0; break; }}"),
        });
    }

    fn store(&mut self, results: &[String], steps: &Steps) {
        let (direct, compacted) = results.split_at(self.plan.stores.len());
        for ((to, _), value) in self.plan.stores.iter().zip(direct) {
            let address = steps.point.address(to, self.of.stage, self.of.function);
            let store = self.values.store(&address, &steps.point.lanes, value);
            self.values.barrier(store);
        }
        self.plan
            .compactions
            .iter()
            .zip(compacted)
            .for_each(|(compaction, value)| self.compact(compaction, value, steps));
    }

    fn compact(&mut self, compaction: &Compaction, value: &str, steps: &Steps) {
        let ([cursor, signs], function) = (&steps.cursors[&compaction.cursor], self.of.function);
        let mut accumulators = Vec::from_iter((0..self.of.stage.folds.len()).map(accumulator));
        accumulators[compaction.cursor] = cursor.clone();
        let mut printer = Printer::new(function, &|_| true);
        let offset = printer.value(compaction.offset, &ToString::to_string, &accumulators);
        // What the last step stores stays there, whether it is counted or not.
        let last = format!(" | 1 << ({} - 1)", steps.point.lanes.count.unwrap_or("V::LANES"));
        let (start, last) = (numbered(STEP, CURSOR), if compaction.is_unconditional { &*last } else { "" });
        let (base, element) = (format!("array{}", compaction.array), function.arrays[compaction.array].element);
        let address = Address::plain(base, &compaction.base + &start, 1.into(), element, false);
        let store = self.values.store(&address, &Lanes { count: Some("kept"), ..steps.point.lanes }, "packed");
        self.values.barrier(format!(
            "{{\n{}\nlet ({start}, signs) = ({offset}, {signs}{last});\n\
             let (packed, kept) = (V::compress({value}, signs), signs.count_ones() as isize);\n{store}\n}}",
            printer.take()
        ));
    }
}

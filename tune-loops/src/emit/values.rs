//! Straight-line vector code for expressions, each computed once.

use std::collections::{BTreeMap, HashMap};

use super::code::{Code, emit};
use super::stage_code::{StageCode, numbered};
use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{AxisId, Function};
use crate::machine::Isa;
use crate::normalise::{Stage, is_positional};
use crate::poly::{Poly, Symbol};
use crate::scalar::Scalar;
use crate::scalar_code::Printer;
use crate::schedule::Layout;

/// The name of the counters of reducing loops. Addresses are split into what moves with them and what does not.
pub const STEP: &str = "step";

/// The type of a value in generated code, and where its lanes lie.
#[derive(Clone, Copy)]
pub struct Lanes {
    /// The axis that the lanes run along. Without one the value is a scalar.
    pub axis: Option<AxisId>,
    /// The number of lanes in use, if it may be less than all.
    pub count: Option<&'static str>,
}

impl Lanes {
    pub fn rust_type(&self) -> &'static str {
        if self.axis.is_some() { "V" } else { "S" }
    }

    pub fn stride(&self, index: &Poly) -> Poly {
        self.axis.map_or_else(Poly::default, |axis| index.stride(axis))
    }
}

/// Consecutive lanes in memory.
#[derive(Clone)]
pub struct Address {
    pub base: String,
    pub index: Poly,
    pub stride: Poly,
    pub element: Scalar,
    /// Whether lanes past those in use may be read and written too.
    pub is_padded: bool,
    /// How many neighbours each lane holds.
    pub run: i64,
    /// Whether all bytes between the lanes' elements are numbers of the same slice, and so may be read too.
    pub is_dense: bool,
    /// The length of the array, if any of it may be read at any time.
    pub readable: Option<Poly>,
    /// The index of the lane `lane0`, where the lanes have no stride.
    pub gather_index: Option<Poly>,
    /// The length of the array, where the index may pass it.
    pub length: Option<Poly>,
}

impl Address {
    pub fn plain(base: String, index: Poly, stride: Poly, element: Scalar, is_padded: bool) -> Self {
        Self {
            base,
            index,
            stride,
            element,
            is_padded,
            run: 1,
            is_dense: false,
            readable: None,
            gather_index: None,
            length: None,
        }
    }

    /// The index of the lane `lane0`.
    pub fn of_lane(&self) -> Poly {
        self.gather_index.clone().unwrap_or_else(|| &self.index + &(&self.stride * &numbered("lane", 0)))
    }
}

/// One vector of a tile at one step.
#[derive(Clone)]
pub struct Point {
    pub lanes: Lanes,
    /// The value of each axis whose counter is not a variable of its own.
    pub counters: Vec<(AxisId, Poly)>,
    pub accumulators: Vec<String>,
    /// Expressions that are read from scratch memory.
    pub packed: Vec<(Expr, Address)>,
    /// Whether the accumulators of `min` and `max` folds are known not to be NaN.
    pub numbers: Vec<bool>,
}

impl Point {
    pub fn new(lanes: Lanes) -> Self {
        Self { lanes, counters: Vec::new(), accumulators: Vec::new(), packed: Vec::new(), numbers: Vec::new() }
    }

    pub fn locate(&self, index: &Poly) -> Poly {
        self.counters.iter().fold(index.clone(), |index, (axis, counter)| index.at(*axis, counter))
    }

    /// `index` at the lane `lane0`.
    fn of_lane(&self, index: &Poly) -> Poly {
        self.locate(
            &self.lanes.axis.map_or(index.clone(), |axis| index.at(axis, &(&Poly::axis(axis) + &numbered("lane", 0)))),
        )
    }

    pub fn address(&self, Access { array, index }: &Access, stage: &Stage, function: &Function) -> Address {
        let declared = &function.arrays[*array];
        Address {
            run: declared.storage.run(),
            is_dense: function.is_dense(*array),
            readable: function.is_readable(*array).then(|| declared.length.clone()),
            gather_index: self.lanes.axis.filter(|&axis| index.bends_with(axis)).map(|_| self.of_lane(index)),
            // Quads are made only of bytes that every step reads.
            length: (stage.guards(*array, function) && declared.storage.run() < 4).then(|| declared.length.clone()),
            ..Address::plain(
                format!("array{array}"),
                self.locate(index),
                self.lanes.stride(index),
                declared.element,
                false,
            )
        }
    }
}

pub struct Values<'a> {
    pub function: &'a Function,
    pub stage: &'a Stage,
    pub layout: &'a Layout<'a>,
    pub lane: Scalar,
    pub isa: Isa,
    pub exact: bool,
    pub fused_products: BTreeMap<Expr, Expr>,
    /// How many bytes ahead of contiguous loads to prefetch.
    pub prefetch: i64,
    /// Pointers that stay the same throughout the tile. They go in front of `code`.
    head: Code,
    pub code: Code,
    pointers: HashMap<String, String>,
    /// What has been computed since the last brace, by its text.
    known: HashMap<String, String>,
    temporaries: usize,
}

impl<'a> Values<'a> {
    pub(super) fn new(&StageCode { function, stage, layout, exact, .. }: &StageCode<'a>) -> Self {
        let (head, code, pointers, known) = Default::default();
        Self {
            function,
            stage,
            layout,
            lane: stage.lane,
            isa: layout.isa,
            exact,
            fused_products: stage.fused_products(&function.exprs),
            prefetch: 0,
            head,
            code,
            pointers,
            known,
            temporaries: 0,
        }
    }

    pub fn finish(self) -> String {
        self.head.finish() + &self.code.finish()
    }

    /// Adds lines after which nothing computed so far may be used again: a brace, an assignment or a store.
    pub fn barrier(&mut self, lines: impl AsRef<str>) {
        self.code.lines(lines.as_ref());
        self.known.clear();
    }

    pub fn bind(&mut self, value: String) -> String {
        let name = self.known.entry(value).or_insert_with_key(|value| {
            self.temporaries += 1;
            emit!(self.code, "let t{} = {value};", self.temporaries);
            format!("t{}", self.temporaries)
        });
        name.clone()
    }

    /// An address as the runtime's operations take it: a pointer, a comma and an offset.
    pub fn pointer(&mut self, base: &str, index: &Poly) -> String {
        let offset = |pointer: &str, by: &Poly| {
            if by.is_zero() { pointer.to_owned() } else { format!("{pointer}.wrapping_offset({by})") }
        };
        let moving = index.only(|symbols| {
            symbols.is_empty() || symbols.iter().any(|it| it.any(&|it| matches!(it, Symbol::Local(STEP, _))))
        });
        format!("{}, {moving}", self.fixed(offset(base, &(index - &moving))))
    }

    /// The name of `value`, which stays the same throughout the tile.
    pub fn fixed(&mut self, value: String) -> String {
        let number = self.pointers.len();
        let name = self.pointers.entry(value).or_insert_with_key(|value| {
            emit!(self.head, "let at{number} = {value};");
            format!("at{number}")
        });
        name.clone()
    }

    /// Prefetches the line `bytes` past `address`, once.
    pub fn prefetch(&mut self, address: &Address, bytes: i64) {
        let (size, constant) = (address.element.bytes(), address.index.constant_term());
        let line = (constant * size + bytes).div_euclid(64) * 64 / size;
        let call = format!("V::prefetch({});", self.pointer(&address.base, &(&address.index + (line - constant))));
        if self.known.insert(call.clone(), String::new()).is_none() {
            self.code.line(call);
        }
    }

    /// The names of the values of `roots` at `point`.
    pub fn evaluate(&mut self, roots: impl IntoIterator<Item = Expr>, point: &Point) -> Vec<String> {
        let mut done = HashMap::new();
        roots.into_iter().map(|root| self.value(root, point, &mut done)).collect()
    }

    /// The name of the value of `expr`. `done` has those that are known at `point`.
    pub fn value(&mut self, expr: Expr, point: &Point, done: &mut HashMap<Expr, String>) -> String {
        if let Some(name) = done.get(&expr) {
            return name.clone();
        }
        let (function, v) = (self.function, point.lanes.rust_type());
        let node = &function.exprs[expr];
        let name = match (point.packed.iter().find(|(packed, _)| *packed == expr), &node.op) {
            (Some((_, address)), _) => self.load(address, &point.lanes),
            (_, Op::Load(access)) => self.operand(expr, access, point),
            (_, Op::DotBytes { .. }) => self.across(expr, &mut [(point.clone(), done.clone())]).remove(0),
            (_, Op::Gather(access)) => {
                let offsets = self.value(node.operands[0], point, done);
                self.gather(access, &offsets, &point.lanes)
            }
            (_, Op::Integer(value))
                if point.lanes.axis.is_some_and(|axis| value.moves_with(axis) && !value.bends_with(axis)) =>
            {
                let counting =
                    format!("V::counting({} as i64, {} as i64)", point.locate(value), point.lanes.stride(value));
                self.bind(self.narrowed(v, &counting, node.ty))
            }
            (_, Op::Accumulator(fold)) => point.accumulators[*fold].clone(),
            (_, &Op::Constant(bits)) if node.ty.is_float() => {
                self.bind(format!("{v}::splat({})", self.lane.literal(bits)))
            }
            _ if node.operands.is_empty() || is_positional(&function.exprs, expr) => {
                let each = Printer::new(function, &|_| true).block(expr, &|index| point.of_lane(index).to_string());
                let varies = point.lanes.axis.is_some_and(|axis| function.exprs.moves_with(expr, axis));
                self.bind(self.lane_by_lane(&each, node.ty, &point.lanes, varies))
            }
            _ => {
                let text = self.fused(expr, "mul_add", point, done).unwrap_or_else(|| {
                    let choice = self.compared_choice(expr, point);
                    let operands = choice.as_ref().map_or(&node.operands, |choice| &choice.1);
                    let operands: Vec<_> = operands.iter().map(|&operand| self.value(operand, point, done)).collect();
                    choice.map_or_else(
                        || self.operation(expr, &operands, point),
                        |(method, _)| format!("{method}({})", operands.join(", ")),
                    )
                });
                self.bind(text)
            }
        };
        done.insert(expr, name.clone());
        name
    }

    /// The name of `root` at `point`, pinned by the call that computes it, if it is a sum with a product in it.
    pub fn pinned_sum(&mut self, root: Expr, point: &Point) -> Option<String> {
        self.fused(root, "mul_add_pinned", point, &mut HashMap::new()).map(|text| self.bind(text))
    }

    /// A sum with a product in it, as one instruction.
    fn fused(&mut self, expr: Expr, method: &str, point: &Point, done: &mut HashMap<Expr, String>) -> Option<String> {
        let (exprs, v) = (&self.function.exprs, point.lanes.rust_type());
        let (&product, op) = (self.fused_products.get(&expr)?, &exprs[expr].op);
        if exprs[expr].ty != self.lane || point.packed.iter().any(|(packed, _)| *packed == product) {
            return None;
        }
        let [left, right] = [0, 1].map(|side| exprs[expr].operands[side]);
        let mut term = self.value(if product == right { left } else { right }, point, done);
        let [mut a, b] = [0, 1].map(|factor| self.value(exprs[product].operands[factor], point, done));
        if *op == Op::Sub {
            let negated = if product == right { &mut a } else { &mut term };
            *negated = self.bind(format!("{v}::neg({negated})"));
        }
        Some(format!("{v}::{method}({a}, {b}, {term})"))
    }
}

/// Whether `root` is never NaN, given that the accumulators marked in `numbers` are not.
pub fn is_number(exprs: &Exprs, root: Expr, numbers: &[bool]) -> bool {
    let mut known = HashMap::new();
    for expr in exprs.reachable([root]) {
        let is_number = match &exprs[expr].op {
            _ if !exprs[expr].ty.is_float() => true,
            Op::Constant(bits) => !f64::from_bits(*bits).is_nan(),
            Op::Accumulator(fold) => numbers.get(*fold) == Some(&true),
            Op::Min | Op::Max | Op::Neg | Op::Abs | Op::Cast => {
                exprs[expr].operands.iter().any(|operand| known[operand])
            }
            _ => false,
        };
        known.insert(expr, is_number);
    }
    known[&root]
}

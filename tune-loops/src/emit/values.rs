//! Straight-line vector code for expressions, each computed once.

use std::collections::HashMap;

use super::code::{Code, emit};
use crate::expr::{Access, Expr, Exprs, Float, Op, Test};
use crate::ir::Function;
use crate::machine::Isa;
use crate::poly::{Poly, Symbol};

/// The name of the counters of reducing loops. Addresses are split into what moves with them and what does not.
pub const STEP: &str = "step";

/// The type of a value in generated code, and where its lanes lie.
#[derive(Clone)]
pub struct Lanes {
    /// The axis that the lanes run along. Without one the value is a scalar.
    pub axis: Option<usize>,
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
    pub element: Float,
    /// Whether lanes past those in use may be read and written too.
    pub is_padded: bool,
}

/// One vector of a tile at one step.
#[derive(Clone)]
pub struct Point {
    pub lanes: Lanes,
    /// The value of each axis whose counter is not a variable of its own.
    pub counters: Vec<(usize, Poly)>,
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

    fn locate(&self, index: &Poly) -> Poly {
        self.counters.iter().fold(index.clone(), |index, (axis, counter)| index.at(*axis, counter))
    }

    pub fn address(&self, access: &Access, function: &Function) -> Address {
        Address {
            base: format!("array{}", access.array),
            index: self.locate(&access.index),
            stride: self.lanes.stride(&access.index),
            element: function.arrays[access.array].element,
            is_padded: false,
        }
    }
}

pub struct Values<'a> {
    pub function: &'a Function,
    pub float: Float,
    pub isa: Isa,
    pub exact: bool,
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
    pub fn new(function: &'a Function, float: Float, isa: Isa, exact: bool) -> Self {
        let (head, code, pointers, known) = Default::default();
        Self { function, float, isa, exact, prefetch: 0, head, code, pointers, known, temporaries: 0 }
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

    pub fn pointer(&mut self, base: &str, index: &Poly) -> String {
        let offset = |pointer: &str, by: &Poly| {
            if by.is_zero() { pointer.to_owned() } else { format!("{pointer}.wrapping_offset({by})") }
        };
        let moving =
            index.only(|symbols| symbols.is_empty() || symbols.iter().any(|it| matches!(it, Symbol::Local(STEP, _))));
        let number = self.pointers.len();
        let fixed = self.pointers.entry(offset(base, &(index - &moving))).or_insert_with_key(|value| {
            emit!(self.head, "let at{number} = {value};");
            format!("at{number}")
        });
        offset(fixed, &moving)
    }

    /// Prefetches the line `bytes` past `address`, once.
    pub fn prefetch(&mut self, address: &Address, bytes: i64) {
        let (size, constant) = (address.element.bytes(), address.index.constant_term());
        let line = (constant * size + bytes).div_euclid(64) * 64 / size;
        let call =
            format!("rt::simd::prefetch({});", self.pointer(&address.base, &(&address.index + (line - constant))));
        if self.known.insert(call.clone(), String::new()).is_none() {
            self.code.line(call);
        }
    }

    pub fn load(&mut self, address: &Address, lanes: &Lanes) -> String {
        let (v, at) = (lanes.rust_type(), self.pointer(&address.base, &address.index));
        let (stride, count) = (&address.stride, lanes.count.filter(|_| !address.is_padded));
        let load = match (stride.constant(), count, address.element == self.float) {
            (Some(0), _, true) => format!("{v}::splat(*{at})"),
            (Some(0), _, false) => format!("{v}::splat(*{at} as f64)"),
            (Some(1), None, true) => format!("{v}::load({at})"),
            (Some(1), Some(count), true) => format!("{v}::load_part({at}, {count})"),
            (None, None, true) => format!("{v}::load_strided({at}, {stride})"),
            _ => format!("{v}::gather({at}, {stride}, {})", count.unwrap_or("V::LANES")),
        };
        if self.prefetch > 0 && stride.constant() == Some(1) {
            self.prefetch(address, self.prefetch);
        }
        self.bind(load)
    }

    /// The statement that stores `value`.
    pub fn store(&mut self, address: &Address, lanes: &Lanes, value: &str) -> String {
        let (v, at) = (lanes.rust_type(), self.pointer(&address.base, &address.index));
        let stride = if lanes.axis.is_some() { address.stride.clone() } else { 1.into() };
        let count = lanes.count.filter(|_| !address.is_padded);
        match (stride.constant(), count, address.element == self.float) {
            (Some(1), None, true) => format!("{v}::store({value}, {at});"),
            (Some(1), Some(count), true) => format!("{v}::store_part({value}, {at}, {count});"),
            (None, None, true) => format!("{v}::store_strided({value}, {at}, {stride});"),
            _ => format!(
                "{v}::scatter({value}, {at}, {stride}, {});",
                count.map_or(format!("{v}::LANES"), str::to_owned)
            ),
        }
    }

    /// The names of the values of `roots` at `point`.
    pub fn evaluate(&mut self, roots: impl IntoIterator<Item = Expr>, point: &Point) -> Vec<String> {
        let mut done = HashMap::new();
        roots.into_iter().map(|root| self.value(root, point, &mut done)).collect()
    }

    fn value(&mut self, expr: Expr, point: &Point, done: &mut HashMap<Expr, String>) -> String {
        if let Some(name) = done.get(&expr) {
            return name.clone();
        }
        let (function, v) = (self.function, point.lanes.rust_type());
        let node = &function.exprs[expr];
        let name = match (point.packed.iter().find(|(packed, _)| *packed == expr), &node.op) {
            (Some((_, address)), _) => self.load(address, &point.lanes),
            (_, Op::Load(access)) => self.load(&point.address(access, function), &point.lanes),
            (_, Op::Accumulator(fold)) => point.accumulators[*fold].clone(),
            _ => {
                let text = self.fused(expr, point, done).unwrap_or_else(|| {
                    let operands: Vec<_> =
                        node.operands.iter().map(|&operand| self.value(operand, point, done)).collect();
                    self.operation(expr, &operands, point)
                });
                let name = self.bind(text);
                // An `f32` operation in `f64` lanes, rounded, gives exactly the `f32` result.
                let rounds = matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt | Op::Cast);
                if rounds && node.float != self.float { self.bind(rounded(v, &name)) } else { name }
            }
        };
        done.insert(expr, name.clone());
        name
    }

    /// A sum with a product in it, as one instruction.
    fn fused(&mut self, expr: Expr, point: &Point, done: &mut HashMap<Expr, String>) -> Option<String> {
        let (exprs, v) = (&self.function.exprs, point.lanes.rust_type());
        let (op @ (Op::Add | Op::Sub), &[left, right]) = (&exprs[expr].op, &exprs[expr].operands[..]) else {
            return None;
        };
        if self.exact || exprs[expr].float != self.float || left == right {
            return None;
        }
        let is_product =
            |term: &Expr| exprs[*term].op == Op::Mul && point.packed.iter().all(|(packed, _)| packed != term);
        let product = [right, left].into_iter().find(is_product)?;
        let mut term = self.value(if product == right { left } else { right }, point, done);
        let [mut a, b] = [0, 1].map(|factor| self.value(exprs[product].operands[factor], point, done));
        if *op == Op::Sub {
            let negated = if product == right { &mut a } else { &mut term };
            *negated = self.bind(format!("{v}::neg({negated})"));
        }
        Some(format!("{v}::mul_add({a}, {b}, {term})"))
    }

    fn operation(&self, expr: Expr, operands: &[String], point: &Point) -> String {
        let (exprs, v) = (&self.function.exprs, point.lanes.rust_type());
        let (node, wide) = (&exprs[expr], self.float.name());
        let own = node.float.name();
        let each_lane = |method: &str| {
            let lanes: Vec<_> = operands.iter().map(|operand| format!("{v}::lane({operand}, lane) as {own}")).collect();
            format!("{v}::from_fn(|lane| Math::{method}_{own}({}) as {wide})", lanes.join(", "))
        };
        let method = match (&node.op, &node.operands[..]) {
            (Op::Constant(bits), _) => return format!("{v}::splat({})", literal(f64::from_bits(*bits), self.float)),
            (Op::Parameter(number), _) => return format!("{v}::splat(float{number} as {wide})"),
            (Op::Integer(value), _) => {
                let (first, stride) = (point.locate(value), point.lanes.stride(value));
                let value = format!("isize::wrapping_add({first}, isize::wrapping_mul(lane, {stride}))");
                return format!("{v}::from_fn(|lane| {value} as {own} as {wide})");
            }
            (Op::Cast, _) => return operands[0].clone(),
            (Op::Sqrt, _) => return format!("{v}::sqrt({}, Math::sqrt_{wide})", operands[0]),
            (Op::Call(method), _) => return each_lane(method),
            (Op::MulAdd, _) if self.isa == Isa::Portable || v == "S" || own != wide => return each_lane("mul_add"),
            (Op::Min | Op::Max, &[left, right]) => {
                let method = if node.op == Op::Min { "min" } else { "max" };
                let [a, b] = [&operands[0], &operands[1]];
                return match [left, right].map(|operand| is_number(exprs, operand, &point.numbers)) {
                    [true, _] => format!("{v}::{method}_number({b}, {a})"),
                    [_, true] => format!("{v}::{method}_number({a}, {b})"),
                    _ => format!("{v}::{method}({a}, {b})"),
                };
            }
            (Op::Select(Test::Less), &[a, b, c, d]) if (a, b) == (c, d) => {
                return format!("{v}::lesser({}, {})", operands[0], operands[1]);
            }
            (Op::Select(Test::Less), &[a, b, c, d]) if (a, b) == (d, c) => {
                return format!("{v}::greater({}, {})", operands[1], operands[0]);
            }
            (Op::Select(Test::Less), _) => "if_less",
            (Op::Select(Test::AtMost), _) => "if_at_most",
            (Op::Select(Test::Equal), _) => "if_equal",
            (Op::MulAdd, _) => "mul_add",
            (Op::Add, _) => "add",
            (Op::Sub, _) => "sub",
            (Op::Mul, _) => "mul",
            (Op::Div, _) => "div",
            (Op::Neg, _) => "neg",
            (Op::Abs, _) => "abs",
            (Op::Load(_) | Op::Accumulator(_) | Op::Min | Op::Max, _) => unreachable!("handled above or by the caller"),
        };
        format!("{v}::{method}({})", operands.join(", "))
    }
}

/// `value`, held in `f64` lanes, rounded to `f32`.
pub fn rounded(rust_type: &str, value: &str) -> String {
    format!("{rust_type}::from_fn(|lane| {rust_type}::lane({value}, lane) as f32 as f64)")
}

pub fn literal(value: f64, float: Float) -> String {
    match float {
        Float::F32 if value.is_finite() => format!("{:?}f32", value as f32),
        Float::F64 if value.is_finite() => format!("{value:?}f64"),
        Float::F32 => format!("f32::from_bits({:#x})", (value as f32).to_bits()),
        Float::F64 => format!("f64::from_bits({:#x})", value.to_bits()),
    }
}

/// Whether `root` is never NaN, given that the accumulators marked in `numbers` are not.
pub fn is_number(exprs: &Exprs, root: Expr, numbers: &[bool]) -> bool {
    let mut known = HashMap::new();
    for expr in exprs.reachable([root]) {
        let is_number = match &exprs[expr].op {
            Op::Constant(bits) => !f64::from_bits(*bits).is_nan(),
            Op::Integer(_) => true,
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

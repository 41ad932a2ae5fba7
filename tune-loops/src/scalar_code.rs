//! Expressions as Rust on single numbers. None of it panics, since code under a false guard runs too.

use std::collections::HashMap;

use crate::expr::{Access, Expr, Exprs, Op, Test};
use crate::ir::{ArrayId, Function, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// The methods that the runtime has for vectors, each with whether it is exact.
pub const VECTOR_FUNCTIONS: [(&str, bool); 15] = [
    ("exp2", false),
    ("log2", false),
    ("erf", false),
    ("powf", false),
    ("atan2", false),
    ("exp", false),
    ("ln", false),
    ("tanh", false),
    ("sin", false),
    ("cos", false),
    ("floor", true),
    ("ceil", true),
    ("trunc", true),
    ("round", true),
    ("round_ties_even", true),
];

/// Straight-line code in which each value is computed once.
pub struct Printer<'a> {
    function: &'a Function,
    /// Whether a load from this array must check its index.
    is_guarded: &'a dyn Fn(ArrayId) -> bool,
    /// Whether `exp` and its kin are polynomials, which the compiler can vectorise.
    pub approximates: bool,
    /// Rust for the parts that are not to be computed.
    pub given: HashMap<Expr, String>,
    lines: Vec<String>,
    known: HashMap<String, String>,
    made: usize,
}

impl<'a> Printer<'a> {
    pub fn new(function: &'a Function, is_guarded: &'a dyn Fn(ArrayId) -> bool) -> Self {
        Self {
            function,
            is_guarded,
            approximates: false,
            given: HashMap::new(),
            lines: Vec::new(),
            known: HashMap::new(),
            made: 0,
        }
    }

    /// The statements so far. Nothing that they computed is used again.
    pub fn take(&mut self) -> String {
        self.known.clear();
        std::mem::take(&mut self.lines).join("\n")
    }

    /// `root` as one expression on one line.
    pub fn block(mut self, root: Expr, locate: &dyn Fn(&Poly) -> String) -> String {
        let name = self.value(root, locate, &[]);
        self.lines.push(name);
        format!("({{ {} }})", self.lines.join(" "))
    }

    /// The name of the value of `root`. `locate` gives Rust for a polynomial.
    pub fn value(&mut self, root: Expr, locate: &dyn Fn(&Poly) -> String, accumulators: &[String]) -> String {
        let (exprs, mut names) = (&self.function.exprs, HashMap::<Expr, String>::new());
        for expr in exprs.reachable_until([root], |expr| self.given.contains_key(&expr)) {
            let ty = exprs[expr].ty;
            let name = match &exprs[expr].op {
                _ if self.given.contains_key(&expr) => self.bind(self.given[&expr].clone()),
                Op::Gather(access) => {
                    let offset = &names[&exprs[expr].operands[0]];
                    self.bind(self.load(access, &|index| format!("{} + {offset} as isize", locate(index))))
                }
                Op::Constant(bits) => ty.literal(*bits),
                Op::Parameter(number) => format!("scalar{number}"),
                Op::Accumulator(fold) => accumulators[*fold].clone(),
                Op::Integer(value) => self.bind(format!("{} as isize as {}", locate(value), ty.name())),
                Op::Holds(margin) => self.bind(format!("0isize <= {}", locate(margin))),
                Op::Load(access) => self.bind(self.load(access, locate)),
                _ => {
                    let operands: Vec<_> = exprs[expr].operands.iter().map(|operand| names[operand].as_str()).collect();
                    self.bind(operation(exprs, expr, &operands, self.approximates))
                }
            };
            names.insert(expr, name);
        }
        names.remove(&root).expect("the root is reachable")
    }

    fn bind(&mut self, value: String) -> String {
        let name = self.known.entry(value).or_insert_with_key(|value| {
            self.made += 1;
            self.lines.push(format!("let s{} = {value};", self.made));
            format!("s{}", self.made)
        });
        name.clone()
    }

    fn load(&self, Access { array, index }: &Access, locate: &dyn Fn(&Poly) -> String) -> String {
        let declared = &self.function.arrays[*array];
        let element = |index: &Poly| {
            if (self.is_guarded)(*array) {
                format!("rt::tiles::load_within(array{array}, {}, {})", locate(index), declared.length)
            } else {
                format!("*array{array}.offset({})", locate(index))
            }
        };
        match (&declared.storage, declared.element) {
            (Storage::Pairs(_), _) => pair(&element(index), &element(&(index + 1))),
            (Storage::Quads(_), _) => format!("rt::tiles::quad(array{array}.offset({}))", locate(index)),
            (_, Scalar::Bool) => format!("{} != 0", element(index)),
            _ => element(index),
        }
    }

    /// The statement that stores `value`.
    pub fn store(&self, Access { array, index }: &Access, value: &str, locate: &dyn Fn(&Poly) -> String) -> String {
        let (declared, index) = (&self.function.arrays[*array], locate(index));
        let value = if declared.element == Scalar::Bool { format!("{value} as u8") } else { value.to_owned() };
        if (self.is_guarded)(*array) {
            format!("rt::tiles::store_within(array{array}, {index}, {}, {value});", declared.length)
        } else {
            format!("*array{array}.offset({index}) = {value};")
        }
    }
}

fn pair(low: &str, high: &str) -> String {
    format!("({low} as u16 as i32 | ({high} as i32) << 16)")
}

/// An operation on named operands.
pub fn operation(exprs: &Exprs, expr: Expr, operands: &[&str], approximates: bool) -> String {
    let node = &exprs[expr];
    let (source, own) = (exprs[node.operands[0]].ty, node.ty.name());
    let (of, is_float, list) = (source.name(), source.is_float(), operands.join(", "));
    let infix = |mark: &str| format!("{} {mark} {}", operands[0], operands[1]);
    let method = |name: &str| format!("{of}::{name}({list})");
    let is_constant = |operand: usize| exprs.integer(node.operands[operand]).is_some_and(|value| value != 0);
    match (&node.op, is_float) {
        (Op::Add, true) => infix("+"),
        (Op::Sub, true) => infix("-"),
        (Op::Mul, true) => infix("*"),
        (Op::Div, true) => infix("/"),
        (Op::Rem, true) => infix("%"),
        (Op::Neg, true) => format!("-{list}"),
        (Op::Abs, true) => method("abs"),
        (Op::Min, true) => method("min"),
        (Op::Max, true) => method("max"),
        (Op::Sqrt, _) => format!("Math::sqrt_{of}({list})"),
        (Op::MulAdd, _) => format!("Math::mul_add_{of}({list})"),
        // Stable Rust has no `erf`.
        (Op::Call(name), true) if *name == "erf" || (approximates && VECTOR_FUNCTIONS.contains(&(name, false))) => {
            let splat = |operand: &&str| {
                format!("<rt::simd::portable::Lanes<{of}, 1> as rt::simd::Vector>::splat({operand}), ")
            };
            let scalar = if *name == "erf" { String::new() } else { format!("Math::{name}_{of}") };
            format!(
                "rt::simd::Vector::lane(rt::simd::Functions::{name}({}{scalar}), 0)",
                String::from_iter(operands.iter().map(splat))
            )
        }
        (Op::Call(name), true) => format!("Math::{name}_{of}({list})"),
        (Op::Bits, true) => method("to_bits"),
        (Op::Bits, false) => format!("{own}::from_bits({list})"),
        (Op::FromHalf, _) => format!("rt::half::to_f32({list})"),
        (Op::ToHalf, _) => format!("rt::half::from_f32({list})"),
        (Op::MulHigh, _) => format!(
            "rt::division::mul_high({} as u64, {} as u64, {}) as {own}",
            operands[0],
            operands[1],
            source.bits()
        ),
        (Op::Reciprocal, _) => format!("rt::division::reciprocal({list} as u64, {}) as {own}", source.bits()),
        (Op::Add, _) => method("wrapping_add"),
        (Op::Sub, _) => method("wrapping_sub"),
        (Op::Mul, _) => method("wrapping_mul"),
        (Op::Neg, _) => method("wrapping_neg"),
        (Op::Abs, _) => method("wrapping_abs"),
        (Op::Div, _) if is_constant(1) => method("wrapping_div"),
        (Op::Rem, _) if is_constant(1) => method("wrapping_rem"),
        (Op::Div, _) => method("checked_div") + ".unwrap_or(0)",
        (Op::Rem, _) => method("checked_rem") + ".unwrap_or(0)",
        (Op::Call(name), _) => method(name),
        (Op::Min, _) => format!("if {} {{ {} }} else {{ {} }}", infix("<"), operands[0], operands[1]),
        (Op::Max, _) => format!("if {} {{ {} }} else {{ {} }}", infix(">"), operands[0], operands[1]),
        (Op::Shl, _) => format!("{of}::wrapping_shl({list} as u32)"),
        (Op::Shr, _) => format!("{of}::wrapping_shr({list} as u32)"),
        (Op::And, _) => infix("&"),
        (Op::Or, _) => infix("|"),
        (Op::Xor, _) => infix("^"),
        (Op::Not, _) => format!("!{list}"),
        // The compiler does not vectorise a saturating cast.
        (Op::Cast, true) if source == Scalar::F32 && node.ty.bytes() < 4 => {
            format!("rt::tiles::saturated({list}, {own}::MIN as f32, {own}::MAX as f32) as {own}")
        }
        (Op::Cast, true) if source == Scalar::F64 && node.ty.is_integer() && node.ty.bytes() <= 4 => {
            let through = if node.ty == Scalar::U32 { "u32" } else { "i32" };
            format!(
                "rt::tiles::clamped({list}, {own}::MIN as f64, {own}::MAX as f64).to_int_unchecked::<{through}>() as {own}"
            )
        }
        (Op::Cast, _) if source == Scalar::Bool => format!("{list} as u8 as {own}"),
        (Op::Cast, _) => format!("{list} as {own}"),
        (Op::Compare(Test::Less), _) => infix("<"),
        (Op::Compare(Test::AtMost), _) => infix("<="),
        (Op::Compare(Test::Equal), _) => infix("=="),
        (Op::Select, _) => format!("if {} {{ {} }} else {{ {} }}", operands[0], operands[1], operands[2]),
        (Op::Pair, _) => pair(operands[0], operands[1]),
        (Op::Dot, _) => format!("rt::tiles::dot_pairs({list}) as {own}"),
        (Op::DotBytes { .. }, _) => {
            let add = |sum: String, quads: &[&str]| format!("rt::tiles::dot_bytes({sum}, {})", quads.join(", "));
            format!("{} as {own}", operands[1..].chunks(2).fold(format!("{} as i32", operands[0]), add))
        }
        (Op::LookUp(table), _) => format!("rt::tiles::look_up_nibbles({list}, {table:#x})"),
        (
            Op::Constant(_)
            | Op::Parameter(_)
            | Op::Integer(_)
            | Op::Holds(_)
            | Op::Load(_)
            | Op::Gather(_)
            | Op::Accumulator(_),
            _,
        ) => {
            unreachable!("a leaf has no operands")
        }
    }
}

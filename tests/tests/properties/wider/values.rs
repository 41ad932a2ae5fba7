//! Expressions of a given type.

use super::{Generator, Scope, Type};

/// How far a tuned float may stray from the body's. Integers never do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precision {
    /// Not at all, since nothing was rounded. Only such floats are compared or rounded to decide another float.
    Sharp,
    /// By the rounding of a few operations on inputs, so it is also small.
    Fresh,
    /// By a sum's order, or an earlier stage. Two of these are never multiplied, so nothing overflows.
    Derived,
}
use Precision::{Derived, Fresh, Sharp};

#[derive(Clone)]
pub struct Local {
    pub name: String,
    pub of: Type,
    pub precision: Precision,
}

impl Precision {
    fn at_most_fresh(self) -> Self {
        if self == Derived { Fresh } else { self }
    }
}

impl Generator {
    pub fn declare(&mut self, name: &str, of: Type, precision: Precision) {
        self.scope.locals.push(Local { name: name.into(), of, precision });
    }

    /// The precision of floats that decide an integer, whose order the tuner keeps unless it is `relaxed`.
    pub fn deciding(&self) -> Precision {
        if self.is_relaxed { Sharp } else { Derived }
    }

    pub fn value(&mut self, of: Type, depth: u8, precision: Precision) -> String {
        if depth == 0 {
            return self.leaf(of, precision);
        }
        match self.rng.u8(..16) {
            0 => self.leaf(of, precision),
            1 => {
                let compared = if of.is_integer() { self.deciding() } else { Sharp };
                let (test, then) = (self.condition(depth - 1, compared), self.value(of, depth - 1, precision));
                format!("(if {test} {{ {then} }} else {{ {} }})", self.operand(of, 0, precision))
            }
            2 if of != Type::Generic => self.helper_call(of, depth, precision.at_most_fresh()),
            _ if of.is_integer() => self.integer(of, depth - 1),
            _ if precision == Sharp => self.sharp_float(of, depth - 1),
            _ => self.float(of, depth - 1, precision),
        }
    }

    /// A second operand, which may be constant.
    fn operand(&mut self, of: Type, depth: u8, precision: Precision) -> String {
        if self.one_in(3) { self.scalar(of) } else { self.value(of, depth, precision) }
    }

    fn leaf(&mut self, of: Type, precision: Precision) -> String {
        let is_usable = |from: Type, its: Precision| {
            (from == of || (from.is_integer() && of != Type::Generic)) && (from.is_integer() || its <= precision)
        };
        let mut locals = self.scope.locals.clone();
        locals.retain(|local| is_usable(local.of, local.precision));
        if let Some(local) = self.rng.choice(locals).filter(|_| self.scope.is_closed || self.rng.bool()) {
            return convert(&local.name, local.of, of);
        }
        if self.scope.is_closed {
            return self.scalar(of);
        }
        let mut arrays = self.scope.written.clone();
        arrays.retain(|array| is_usable(array.of, Derived));
        if arrays.is_empty() || self.one_in(4) {
            arrays = self.inputs.iter().filter(|array| array.of == of).cloned().collect();
            arrays.retain(|_| self.one_in(3));
        }
        if let Some((element, from)) = self.read_one_of(arrays) {
            return convert(&element, from, of);
        }
        match (self.rng.u8(..16), self.rng.choice(self.scope.counters.clone())) {
            _ if of == Type::Generic => self.input(of),
            (0, Some(counter)) => convert(&counter.name, Type::Integer("usize"), of),
            (1 | 2, _) => {
                let from = self.integer_type();
                convert(&self.input(from), from, of)
            }
            (3, _) if of == Type::F64 => format!("f64::from({})", self.input(Type::F32)),
            _ => self.input(of),
        }
    }

    /// Floats in it have at most the precision `compared`.
    pub fn condition(&mut self, depth: u8, compared: Precision) -> String {
        if depth > 0 && self.one_in(4) {
            let (left, right) = (self.condition(0, compared), self.condition(0, compared));
            return format!("{}({left} {} {right})", self.pick(&["", "", "!"]), self.pick(&["&&", "||"]));
        }
        if let Some(test) = self.condition_on_counters().filter(|_| self.one_in(3)) {
            return test;
        }
        let of = self.any_type();
        let (left, right) = (self.leaf(of, compared), self.operand(of, 0, compared));
        let right = if left == right { self.scalar(of) } else { right };
        format!("{left} {} {right}", self.pick(&["<", "<", ">", ">", "<=", ">=", "==", "!="]))
    }

    fn helper_call(&mut self, of: Type, depth: u8, precision: Precision) -> String {
        let outer = std::mem::replace(&mut self.scope, Scope { is_closed: true, ..Scope::default() });
        // A helper cannot name the kernel's `T`.
        let float = self.float;
        self.float = if float == Type::Generic { Type::F32 } else { float };
        self.declare("a", of, precision);
        self.declare("b", of, precision);
        let first = self.value(of, 1, precision);
        self.declare("c", of, precision);
        let last = self.value(of, depth - 1, precision);
        (self.scope, self.float) = (outer, float);
        let (name, joined) = (self.name("helper"), self.pick(&["min", "max"]));
        self.items.push(format!("fn {name}(a: {of}, b: {of}) -> {of} {{ let c = {first}; c.{joined}({last}) }}"));
        format!("{name}({}, {})", self.leaf(of, precision), self.operand(of, 0, precision))
    }

    fn sharp_float(&mut self, of: Type, depth: u8) -> String {
        let a = self.value(of, depth, Sharp);
        match self.rng.u8(..7) {
            _ if of == Type::Generic => a,
            0 => format!("{a}.abs()"),
            1 => format!("(-{a})"),
            2 => format!("{a}.clamp(-0.5, 1.5)"),
            3 | 4 => format!("({a} * 4.0).{}()", self.pick(&["floor", "ceil", "trunc", "round", "round_ties_even"])),
            _ => format!("{a}.{}({})", self.pick(&["min", "max"]), self.operand(of, 0, Sharp)),
        }
    }

    fn float(&mut self, of: Type, depth: u8, precision: Precision) -> String {
        let choice = self.rng.u8(..if of == Type::Generic { 8 } else { 20 });
        if choice >= 18 {
            return self.sharp_float(of, depth);
        }
        let a = self.value(of, depth, if choice >= 13 { Fresh } else { precision });
        match choice {
            0..4 => format!("({a} {} {})", self.pick(&["+", "-"]), self.operand(of, depth, precision)),
            4..8 => format!("({a} * {})", self.operand(of, depth, Fresh)),
            8 => format!("({a} / ({}.abs() + 1.0))", self.leaf(of, Fresh)),
            9 => format!("({a} / {})", self.pick(&["3.0", "4.0"])),
            10 => format!("{a}.{}({})", self.pick(&["min", "max"]), self.operand(of, 0, precision)),
            11 => format!("{a}.abs()"),
            12 => format!("({a} * 0.25).tanh()"),
            13 => format!("({a} - {}).powi(2)", self.leaf(of, Fresh)),
            14 => format!("({a}.abs() + 1.5).{}()", self.pick(&["sqrt", "ln", "ln", "recip"])),
            15 => format!("(-{a}.abs()).exp()"),
            16 => format!("(1.0 / (1.0 + {a}.exp()))"),
            _ => format!("{a}.{}()", self.pick(&["sin", "cos"])),
        }
    }

    fn integer(&mut self, of: Type, depth: u8) -> String {
        let choice = self.rng.u8(..24);
        match choice {
            0 if self.float != Type::Generic => {
                let float = self.value(self.float, depth, self.deciding());
                let rounding = self.pick(&["", "", ".round()", ".floor()"]);
                return format!("(({float} * {}){rounding} as {of})", self.pick(&["4.0", "100.0", "3e9"]));
            }
            1 => return format!("(({}) as {of})", self.condition(0, self.deciding())),
            2 | 3 => {
                let from = self.integer_type();
                return convert(&self.value(from, depth, Derived), from, of);
            }
            _ => {}
        }
        let (a, shift) = (self.value(of, depth, Derived), self.rng.u32(..of.bits()));
        match choice {
            4..8 => format!("({a} {} {})", self.pick(&["+", "-", "*"]), self.operand(of, depth, Derived)),
            8 | 9 => format!("({a} {} {})", self.pick(&["&", "|", "^"]), self.operand(of, depth, Derived)),
            10 | 11 => format!("({a} {} {shift})", self.pick(&["<<", ">>", ">>"])),
            12 => format!("({a} {} ({} & 7))", self.pick(&["<<", ">>"]), self.operand(of, 0, Derived)),
            13 | 14 => format!("({a} {} {})", self.pick(&["/", "/", "%"]), self.pick(&[2, 3, 8, 9, 127])),
            15 => format!("({a} {} (({} & 7) + 1))", self.pick(&["/", "%"]), self.operand(of, 0, Derived)),
            16 => format!("({a}.abs_diff({}) as {of})", self.operand(of, depth, Derived)),
            17 => format!("({a}.{}() as {of})", self.pick(&["count_ones", "leading_zeros", "trailing_zeros"])),
            18 if of.is_signed() => format!("{a}.{}()", self.pick(&["wrapping_abs", "wrapping_neg", "signum"])),
            18 => format!("{a}.{}({shift})", self.pick(&["rotate_left", "rotate_right"])),
            19 if self.rng.bool() => format!("(!{a})"),
            19 => format!("{a}.clamp(3, 100)"),
            _ => {
                let families = [
                    ["wrapping_add", "wrapping_sub", "wrapping_mul"],
                    ["saturating_add", "saturating_sub", "saturating_mul"],
                    ["min", "max", "max"],
                ];
                let family = self.pick(&families);
                format!("{a}.{}({})", self.pick(&family), self.operand(of, depth, Derived))
            }
        }
    }

    /// What a fold takes in at each step. For wide integers, often a product of narrow ones.
    pub fn term(&mut self, of: Type) -> String {
        if self.scope.is_closed || self.rng.bool() {
            let depth = self.rng.u8(..3);
            return self.value(of, depth, Derived);
        }
        if !(of.is_integer() && of.bits() >= 32) {
            return format!("({} * {})", self.leaf(of, Derived), self.leaf(of, Fresh));
        }
        let [left, right] = [(); 2].map(|()| {
            let from = Type::Integer(self.pick(&["i8", "i8", "u8", "i16"]));
            let element = self.input(from);
            if matches!(of, Type::Integer("i32" | "i64")) && self.rng.bool() {
                format!("{of}::from({element})")
            } else {
                convert(&element, from, of)
            }
        });
        format!("({left} * {right})")
    }
}

/// A float that is made of an integer is small, and has few bits.
fn convert(value: &str, from: Type, to: Type) -> String {
    match () {
        () if from == to => value.into(),
        () if to.is_integer() => format!("({value} as {to})"),
        () if from.bits() == 8 => format!("({value} as {to} / 64.0)"),
        () => format!("(({value} % 4) as {to})"),
    }
}

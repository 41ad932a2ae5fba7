//! The types of values, and their literals.

use std::fmt;

use super::Generator;

pub const GENERIC_BOUNDS: &str = "Copy + Default + PartialOrd + std::iter::Sum + std::ops::AddAssign \
    + std::ops::Add<Output = T> + std::ops::Sub<Output = T> + std::ops::Mul<Output = T>";

const INTEGERS: [&str; 14] =
    ["u8", "u8", "i8", "u16", "i16", "i16", "u32", "u32", "i32", "i32", "u64", "i64", "usize", "isize"];

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    F32,
    F64,
    /// The float `T`, which has only the operators of [`GENERIC_BOUNDS`].
    Generic,
    Integer(&'static str),
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Generic => "T",
            Self::Integer(name) => name,
        })
    }
}

impl Type {
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer(_))
    }

    pub fn is_signed(self) -> bool {
        !matches!(self, Self::Integer(name) if name.starts_with('u'))
    }

    pub fn bits(self) -> u32 {
        self.to_string()[1..].parse().unwrap_or(64)
    }

    pub fn least(self) -> String {
        format!("{self}::{}", if self.is_integer() { "MIN" } else { "NEG_INFINITY" })
    }

    pub fn greatest(self) -> String {
        format!("{self}::{}", if self.is_integer() { "MAX" } else { "INFINITY" })
    }

    pub fn zero(self) -> String {
        match self {
            Self::Generic => "T::default()".into(),
            Self::Integer(name) => format!("0{name}"),
            _ => format!("0.0{self}"),
        }
    }
}

impl Generator {
    pub fn integer_type(&mut self) -> Type {
        Type::Integer(self.pick(&INTEGERS))
    }

    pub fn any_type(&mut self) -> Type {
        if self.rng.u8(..5) < 3 { self.float } else { self.integer_type() }
    }

    /// A type that has methods and literals.
    pub fn concrete_type(&mut self) -> Type {
        let of = self.any_type();
        if of == Type::Generic { self.integer_type() } else { of }
    }

    /// The type's name, or now and then an alias of it.
    pub fn spell(&mut self, of: Type) -> String {
        if of == Type::Generic || !self.one_in(12) {
            return of.to_string();
        }
        let alias = self.name("Alias");
        self.items.push(format!("type {alias} = {of};"));
        alias
    }

    /// A literal, a constant or an argument. A float is small, and has few bits.
    pub fn scalar(&mut self, of: Type) -> String {
        let value = match of {
            Type::Integer(_) if of.is_signed() => self.pick(&["1", "3", "-2", "-77", "100"]),
            Type::Integer(_) => self.pick(&["1", "3", "16", "129", "255"]),
            _ => self.pick(&["0.5", "-2.0", "1.5", "0.25"]),
        };
        match self.rng.u8(..6) {
            _ if of == Type::Generic && self.scope.is_closed => of.zero(),
            _ if of == Type::Generic => self.parameter("alpha", "T", Some(value.into())),
            0 if !self.scope.is_closed => self.parameter("alpha", &of.to_string(), Some(value.into())),
            1 => {
                let name = self.name("CONSTANT");
                self.items.push(format!("const {name}: {of} = {value};"));
                name
            }
            _ => format!("({value}{of})"),
        }
    }
}

//! The primitive types that a kernel computes with.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F32,
    I64,
    U64,
    /// Taken for 64 bits. Where its width matters, the entry check confirms that.
    Isize,
    Usize,
    F64,
}

const NAMED: [(&str, Scalar); 13] = [
    ("bool", Scalar::Bool),
    ("i8", Scalar::I8),
    ("u8", Scalar::U8),
    ("i16", Scalar::I16),
    ("u16", Scalar::U16),
    ("i32", Scalar::I32),
    ("u32", Scalar::U32),
    ("f32", Scalar::F32),
    ("i64", Scalar::I64),
    ("u64", Scalar::U64),
    ("isize", Scalar::Isize),
    ("usize", Scalar::Usize),
    ("f64", Scalar::F64),
];

impl Scalar {
    pub fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    pub fn name(self) -> &'static str {
        NAMED[self as usize].0
    }

    /// The type behind generated pointers. A `bool` is a byte there, so that any bits may be loaded.
    pub fn stored(self) -> &'static str {
        if self == Self::Bool { "u8" } else { self.name() }
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            _ => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    pub fn is_pointer_sized(self) -> bool {
        matches!(self, Self::Isize | Self::Usize)
    }

    /// The unsigned integer of the same width.
    pub fn unsigned(self) -> Self {
        match self {
            Self::I8 => Self::U8,
            Self::I16 => Self::U16,
            Self::I32 | Self::F32 => Self::U32,
            Self::I64 | Self::F64 => Self::U64,
            Self::Isize => Self::Usize,
            other => other,
        }
    }

    /// The signed integer of the same width, or the type itself if it is no integer.
    pub fn signed(self) -> Self {
        let all = [Self::I8, Self::I16, Self::I32, Self::I64, Self::Isize];
        all.into_iter().find(|signed| signed.unsigned() == self).unwrap_or(self)
    }

    /// The signed integer of the same width, also for a float.
    pub fn signed_integer(self) -> Self {
        self.unsigned().signed()
    }

    /// The least and the greatest value of an integer or a `bool`.
    pub fn range(self) -> (i128, i128) {
        match self {
            Self::Bool => (0, 1),
            signed if signed.is_signed() => (-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        }
    }

    /// What `value as` this integer type gives.
    pub fn wrap(self, value: i128) -> i128 {
        let (least, greatest) = self.range();
        value.wrapping_sub(least).rem_euclid(greatest - least + 1) + least
    }

    /// Rust for a value that is stored as in [`Op::Constant`](crate::expr::Op::Constant).
    pub fn literal(self, bits: u64) -> String {
        let value = f64::from_bits(bits);
        match self {
            Self::F32 if value.is_finite() => format!("({:?}f32)", value as f32),
            Self::F64 if value.is_finite() => format!("({value:?}f64)"),
            Self::F32 => format!("f32::from_bits({:#x})", (value as f32).to_bits()),
            Self::F64 => format!("f64::from_bits({bits:#x})"),
            Self::Bool => (bits != 0).to_string(),
            Self::Isize | Self::Usize => format!("({}i64 as {})", bits as i64, self.name()),
            _ => format!("({}{})", self.wrap(bits.into()), self.name()),
        }
    }
}

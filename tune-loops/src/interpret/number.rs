//! What each operation makes of single numbers.

use crate::expr::{Op, Test};
use crate::scalar::Scalar;
use crate::simplify::method_of;

/// An `f32` is held as the `f64` that equals it, and a `bool` as 0 or 1.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

use Number::{Float, Integer};

/// Zeros differ by their signs, and all NaNs are equal.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Integer(a), Integer(b)) => a == b,
            (Float(a), Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            _ => false,
        }
    }
}

impl Number {
    /// `bits` are as in [`Op::Constant`].
    pub(super) fn constant(bits: u64, ty: Scalar) -> Self {
        if ty.is_float() { Float(f64::from_bits(bits)) } else { Integer(ty.wrap(bits.into())) }
    }

    /// What `as` makes of it.
    pub fn cast(self, ty: Scalar) -> Self {
        match (self, ty) {
            (Integer(value), Scalar::F32) => Float((value as f32).into()),
            (Integer(value), Scalar::F64) => Float(value as f64),
            (Integer(value), _) => Integer(ty.wrap(value)),
            (Float(value), Scalar::F32) => Float((value as f32).into()),
            (Float(_), Scalar::F64) => self,
            (Float(value), _) => Integer((value as i128).clamp(ty.range().0, ty.range().1)),
        }
    }

    pub(super) fn pair(low: i128, high: i128) -> Self {
        Integer(low & 0xffff | high << 16).cast(Scalar::I32)
    }
}

fn compared<T: PartialOrd>(test: Test, a: T, b: T) -> Number {
    Integer(test.holds(a, b).into())
}

macro_rules! float_operation {
    ($name:ident, $float:ty) => {
        fn $name(op: &Op, operands: &[$float]) -> Option<$float> {
            Some(match (op, operands) {
                (Op::Add, &[a, b]) => a + b,
                (Op::Sub, &[a, b]) => a - b,
                (Op::Mul, &[a, b]) => a * b,
                (Op::Div, &[a, b]) => a / b,
                (Op::Rem, &[a, b]) => a % b,
                (Op::Min, &[a, b]) => a.min(b),
                (Op::Max, &[a, b]) => a.max(b),
                (Op::Neg, &[a]) => -a,
                (Op::Abs, &[a]) => a.abs(),
                (Op::Sqrt, &[a]) => a.sqrt(),
                (Op::MulAdd, &[a, b, c]) => a.mul_add(b, c),
                (Op::Call("powi"), &[a, b]) => a.powi(b as i32),
                (Op::Call("erf"), &[a]) => libm::Libm::<$float>::erf(a),
                (&Op::Call(name), _) if method_of(name) != name => return $name(&Op::Call(method_of(name)), operands),
                (&Op::Call(name), &[a, b]) => float_operation!(name; powf atan2 hypot copysign; a, (b)),
                (&Op::Call(name), &[a]) => float_operation!(
                    name;
                    exp exp2 exp_m1 ln ln_1p log2 log10 cbrt sin cos tan asin acos atan sinh cosh tanh
                    floor ceil round trunc round_ties_even;
                    a, ()
                ),
                _ => return None,
            })
        }
    };
    ($name:ident; $($method:ident)*; $receiver:ident, $others:tt) => {
        match $name {
            $(stringify!($method) => $receiver.$method $others,)*
            _ => return None,
        }
    };
}

float_operation!(of_singles, f32);
float_operation!(of_doubles, f64);

/// The result before it wraps. `ty` is that of the first operand.
fn of_integers(op: &Op, operands: &[i128], ty: Scalar) -> Option<i128> {
    let (bits, (least, greatest)) = (ty.bits(), ty.range());
    let (unsigned, count) =
        (|value: i128| ty.unsigned().wrap(value), |count: i128| count.rem_euclid(bits.into()) as u32);
    let rotated = |value: i128, left: u32| unsigned(value) << left | unsigned(value) >> (bits - left);
    Some(match (op, operands) {
        (Op::Add, &[a, b]) => a + b,
        (Op::Sub, &[a, b]) => a - b,
        (Op::Mul, &[a, b]) => a.wrapping_mul(b),
        (Op::Div, &[a, b]) => a.checked_div(b).unwrap_or(0),
        (Op::Rem, &[a, b]) => a.checked_rem(b).unwrap_or(0),
        (Op::Min, &[a, b]) => a.min(b),
        (Op::Max, &[a, b]) => a.max(b),
        (Op::And, &[a, b]) => a & b,
        (Op::Or, &[a, b]) => a | b,
        (Op::Xor, &[a, b]) => a ^ b,
        (Op::Shl, &[a, b]) => a << count(b),
        (Op::Shr, &[a, b]) => a >> count(b),
        (Op::Neg, &[a]) => -a,
        (Op::Abs, &[a]) => a.abs(),
        (Op::Not, &[a]) => !a,
        (Op::MulHigh, &[a, b]) => tune_runtime::division::mul_high(a as u64, b as u64, bits).into(),
        (Op::Reciprocal, &[a]) => tune_runtime::division::reciprocal(a as u64, bits).into(),
        (Op::Dot, &[a, b]) => tune_runtime::tiles::dot_pairs(a as i32, b as i32).into(),
        (&Op::DotBytes { unsigned, signed }, &[start, ref quads @ ..]) => {
            let add = |sum: i32, quads: &[i128]| {
                let [left, right] = [quads[0] as u32, quads[1] as u32];
                let is_within = left.to_le_bytes().iter().all(|&byte| byte <= unsigned)
                    && right.to_le_bytes().iter().all(|&byte| (byte as i8).unsigned_abs() <= signed);
                is_within.then(|| tune_runtime::tiles::dot_bytes(sum, left, right))
            };
            quads.chunks(2).try_fold(start as i32, add)?.into()
        }
        (&Op::LookUp(table), &[a]) => tune_runtime::tiles::look_up_nibbles(a as u32, table).into(),
        (Op::Call("saturating_add"), &[a, b]) => (a + b).clamp(least, greatest),
        (Op::Call("saturating_sub"), &[a, b]) => (a - b).clamp(least, greatest),
        (Op::Call("rotate_left"), &[a, b]) => rotated(a, count(b)),
        (Op::Call("rotate_right"), &[a, b]) => rotated(a, count(-b)),
        (Op::Call("count_ones"), &[a]) => unsigned(a).count_ones().into(),
        (Op::Call("leading_zeros"), &[a]) => (unsigned(a).leading_zeros() - (i128::BITS - bits)).into(),
        (Op::Call("trailing_zeros"), &[a]) => a.trailing_zeros().min(bits).into(),
        (Op::Call("swap_bytes"), &[a]) => a.swap_bytes() >> (i128::BITS - bits),
        (Op::Call("reverse_bits"), &[a]) => a.reverse_bits() >> (i128::BITS - bits),
        _ => return None,
    })
}

/// `from` is the type of the first operand. `None` if there is no such operation.
pub(super) fn apply(op: &Op, operands: &[Number], from: Scalar, to: Scalar) -> Option<Number> {
    let float = |number: &Number| if let Float(value) = number.cast(Scalar::F64) { value } else { f64::NAN };
    let integer = |number: &Number| if let &Integer(value) = number { Some(value) } else { None };
    let result = match (op, operands) {
        (Op::Cast, &[a]) => a,
        (&Op::Compare(test), &[Integer(a), Integer(b)]) => compared(test, a, b),
        (&Op::Compare(test), &[Float(a), Float(b)]) => compared(test, a, b),
        (Op::Bits, &[Float(a)]) if from == Scalar::F32 => Integer((a as f32).to_bits().into()),
        (Op::Bits, &[Float(a)]) => Integer(a.to_bits().into()),
        (Op::Bits, &[Integer(a)]) if to == Scalar::F32 => Float(f32::from_bits(a as u32).into()),
        (Op::Bits, &[Integer(a)]) => Float(f64::from_bits(a as u64)),
        (Op::FromHalf, &[Integer(a)]) => Float(tune_runtime::half::to_f32(a as u16).into()),
        (Op::ToHalf, &[Float(a)]) => Integer(tune_runtime::half::from_f32(a as f32).into()),
        (Op::Pair, &[Integer(low), Integer(high)]) => Number::pair(low, high),
        _ if from == Scalar::F32 => {
            Float(of_singles(op, &Vec::from_iter(operands.iter().map(|it| float(it) as f32)))?.into())
        }
        _ if from == Scalar::F64 => Float(of_doubles(op, &Vec::from_iter(operands.iter().map(float)))?),
        _ => Integer(of_integers(op, &operands.iter().map(integer).collect::<Option<Vec<_>>>()?, from)?),
    };
    Some(result.cast(to))
}

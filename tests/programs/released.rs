//! Calls kernels beside their bodies as written. The test adds the kernels' modules, and `CHECKS` that call them.

#![allow(warnings)]

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Float(f64),
    Integer(i128),
}

/// An argument or a result. No kernel calls a method of these names, which would change its fingerprint.
pub trait Data {
    /// A value for what a case leaves out. Integers are small, since some are indices.
    fn made_up(state: &mut u32) -> Self;

    /// A copy in which `change` has seen each number, and replaced each float.
    fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self;
}

fn draw(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    *state >> 16
}

macro_rules! numbers {
    ($($float:ty)*; $($integer:ty)*) => {
        $(impl Data for $float {
            fn made_up(state: &mut u32) -> Self {
                (1 + draw(state) % 1000) as Self / 1000.0
            }

            fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
                change(Number::Float(*self as f64)) as Self
            }
        })*
        $(impl Data for $integer {
            fn made_up(state: &mut u32) -> Self {
                (1 + draw(state) % 7) as Self
            }

            fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
                change(Number::Integer(*self as i128));
                *self
            }
        })*
    };
}
numbers!(f32 f64; u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl Data for bool {
    fn made_up(state: &mut u32) -> Self {
        draw(state) % 2 == 0
    }

    fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
        u8::from(*self).changed(change) == 1
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn made_up(state: &mut u32) -> Self {
        std::array::from_fn(|_| T::made_up(state))
    }

    fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
        std::array::from_fn(|at| self[at].changed(change))
    }
}

impl<T: Data> Data for Vec<T> {
    fn made_up(_: &mut u32) -> Self {
        Vec::new()
    }

    fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
        let (mut copy, mut at) = (Vec::with_capacity(self.len()), 0);
        while at < self.len() {
            copy.push(self[at].changed(change));
            at += 1;
        }
        copy
    }
}

macro_rules! tuples {
    () => { tuples!(@); };
    ($first:ident $($rest:ident)*) => { tuples!(@ $first $($rest)*); tuples!($($rest)*); };
    (@ $($part:ident)*) => {
        impl<$($part: Data),*> Data for ($($part,)*) {
            fn made_up(state: &mut u32) -> Self {
                ($($part::made_up(state),)*)
            }

            fn changed(&self, change: &mut dyn FnMut(Number) -> f64) -> Self {
                let ($($part,)*) = self;
                ($($part.changed(change),)*)
            }
        }
    };
}
tuples!(A B C D E F G H I J K L M N);

pub fn made_up_vector<T: Data>(length: usize, state: &mut u32) -> Vec<T> {
    (0..length).map(|_| T::made_up(state)).collect()
}

/// All numbers of the arguments after a call, and of its result. `scale` gives a factor for each float beforehand.
fn outcome<A: Data, R: Data>(arguments: &A, call: fn(&mut A) -> R, scale: &mut dyn FnMut() -> f64) -> Vec<Number> {
    let mut arguments = arguments.changed(&mut |number| if let Number::Float(value) = number { value * scale() } else { 0.0 });
    let (result, mut numbers) = (call(&mut arguments), Vec::new());
    (arguments, result).changed(&mut |number| {
        numbers.push(number);
        0.0
    });
    numbers
}

/// A float may differ by some roundings, or by as much as the body's own result moves when its inputs do by as little.
pub fn compare<A: Data, R: Data>(arguments: &A, tuned: fn(&mut A) -> R, plain: fn(&mut A) -> R) -> Result<(), String> {
    let (expected, found) = (outcome(arguments, plain, &mut || 1.0), outcome(arguments, tuned, &mut || 1.0));
    let (mut state, mut nudged) = (1, None);
    for (at, pair) in expected.iter().zip(&found).enumerate().filter(|(_, (expected, found))| expected != found) {
        let is_close = match pair {
            (&Number::Float(expected), &Number::Float(found)) => {
                let mut moved = || {
                    let nudge = || outcome(arguments, plain, &mut || 1.0 + 4e-6 * (f64::made_up(&mut state) - 0.5));
                    let Number::Float(nudged) = nudged.get_or_insert_with(nudge)[at] else { unreachable!() };
                    (nudged - expected).abs()
                };
                let error = (found - expected).abs();
                error <= 1e-4 * expected.abs().max(1.0) || (expected.is_nan() && found.is_nan()) || error <= 100.0 * moved()
            }
            _ => false,
        };
        if !is_close {
            return Err(format!("number {at} is {:?}, not {:?}", pair.1, pair.0));
        }
    }
    Ok(())
}

/// Prints a line for each case: its kernel and number, what it runs, and `right` or what is wrong.
fn main() {
    let run = |checks: &[(&str, fn() -> (&'static str, Result<(), String>))]| {
        for (name, check) in checks {
            let (schedule, verdict) = check();
            println!("{name}\t{}\t{}", schedule.replace('\n', " "), verdict.err().unwrap_or("right".into()));
        }
    };
    std::thread::scope(|scope| {
        for half in CHECKS.chunks(CHECKS.len().div_ceil(2)) {
            std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, move || run(half)).unwrap();
        }
    });
}

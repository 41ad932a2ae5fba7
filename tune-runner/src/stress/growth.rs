//! The ways in which a case's sizes might grow together.
//!
//! Nothing says how a kernel's sizes depend on each other, so that is guessed from their values: a slice of 6,000
//! elements beside `rows = 60` and `columns = 100` grows with both. The default refuses a guess that is wrong.

/// A length may be this many times a product of integers, as with the channels of an image.
const MAX_MULTIPLE: u64 = 4;
const MAX_DEGREE: usize = 3;
/// Sizes within this fraction of each other, such as `n` and `n + 1`, keep their difference.
const NEAR: u64 = 8;

/// One argument of a case.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Integer(u64),
    Length(u64),
    Fixed,
}

/// With a factor `f`, a size gains `unit * (f.pow(degree) - 1)`.
#[derive(Clone, Copy, Default, PartialEq)]
struct Rate {
    unit: u64,
    degree: u32,
}

#[derive(Clone, PartialEq)]
pub struct Growth(Vec<(Size, Rate)>);

impl Growth {
    /// The new size of each argument that grows.
    pub fn sizes(&self, factor: u64) -> Vec<Option<u64>> {
        let grown = |&(size, Rate { unit, degree }): &(Size, Rate)| match size {
            Size::Integer(given) | Size::Length(given) if degree > 0 => {
                Some(given.saturating_add(unit.saturating_mul(factor.saturating_pow(degree) - 1)))
            }
            _ => None,
        };
        self.0.iter().map(grown).collect()
    }
}

fn rate(unit: u64, degree: usize) -> Rate {
    if degree == 0 { Rate::default() } else { Rate { unit, degree: degree as u32 } }
}

fn is_near(size: u64, other: u64) -> bool {
    size.abs_diff(other) <= other / NEAR
}

/// Those of `integers` whose product is `length`, or the greatest small fraction of it. None if there are none.
fn factors(length: u64, integers: &[u64]) -> Vec<u64> {
    fn exact(length: u64, integers: &[u64], count: usize) -> Option<Vec<u64>> {
        if count == 0 {
            return (length == 1).then(Vec::new);
        }
        let mut divisors = integers.iter().filter(|&&integer| integer > 1 && length.is_multiple_of(integer));
        divisors.find_map(|&divisor| Some([vec![divisor], exact(length / divisor, integers, count - 1)?].concat()))
    }
    let mut fractions = (1..=MAX_MULTIPLE).filter(|&multiple| length.is_multiple_of(multiple));
    let found = fractions.find_map(|by| (1..=MAX_DEGREE).find_map(|count| exact(length / by, integers, count)));
    found.unwrap_or_default()
}

/// The likeliest first: the lengths with the integers that give them, then all sizes, then each size with its like.
pub fn growths(sizes: &[Size]) -> Vec<Growth> {
    let (mut integers, mut lengths) = (Vec::new(), Vec::new());
    for size in sizes {
        match *size {
            Size::Integer(value) => integers.push(value),
            Size::Length(length) => lengths.push(length),
            Size::Fixed => {}
        }
    }
    let growth = |of_integer: &dyn Fn(u64) -> Rate, of_length: &dyn Fn(u64, Vec<u64>) -> Rate| {
        let of = |&size: &Size| match size {
            Size::Integer(value) => (size, of_integer(value)),
            Size::Length(length) => (size, of_length(length, factors(length, &integers))),
            Size::Fixed => (size, Rate::default()),
        };
        Growth(sizes.iter().map(of).collect())
    };
    let together = |grows: &dyn Fn(u64) -> bool| {
        growth(&|value| rate(value.max(1), grows(value).into()), &|length, factors| rate(length, factors.len().max(1)))
    };
    let along = |side: u64| {
        let of_length = |length: u64, factors: Vec<u64>| match factors.iter().filter(|&&factor| factor == side).count()
        {
            0 if is_near(length, side) => rate(side, 1),
            0 if integers.contains(&side) && !factors.is_empty() => Rate::default(),
            0 if side.checked_pow(2) == Some(length) => rate(length, 2),
            0 => rate(length, (lengths.contains(&side) && length.is_multiple_of(side)).into()),
            degree => rate(length, degree),
        };
        growth(&|value| rate(side, is_near(value, side).into()), &of_length)
    };
    let gives_length =
        |value| lengths.iter().any(|&length| is_near(value, length) || factors(length, &integers).contains(&value));

    let mut sides = [&integers[..], &lengths].concat();
    sides.sort_by(|a, b| b.cmp(a));
    let mut growths = Vec::new();
    for growth in [together(&gives_length), together(&|_| true)].into_iter().chain(sides.into_iter().map(along)) {
        if growth.0.iter().any(|(_, rate)| rate.unit > 0) && !growths.contains(&growth) {
            growths.push(growth);
        }
    }
    growths
}

#[cfg(test)]
mod tests {
    use super::Size::{Integer, Length};
    use super::*;

    /// Zero stands for a size that stays.
    fn doubled(sizes: &[Size]) -> Vec<Vec<u64>> {
        let doubled = |growth: &Growth| growth.sizes(2).into_iter().map(Option::unwrap_or_default).collect();
        growths(sizes).iter().map(doubled).collect()
    }

    #[test]
    fn lengths_grow_with_the_integers_that_give_them() {
        assert_eq!(doubled(&[Integer(9)]), [[18]]);
        assert_eq!(doubled(&[Integer(100), Length(100)]), [[200, 200]]);
        assert_eq!(doubled(&[Integer(48), Length(48 * 48)])[0], [96, 96 * 96]);
        let image = doubled(&[Integer(60), Integer(100), Length(3 * 6000), Length(100)]);
        assert_eq!(image[0], [120, 200, 3 * 24_000, 200]);
        assert!(image.contains(&vec![0, 200, 3 * 12_000, 200]) && image.contains(&vec![120, 0, 3 * 12_000, 0]));
    }

    #[test]
    fn other_sizes_may_stay_or_keep_their_distance() {
        assert_eq!(doubled(&[Length(4096), Integer(100)]), [[8192, 0], [8192, 200], [0, 200]]);
        assert!(doubled(&[Length(4096), Length(256)]).contains(&vec![8192, 0]));
        assert!(doubled(&[Length(1000), Length(996), Length(5)]).contains(&vec![2000, 1996, 0]));
        assert!(doubled(&[Size::Fixed, Length(0)]).is_empty());
    }
}

//! Which of a kernel's cases a call belongs to.

use std::collections::BTreeMap;

use tune_syntax::{Case, spelling};

use super::calls::Shape;

/// `ty` without the paths of its names or any spaces, so that `half::binary16::f16` is `f16`.
pub fn bare(ty: &str) -> String {
    respelt(ty, &|path| path.last().copied().unwrap_or_default().to_owned()).replace(' ', "")
}

/// `ty` with what `spell` makes of the segments of each path in it.
pub fn respelt(ty: &str, spell: &dyn Fn(&[&str]) -> String) -> String {
    let is_in_path = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == ':';
    let piece = |piece: &str| {
        let path = piece.trim_end_matches(|letter| !is_in_path(letter));
        spell(&Vec::from_iter(path.split("::"))) + &piece[path.len()..]
    };
    ty.split_inclusive(|letter| !is_in_path(letter)).map(piece).collect()
}

/// Whether `case` may name the instance with these `generics`. One that it leaves to inference is taken to fit.
pub fn is_of_instance(case: &Case, generics: &BTreeMap<String, String>) -> bool {
    generics
        .iter()
        .all(|(name, value)| case.argument(name).is_none_or(|given| bare(&spelling(&given.value)) == bare(value)))
}

/// The integers and lengths that the text of `case` shows.
pub fn written_sizes(case: &Case) -> BTreeMap<String, i64> {
    let size = |argument: &tune_syntax::CaseArgument| {
        Some((argument.name.to_string().trim_start_matches("r#").to_owned(), argument.written_size()?))
    };
    case.arguments.iter().filter_map(size).collect()
}

/// The logarithm of the ratio of two sizes, of which either may be zero.
pub fn distance(a: i64, b: i64) -> f64 {
    ((a.max(0) as f64 + 1.0) / (b.max(0) as f64 + 1.0)).ln().abs()
}

/// The position of the nearest of `cases`, each of which comes with its sizes, as a program's dispatch would about find it.
pub fn nearest(shape: &Shape, cases: &[(&Case, BTreeMap<String, i64>)]) -> Option<usize> {
    let gap = |(name, &size): (&String, &i64)| Some(distance(shape.arguments.get(name)?.value as i64, size));
    let own = cases.iter().enumerate().filter(|(_, (case, _))| is_of_instance(case, &shape.generics));
    let gaps = own.map(|(at, (_, sizes))| (at, sizes.iter().filter_map(gap).sum::<f64>()));
    gaps.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}

#[test]
fn a_type_is_compared_without_its_paths() {
    assert_eq!(bare("num_complex::Complex<(half::binary16::f16, [u8; 4])>"), "Complex<(f16,[u8;4])>");
}

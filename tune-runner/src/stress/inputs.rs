//! The stress inputs of one case: which values are worth trying, and what the harness must change to get them.

use serde::{Deserialize, Serialize};
use tune_runtime::stress::{Argument, Change, Content, Fill, Form};

use super::growth::Size;

/// Arguments beyond this many of a kind get no patterns of their own.
const MAX_SINGLED_OUT: usize = 4;
/// One that no sum holds exactly, the largest `f32`, and an `f64` beyond that whose cube is finite (2²⁵⁶).
const FLOATS: [f64; 3] = [0.1, f32::MAX as f64, f64::from_bits((1023 + 256) << 52)];

/// A fill for each argument.
pub type Pattern = Vec<Fill>;
/// The new size of each argument that grows.
pub type Sizes = Vec<Option<u64>>;

pub struct Inputs<'a> {
    pub plan: &'a StressPlan,
    /// As the case gives them.
    pub arguments: Vec<Argument>,
}

impl Inputs<'_> {
    pub fn sizes(&self) -> Vec<Size> {
        let size = |argument: &Argument| match argument.form {
            _ if self.plan.is_unsafe => Size::Fixed,
            Form::Number if argument.content != Content::Floats && argument.size >= 0.0 => {
                Size::Integer(argument.size as u64)
            }
            Form::Sequence => Size::Length(argument.size as u64),
            Form::Other if argument.draws > 0 => Size::Length(argument.draws as u64),
            _ => Size::Fixed,
        };
        self.arguments.iter().map(size).collect()
    }

    /// The positions of the arguments that are single numbers, or of all others.
    fn positions(&self, are_numbers: bool) -> Vec<usize> {
        let is_wanted = |argument: &Argument| match argument.form {
            Form::Number => are_numbers,
            _ => !are_numbers && (argument.content != Content::Unknown || argument.draws > 0),
        };
        (0..self.arguments.len()).filter(|&at| is_wanted(&self.arguments[at])).take(MAX_SINGLED_OUT).collect()
    }

    /// `fill` for each argument that is no single number.
    pub fn uniform(&self, fill: Fill) -> Pattern {
        self.arguments.iter().map(|argument| if argument.form == Form::Number { Fill::Given } else { fill }).collect()
    }

    fn single(&self, position: usize, fill: Fill, others: Fill) -> Pattern {
        let mut pattern = self.uniform(others);
        pattern[position] = fill;
        pattern
    }

    /// What is tried at each size that a narrower type may come to serve. The likeliest to overflow are first.
    pub fn extremes(&self) -> Vec<Pattern> {
        use Fill::*;
        let fills = [Max, Min, Ascending, Descending, Alternating, Largest, Smallest, First];
        let mut patterns = Vec::from(fills.map(|fill| self.uniform(fill)));
        let of_floats = |argument: &Argument| argument.content == Content::Floats && argument.form != Form::Number;
        for number in FLOATS {
            let fill = |argument| if of_floats(argument) { Equal(number) } else { Given };
            patterns.push(self.arguments.iter().map(fill).collect());
        }
        // A difference needs opposite extremes, and the default may refuse any extreme in a slice of indices.
        for position in self.positions(false) {
            let pairs = [(Max, Min), (Max, Given), (Min, Given)];
            patterns.extend(pairs.map(|(fill, others)| self.single(position, fill, others)));
        }
        for position in self.positions(true) {
            let is_float = self.arguments[position].content == Content::Floats;
            let pairs = if is_float { [(Max, Given), (Min, Given)] } else { [(Min, Max), (Equal(1.0), Max)] };
            patterns.extend(pairs.map(|(fill, others)| self.single(position, fill, others)));
        }
        patterns
    }

    /// Each integer argument at its maximum. The default may well hang on these.
    pub fn largest_integers(&self) -> Vec<Pattern> {
        let is_length = |size| self.arguments.iter().any(|other| other.form == Form::Sequence && other.size == size);
        let is_free = |argument: &Argument| argument.content != Content::Floats && !is_length(argument.size);
        let positions = self.positions(true).into_iter().filter(|&at| is_free(&self.arguments[at]));
        positions.map(|position| self.single(position, Fill::Max, Fill::Given)).collect()
    }

    /// All data equal to a value that the body may be counting: one of its arguments or of its literals.
    pub fn sought_values(&self) -> Vec<Pattern> {
        let given = self.positions(true).into_iter().map(|position| self.arguments[position].size);
        // A literal may be the bound that the default asserts its data to be below.
        let literals = self.plan.literals.iter().flat_map(|&literal| [literal, literal - 1.0]);
        let numbers = given.chain(literals).chain([0.0, 1.0, -1.0]);
        numbers.map(|number| self.uniform(Fill::Equal(number))).collect()
    }

    /// All bytes equal, for each value that they can have.
    pub fn all_bytes(&self) -> Vec<Pattern> {
        let of_bytes = |argument: &Argument| argument.content == Content::Bytes && argument.form != Form::Number;
        let pattern = |byte: u8| {
            let fill = |argument| if of_bytes(argument) { Fill::Equal(byte.into()) } else { Fill::Given };
            self.arguments.iter().map(fill).collect()
        };
        (0..=u8::MAX).map(pattern).collect()
    }

    /// A fill that cannot reach its argument is left out, so that two names mean two inputs.
    pub fn changes(&self, sizes: &Sizes, pattern: &Pattern) -> Vec<Change> {
        let change = |((argument, &size), &fill): ((&Argument, &Option<u64>), &Fill)| {
            let fill = if self.plan.is_unsafe { within_contract(argument, fill) } else { fill };
            let is_opaque = argument.content == Content::Unknown;
            let is_steered = is_opaque && argument.draws > 0 && matches!(fill, Fill::Max | Fill::Min);
            let fill = match (argument.form, fill, size) {
                (Form::Number, Fill::Given, Some(size)) => Fill::Equal(size as f64),
                (Form::Sequence, Fill::First, _) if is_opaque => fill,
                (_, Fill::First, _) => Fill::Given,
                _ if is_opaque && !is_steered => Fill::Given,
                _ => fill,
            };
            let (length, factor) = match (argument.form, size) {
                (Form::Sequence, Some(length)) => (length as usize, 0),
                (Form::Other, Some(draws)) => (0, draws as usize / argument.draws),
                _ => (0, 0),
            };
            Change { fill, length, draw_factor: factor.max(is_steered.into()) }
        };
        self.arguments.iter().zip(sizes).zip(pattern).map(change).collect()
    }

    /// What `changes` do, for a message.
    pub fn describe(&self, changes: &[Change]) -> String {
        let describe = |((name, argument), change): ((&String, &Argument), &Change)| {
            let length = match *change {
                Change { length: length @ 1.., .. } => Some(format!("of length {length}")),
                Change { draw_factor: factor @ 2.., .. } => Some(format!("made from {factor} times the random values")),
                _ => None,
            };
            let all = if argument.form == Form::Number { "" } else { "all " };
            let values = match change.fill {
                Fill::Given => None,
                Fill::Max => Some(format!("{all}at the maximum")),
                Fill::Min => Some(format!("{all}at the minimum")),
                Fill::Alternating => Some("alternating".into()),
                Fill::Ascending => Some("ascending".into()),
                Fill::Descending => Some("descending".into()),
                Fill::Largest => Some("all equal to its largest element".into()),
                Fill::Smallest => Some("all equal to its smallest element".into()),
                Fill::First => Some("all equal to its first element".into()),
                Fill::Equal(number) if number.abs() < 1e16 => Some(format!("{all}equal to {number}")),
                Fill::Equal(number) => Some(format!("{all}equal to {number:.2e}")),
            };
            let words = Vec::from_iter(length.into_iter().chain(values));
            (!words.is_empty()).then(|| format!("`{name}` {}", words.join(" and ")))
        };
        let arguments = self.plan.names.iter().zip(&self.arguments).zip(changes);
        arguments.filter_map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// An `unsafe fn` gets only what its case could have given it: any values that `random` makes, where it made them.
fn within_contract(argument: &Argument, fill: Fill) -> Fill {
    match (argument.content, fill) {
        _ if argument.draws == 0 => Fill::Given,
        (Content::Floats, Fill::Max) => Fill::Largest,
        (Content::Floats, Fill::Min) => Fill::Smallest,
        (Content::Floats, Fill::Equal(number)) if !(-1.0..1.0).contains(&(number as f32)) => Fill::Given,
        _ => fill,
    }
}

#[test]
fn an_unsafe_kernel_gets_only_values_that_random_could_have_made() {
    let plan = StressPlan { names: Vec::new(), literals: vec![9.0, 0.5], is_unsafe: true };
    let words = ["Number:Integers:9:0", "Other:Unknown:0:0", "Other:Floats:0:9", "Other:Bytes:0:9"];
    let inputs = Inputs { plan: &plan, arguments: words.iter().filter_map(|word| Argument::parse(word)).collect() };
    assert!(inputs.sizes() == [Size::Fixed; 4]);
    let patterns = [inputs.extremes(), inputs.largest_integers(), inputs.sought_values()].concat();
    let changes: Vec<_> = patterns.iter().map(|pattern| inputs.changes(&vec![None; 4], pattern)).collect();
    for change in &changes {
        assert_eq!(change[..2], [Change::default(); 2]);
        assert!(!matches!(change[2].fill, Fill::Max | Fill::Min | Fill::Equal(1.0..)), "{change:?}");
    }
    assert!(changes.iter().any(|change| change[3].fill == Fill::Max));
}

/// What the source says of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StressPlan {
    /// Of its arguments.
    pub names: Vec<String>,
    /// The numbers in its body.
    pub literals: Vec<f64>,
    pub is_unsafe: bool,
}

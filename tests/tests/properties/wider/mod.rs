//! Seeded kernels that combine everything a loop kernel may contain, as source text.
//!
//! Every kernel is right for all sizes, as long as its slices are long enough and integers wrap. Its floats are
//! well-conditioned: see [`values::Precision`].

mod arrays;
mod dependences;
mod folds;
mod iterators;
mod loops;
mod stages;
mod types;
mod values;

use std::ops::Range;

use fastrand::Rng;

use self::arrays::Array;
use self::loops::Counter;
use self::types::{GENERIC_BOUNDS, Type};
use self::values::Local;
use crate::generate::Source;

/// From this seed on, rare constructs are common, so that they meet each other.
const DENSE_SEEDS: u64 = 1_000_000;

/// What a statement can name.
#[derive(Clone, Default)]
struct Scope {
    counters: Vec<Counter>,
    locals: Vec<Local>,
    /// Arrays that earlier stages wrote.
    written: Vec<Array>,
    /// Whether only locals may be read, as in a helper.
    is_closed: bool,
}

struct Generator {
    rng: Rng,
    /// Chances of one in these numbers are taken every other time.
    favoured: Vec<u8>,
    names: usize,
    float: Type,
    is_relaxed: bool,
    may_allocate: bool,
    /// What loops run up to: arguments, and constants.
    extents: Vec<String>,
    generics: Vec<String>,
    parameters: Vec<String>,
    case: Vec<String>,
    items: Vec<String>,
    /// Assertions and temporaries that stand before the first stage.
    prologue: Vec<String>,
    /// Conditions on which the kernel returns at once.
    exits: Vec<String>,
    inputs: Vec<Array>,
    scope: Scope,
}

pub fn kernel(seed: u64) -> Source {
    let mut rng = Rng::with_seed(seed);
    let options = ["", "", "", "", ", exact", ", relaxed", ", no_alloc", ", parallel", ", parallel, exact"];
    let options = options[rng.usize(..options.len())];
    let favoured = (3..=20).filter(|_| seed >= DENSE_SEEDS && rng.bool()).collect();
    let mut generator = Generator {
        rng,
        favoured,
        names: 0,
        float: Type::F32,
        is_relaxed: options.contains("relaxed"),
        may_allocate: !options.contains("no_alloc"),
        extents: Vec::new(),
        generics: Vec::new(),
        parameters: Vec::new(),
        case: Vec::new(),
        items: Vec::new(),
        prologue: Vec::new(),
        exits: Vec::new(),
        inputs: Vec::new(),
        scope: Scope::default(),
    };
    generator.choose_float();
    generator.choose_extents();
    let function = generator.function();
    Source {
        attribute: format!("case({}){options}", generator.case.join(", ")),
        function,
        items: generator.items.join("\n"),
    }
}

/// One part as it is, and several as a tuple.
fn tuple(parts: impl Iterator<Item = String>) -> String {
    let parts: Vec<_> = parts.collect();
    if parts.len() == 1 { parts.concat() } else { format!("({})", parts.join(", ")) }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..if self.favoured.contains(&chances) { 2 } else { chances }) == 0
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn parameter(&mut self, stem: &str, rust_type: &str, value: Option<String>) -> String {
        let name = self.name(stem);
        self.parameters.push(format!("{name}: {rust_type}"));
        self.case.extend(value.map(|value| format!("{name} = {value}")));
        name
    }

    fn size(&mut self, values: Range<usize>) -> String {
        let value = self.rng.usize(values);
        self.parameter("n", "usize", Some(value.to_string()))
    }

    /// Runs `make`, and then forgets the counters and locals that it added.
    fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let made = make(self);
        self.scope = Scope { written: std::mem::take(&mut self.scope.written), ..outer };
        made
    }

    fn choose_float(&mut self) {
        self.float = self.pick(&[Type::F32, Type::F32, Type::F64]);
        if self.one_in(10) {
            self.generics.push(format!("T: {GENERIC_BOUNDS}"));
            self.case.push(format!("T = {}", self.float));
            self.float = Type::Generic;
        }
    }

    fn choose_extents(&mut self) {
        self.extents = vec![self.size(17..70), self.size(9..40)];
        let value = self.rng.usize(2..10);
        let third = match self.rng.u8(..6) {
            0 => value.to_string(),
            1 => {
                self.items.push(format!("const WIDTH: usize = {value};"));
                "WIDTH".into()
            }
            2 => {
                self.generics.push("const N: usize".into());
                self.case.push(format!("N = {value}"));
                "N".into()
            }
            _ => self.size(2..12),
        };
        self.extents.push(third);
    }

    fn preconditions(&mut self) {
        let (first, second) = (self.extents[0].clone(), self.extents[1].clone());
        match self.rng.u8(..16) {
            0 => self.exits.push(format!("{first} < 2 || {second} == 0")),
            1 => self.prologue.push(format!("assert!({first} * {second} < 1 << 30, \"too large\");")),
            2 => self.prologue.push(format!("assert_ne!({second}, 0);")),
            3 => self.prologue.push(format!("debug_assert!({first} <= 1 << 20);")),
            _ => {}
        }
    }

    fn function(&mut self) -> String {
        self.preconditions();
        let count = self.pick(&[1, 1, 1, 2, 2, 3]);
        let stages = self.stages(count);
        // Whatever a stage left in a local is returned, so that it is checked.
        let results = self.scope.locals.clone();
        let types = tuple(results.iter().map(|local| local.of.to_string()));
        let (arrow, early, last) = if results.is_empty() {
            Default::default()
        } else {
            let zeros = tuple(results.iter().map(|local| local.of.zero()));
            (format!("-> {types}"), zeros, tuple(results.into_iter().map(|local| local.name)))
        };
        let exits: String = self.exits.iter().map(|exit| format!("if {exit} {{ return {early}; }}\n")).collect();
        let generics = if self.generics.is_empty() { String::new() } else { format!("<{}>", self.generics.join(", ")) };
        let (parameters, prologue) = (self.parameters.join(", "), self.prologue.join("\n"));
        format!("fn kernel{generics}({parameters}) {arrow} {{\n{exits}{prologue}\n{stages}\n{last}\n}}")
    }
}

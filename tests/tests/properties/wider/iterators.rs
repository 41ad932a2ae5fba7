//! Subslices, and chains of iterators over them.

use super::arrays::Array;
use super::values::Precision::{Derived, Sharp};
use super::{Generator, Type};

/// An iterator, and a pattern for its items. What the pattern binds is in the scope.
struct Chain {
    iterator: String,
    pattern: String,
}

impl Generator {
    /// `length` elements of `slice`, for the loop around if there is one.
    fn row(&mut self, slice: &str, length: &str) -> String {
        match self.scope.counters.first().map(|counter| counter.name.clone()) {
            Some(i) if self.rng.bool() => format!("{slice}[{i} * {length}..({i} + 1) * {length}]"),
            Some(i) => format!("{slice}[{i} * {length}..][..{length}]"),
            None => format!("{slice}[..{length}]"),
        }
    }

    pub fn input_row(&mut self, of: Type, length: &str) -> String {
        let slice = self.slice(of, false);
        match self.rng.u8(..8) {
            0 => format!("{slice}[1..1 + {length}]"),
            1 => format!("{slice}[..{length}]"),
            _ => self.row(&slice, length),
        }
    }

    /// Later stages may read it.
    pub fn output_row(&mut self, of: Type, length: &str) -> String {
        let slice = self.slice(of, true);
        let outer = self.scope.counters.first().map(|counter| counter.extent.clone());
        self.scope.written.push(Array::flat(slice.clone(), of, outer.into_iter().chain([length.into()]).collect()));
        self.row(&slice, length)
    }

    /// At most `length` items, from one new input.
    fn source(&mut self, of: Type, length: &str) -> Chain {
        let (item, width, choice) = (self.name("item"), self.rng.usize(2..5), self.rng.u8(..10));
        let row = self.input_row(of, &if choice == 0 { format!("({length} * {width})") } else { length.into() });
        let (adaptor, pattern, values) = match choice {
            0 => (format!("chunks_exact({width})"), item.clone(), vec![format!("{item}[0]"), format!("{item}[1]")]),
            1 => (format!("windows({width})"), item.clone(), (0..width).map(|at| format!("{item}[{at}]")).collect()),
            2 => {
                self.declare(&format!("{item}.iter().copied().sum::<{of}>()"), of, Derived);
                (format!("chunks({width})"), item.clone(), vec![format!("{item}[0]")])
            }
            3 | 4 => ("iter().copied()".into(), item.clone(), vec![item]),
            5 => ("iter().rev()".into(), format!("&{item}"), vec![item]),
            6 | 7 => ("iter()".into(), format!("&{item}"), vec![item]),
            _ => ("iter()".into(), item.clone(), vec![format!("(*{item})")]),
        };
        values.iter().for_each(|value| self.declare(value, of, Sharp));
        Chain { iterator: format!("{row}.{adaptor}"), pattern }
    }

    /// Adds adaptors, and closes the scope, so that values are made of the items.
    fn adapted(&mut self, mut chain: Chain, of: Type, length: &str) -> Chain {
        if self.rng.bool() {
            let other_type = if self.one_in(4) { self.integer_type() } else { of };
            let other = self.source(other_type, length);
            chain.iterator += &format!(".zip({})", other.iterator);
            chain.pattern = format!("({}, {})", chain.pattern, other.pattern);
        }
        if self.one_in(4) {
            let index = self.name("index");
            self.declare(&index, Type::Integer("usize"), Sharp);
            chain =
                Chain { iterator: chain.iterator + ".enumerate()", pattern: format!("({index}, {})", chain.pattern) };
        }
        self.scope.is_closed = true;
        chain
    }

    fn chain(&mut self, of: Type, length: &str) -> Chain {
        if self.one_in(5) {
            return Chain { iterator: format!("(0usize..{length})"), pattern: self.counter(length) };
        }
        let source = self.source(of, length);
        self.adapted(source, of, length)
    }

    /// An expression that consumes the chain.
    fn consume(&mut self, Chain { iterator, pattern }: Chain, of: Type) -> String {
        match self.rng.u8(..4) {
            0 => {
                let (first, update) = self.update("total", of);
                format!("{iterator}.fold({first}, |mut total, {pattern}| {{ {update} total }})")
            }
            1 => format!("{iterator}.fold({}, |total, {pattern}| total + {})", of.zero(), self.term(of)),
            2 if of != Type::Generic => {
                format!("{iterator}.map(|{pattern}| {}).fold({}, {of}::max)", self.term(of), of.least())
            }
            _ => format!("{iterator}.map(|{pattern}| {}).sum::<{of}>()", self.term(of)),
        }
    }

    /// Leaves its result in the scope, as a local.
    pub fn iterator_reduction(&mut self) -> String {
        let (name, of, length) = (self.name("sum"), self.any_type(), self.extent());
        let statement = self.scoped(|this| {
            let chain = this.chain(of, &length);
            if this.one_in(4) {
                let (first, update) = this.update(&name, of);
                format!("let mut {name} = {first};\nfor {} in {} {{ {update} }}", chain.pattern, chain.iterator)
            } else {
                format!("let {name} = {};", this.consume(chain, of))
            }
        });
        self.declare(&name, of, Derived);
        statement
    }

    pub fn iterator_map(&mut self) -> String {
        let (of, length) = (self.any_type(), self.extent());
        let row = self.output_row(of, &length);
        // It is borrowed while the chain runs.
        let output = self.scope.written.pop();
        let (Chain { iterator, pattern }, value) = if self.one_in(3) {
            self.reduced_chunks(of, &length)
        } else {
            let (chain, depth) = (self.chain(of, &length), self.rng.u8(1..3));
            (chain, self.value(of, depth, Derived))
        };
        self.scope.written.extend(output);
        let statement = format!("*slot {} {value}", self.pick(&["=", "=", "+="]));
        if self.one_in(3) {
            format!("{row}.iter_mut().zip({iterator}).for_each(|(slot, {pattern})| {statement});")
        } else {
            format!("for ({pattern}, slot) in {iterator}.zip({row}.iter_mut()) {{ {statement}; }}")
        }
    }

    /// `count` chunks or windows whose length is an argument, and a fold over one of them.
    fn reduced_chunks(&mut self, of: Type, count: &str) -> (Chain, String) {
        let (length, item) = (self.extents[1].clone(), self.name("item"));
        self.exits.push(format!("{length} == 0"));
        let (method, operator) = self.pick(&[("chunks_exact", '*'), ("chunks", '*'), ("windows", '+')]);
        let rows = self.input_row(of, &format!("({count} {operator} {length})"));
        self.declare(&item, of, Sharp);
        let inner = self.adapted(Chain { iterator: "row.iter()".into(), pattern: format!("&{item}") }, of, &length);
        (Chain { iterator: format!("{rows}.{method}({length})"), pattern: "row".into() }, self.consume(inner, of))
    }
}

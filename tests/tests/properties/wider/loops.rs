//! Loops, their guards, and coordinates that stay within a counter's extent.

use super::values::Precision;
use super::{Generator, Type};

/// A value that is always below its extent.
#[derive(Clone)]
pub struct Counter {
    pub name: String,
    pub extent: String,
}

/// Sizes that are arguments are named `n1`, `n2` and so on.
pub fn is_constant(extent: &str) -> bool {
    extent.chars().all(|letter| letter.is_ascii_digit() || letter.is_ascii_uppercase())
}

pub fn nest(headers: &[String], body: &str) -> String {
    headers.iter().rev().fold(body.to_owned(), |body, header| format!("{header} {{\n{body}\n}}"))
}

impl Generator {
    /// Deep loops are short, and the others favour the shape of what was written last.
    pub fn extent(&mut self) -> String {
        let unused = |extent: &&String| self.scope.counters.iter().all(|counter| counter.extent != **extent);
        let wanted = self.scope.written.last().and_then(|array| array.extents.iter().find(unused)).cloned();
        match wanted {
            _ if self.scope.counters.len() >= 3 => self.extents[2].clone(),
            Some(extent) if self.extents.contains(&extent) && !self.one_in(4) => extent,
            _ => {
                let at = self.pick(&[0, 0, 1, 1, 2]);
                self.extents[at].clone()
            }
        }
    }

    pub fn counter(&mut self, extent: &str) -> String {
        let name = self.name("i");
        self.scope.counters.push(Counter { name: name.clone(), extent: extent.into() });
        name
    }

    /// Adds `count` counters to the scope, and returns their loops' headers. Triangles cannot change places.
    pub fn open_loops(&mut self, count: usize, may_be_triangles: bool) -> Vec<String> {
        (0..count).map(|_| self.open_loop(may_be_triangles)).collect()
    }

    fn open_loop(&mut self, may_be_triangle: bool) -> String {
        let extent = self.extent();
        // Between bare literals, the counter would have no type until it is an index.
        let n = if extent.parse::<u8>().is_ok() { format!("{extent}usize") } else { extent.clone() };
        let outer = self.scope.counters.iter().rfind(|counter| may_be_triangle && counter.extent == extent).cloned();
        let range = match (outer.map(|outer| outer.name), self.rng.u8(..20)) {
            (Some(outer), 0..2) => format!("0..{outer}"),
            (Some(outer), 2..4) => format!("0..={outer}"),
            (Some(outer), 4..6) => format!("{outer} + 1..{n}"),
            (Some(outer), 6) => format!("{outer}.saturating_sub(2)..({outer} + 3).min({n})"),
            (_, 7) => format!("1..{n}"),
            (_, 8) => format!("0..{n} / 2"),
            _ => format!("0..{n}"),
        };
        let range = match self.rng.u8(..24) {
            0 | 1 => format!("({range}).rev()"),
            2 => format!("({range}).step_by({})", self.rng.u8(2..4)),
            3 => format!("({range}).step_by({} + 1)", self.size(0..3)),
            _ => range,
        };
        format!("for {} in {range}", self.counter(&extent))
    }

    /// `body`, at times under a condition. It must be all of the innermost loop's body.
    pub fn guarded(&mut self, body: String) -> String {
        match self.rng.u8(..12) {
            0 => format!("if {} {{ continue; }}\n{body}", self.condition(1, Precision::Sharp)),
            1 => format!("if {} {{\n{body}\n}}", self.condition(1, Precision::Sharp)),
            _ => body,
        }
    }

    pub fn condition_on_counters(&mut self) -> Option<String> {
        let counters = self.scope.counters.clone();
        let [Counter { name: i, extent }, Counter { name: j, .. }] =
            [self.rng.choice(counters.clone())?, self.rng.choice(counters)?];
        Some(match self.rng.u8(..6) {
            0 if i != j => format!("{i} < {j}"),
            1 if i != j => format!("{i} == {j}"),
            2 => format!("{i} % 3 == 1"),
            3 => format!("{i} + {j} >= {extent}"),
            4 => format!("({i} == 0 || {i} + 1 == {extent})"),
            _ => format!("{i} > 2"),
        })
    }

    /// Mostly the counter itself, or else some other index below its extent.
    pub fn coordinate(&mut self, Counter { name: i, extent: n }: &Counter) -> String {
        match self.rng.u8(..40) {
            0 | 1 => format!("({n} - 1 - {i})"),
            2 | 3 => format!("({i} + 1).min({n} - 1)"),
            4 | 5 => format!("{i}.saturating_sub({})", self.rng.u8(1..3)),
            6 => format!("({i} / {})", self.rng.u8(2..5)),
            7 => format!("({i} % {})", self.rng.u8(2..5)),
            8 => format!("(({i} + 1) % {n})"),
            9 => format!("(({i} as isize - 2).clamp(0, {n} as isize - 1) as usize)"),
            10 => format!("({} as usize).min({n} - 1)", self.plain_input(Type::Integer("u8"), i)),
            _ => i.clone(),
        }
    }

    /// An index read from data, with the bound that its type or a mask gives it.
    pub fn index_from_data(&mut self, at: &str) -> Counter {
        if self.rng.bool() {
            let name = format!("({} as usize)", self.plain_input(Type::Integer("u8"), at));
            return Counter { name, extent: "256".into() };
        }
        let of = self.integer_type();
        Counter { name: format!("(({} & 15) as usize)", self.plain_input(of, at)), extent: "16".into() }
    }
}

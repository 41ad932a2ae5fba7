//! Accumulators, and the statements that update them.

use super::loops::nest;
use super::values::Local;
use super::values::Precision::{Derived, Sharp};
use super::{Generator, Type};

/// One or more accumulators.
struct Fold {
    start: String,
    update: String,
    results: Vec<(String, Type)>,
}

impl Generator {
    /// A first value, and the statement that takes one more term into `into`.
    pub fn update(&mut self, into: &str, of: Type) -> (String, String) {
        let (term, zero) = (self.term(of), of.zero());
        match (self.rng.u8(..16), of) {
            (0, _) => (zero, format!("{into} = {into} + {term};")),
            (1, _) => {
                let (name, test) = (self.name("v"), self.pick(&["<", ">"]));
                (zero, format!("let {name} = {term}; if {name} {test} {into} {{ {into} = {name}; }}"))
            }
            (_, Type::Generic) => (zero, format!("{into} += {term};")),
            (2, _) => (of.greatest(), format!("{into} = {into}.min({term});")),
            (3, _) => (of.least(), format!("{into} = {of}::max({term}, {into});")),
            (4, _) => (self.scalar(of), format!("{into} -= {term};")),
            (5, Type::Integer(_)) => (self.scalar(of), format!("{into} {}= {term};", self.pick(&["^", "|", "&"]))),
            (6 | 7, Type::Integer(_)) => {
                let method = self.pick(&["wrapping_add", "wrapping_mul", "saturating_add"]);
                (self.scalar(of), format!("{into} = {into}.{method}({term});"))
            }
            (8, Type::Integer(_)) => (zero, format!("{into} = {into}.wrapping_mul(31) ^ {term};")),
            (9, Type::Integer(_)) => (zero, format!("if {term} > 9 {{ {into} += 1; }}")),
            (5, _) => (zero, format!("{into} = {into} * 0.5 + {term};")),
            (6, _) => (format!("1.0{of}"), format!("{into} *= 1.0 + {term}.clamp(-1.0, 1.0) / 4096.0;")),
            _ => (zero, format!("{into} += {term};")),
        }
    }

    /// For the innermost loop of the scope.
    fn fold(&mut self) -> Fold {
        if self.one_in(6) {
            let of = self.concrete_type();
            let key = if self.deciding() == Sharp { self.value(of, 1, Sharp) } else { self.term(of) };
            return self.best_position(of, &key);
        }
        let (name, of) = (self.name("sum"), self.any_type());
        let (first, update) = self.update(&name, of);
        Fold { start: format!("let mut {name} = {first};"), update, results: vec![(name, of)] }
    }

    fn fold_of_subtotal(&mut self, Local { name: subtotal, of, precision }: &Local) -> Fold {
        let may_decide = of.is_integer() || *precision <= self.deciding();
        if may_decide && *of != Type::Generic && self.one_in(3) {
            return self.best_position(*of, subtotal);
        }
        let name = self.name("sum");
        let update = match self.rng.u8(..3) {
            0 => format!("if {subtotal} > {name} {{ {name} = {subtotal}; }}"),
            1 => format!("{name} += {subtotal} * {};", self.value(*of, 0, Sharp)),
            _ => format!("{name} += {subtotal};"),
        };
        Fold { start: format!("let mut {name} = {};", of.zero()), update, results: vec![(name, *of)] }
    }

    /// Argmin or argmax, of the first or the last among equals.
    fn best_position(&mut self, of: Type, value: &str) -> Fold {
        let position = Type::Integer(self.pick(&["usize", "u32", "u8", "i32"]));
        let [best, at, key] = ["best", "at", "key"].map(|stem| self.name(stem));
        let counter = self.scope.counters.last().expect("a fold has a loop").name.clone();
        let test = self.pick(&["<", "<=", ">", ">="]);
        let first = if test.starts_with('<') { of.greatest() } else { of.least() };
        Fold {
            start: format!("let (mut {best}, mut {at}) = ({first}, 0{position});"),
            update: format!(
                "let {key} = {value}; if {key} {test} {best} {{ {best} = {key}; {at} = {counter} as {position}; }}"
            ),
            results: vec![(best, of), (at, position)],
        }
    }

    /// Loops that leave their results in the scope, as locals.
    pub fn reduction(&mut self) -> String {
        if self.one_in(4) {
            return self.iterator_reduction();
        }
        let (folds, loops) = self.scoped(|this| {
            let depth = if this.scope.counters.len() < 3 { this.pick(&[1, 1, 1, 2]) } else { 1 };
            let headers = this.open_loops(depth, true);
            let known = this.scope.locals.len();
            let inner = if this.scope.counters.len() < 3 && this.one_in(5) { this.reduction() } else { String::new() };
            let subtotals = this.scope.locals[known..].to_vec();
            let mut folds: Vec<_> = subtotals.iter().map(|subtotal| this.fold_of_subtotal(subtotal)).collect();
            let more = if folds.is_empty() { this.pick(&[1, 1, 1, 2, 3]) } else { this.pick(&[0, 0, 1]) };
            folds.extend((0..more).map(|_| this.fold()));
            let updates = this.guarded(folds.iter().map(|fold| fold.update.as_str()).collect::<Vec<_>>().join("\n"));
            (folds, nest(&headers, &format!("{inner}\n{updates}")))
        });
        for (name, of) in folds.iter().flat_map(|fold| &fold.results) {
            self.declare(name, *of, Derived);
        }
        folds.into_iter().map(|fold| fold.start + "\n").collect::<String>() + &loops
    }
}

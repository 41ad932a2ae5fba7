//! Stages whose iterations read what other iterations wrote. What is fed back is damped, so errors do not grow.

use super::arrays::Array;
use super::loops::nest;
use super::values::Precision::Fresh;
use super::{Generator, Type};

impl Generator {
    /// For the outermost level of a kernel.
    pub fn dependent_stage(&mut self) -> String {
        let of = self.concrete_type();
        match self.rng.u8(..8) {
            0 | 1 => self.carried_scalar(of),
            2..5 => self.stencil_in_place(of),
            5 => self.alternating_stencils(of),
            _ => self.triangular_update(of),
        }
    }

    /// Combines earlier results, and a new value.
    fn feedback(&mut self, of: Type, earlier: &[String]) -> String {
        let new = self.value(of, 1, Fresh);
        if of.is_integer() {
            let method = self.pick(&["wrapping_add", "wrapping_add", "wrapping_sub", "saturating_add", "min", "max"]);
            let chained = earlier.iter().fold(new, |value, each| format!("{value}.{method}({each})"));
            return if self.one_in(4) { format!("({chained} >> 1)") } else { chained };
        }
        match self.rng.u8(..4) {
            0 => earlier.iter().fold(new, |value, each| format!("{value}.max({each} - 0.25)")),
            1 if earlier.len() == 1 => format!("{} + {new}", earlier[0]),
            _ => format!("({}) * {:?} + {new}", earlier.join(" + "), 0.5 / earlier.len().next_power_of_two() as f32),
        }
    }

    fn carried_scalar(&mut self, of: Type) -> String {
        let depth = self.rng.usize(..2);
        let (outer, inner) = (self.open_loops(depth, false), self.open_loops(1, true));
        let states: Vec<_> = (0..self.rng.u8(1..3)).map(|_| self.name("state")).collect();
        let starts: String = states.iter().map(|state| format!("let mut {state} = {};\n", of.zero())).collect();
        let (next, target) = (self.feedback(of, &states), self.target(of, &self.scope.counters.clone(), false));
        let shifts: String = states.windows(2).map(|pair| format!("{} = {}; ", pair[1], pair[0])).collect();
        let stored = self.pick(&["next", states[0].as_str()]);
        let step = format!("let next = {next};\n{}\n{shifts}{} = next;", self.store(&target, stored), states[0]);
        self.scope.written.push(target.array);
        nest(&outer, &(starts + &nest(&inner, &step)))
    }

    fn grid(&mut self, of: Type) -> Array {
        let extents = self.extents[..self.rng.usize(1..3)].to_vec();
        Array::flat(self.slice(of, true), of, extents)
    }

    /// Over the interior, in any order and direction.
    fn sweep(&mut self, from: &Array, to: &Array) -> String {
        self.scoped(|this| {
            let counters: Vec<_> = to.extents.iter().map(|extent| this.counter(extent)).collect();
            let header = |(i, n): (&String, &String)| {
                let range = format!("1..{n}.saturating_sub(1)");
                format!("for {i} in {}", if this.one_in(5) { format!("({range}).rev()") } else { range })
            };
            let mut headers: Vec<_> = counters.iter().zip(&to.extents).map(header).collect();
            this.rng.shuffle(&mut headers);
            let count = this.rng.u8(1..5);
            let neighbour = |_| {
                let shifted = |i: &String| format!("{i}{}", this.pick(&["", "", " - 1", " + 1"]));
                from.at(&counters.iter().map(shifted).collect::<Vec<_>>())
            };
            let neighbours: Vec<_> = (0..count).map(neighbour).collect();
            nest(&headers, &format!("{} = {};", to.at(&counters), this.feedback(to.of, &neighbours)))
        })
    }

    fn time_loop(&mut self, step: &str) -> String {
        nest(&[format!("for _ in 0..{}", self.size(2..5))], step)
    }

    fn stencil_in_place(&mut self, of: Type) -> String {
        let grid = self.grid(of);
        let sweep = self.sweep(&grid, &grid);
        self.scope.written.push(grid);
        if self.one_in(3) { self.time_loop(&sweep) } else { sweep }
    }

    fn alternating_stencils(&mut self, of: Type) -> String {
        let grid = self.grid(of);
        let (other, length) = (self.temporary(of, grid.extents.clone()), grid.length());
        let there = self.sweep(&grid, &other);
        let back = if self.rng.bool() {
            self.sweep(&other, &grid)
        } else {
            format!("{}[..{length}].copy_from_slice(&{}[..{length}]);", grid.name, other.name)
        };
        self.scope.written.push(grid);
        self.time_loop(&format!("{there}\n{back}"))
    }

    /// The loops of substitutions, factorisations and closures.
    fn triangular_update(&mut self, of: Type) -> String {
        let n = self.extents[1].clone();
        let a = Array::flat(self.slice(of, true), of, vec![n.clone(); 2]);
        let at = |row: &str, column: &str| a.at(&[row.into(), column.into()]);
        // One factor is at most 1 / n, so that no sum of n terms amplifies the other.
        let subtract = |into: String, factor: String, other: String| match of {
            Type::Integer(_) => format!("{into} = {into}.wrapping_sub({factor}.wrapping_mul({other}));"),
            _ => format!("{into} -= ({factor} / 4.0).clamp(-0.5, 0.5) * {other} / {n} as {of};"),
        };
        let divide = |into: String, pivot: String| match of {
            Type::Integer(_) => format!("{into} /= ({pivot} & 3) + 1;"),
            _ => format!("{into} /= {pivot}.abs() + 1.0;"),
        };
        let statements = match self.rng.u8(..5) {
            0 => {
                let (scale, update) =
                    (divide(at("i", "k"), at("k", "k")), subtract(at("i", "j"), at("i", "k"), at("k", "j")));
                format!("for k in 0..{n} {{ for i in k + 1..{n} {{ {scale} for j in k + 1..{n} {{ {update} }} }} }}")
            }
            1 => {
                let other = if self.rng.bool() { at("j", "k") } else { at("k", "j") };
                let (update, scale) = (subtract(at("i", "j"), at("i", "k"), other), divide(at("i", "j"), at("j", "j")));
                format!("for i in 0..{n} {{ for j in 0..i {{ for k in 0..j {{ {update} }} {scale} }} }}")
            }
            2 => {
                let [direct, first, second] = [at("i", "j"), at("i", "k"), at("k", "j")];
                let update = format!("{direct} = {direct}.min({first}.max({second}));");
                nest(&["k", "i", "j"].map(|counter| format!("for {counter} in 0..{n}")), &update)
            }
            choice => {
                let (rows, known) = self
                    .pick(&[(format!("0..{n}"), "0..i".into()), (format!("(0..{n}).rev()"), format!("i + 1..{n}"))]);
                let factor = self.plain_input(of, &format!("i * {n} + k"));
                let solve = if choice == 3 {
                    subtract(format!("{}[i]", a.name), factor, format!("{}[k]", a.name))
                } else {
                    format!("for j in 0..{n} {{ {} }}", subtract(at("i", "j"), factor, at("k", "j")))
                };
                format!("for i in {rows} {{ for k in {known} {{ {solve} }} }}")
            }
        };
        self.scope.written.push(a);
        statements
    }
}

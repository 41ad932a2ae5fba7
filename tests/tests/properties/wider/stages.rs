//! Sequences of stages, in which later ones read what earlier ones wrote.

use super::arrays::Array;
use super::loops::nest;
use super::values::Local;
use super::values::Precision::{Derived, Sharp};
use super::{Generator, Type};

impl Generator {
    pub fn stages(&mut self, count: usize) -> String {
        (1..=count).map(|number| self.stage(number < count)).collect::<Vec<_>>().join("\n")
    }

    /// With `has_reader`, its result may be a temporary.
    fn stage(&mut self, has_reader: bool) -> String {
        let (is_outermost, is_temporary) = (self.scope.counters.is_empty(), has_reader && self.rng.bool());
        match self.rng.u8(..28) {
            0..4 if is_outermost => self.passes_over_rows(),
            4..6 if is_outermost || has_reader => self.reduction(),
            6..10 => self.scoped(|this| this.contraction(is_temporary)),
            10..13 => self.scoped(|this| this.accumulation(is_temporary)),
            13 => self.scoped(Self::histogram),
            14 => self.scoped(Self::whole_elements),
            15 | 16 => self.fill_or_copy(),
            17..20 => self.scoped(Self::iterator_map),
            20..24 if is_outermost => self.scoped(Self::dependent_stage),
            _ => self.scoped(|this| this.map(is_temporary)),
        }
    }

    /// An imperfect nest.
    fn passes_over_rows(&mut self) -> String {
        self.scoped(|this| {
            let known = this.scope.locals.len();
            let (headers, count) = (this.open_loops(1, false), this.rng.usize(2..4));
            let passes = this.stages(count);
            nest(&headers, &format!("{passes}\n{}", this.store_locals(known)))
        })
    }

    /// Gives each local from the `first` an output, so that it is checked.
    fn store_locals(&mut self, first: usize) -> String {
        let (locals, counters) = (self.scope.locals[first..].to_vec(), self.scope.counters.clone());
        let store = |local: &Local| {
            let target = self.target(local.of, &counters, false);
            self.store(&target, &local.name)
        };
        locals.iter().map(store).collect::<Vec<_>>().join("\n")
    }

    fn spatial_loops(&mut self, may_be_triangles: bool) -> Vec<String> {
        let count = if self.scope.counters.is_empty() { self.pick(&[1, 2, 2]) } else { 1 };
        self.open_loops(count, may_be_triangles)
    }

    /// Stores a new value for each point of the scope. A temporary may leave out the `outer` loops, which reuse it.
    fn output(&mut self, of: Type, outer: usize, is_temporary: bool, value: &str) -> String {
        let first = if is_temporary && self.rng.bool() { outer } else { 0 };
        let counters = self.scope.counters[first..].to_vec();
        let target = self.target(of, &counters, is_temporary);
        let statement = match self.rng.u8(..10) {
            0 => format!("{} += {value};", target.place()),
            1 => {
                let (test, other) = (self.condition(0, Sharp), self.value(of, 0, Derived));
                format!("if {test} {{ {0} = {value}; }} else {{ {0} += {other}; }}", target.place())
            }
            _ => self.store(&target, value),
        };
        self.scope.written.push(target.array);
        statement
    }

    /// Mostly the type of what was written last, so that it can be read.
    fn following_type(&mut self) -> Type {
        let last = self.scope.written.last().map(|array| array.of);
        last.filter(|_| !self.one_in(3)).unwrap_or_else(|| self.any_type())
    }

    fn map(&mut self, is_temporary: bool) -> String {
        let (outer, of) = (self.scope.counters.len(), self.following_type());
        let headers = self.spatial_loops(true);
        let body = self.scoped(|this| {
            let mut body = String::new();
            if this.one_in(3) {
                let (name, value) = (this.name("v"), this.value(of, 1, Derived));
                this.declare(&name, of, Derived);
                body = format!("let {name} = {value};\n");
            }
            let value = this.value(of, 2, Derived);
            body + &this.output(of, outer, is_temporary, &value)
        });
        // The guard must not read what it guards.
        let written = self.scope.written.pop();
        let body = self.guarded(body);
        self.scope.written.extend(written);
        nest(&headers, &body)
    }

    fn contraction(&mut self, is_temporary: bool) -> String {
        let (outer, known) = (self.scope.counters.len(), self.scope.locals.len());
        let (headers, folds) = (self.spatial_loops(true), self.reduction());
        let result = self.scope.locals[known].clone();
        let value = match self.rng.u8(..3) {
            0 => format!("{} + {}", result.name, self.value(result.of, 1, Derived)),
            _ => result.name,
        };
        let others = self.store_locals(known + 1);
        nest(&headers, &format!("{folds}\n{others}\n{}", self.output(result.of, outer, is_temporary, &value)))
    }

    /// A fold straight into the output, with the loops in any order.
    fn accumulation(&mut self, is_temporary: bool) -> String {
        let (of, is_shuffled) = (self.following_type(), self.rng.bool());
        let mut headers = self.spatial_loops(!is_shuffled);
        let target = self.target(of, &self.scope.counters.clone(), is_temporary);
        headers.extend(self.open_loops(1, !is_shuffled));
        if is_shuffled {
            self.rng.shuffle(&mut headers);
        }
        let update = self.update(&target.place(), of).1;
        let body = self.guarded(update);
        self.scope.written.push(target.array);
        nest(&headers, &body)
    }

    fn histogram(&mut self) -> String {
        let (of, mut headers) = (self.any_type(), self.open_loops(1, true));
        let at = self.scope.counters.last().expect("a loop was just opened").name.clone();
        let mut dimensions = vec![self.index_from_data(&at)];
        if self.rng.bool() {
            headers.extend(self.open_loops(1, true));
            dimensions.extend(self.scope.counters.last().cloned());
        }
        let place = self.target(of, &dimensions, false).place();
        nest(&headers, &self.update(&place, of).1)
    }

    /// Stores arrays or structs, whole.
    fn whole_elements(&mut self) -> String {
        let (headers, of) = (self.spatial_loops(true), self.concrete_type());
        let other = if self.rng.bool() { of } else { self.concrete_type() };
        let (first, second) = (self.value(of, 1, Derived), self.value(other, 1, Derived));
        let (element, value) = if of == other {
            (format!("[{of}; 2]"), format!("[{first}, {second}]"))
        } else {
            let name = self.structure(&format!("first: {of}, second: {other}"));
            (name.clone(), format!("{name} {{ first: {first}, second: {second} }}"))
        };
        let (coordinates, extents): (Vec<_>, _) =
            self.scope.counters.iter().map(|counter| (counter.name.clone(), counter.extent.clone())).unzip();
        let array = Array::flat(self.parameter("out", &format!("&mut [{element}]"), None), of, extents);
        nest(&headers, &format!("{} = {value};", array.at(&coordinates)))
    }

    fn fill_or_copy(&mut self) -> String {
        let source = self.scope.written.last().filter(|array| array.is_flat()).cloned();
        if let Some(source) = source.filter(|_| self.scope.counters.is_empty()) {
            let (copy, length) = (self.slice(source.of, true), source.length());
            return format!("{copy}[..{length}].copy_from_slice(&{}[..{length}]);", source.name);
        }
        let (of, extent) = (self.any_type(), self.extent());
        let call = if self.rng.bool() {
            format!("fill({})", self.value(of, 0, Derived))
        } else {
            format!("copy_from_slice(&{})", self.input_row(of, &extent))
        };
        format!("{}.{call};", self.output_row(of, &extent))
    }
}

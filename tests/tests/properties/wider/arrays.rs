//! Inputs, outputs and temporaries, in each way that they can be laid out and named.

use super::loops::{Counter, is_constant};
use super::{Generator, Type};

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub of: Type,
    pub extents: Vec<String>,
    /// How many of the last dimensions are arrays within an element.
    nested: usize,
    /// What selects a part of an element: `.field`, `[1]`, or nothing.
    part: String,
}

impl Array {
    pub fn flat(name: String, of: Type, extents: Vec<String>) -> Self {
        Self { name, of, extents, nested: 0, part: String::new() }
    }

    pub fn is_flat(&self) -> bool {
        self.nested == 0 && self.part.is_empty()
    }

    pub fn length(&self) -> String {
        let outer = &self.extents[..self.extents.len() - self.nested];
        if outer.is_empty() { "1".into() } else { outer.join(" * ") }
    }

    fn offset(&self, coordinates: &[String]) -> String {
        let mut outer = coordinates.iter().zip(&self.extents).take(self.extents.len() - self.nested);
        let first = outer.next().map_or("0".into(), |(coordinate, _)| coordinate.clone());
        outer.fold(first, |offset, (coordinate, extent)| format!("({offset}) * {extent} + {coordinate}"))
    }

    fn within_element(&self, coordinates: &[String]) -> String {
        let inner = &coordinates[coordinates.len() - self.nested..];
        inner.iter().map(|coordinate| format!("[{coordinate}]")).collect::<String>() + &self.part
    }

    pub fn at(&self, coordinates: &[String]) -> String {
        format!("{}[{}]{}", self.name, self.offset(coordinates), self.within_element(coordinates))
    }

    fn is_outside(&self, coordinates: &[String]) -> String {
        format!("{} >= {}.len()", self.offset(coordinates), self.name)
    }

    fn unchecked_at(&self, method: &str, coordinates: &[String]) -> String {
        format!("(*{}.{method}({})){}", self.name, self.offset(coordinates), self.within_element(coordinates))
    }
}

/// An element that a stage writes.
pub struct Target {
    pub array: Array,
    coordinates: Vec<String>,
}

impl Target {
    pub fn place(&self) -> String {
        self.array.at(&self.coordinates)
    }
}

impl Generator {
    /// An array without a name yet, and the type of its elements.
    fn layout(&mut self, of: Type, extents: Vec<String>) -> (Array, String) {
        let (mut array, mut element) = (Array::flat(String::new(), of, extents), self.spell(of));
        match self.rng.u8(..16) {
            0 => {
                let count = self.rng.usize(2..5);
                (array.part, element) = (format!("[{}]", self.rng.usize(..count)), format!("[{element}; {count}]"));
            }
            1 if of != Type::Generic => {
                let other = self.concrete_type();
                let name = self.structure(&format!("tag: {other}, value: {element}"));
                (array.part, element) = (".value".into(), name);
            }
            2..9 => {
                for extent in array.extents.iter().skip(1).rev().take_while(|extent| is_constant(extent)) {
                    (array.nested, element) = (array.nested + 1, format!("[{element}; {extent}]"));
                }
            }
            _ => {}
        }
        (array, element)
    }

    pub fn structure(&mut self, fields: &str) -> String {
        let name = self.name("Element");
        self.items.push(format!("#[derive(Clone, Copy)]\nstruct {name} {{ {fields} }}"));
        name
    }

    fn argument(&mut self, of: Type, extents: Vec<String>, is_written: bool) -> Array {
        let (array, element) = self.layout(of, extents);
        let is_sized = array.extents.iter().all(|extent| is_constant(extent)) && !array.length().contains('*');
        let container = match self.rng.u8(..12) {
            0 => format!("Vec<{element}>"),
            1..6 if is_sized => format!("[{element}; {}]", array.length()),
            _ => format!("[{element}]"),
        };
        let (stem, borrow) = if is_written { ("out", "&mut ") } else { ("x", "&") };
        Array { name: self.parameter(stem, &format!("{borrow}{container}"), None), ..array }
    }

    pub fn slice(&mut self, of: Type, is_written: bool) -> String {
        let (element, (stem, borrow)) = (self.spell(of), if is_written { ("out", "&mut ") } else { ("x", "&") });
        self.parameter(stem, &format!("{borrow}[{element}]"), None)
    }

    pub fn plain_input(&mut self, of: Type, at: &str) -> String {
        format!("{}[{at}]", self.slice(of, false))
    }

    /// Reads one of `arrays`, if the loops around span any.
    pub fn read_one_of(&mut self, mut arrays: Vec<Array>) -> Option<(String, Type)> {
        let counters = self.scope.counters.clone();
        let along = |extent: &String| counters.iter().filter(|counter| counter.extent == *extent).collect::<Vec<_>>();
        arrays.retain(|array| array.extents.iter().all(|extent| !along(extent).is_empty()));
        let array = self.rng.choice(arrays)?;
        let coordinate = |extent| {
            let counter = self.pick(&along(extent));
            self.coordinate(counter)
        };
        Some((array.at(&array.extents.iter().map(coordinate).collect::<Vec<_>>()), array.of))
    }

    /// Reads a new input, which moves with some of the loops around.
    pub fn input(&mut self, of: Type) -> String {
        let mut counters = self.scope.counters.clone();
        let innermost = counters.pop().filter(|_| counters.is_empty() || !self.one_in(8));
        counters.retain(|_| self.rng.bool());
        counters.extend(innermost);
        if self.one_in(4) {
            self.rng.shuffle(&mut counters);
        }
        if counters.len() > 1 && self.one_in(8) {
            let (tap, step) = (counters.remove(counters.len() - 1), counters.remove(counters.len() - 1));
            if self.rng.bool() {
                return self.padded_window(of, &step, &tap);
            }
            let name = format!("({} + {})", step.name, tap.name);
            counters.push(Counter { name, extent: format!("({} + {})", step.extent, tap.extent) });
        }
        let dimensions: Vec<_> = counters.iter().map(|counter| self.dimension(counter)).collect();
        let (coordinates, extents): (Vec<_>, _) = dimensions.into_iter().map(|each| (each.name, each.extent)).unzip();
        let array = self.argument(of, extents, false);
        if self.one_in(16) {
            // No other access shares this slice, since the unchecked one would let rustc drop its bounds check.
            // A load whose value goes unused asks for no length, but an unoptimised body would still make it.
            let (load, is_outside) =
                (array.unchecked_at("get_unchecked", &coordinates), array.is_outside(&coordinates));
            format!("(if cfg!(checking) && {is_outside} {{ {} }} else {{ unsafe {{ {load} }} }})", of.zero())
        } else {
            self.inputs.push(array.clone());
            array.at(&coordinates)
        }
    }

    fn dimension(&mut self, counter: &Counter) -> Counter {
        let Counter { name, extent } = counter;
        match self.rng.u8(..30) {
            0 => {
                let stride = self.size(1..4);
                Counter { name: format!("({name} * {stride})"), extent: format!("({extent} * {stride})") }
            }
            1 => Counter { name: name.clone(), extent: format!("({extent} + {})", self.size(0..9)) },
            2 => self.index_from_data(name),
            _ => Counter { name: self.coordinate(counter), extent: extent.clone() },
        }
    }

    /// A window that is zero beyond both ends.
    fn padded_window(&mut self, of: Type, step: &Counter, tap: &Counter) -> String {
        let at = format!("({} + {}) as isize - ({}usize / 2) as isize", step.name, tap.name, self.rng.u8(2..6));
        let element = self.plain_input(of, "at as usize");
        format!(
            "({{ let at = {at}; if at >= 0 && at < {} as isize {{ {element} }} else {{ {} }} }})",
            step.extent,
            of.zero()
        )
    }

    /// An element of a new output, or of a temporary, for each value of `counters`.
    pub fn target(&mut self, of: Type, counters: &[Counter], is_temporary: bool) -> Target {
        let mut counters = counters.to_vec();
        if self.one_in(6) {
            self.rng.shuffle(&mut counters);
        }
        let (coordinates, extents) = counters.into_iter().map(|counter| (counter.name, counter.extent)).unzip();
        let array = if is_temporary { self.temporary(of, extents) } else { self.argument(of, extents, true) };
        Target { array, coordinates }
    }

    /// Declared in the prologue. Where nothing may be allocated, only a constant size can be a temporary.
    pub fn temporary(&mut self, of: Type, extents: Vec<String>) -> Array {
        let array = Array::flat(self.name("temporary"), of, extents);
        let (zero, length) = (of.zero(), array.length());
        let value = match () {
            () if is_constant(&length) => format!("[{zero}; {length}]"),
            () if self.may_allocate => format!("vec![{zero}; {length}]"),
            () => return Array { name: self.slice(of, true), ..array },
        };
        self.prologue.push(format!("let mut {} = {value};", array.name));
        array
    }

    pub fn store(&mut self, target: &Target, value: &str) -> String {
        if self.one_in(20) {
            let (name, place) = (self.name("v"), target.array.unchecked_at("get_unchecked_mut", &target.coordinates));
            format!("let {name} = {value}; unsafe {{ {place} = {name}; }}")
        } else {
            format!("{} = {value};", target.place())
        }
    }
}

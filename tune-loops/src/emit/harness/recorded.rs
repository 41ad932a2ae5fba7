//! The values of a case that `cargo tune record` has seen. It has no expressions, so a struct is forged from zeros and
//! the parameters that the body reads from it. See `tune_runtime::trial::recorded`.

use tune_syntax::Recorded;

use super::Harness;
use super::inputs::RT;
use crate::ir::{Holder, Hop, Parameter, ParameterId, ParameterType};

/// A forged struct has this many bytes beyond the last that the lifter saw, since a call may copy all of it.
const SPARE_BYTES: i64 = 1 << 16;

/// The bytes from the start of any struct on the way to `parameter` that are enough to hold it.
fn reach(parameter: &Parameter) -> i64 {
    let offset = |hop: &Hop| if let Hop::Offset(bytes) | Hop::Variant { offset: bytes, .. } = hop { *bytes } else { 0 };
    let own =
        parameter.slice().map_or(0, |it| if let Holder::Inline(count) = it.holder { count * it.bytes } else { 0 });
    parameter.source.route.iter().map(offset).sum::<i64>() + own
}

impl Harness<'_> {
    /// The elements of the kernel's list of `Seen`.
    pub(super) fn seen(&self) -> String {
        let mut all = String::new();
        for &case in self.kernel.cases() {
            let seen = &self.kernel.syntax.attribute.cases[case].seen;
            for (position, parameter) in self.kernel.function.parameters.entries() {
                let name = parameter.name();
                let (offset, is_from_memory) = (seen.offsets.get(&name), seen.from_memory.contains(&name));
                if offset.is_some() || is_from_memory {
                    all += &format!(
                        "{RT}::trial::Seen {{ case: {case}, position: {position}, offset: {}, is_from_memory: {is_from_memory} }}, ",
                        offset.map_or(0, |offset| offset % 64)
                    );
                }
            }
        }
        all
    }

    /// Statements that hand on the values of case `number`, if it is built from what was recorded.
    pub(super) fn recorded_case(&self, number: usize) -> Option<String> {
        let (kernel, recorded) = (self.kernel, self.kernel.recorded(number)?);
        let (parameters, sizes) = (&kernel.function.parameters, kernel.sizes(&kernel.recorded_sizes(number)?).values);
        let bytes = SPARE_BYTES + parameters.iter().map(reach).max().unwrap_or(0);
        let mut text = format!("use {RT}::trial::{{Given as __Given, recorded as __recorded}};\n");
        text.extend(self.opaque.iter().map(|at| format!("let __address{at} = __recorded::block({bytes});\n")));
        let mut given = String::new();
        for (id, parameter) in parameters.entries() {
            let contents = recorded.contents.get(&parameter.name());
            let contents = contents.map_or("&[]", String::as_str);
            given += &match &parameter.ty {
                ParameterType::Number { ty, .. } => {
                    text += &format!("let __value{id} = {};\n", self.number(recorded, id).0);
                    if ty.is_float() {
                        format!("__Given::Float(__value{id}), ")
                    } else {
                        format!("__Given::Integer(__value{id}), ")
                    }
                }
                ParameterType::Slice(_) if parameter.is_argument() => {
                    format!("__recorded::given(&__KERNEL, {id}, {}, {contents}), ", sizes[id])
                }
                ParameterType::Slice(_) => {
                    let length = format!("{}usize", sizes[id]);
                    text += &format!(
                        "let mut __value{id} = (__recorded::slice(&__KERNEL, {number}, {id}, {length}, {contents}), {length});\n"
                    );
                    format!("__Given::Borrowed(__value{id}), ")
                }
            };
        }
        // What says which variant an enum is comes first, since it decides whether the others have a place.
        let mut inner = Vec::from_iter(parameters.entries().filter(|(_, parameter)| !parameter.is_argument()));
        inner.sort_by_key(|(_, it)| (!it.source.is_tag && !it.is_flag(), it.source.route.len()));
        for (id, parameter) in inner {
            let is_present = if parameter.slice().is_some() { sizes[id] > 0 } else { self.number(recorded, id).1 };
            text += &store(id, parameter, is_present, bytes);
        }
        given += &"__Given::Nothing, ".repeat(kernel.function.results.len());
        given.extend(self.opaque.iter().map(|at| format!("__Given::Borrowed((__address{at}, 0)), ")));
        Some(format!("{text}__hand([{given}].into())"))
    }

    /// Rust for a number as an `f64` or an `i64`, and whether the program's is known to have been other than zero.
    fn number(&self, recorded: &Recorded, id: ParameterId) -> (String, bool) {
        let parameter = &self.kernel.function.parameters[id];
        let known = recorded.sizes.get(&parameter.name()).map(|&size| size as u64);
        let known = known.or(recorded.numbers.get(&parameter.name()).copied());
        let value = match parameter.ty {
            ParameterType::Number { ty, .. } if ty.is_float() => {
                format!("f64::from_bits({})", known.unwrap_or(1.5f64.to_bits()))
            }
            _ => format!("{}u64 as i64", known.unwrap_or(1)),
        };
        (value, known.is_some_and(|bits| bits != 0))
    }
}

/// A block that puts `__value{id}` where the body reads `parameter`. If it `is_present`, enums on the way are made to hold it.
fn store(id: ParameterId, parameter: &Parameter, is_present: bool, bytes: i64) -> String {
    let (route, value) = (&parameter.source.route, format!("__value{id}"));
    let is_variant_flag = parameter.is_flag() && matches!(route.last(), Some(Hop::Variant { .. }));
    let hop = |(at, hop): (usize, &Hop)| match hop {
        Hop::Offset(offset) => format!("let __at = __at.add({offset}); "),
        Hop::Follow => format!("let __at = __recorded::follow(__at, {bytes}); "),
        Hop::Variant { offset, ty, values, is_negated } => {
            let tag =
                format!("__recorded::Tag {{ at: __at.add({offset}), bytes: {}, values: &{values:?} }}", ty.bytes());
            match is_present || (is_variant_flag && at + 1 == route.len()) {
                true => format!("{tag}.set_among({}); ", is_present != *is_negated),
                false => format!("if {tag}.is_among() == {is_negated} {{ break 'route; }} "),
            }
        }
        Hop::Element { .. } => unreachable!("rows are not forged"),
    };
    let word = |offset: i64, word: &str| format!("::core::ptr::write_unaligned(__at.add({offset}).cast(), {word}); ");
    let (start, length) = (format!("{value}.0"), format!("{value}.1"));
    let write = match &parameter.ty {
        ParameterType::Number { .. } if is_variant_flag => String::new(),
        ParameterType::Number { ty, .. } => word(0, &format!("{value} as {}", ty.stored())),
        ParameterType::Slice(slice) => match slice.holder {
            Holder::Slice { pointer, length: at, is_vector } => {
                let capacity = if is_vector { word(0, &format!("[{length}; 3]")) } else { String::new() };
                capacity + &word(pointer, &start) + &word(at, &length)
            }
            Holder::Cursor { start: at, end, bytes } => {
                word(at, &start) + &word(end, &format!("{start}.add({length} * {bytes})"))
            }
            Holder::Inline(count) => {
                format!("__at.copy_from({start}, {length}.min({count}) * {}); {start} = __at;", slice.bytes)
            }
            Holder::Raw(_) => word(0, &start),
            Holder::Rows { .. } => unreachable!("rows are not forged"),
        },
    };
    let hops = String::from_iter(route.iter().enumerate().map(hop));
    format!("'route: {{ let __at = __address{}; {hops}{write} }}\n", parameter.source.argument)
}

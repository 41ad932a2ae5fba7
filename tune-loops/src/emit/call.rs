//! What hands a kernel's arguments to generated code, and its result back. Both go by the offsets that were lifted.

use std::collections::BTreeSet;

use tune_syntax::Part;

use super::code::{Code, emit};
use super::entry::{self, INLINE};
use crate::ir::{Filled, Function, Holder, Hop, Parameter, ParameterId, ParameterType, Slice, Source};
use crate::poly::Symbol;
use crate::scalar::Scalar;
use crate::{Branch, LoopKernel};

/// The bytes of a pointer, or more.
const MAX_WORD: i64 = 8;

fn word(offset: i64, ty: &str) -> String {
    format!("__at.add({offset}).cast::<{ty}>().read()")
}

/// Rust for the start and the length of the slice at `__at`.
fn held(holder: &Holder) -> String {
    match *holder {
        Holder::Slice { pointer, length, .. } => format!("({}, {})", word(pointer, "*mut u8"), word(length, "usize")),
        Holder::Cursor { start, end, bytes } => {
            let [start, end] = [start, end].map(|offset| word(offset, "*mut u8"));
            format!("({start}, ({end}.addr() - {start}.addr()) / {bytes})")
        }
        Holder::Inline(count) => format!("(__at, {count}usize)"),
        Holder::Raw(_) => format!("({}, 0usize)", word(0, "*mut u8")),
        Holder::Rows { .. } => unreachable!("rows have no one place"),
    }
}

/// Rust for the runtime's `Rows`, if `parameter` is a copy of some. `slice_of` gives the start and the length of a parameter.
pub fn rows(function: &Function, parameter: &Parameter, slice_of: impl Fn(ParameterId) -> String) -> Option<String> {
    let Slice { holder: Holder::Rows { outer, pointer, length }, bytes, .. } = *parameter.slice()? else { return None };
    let (slice, stride) = (slice_of(outer), function.parameters[outer].slice()?.bytes);
    let layout = format!("stride: {stride}, pointer: {pointer}, length: {length}, bytes: {bytes}");
    Some(format!("({{ let (start, count) = {slice}; rt::rows::Rows {{ start, count, {layout} }} }})"))
}

/// Statements that make `start{number}` a copy of its rows for each such parameter, and those that write them back.
pub fn copies(function: &Function, slice_of: impl Fn(ParameterId) -> String) -> [String; 2] {
    let [mut before, mut after] = [String::new(), String::new()];
    for (number, parameter) in function.parameters.entries() {
        let Some(rows) = rows(function, parameter, &slice_of) else { continue };
        before += &format!("let mut copy{number} = {rows}.gather({}.1);\n", slice_of(number));
        before += &format!("let start{number} = copy{number}.start();\n");
        if parameter.slice().is_some_and(|slice| slice.is_written) {
            after += &format!("{rows}.scatter(&mut copy{number});\n");
        }
    }
    [before, after]
}

/// Rust for a parameter, from `__address0` and so on: a number, or the start and the length of a slice.
///
/// Rows that are to be copied have no start yet.
pub fn read(function: &Function, parameter: &Parameter) -> String {
    if let Some(rows) = rows(function, parameter, |outer| read(function, &function.parameters[outer])) {
        return format!("(::core::ptr::null_mut::<u8>(), {rows}.total()?)");
    }
    let (absent, value) = match &parameter.ty {
        ParameterType::Number { ty: Scalar::Bool, .. } => match parameter.source.route.last() {
            Some(Hop::Variant { .. }) => ("false".into(), "true".into()),
            _ => ("false".into(), format!("{} != 0", word(0, "u8"))),
        },
        ParameterType::Number { ty, .. } => (format!("0 as {}", ty.name()), word(0, ty.name())),
        ParameterType::Slice(slice) => {
            let value = held(&slice.holder);
            (
                format!(
                    "(::core::ptr::null_mut::<u8>().wrapping_add({}), 0usize)",
                    slice.alignment * i64::from(parameter.raw_ends().is_none())
                ),
                value,
            )
        }
    };
    let hop = |hop: &Hop| match hop {
        Hop::Offset(0) => String::new(),
        Hop::Offset(bytes) => format!("let __at = __at.add({bytes}); "),
        Hop::Follow => format!("let __at = {}; ", word(0, "*mut u8")),
        Hop::Element { holder, bytes, index } => {
            let mut sizes = BTreeSet::new();
            index.each_symbol(&mut |symbol| {
                sizes.extend(if let Symbol::Size(number) = *symbol { Some(number) } else { None })
            });
            let size = |number: ParameterId| {
                let parameter = &function.parameters[number];
                let length = if parameter.slice().is_some() { ".1" } else { "" };
                format!("let size{number} = rt::entry::size({}{length})?; ", read(function, parameter))
            };
            let index = format!("|| {{ {}Some({}) }}", String::from_iter(sizes.into_iter().map(size)), index.checked());
            format!(
                "let Some(__at) = rt::entry::element({}, {bytes}, {index}) else {{ break 'route {absent} }}; ",
                held(holder)
            )
        }
        Hop::Variant { offset, ty, values, is_negated } => {
            let values: Vec<_> = values.iter().map(|value| format!("{value}u64")).collect();
            let tag = word(*offset, ty.unsigned().stored());
            format!(
                "if <[u64]>::contains(&[{}], &({tag} as u64)) == {is_negated} {{ break 'route {absent}; }} ",
                values.join(", ")
            )
        }
    };
    let (route, hops) = (&parameter.source.route, String::from_iter(parameter.source.route.iter().map(hop)));
    let label =
        if route.iter().any(|hop| matches!(hop, Hop::Variant { .. } | Hop::Element { .. })) { "'route: " } else { "" };
    format!("({label}{{ let __at = __address{}; {hops}{value} }})", parameter.source.argument)
}

fn signature(kernel: &LoopKernel, part: Part) -> String {
    let addresses: String = (0..kernel.inputs()).map(|position| format!(", __address{position}: *mut u8")).collect();
    let output = if part == Part::Code { "()" } else { "&'static str" };
    format!("{INLINE}\npub(super) unsafe fn call(result: *mut u8{addresses}) -> Option<{output}> {{")
}

/// The signature of `run`, from its parameters on.
pub fn run_signature(kernel: &LoopKernel, part: Part) -> String {
    let result = if part == Part::Code { entry::result_type(&kernel.function) } else { "&'static str".into() };
    format!("({}_places: &[(*mut u8, usize)]) -> Option<{result}>", entry::parameters(&kernel.function))
}

/// Rust for each place from which a region's parameters are read, if it writes through a raw pointer.
///
/// That may point to a variable of the function, which generated code reads only once. No kernel's argument can be such.
fn read_places(kernel: &LoopKernel) -> Vec<String> {
    let (function, mut places) = (&kernel.function, BTreeSet::new());
    let is_written = |it: &Parameter| it.raw_ends().is_some() && it.slice().is_some_and(|slice| slice.is_written);
    if kernel.region().is_none() || !function.parameters.iter().any(is_written) {
        return Vec::new();
    }
    let header = |holder: &Holder| match *holder {
        Holder::Slice { pointer, length, .. } => pointer.max(length) + MAX_WORD,
        Holder::Cursor { start, end, .. } => start.max(end) + MAX_WORD,
        Holder::Raw(_) => MAX_WORD,
        Holder::Inline(_) | Holder::Rows { .. } => 0,
    };
    for Parameter { source, ty } in &function.parameters {
        let own = match ty {
            ParameterType::Number { ty, .. } => ty.bytes(),
            ParameterType::Slice(slice) => header(&slice.holder),
        };
        let steps = source.route.iter().map(|hop| match hop {
            Hop::Offset(_) => 0,
            Hop::Follow => MAX_WORD,
            Hop::Element { holder, .. } => header(holder),
            Hop::Variant { offset, ty, .. } => offset + ty.bytes(),
        });
        // What lies in the closure itself is a copy.
        let is_variable = |&(at, bytes): &(usize, i64)| bytes > 0 && source.route[..at].contains(&Hop::Follow);
        for (at, bytes) in steps.chain([own]).enumerate().filter(is_variable) {
            let slice =
                Slice { holder: Holder::Inline(bytes), is_written: false, bytes: 1, alignment: 1, leaves: Vec::new() };
            let source = Source { route: source.route[..at].to_vec(), ..source.clone() };
            places.insert(read(function, &Parameter { source, ty: ParameterType::Slice(slice) }));
        }
    }
    Vec::from_iter(places)
}

/// Leaves a call to the body as written if that is done sooner than generated code starts, unless a case is as small.
fn refuse_tiny_calls(code: &mut Code, function: &Function, branches: &[Branch]) {
    let Some((turns, enough)) = crate::work::break_even(function).filter(|it| it.0.constant().is_none()) else {
        return;
    };
    let cases = branches.iter().flat_map(|branch| branch.cases.iter().chain(&branch.copies));
    let enough = cases.map(|(sizes, _)| sizes.typical(&turns, &[])).fold(enough, i64::min);
    code.line("{");
    for (number, parameter) in function.parameters.entries().filter(|it| turns.mentions(&Symbol::Size(it.0))) {
        emit!(
            code,
            "let size{number} = {}{number} as isize;",
            if parameter.slice().is_some() { "length" } else { "scalar" }
        );
    }
    emit!(code, "let enough = {enough};\nif {} < enough {{ return None; }}\n}}", turns.checked());
}

/// Defines `call`, which reads the parameters, has `run` do the work, and writes the result.
pub fn define(code: &mut Code, kernel: &LoopKernel, branches: &[Branch], part: Part) {
    let (function, mut inputs) = (&kernel.function, String::new());
    emit!(code, "{}\nunsafe {{", signature(kernel, part));
    for (number, parameter) in function.parameters.entries() {
        let names = if parameter.slice().is_some() {
            format!("start{number}, length{number}")
        } else {
            format!("scalar{number}")
        };
        emit!(code, "let ({names}) = {};", read(function, parameter));
        inputs += &format!("{names}, ");
    }
    // The body as written cannot read panels.
    if !kernel.is_prepared() {
        refuse_tiny_calls(code, function, branches);
    }
    let [before, after] = copies(function, |number| format!("(start{number}, length{number})"));
    code.lines(&if before.is_empty() { before } else { format!("fits({inputs})?;\n{before}") });
    emit!(code, "let parts = run({inputs}&[{}])?;", read_places(kernel).join(", "));
    code.lines(if part == Part::Code { &after } else { "" });
    if part == Part::Code {
        for (number, result) in function.results.iter().enumerate() {
            match result.filled {
                // The capacity is an earlier part, which this replaces.
                Some(Filled { length, capacity, numbers }) => {
                    emit!(
                        code,
                        "let (part, room) = rt::entry::into_fitted(parts.{number}, parts.{length} as usize * {numbers});"
                    );
                    emit!(code, "::core::ptr::write_unaligned(result.add({capacity}).cast(), room / {numbers});");
                }
                None if result.is_vector => emit!(code, "let part = rt::entry::into_pointer(parts.{number});"),
                None => emit!(code, "let part = parts.{number};"),
            }
            for offset in result.aliases.iter().chain([&result.offset]) {
                emit!(code, "::core::ptr::write_unaligned(result.add({offset}).cast(), part);");
            }
        }
    }
    emit!(code, "Some({})\n}}\n}}", if part == Part::Code { "()" } else { "parts" });
}

/// A module whose `call` leaves everything to the body as written.
pub fn refusing(kernel: &LoopKernel, module: &str, part: Part) -> String {
    format!("mod {module} {{\n{}\nNone\n}}\n}}\n", signature(kernel, part))
}

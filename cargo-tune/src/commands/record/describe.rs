//! Turns one shape of call into a case, and so decides what is a size and what is the program's data.

use tune_core::RecordedCase;
use tune_driver::PlannedKernel;
use tune_loops::LoopKernel;
use tune_syntax::loops::argument_name;
use tune_syntax::{is_primitive, mentions};

use crate::program::recorder::layout::{NUMBER, OWNERS, SLICE};
use crate::program::{Argument, Shape};

/// A shape with its case, which has neither calls nor generic parameters yet.
pub struct Described<'a> {
    pub shape: &'a Shape,
    pub case: RecordedCase,
    /// The slices of which the kernel touches so little that probing them tells nothing.
    pub sparse: Vec<String>,
}

/// `body` is what was lifted of the shape's instance. `None` if such a call would run as written anyway.
pub fn describe<'a>(
    kernel: &PlannedKernel,
    body: Option<&LoopKernel>,
    shape: &'a Shape,
) -> Result<Option<Described<'a>>, String> {
    let signature = &kernel.kernel.syntax().function.sig;
    if mentions(&signature.inputs, &|word| word == "impl") {
        return Err("an argument is an `impl Trait`, whose type a case cannot name".into());
    }
    let mut described = Described { shape, case: RecordedCase::default(), sparse: Vec::new() };
    for name in signature.inputs.iter().map(argument_name) {
        let number = shape.arguments.get(&name).filter(|argument| argument.kind == NUMBER && argument.ty != "usize");
        described.case.numbers.extend(number.map(|number| (name, number.ty.clone())));
    }
    match body.filter(|body| body.can_be_forged()) {
        Some(body) => by_parameters(body, described),
        None => by_signature(kernel, described).map(Some),
    }
}

/// The lifter knows which numbers are sizes, and what the body reads of a struct.
fn by_parameters<'a>(body: &LoopKernel, mut described: Described<'a>) -> Result<Option<Described<'a>>, String> {
    let Described { shape, case, sparse } = &mut described;
    for (number, parameter) in body.function.parameters.entries() {
        let name = parameter.name();
        let Some(value) = shape.arguments.get(&name).map(|argument| argument.value as i64) else {
            if parameter.is_argument() && !body.tells_cases_apart(number) {
                continue;
            }
            return Err(format!("`{name}` could not be read in the program"));
        };
        match body.tells_cases_apart(number) {
            true if value < 0 => return Ok(None),
            true => drop(case.sizes.insert(name, value)),
            false => case.lengths.extend(parameter.slice().map(|_| (name, value))),
        }
    }
    let body = body.for_layout(&case.sizes);
    let needed = body.sizes_by_name(&case.sizes);
    let parameters =
        body.function.parameters.entries().filter(|(number, _)| !body.function.indexed_by_data.contains(number));
    let is_sparse = |name: &String, needed: i64| case.lengths.get(name).is_some_and(|&length| length / 2 > needed);
    sparse.extend(
        parameters.map(|(at, it)| (it.name(), needed.values[at])).filter(|it| is_sparse(&it.0, it.1)).map(|it| it.0),
    );
    Ok(body.accepts(&needed).then_some(described))
}

/// A knob kernel, or one with regions, is called in its trials, so each argument has to be made whole.
fn by_signature<'a>(kernel: &PlannedKernel, mut described: Described<'a>) -> Result<Described<'a>, String> {
    let Described { shape, case, .. } = &mut described;
    let elements: u64 = shape.arguments.values().filter(|argument| argument.is_slice()).map(|slice| slice.value).sum();
    let has_knobs = kernel.kernel.syntax().attribute.knobs.is_some();
    for name in kernel.kernel.syntax().function.sig.inputs.iter().map(argument_name) {
        let Some(Argument { kind, ty, value, .. }) = shape.arguments.get(&name) else {
            return Err("one of its arguments is a pattern, or under a `cfg`".into());
        };
        let is_size = match (*kind, ty.as_str()) {
            (NUMBER, "f32" | "f64" | "u8" | "i8") => false,
            (NUMBER, "usize" | "bool") => *value <= i64::MAX as u64,
            (NUMBER, _) if *value <= elements => true,
            (NUMBER, _) => {
                return Err(format!("the integer `{name}` is too large for a size, and so may be the program's data"));
            }
            (SLICE, _) if !has_knobs || is_made_of_numbers(ty) => true,
            (SLICE | OWNERS, _) => return Err(format!("the elements of `{name}` are no numbers")),
            _ => return Err(format!("`{name}` is neither a number nor a slice, a `Vec`, an array or a string")),
        };
        case.sizes.extend(is_size.then_some((name, *value as i64)));
    }
    Ok(described)
}

/// Whether `ty` is a number, or an array of such.
fn is_made_of_numbers(ty: &str) -> bool {
    ty.trim_start_matches('[').split(';').next().is_some_and(|element| is_primitive(element) && element != "char")
}

//! The entry check, for a host that sees a call's numbers and lengths but none of its data.

use std::collections::BTreeSet;

use super::accept::element;
use super::complaint;
use super::emit::{all, any, host_number};
use super::exits::Exit;
use super::lower::Body;
use crate::expr::{Expr, Op, Printer, Test};
use crate::ir::{Check, Condition, Function, Parameter, ParameterKind, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

const NEEDS_DATA: &str = "only its data could show that it does not panic, and the host cannot read that before the \
    launch; clamp indices and divisors that are read from slices, as in `(at as usize).min(n - 1)`, and move \
    assertions out of the loops";
const RETURNS_EARLY: &str = "it returns early on a value that is no size; put `if` around the rest instead";
const REFUSES_MORE: &str = " (on a GPU this kernel may refuse an empty loop or an early `return` too)";

pub struct Entry {
    /// Lines of the plan that refuse what the body would panic on, and what no generated code can serve.
    pub requirements: Vec<String>,
    /// Numbers of the plan that every form but the one as written needs to be true, beside its conditions.
    pub tests: Vec<String>,
    /// Rust for the checks that a plan cannot spell.
    pub assumptions: Vec<String>,
}

/// A function's inspection, without a pass over the data.
#[derive(Default)]
struct Checks {
    margins: Vec<Poly>,
    numbers: Vec<String>,
    /// When each applies, and its test.
    rust: BTreeSet<(String, String)>,
    /// Whether those are not all.
    needs_data: bool,
}

impl Checks {
    fn of(Body { function, obstacle, .. }: &Body) -> Self {
        let mut checks = Self { needs_data: obstacle.is_some(), ..Self::default() };
        checks.add(&function.inspection, function);
        checks
    }

    fn add(&mut self, statements: &[Statement], function: &Function) {
        for statement in statements {
            match statement {
                Statement::Loop(_, body) => self.add(body, function),
                Statement::Check(Check { margin: Some(margin), .. }) => self.margins.push(margin.clone()),
                &Statement::Check(Check { when, test, .. }) => {
                    if let Some((when, test)) = integer(function, when).zip(integer(function, test)) {
                        self.numbers.push(format!("(or (not {when}) {test})"));
                    } else if let Some(check) = rust(function, when).zip(rust(function, test)) {
                        self.rust.insert(check);
                    } else {
                        self.needs_data = true;
                    }
                }
                _ => {}
            }
        }
    }
}

/// The value of a variable that is assigned once, outside all loops.
fn only_value(function: &Function, array: usize) -> Option<Expr> {
    let mut values = Vec::new();
    for statement in &function.body {
        statement.each_assignment(&mut |loops, it| {
            values.extend((it.to.array == array).then_some((loops.is_empty() && it.declares).then_some(it.value)))
        });
    }
    let is_variable = function.arrays[array].storage == Storage::Variable;
    if is_variable && values.len() == 1 { values[0] } else { None }
}

/// A test of sizes and integer arguments, as a number of the plan.
pub fn integer(function: &Function, expr: Expr) -> Option<String> {
    let node = &function.exprs[expr];
    let apply = |name: &str| {
        let operands = node.operands.iter().map(|&operand| integer(function, operand)).collect::<Option<Vec<_>>>()?;
        Some(format!("({name} {})", operands.join(" ")))
    };
    let is_logic = node.kind == Scalar::Bool;
    match &node.op {
        Op::Constant(_) => Some(i64::try_from(function.exprs.integer(expr)?).ok()?.to_string()),
        // A plan's numbers are signed.
        &Op::Parameter(number) if !node.kind.is_float() => {
            (node.range.1 <= i64::MAX.into() || function.parameters[number].is_size()).then(|| format!("${number}"))
        }
        Op::Holds(margin) if margin.is_fixed() => Some(holds(margin)),
        Op::Load(access) => integer(function, only_value(function, access.array)?),
        Op::And if is_logic => apply("and"),
        Op::Or if is_logic => apply("or"),
        Op::Not if is_logic => apply("not"),
        Op::Compare(Test::Less) => apply("<"),
        Op::Compare(Test::AtMost) => apply("<="),
        Op::Compare(Test::Equal) => apply("=="),
        _ => None,
    }
}

/// An argument's name as Rust, also if it is a keyword.
fn spelt(parameter: &Parameter) -> String {
    format!("r#{}", parameter.source.name)
}

/// A test of the numbers among the arguments, as Rust.
fn rust(function: &Function, root: Expr) -> Option<String> {
    let (exprs, mut patterns, mut values) = (&function.exprs, String::new(), String::new());
    (exprs[root].kind == Scalar::Bool).then_some(())?;
    for node in exprs.reachable([root]).into_iter().map(|expr| &exprs[expr]) {
        match node.op {
            Op::Parameter(number) => {
                patterns += &format!("scalar{number}, ");
                values += &format!("{}, ", spelt(&function.parameters[number]));
            }
            // These need memory, counters or the generated module.
            Op::Load(_) | Op::Integer(_) | Op::Holds(_) | Op::Call(_) | Op::Sqrt | Op::MulAdd => return None,
            Op::Cast if !node.kind.is_float() && exprs[node.operands[0]].kind.is_float() => return None,
            _ => {}
        }
    }
    let test = Printer::new(function, &|_| false).block(root, &ToString::to_string);
    Some(format!("({{ let ({patterns}) = ({values}); {test} }})"))
}

pub fn holds(margin: &Poly) -> String {
    format!("(<= 0 {})", host_number(margin, &[]))
}

/// The simplest come first, so that the test of an empty loop spares the others from overflow.
pub fn conditions<'a>(conditions: impl Iterator<Item = &'a Condition>) -> Vec<String> {
    let mut tests: Vec<_> = conditions.map(test).collect();
    tests.sort_by_key(String::len);
    tests
}

fn test(condition: &Condition) -> String {
    let number = |value: &Poly| host_number(value, &[]);
    match condition {
        Condition::NotNegative(margin) => holds(margin),
        Condition::Provided(facts, margin) => format!("(or (not {}) {})", all(facts.iter().map(holds)), holds(margin)),
        Condition::Fits(value) => format!("(or {} 1)", number(value)),
        Condition::Distinct(shape) => {
            let axes = shape.iter().map(|(stride, extent)| format!(" {} {}", number(stride), number(extent)));
            format!("(distinct{})", axes.collect::<String>())
        }
    }
}

/// Whether the host can tell that `function` is safe to launch.
pub fn is_checkable(body: &Body) -> bool {
    !Checks::of(body).needs_data
}

/// What a call must meet for `function` to run, each with the message of one that does not.
fn requirements(body: &Body) -> Vec<(String, String)> {
    let (function, checks) = (&body.function, Checks::of(body));
    let margins: BTreeSet<_> = checks.margins.into_iter().map(Condition::NotNegative).collect();
    let conditions = function.conditions.union(&margins).map(|it| (test(it), complaint::condition(function, it)));
    let sizes = sizes(function).map(|(test, parameter)| (test, complaint::size(function, parameter)));
    sizes.chain(conditions).chain(checks.numbers.into_iter().map(|test| (test, complaint::check()))).collect()
}

/// Each size, with the test that it is not negative.
fn sizes(function: &Function) -> impl Iterator<Item = (String, &Parameter)> {
    let sizes = function.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_size());
    sizes.map(|(number, parameter)| (format!("(<= 0 ${number})"), parameter))
}

fn assumptions(body: &Body) -> Vec<String> {
    let function = &body.function;
    // Some of what the analysis assumed is about the slices of the CPU.
    let slices = function.parameters.iter().filter_map(|parameter| {
        let ParameterKind::Slice(slice) = &parameter.kind else { return None };
        let (name, kind) = (spelt(parameter), element(function, parameter).name());
        let borrow = if slice.is_written { "&mut" } else { "&" };
        Some(format!("let {name}: {borrow} [{kind}] = {borrow} [<{kind}>::default()]; let _ = &{name}; "))
    });
    let slices: String = slices.collect();
    let assumed = body.assumed.iter().map(|test| format!("({{ {slices}{test} }})"));
    assumed.chain(Checks::of(body).rust.iter().map(|(when, test)| format!("(!{when} || {test})"))).collect()
}

impl Entry {
    pub fn new(function: &Body, alone: &Body, exits: &[Exit]) -> Result<Self, &'static str> {
        let (usual, own) = (Checks::of(function), Checks::of(alone));
        if usual.needs_data {
            return Err(NEEDS_DATA);
        }
        // `function` has a check where `alone` returns.
        if usual.rust.iter().any(|(_, test)| own.rust.iter().all(|(_, other)| other != test)) {
            return Err(RETURNS_EARLY);
        }
        let (written, caveat) = if own.needs_data { (function, REFUSES_MORE) } else { (alone, "") };

        // A call meets the requirements of the first exit that it takes, or else those of the whole body.
        let (mut lines, mut earlier) = (Vec::new(), Vec::new());
        let mut require = |function: &Body, waivers: &[String], caveat: &str| {
            for (test, message) in requirements(function) {
                lines.push(format!("require {} \"{message}{caveat}\"", any(waivers.iter().cloned().chain([test]))));
            }
        };
        for Exit { test, body, .. } in exits {
            require(body, &[&earlier[..], &[format!("(not {test})")]].concat(), "");
            earlier.push(test.clone());
        }
        require(written, &earlier, caveat);

        let own_sizes: Vec<_> = sizes(&written.function).map(|(test, _)| test).collect();
        let other_sizes = sizes(&function.function).map(|(test, _)| test).filter(|test| !own_sizes.contains(test));
        let tests = other_sizes.chain(usual.margins.iter().map(holds)).chain(usual.numbers).collect();
        let all = [function, written].into_iter().chain(exits.iter().map(|exit| &exit.body));
        Ok(Self {
            requirements: lines,
            tests,
            assumptions: Vec::from_iter(BTreeSet::from_iter(all.flat_map(assumptions))),
        })
    }
}

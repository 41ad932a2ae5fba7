//! The entry check, for a host that sees a call's numbers and lengths but none of its data.

use std::collections::BTreeSet;

use super::complaint;
use super::form::Exit;
use super::text::{all, any, host_number};
use crate::expr::{Expr, Op, Test};
use crate::ir::{ArrayId, Check, Condition, Function, Obstacle, Parameter, Statement, Storage};
use crate::poly::{Poly, Symbol};
use crate::scalar::Scalar;
use crate::scalar_code::Printer;

const NEEDS_DATA: &str = "only its data could show that it does not panic, and the host cannot read that before the \
    launch; clamp indices and divisors that are read from slices, as in `(at as usize).min(n - 1)`, and move \
    assertions out of the loops";
const REFUSES_MORE: &str = " (on a GPU this kernel may refuse an empty loop or an early `return` too)";

pub struct Entry {
    /// Lines of the plan that refuse what the body would panic on, and what no generated code can serve.
    pub requirements: Vec<String>,
    /// The conditions that hold after those.
    pub met: BTreeSet<Condition>,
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
    fn of(function: &Function) -> Self {
        let mut checks = Self::default();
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
                    } else if let Some(test) = rust(function, test)
                        && !function.exprs[when].reads
                    {
                        self.rust.insert((rust(function, when).unwrap_or("true".into()), test));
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
fn only_value(function: &Function, array: ArrayId) -> Option<Expr> {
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
fn integer(function: &Function, expr: Expr) -> Option<String> {
    let node = &function.exprs[expr];
    let apply = |name: &str| {
        let operands = node.operands.iter().map(|&operand| integer(function, operand)).collect::<Option<Vec<_>>>()?;
        Some(format!("({name} {})", operands.join(" ")))
    };
    let is_logic = node.ty == Scalar::Bool;
    match &node.op {
        Op::Constant(_) => Some(i64::try_from(function.exprs.integer(expr)?).ok()?.to_string()),
        // A plan's numbers are signed.
        &Op::Parameter(number) if !node.ty.is_float() => {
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
    let (exprs, mut used) = (&function.exprs, BTreeSet::new());
    if exprs[root].ty != Scalar::Bool {
        return None;
    }
    for node in exprs.reachable([root]).into_iter().map(|expr| &exprs[expr]) {
        match &node.op {
            &Op::Parameter(number) => drop(used.insert(number)),
            Op::Integer(value) | Op::Holds(value) => {
                for symbol in value.symbols() {
                    let &Symbol::Size(number) = symbol else { return None };
                    if function.parameters[number].slice().is_some() {
                        return None;
                    }
                    used.insert(number);
                }
            }
            // These need memory or the generated module.
            Op::Load(_) | Op::Call(_) | Op::Sqrt | Op::MulAdd => return None,
            Op::Cast if !node.ty.is_float() && exprs[node.operands[0]].ty.is_float() => return None,
            _ => {}
        }
    }
    let patterns = String::from_iter(used.iter().map(|number| format!("scalar{number}, ")));
    let values = String::from_iter(used.iter().map(|&number| spelt(&function.parameters[number]) + ", "));
    let test = Printer::new(function, &|_| false).block(root, &wrapping);
    Some(format!("({{ let ({patterns}) = ({values}); {test} }})"))
}

/// Rust for a value of the integers among the arguments.
fn wrapping(value: &Poly) -> String {
    let factor = |symbol: &Symbol| match symbol {
        Symbol::Size(number) => format!(".wrapping_mul(scalar{number} as isize)"),
        _ => unreachable!("it has only sizes"),
    };
    let term = |(symbols, by): (&[Symbol], i64)| {
        format!(".wrapping_add(({by}i64 as isize){})", String::from_iter(symbols.iter().map(factor)))
    };
    format!("0isize{}", String::from_iter(value.terms().map(term)))
}

fn holds(margin: &Poly) -> String {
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
pub fn is_checkable(function: &Function) -> bool {
    !Checks::of(function).needs_data
}

/// The number of the plan that says whether a call passes the entry check of `function`, if a plan can tell.
pub fn passes(function: &Function) -> Option<String> {
    let checks = Checks::of(function);
    if checks.needs_data || !checks.rust.is_empty() {
        return None;
    }
    let (sizes, margins) = (sizes(function).map(|(test, _)| test), checks.margins.iter().map(holds));
    Some(all(sizes.chain(checks.numbers.clone()).chain(conditions(function.conditions.iter())).chain(margins)))
}

/// What a call must meet for `function` to run, each with the message of one that does not.
fn requirements(function: &Function) -> Vec<(String, String)> {
    let checks = Checks::of(function);
    let margins: BTreeSet<_> = checks.margins.into_iter().map(Condition::NotNegative).collect();
    let conditions = function.conditions.union(&margins).map(|it| (test(it), complaint::condition(function, it)));
    let sizes = sizes(function).map(|(test, parameter)| (test, complaint::size(function, parameter)));
    sizes.chain(conditions).chain(checks.numbers.into_iter().map(|test| (test, complaint::check()))).collect()
}

/// Each size, with the test that it is not negative.
fn sizes(function: &Function) -> impl Iterator<Item = (String, &Parameter)> {
    let sizes = function.parameters.entries().filter(|(_, parameter)| parameter.is_size());
    sizes.map(|(number, parameter)| (format!("(<= 0 ${number})"), parameter))
}

impl Entry {
    /// `all` is the function for all calls, if there is one. Otherwise `usual` has to serve them.
    pub fn new(usual: &Function, all: Option<&Function>, exits: &[Exit]) -> Result<Self, Obstacle> {
        let checks = Checks::of(usual);
        if checks.needs_data {
            return Err(Obstacle::new(NEEDS_DATA));
        }
        let (written, caveat) = all.map_or((usual, REFUSES_MORE), |all| (all, ""));
        let require = |(test, message): (String, String)| {
            format!("require {} \"{message}{caveat}\"", any(exits.iter().map(|exit| exit.test.clone()).chain([test])))
        };
        let requirements = requirements(written).into_iter().map(require).collect();

        // A call that only an exit serves has not met the requirements.
        let met = if exits.is_empty() { written.conditions.clone() } else { BTreeSet::new() };
        let met_sizes = Vec::from_iter(sizes(written).map(|(test, _)| test).filter(|_| exits.is_empty()));
        let other_sizes = sizes(usual).map(|(test, _)| test).filter(|test| !met_sizes.contains(test));
        let tests = other_sizes.chain(checks.numbers).chain(checks.margins.iter().map(holds)).collect();
        let in_rust = &checks.rust | &Checks::of(written).rust;
        let assumptions = in_rust.iter().map(|(when, test)| format!("(!{when} || {test})")).collect();
        Ok(Self { requirements, met, tests, assumptions })
    }
}

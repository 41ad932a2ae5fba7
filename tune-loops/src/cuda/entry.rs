//! The entry check, for a host that sees a call's numbers and lengths but none of its data.

use std::collections::BTreeSet;

use super::accept::element;
use super::emit::{all, host_number, spell};
use crate::expr::{Expr, Op, Printer, Test};
use crate::ir::{Check, Condition, Function, ParameterKind, Statement};
use crate::poly::{Compound, Poly, Symbol};
use crate::scalar::Scalar;

const NEEDS_DATA: &str = "only its data could show that it does not panic, and the host cannot read that before the \
    launch; clamp indices and divisors that are read from slices, as in `(at as usize).min(n - 1)`, and move \
    assertions out of the loops";
const RETURNS_EARLY: &str = "it returns early on a value that is no size; put `if` around the rest instead";

pub struct Entry {
    /// Lines of the plan that refuse what the body would panic on.
    pub requirements: Vec<String>,
    /// Numbers of the plan that every form but the one as written needs to be true, beside its conditions.
    pub tests: Vec<String>,
    /// Rust for the checks that a plan cannot spell.
    pub assumptions: Vec<String>,
    /// Whether the requirements are those of the function that stands alone. If not, empty loops are refused.
    pub stands_alone: bool,
}

/// A function's inspection, without a pass over the data.
#[derive(Default)]
struct Checks {
    margins: Vec<Poly>,
    numbers: Vec<String>,
    rust: BTreeSet<String>,
}

impl Checks {
    fn of(function: &Function) -> Option<Self> {
        let mut checks = Self::default();
        checks.add(&function.inspection, function).filter(|()| function.obstacle.is_none()).map(|()| checks)
    }

    fn add(&mut self, statements: &[Statement], function: &Function) -> Option<()> {
        for statement in statements {
            match statement {
                Statement::Loop(_, body) => self.add(body, function)?,
                Statement::Check(Check { margin: Some(margin), .. }) => self.margins.push(margin.clone()),
                &Statement::Check(Check { when, test, .. }) => {
                    match integer(function, when).zip(integer(function, test)) {
                        Some((when, test)) => self.numbers.push(format!("(or (not {when}) {test})")),
                        None => {
                            self.rust.insert(format!("(!{} || {})", rust(function, when)?, rust(function, test)?));
                        }
                    }
                }
                _ => {}
            }
        }
        Some(())
    }
}

/// A test of sizes and integer arguments, as a number of the plan.
fn integer(function: &Function, expr: Expr) -> Option<String> {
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
        Op::And if is_logic => apply("and"),
        Op::Or if is_logic => apply("or"),
        Op::Not if is_logic => apply("not"),
        Op::Compare(Test::Less) => apply("<"),
        Op::Compare(Test::AtMost) => apply("<="),
        Op::Compare(Test::Equal) => apply("=="),
        _ => None,
    }
}

/// A test of the numbers among the arguments, as Rust.
fn rust(function: &Function, root: Expr) -> Option<String> {
    let (exprs, mut patterns, mut values) = (&function.exprs, String::new(), String::new());
    (exprs[root].kind == Scalar::Bool).then_some(())?;
    for node in exprs.reachable([root]).into_iter().map(|expr| &exprs[expr]) {
        match node.op {
            Op::Parameter(number) => {
                patterns += &format!("scalar{number}, ");
                values += &format!("{}, ", function.parameters[number].source.root);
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

/// A value in terms of the arguments.
fn in_words(function: &Function, value: &Poly) -> String {
    let words = |value: &Poly| in_words(function, value);
    spell(value, &|symbol| match (symbol, symbol.compound()) {
        (&Symbol::Size(number), _) => {
            let parameter = &function.parameters[number];
            parameter.name() + if parameter.slice().is_some() { ".len()" } else { "" }
        }
        (_, Some(Compound::Positive(value))) => format!("max({}, 0)", words(value)),
        (_, Some(Compound::Quotient(a, b))) => format!("(({}) / ({}))", words(a), words(b)),
        (_, Some(Compound::Remainder(a, b))) => format!("(({}) % ({}))", words(a), words(b)),
        _ => "…".into(),
    })
}

fn complaint(function: &Function, condition: &Condition) -> String {
    let (Condition::NotNegative(margin) | Condition::Provided(_, margin)) = condition else {
        return "its sizes overflow; check the arguments".into();
    };
    let have = Poly::collect(margin.terms().filter(|term| term.1 > 0).map(|(symbols, by)| (symbols.to_vec(), by)));
    let is_short = |&number: &usize| {
        function.parameters[number].slice().is_some() && margin.coefficient(&Symbol::Size(number)) == 1.into()
    };
    match (0..function.parameters.len()).find(is_short) {
        Some(number) => {
            let needed = in_words(function, &(&Poly::from(Symbol::Size(number)) - margin));
            format!("`{}` is too short; the loops need `{needed}` elements", function.parameters[number].name())
        }
        None => {
            let (have, needed) = (in_words(function, &have), in_words(function, &(&have - margin)));
            format!("the loops need `{have} >= {needed}`; check the arguments")
        }
    }
}

impl Entry {
    pub fn new(function: &Function, alone: &Function) -> Result<Self, String> {
        let (usual, own) = (Checks::of(function).ok_or(NEEDS_DATA)?, Checks::of(alone));
        let stands_alone = own.is_some();
        let (written, checks) = own.as_ref().map_or((function, &usual), |checks| (alone, checks));
        if usual.rust.len() > checks.rust.len() {
            return Err(RETURNS_EARLY.into());
        }

        let mut requirements = Vec::new();
        let mut require = |test: String, message: &str| requirements.push(format!("require {test} \"{message}\""));
        for (number, (ours, theirs)) in function.parameters.iter().zip(&alone.parameters).enumerate() {
            if ours.is_size() || theirs.is_size() {
                require(format!("(<= 0 ${number})"), &format!("`{}` is negative or too large for a size", ours.name()));
            }
        }
        let margins: BTreeSet<_> = checks.margins.iter().cloned().map(Condition::NotNegative).collect();
        for condition in written.conditions.union(&margins) {
            require(test(condition), &complaint(written, condition));
        }
        for number in &checks.numbers {
            require(number.clone(), "the body would panic on these arguments; check its assertions and divisors");
        }

        // Some of what the analysis assumed is about the slices of the CPU.
        let slices = function.parameters.iter().filter_map(|parameter| {
            let ParameterKind::Slice(slice) = &parameter.kind else { return None };
            let (name, kind) = (&parameter.source.root, element(function, parameter).name());
            let borrow = if slice.is_written { "&mut" } else { "&" };
            Some(format!("let {name}: {borrow} [{kind}] = {borrow} [<{kind}>::default()]; let _ = &{name}; "))
        });
        let slices: String = slices.collect();
        let assumed = function.assumed.iter().map(|test| format!("({{ {slices}{test} }})"));
        let tests = usual.margins.iter().map(holds).chain(usual.numbers.iter().cloned()).collect();
        Ok(Self { requirements, tests, assumptions: assumed.chain(usual.rust.iter().cloned()).collect(), stands_alone })
    }
}

//! A function as text, for people and for tests.
//!
//! ```text
//! n: size usize
//! x: mut [f32]
//! require n >= 1
//! require x.len >= n
//! for i in 0..n {
//!     x[i] = x[i] * 2.0
//! }
//! ```

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{
    ArrayId, Assignment, Axis, AxisId, Check, Condition, Function, Guard, Holder, ParameterType, Statement, Storage,
};
use crate::expr::{Access, Expr, Op, Test};
use crate::poly::{Compound, Data, Origin, Poly, Symbol};

/// A value with more operations than this is named where it is used twice.
const MAX_REPEATED_DEPTH: usize = 3;

struct Printer<'a> {
    function: &'a Function,
    axes: BTreeMap<AxisId, String>,
    arrays: BTreeMap<ArrayId, String>,
    lines: Vec<String>,
    depth: usize,
}

/// `wanted` with as many primes as tell it from the names in `taken`.
fn distinct<I>(wanted: &str, taken: &BTreeMap<I, String>) -> String {
    let mut name = wanted.replace(' ', "_");
    while taken.values().any(|known| *known == name) {
        name.push('\'');
    }
    name
}

impl Printer<'_> {
    fn line(&mut self, text: String) {
        self.lines.push("    ".repeat(self.depth) + &text);
    }

    fn array(&mut self, array: ArrayId) -> String {
        let name = distinct(self.function.array_name(array), &self.arrays);
        self.arrays.entry(array).or_insert(name).clone()
    }

    fn symbol(&mut self, symbol: &Symbol) -> String {
        let operands: Vec<_> = symbol.operands().into_iter().map(|operand| self.poly(operand)).collect();
        match (symbol, symbol.compound()) {
            (&Symbol::Size(number), _) => {
                let parameter = &self.function.parameters[number];
                parameter.name() + if parameter.slice().is_some() { ".len" } else { "" }
            }
            (Symbol::Axis(id), _) => self.axes.get(id).cloned().unwrap_or_else(|| symbol.to_string()),
            (_, Some(Compound::Positive(_))) => format!("positive({})", operands[0]),
            (_, Some(Compound::Quotient(..))) => format!("quotient({})", operands.join(", ")),
            (_, Some(Compound::Remainder(..))) => format!("remainder({})", operands.join(", ")),
            (_, Some(Compound::Product(..))) => format!("product({})", operands.join(", ")),
            (_, Some(&Compound::Data(Data { origin: Origin::Bound(variable), .. }))) => self.array(variable),
            (_, Some(Compound::Data(Data { origin: Origin::Endless, .. }))) => "∞".into(),
            (_, Some(Compound::Data(data))) => {
                let loads = self.function.data.get(&*data.code).map(|&value| self.function.exprs.loads([value]));
                let names: Vec<_> = loads.unwrap_or_default().iter().map(|load| self.array(load.array)).collect();
                format!("data({}; {})", names.join(", "), operands.join(", "))
            }
            (_, None) => symbol.to_string(),
        }
    }

    fn poly(&mut self, value: &Poly) -> String {
        let mut terms: Vec<_> = value.terms().collect();
        terms.sort_by_key(|(symbols, by)| (*by < 0, std::cmp::Reverse(symbols.len())));
        let mut text = String::new();
        for (symbols, by) in terms {
            let constant = (by.abs() != 1 || symbols.is_empty()).then(|| by.unsigned_abs().to_string());
            let factors: Vec<_> =
                constant.into_iter().chain(symbols.iter().map(|symbol| self.symbol(symbol))).collect();
            let sign = [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(by < 0)];
            text += &format!("{sign}{}", factors.join("*"));
        }
        if text.is_empty() { "0".into() } else { text }
    }

    fn margin(&mut self, margin: &Poly) -> String {
        let have = Poly::collect(margin.terms().filter(|term| term.1 > 0).map(|(symbols, by)| (symbols.to_vec(), by)));
        format!("{} >= {}", self.poly(&have), self.poly(&(&have - margin)))
    }

    fn access(&mut self, Access { array, index }: &Access) -> String {
        match self.function.arrays[*array].storage {
            Storage::Variable => self.array(*array),
            _ => format!("{}[{}]", self.array(*array), self.poly(index)),
        }
    }

    fn expr(&mut self, root: Expr) -> String {
        let (exprs, mut uses, mut texts) = (&self.function.exprs, BTreeMap::<Expr, usize>::new(), BTreeMap::new());
        let all = exprs.reachable([root]);
        all.iter().flat_map(|&expr| &exprs[expr].operands).for_each(|&operand| *uses.entry(operand).or_default() += 1);
        for expr in all {
            let (node, ty) = (&exprs[expr], exprs[expr].ty.name());
            let operands: Vec<String> = node.operands.iter().map(|operand| String::clone(&texts[operand])).collect();
            let infix = |mark: &str| format!("({})", operands.join(&format!(" {mark} ")));
            let mut text = match &node.op {
                Op::Constant(_) => match exprs.number(expr) {
                    Some(value) if ty == "f32" => format!("{:?}", value as f32),
                    Some(value) => format!("{value:?}"),
                    None => exprs.integer(expr).unwrap_or_default().to_string(),
                },
                &Op::Parameter(number) => self.function.parameters[number].name(),
                Op::Integer(value) => format!("{ty}({})", self.poly(value)),
                Op::Holds(margin) => format!("({})", self.margin(margin)),
                Op::Load(access) => self.access(access),
                Op::Accumulator(fold) => format!("fold{fold}"),
                Op::Add => infix("+"),
                Op::Sub => infix("-"),
                Op::Mul => infix("*"),
                Op::Div => infix("/"),
                Op::Rem => infix("%"),
                Op::And => infix("&"),
                Op::Or => infix("|"),
                Op::Xor => infix("^"),
                Op::Shl => infix("<<"),
                Op::Shr => infix(">>"),
                Op::Compare(Test::Less) => infix("<"),
                Op::Compare(Test::AtMost) => infix("<="),
                Op::Compare(Test::Equal) => infix("=="),
                Op::Cast => format!("{ty}({})", bare(&operands[0])),
                Op::Call(name) => format!("{name}({})", Vec::from_iter(operands.iter().map(|it| bare(it))).join(", ")),
                other => {
                    let operands = Vec::from_iter(operands.iter().map(|operand| bare(operand))).join(", ");
                    format!("{}({operands})", format!("{other:?}").to_lowercase())
                }
            };
            if uses.get(&expr).is_some_and(|&uses| uses > 1) && node.depth > MAX_REPEATED_DEPTH {
                let name = format!("%{}", self.lines.len());
                self.line(format!("{name} = {}", bare(&text)));
                text = name;
            }
            texts.insert(expr, text);
        }
        bare(&texts[&root]).to_owned()
    }

    fn assignment(&mut self, Assignment { to, value, declares }: &Assignment) -> String {
        let array = &self.function.arrays[to.array];
        match (declares, &array.storage) {
            (true, Storage::Local) => {
                format!("let {}: [{}; {}]", self.array(to.array), array.element.name(), self.poly(&array.length))
            }
            (true, _) => format!("let {}: {} = {}", self.access(to), array.element.name(), self.expr(*value)),
            _ => format!("{} = {}", self.access(to), self.expr(*value)),
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            let text = match statement {
                Statement::Loop(Axis { id, name, extent }, body) => {
                    let (name, extent) = (distinct(name, &self.axes), self.poly(extent));
                    self.line(format!("for {name} in 0..{extent} {{"));
                    self.axes.insert(*id, name);
                    self.depth += 1;
                    self.statements(body);
                    self.depth -= 1;
                    self.axes.remove(id);
                    "}".into()
                }
                Statement::Assign(assignment) => self.assignment(assignment),
                Statement::Bind(it) => format!("bind {} = {}", self.access(&it.to), self.expr(it.value)),
                Statement::Leave(flag, axis) => {
                    let target = axis.map_or("the function".into(), |id| self.symbol(&Symbol::Axis(id)));
                    format!("leave {target} if {}", self.expr(flag.value))
                }
                Statement::Check(Check { when, test, .. }) => match self.function.exprs.integer(*when) {
                    Some(1) => format!("check {}", self.expr(*test)),
                    _ => format!("check {} if {}", self.expr(*test), self.expr(*when)),
                },
            };
            self.line(text);
        }
    }

    fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::NotNegative(margin) => self.margin(margin),
            Condition::Provided(facts, margin) => {
                let facts: Vec<_> = facts.iter().map(|fact| self.margin(fact)).collect();
                format!("{} if {}", self.margin(margin), facts.join(" and "))
            }
            Condition::Fits(value) => format!("fits({})", self.poly(value)),
            Condition::Distinct(shape) => {
                let axes: Vec<_> = shape
                    .iter()
                    .map(|(stride, extent)| format!("{} by {}", self.poly(extent), self.poly(stride)))
                    .collect();
                format!("distinct({})", axes.join(", "))
            }
        }
    }

    fn parameter(&mut self, ty: &ParameterType) -> String {
        let slice = match ty {
            ParameterType::Number { ty, is_size } => {
                return format!("{}{}", if *is_size { "size " } else { "" }, ty.name());
            }
            ParameterType::Slice(slice) => slice,
        };
        let leaf = |leaf: &super::Leaf| {
            let array = &self.function.arrays[leaf.array];
            array.element.name().to_owned() + if array.guard == Guard::Never { "" } else { " guarded" }
        };
        let (leaves, access) =
            (Vec::from_iter(slice.leaves.iter().map(leaf)).join(", "), if slice.is_written { "mut " } else { "" });
        match slice.holder {
            Holder::Slice { .. } | Holder::Cursor { .. } => format!("{access}[{leaves}]"),
            Holder::Inline(count) => format!("{access}[{leaves}; {count}]"),
            Holder::Raw(_) => format!("{access}*[{leaves}]"),
            Holder::Rows { .. } => format!("{access}[[{leaves}]]"),
        }
    }
}

/// `text` without the parentheses around all of it.
fn bare(text: &str) -> &str {
    if text.starts_with('(') { &text[1..text.len() - 1] } else { text }
}

impl Function {
    fn printer(&self) -> Printer<'_> {
        Printer { function: self, axes: BTreeMap::new(), arrays: BTreeMap::new(), lines: Vec::new(), depth: 0 }
    }

    /// `value` in the names of its parameters.
    pub fn spelt_value(&self, value: &Poly) -> String {
        self.printer().poly(value)
    }

    /// One of its conditions, in the names of its parameters.
    pub fn spelt(&self, condition: &Condition) -> String {
        self.printer().condition(condition)
    }
}

impl Display for Function {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = self.printer();
        for parameter in &self.parameters {
            let text = format!("{}: {}", parameter.name(), printer.parameter(&parameter.ty));
            parameter
                .slice()
                .into_iter()
                .flat_map(|slice| &slice.leaves)
                .for_each(|leaf| drop(printer.array(leaf.array)));
            printer.line(text);
        }
        for condition in &self.conditions {
            let text = format!("require {}", printer.condition(condition));
            printer.line(text);
        }
        printer.statements(&self.inspection);
        printer.statements(&self.body);
        for result in &self.results {
            let text = format!("return {}", printer.array(result.array));
            printer.line(text);
        }
        printer.lines.iter().try_for_each(|line| writeln!(formatter, "{line}"))
    }
}

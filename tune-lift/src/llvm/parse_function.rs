//! Parses the text of a function.

use std::collections::HashMap;

use super::function::{Block, Function, Instruction, Operation, Phi, Terminator, VariableRecord};
use super::module::Module;
use super::node::reference;
use super::tokens::{Tokens, text};
use super::types::{Operand, Type, Typed};

/// Each of these flags makes some results poison or lets them vary, so computing the plain result is always right.
const FLAGS: [&str; 16] = [
    "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "fast", "nnan", "ninf", "nsz", "arcp",
    "contract", "afn", "reassoc",
];
const BINARY: [&str; 18] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor", "fadd", "fsub",
    "fmul", "fdiv", "frem",
];
const CASTS: [&str; 13] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "bitcast",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
];

/// Numbers names in the order in which they are first seen.
#[derive(Default)]
struct Numbering<'a> {
    numbers: HashMap<&'a str, usize>,
    first: usize,
}

impl<'a> Numbering<'a> {
    fn of(&mut self, name: &'a str) -> usize {
        let next = self.first + self.numbers.len();
        *self.numbers.entry(name.strip_prefix('%').unwrap_or(name)).or_insert(next)
    }
}

struct Parser<'a, 'm> {
    module: &'m Module<'a>,
    values: Numbering<'a>,
    labels: Numbering<'a>,
}

/// The statements of a function. The later lines of a `switch`, an `invoke` or a `landingpad` are indented further.
fn statements(source: &str) -> impl Iterator<Item = &str> {
    let starts_statement =
        |rest: &str| rest.starts_with("    #dbg") || !(rest.starts_with("   ") || rest.starts_with("  ]"));
    let ends = source.match_indices('\n').map(|(at, _)| at).filter(move |&at| starts_statement(&source[at + 1..]));
    let mut start = 0;
    ends.chain([source.len()]).map(move |end| &source[std::mem::replace(&mut start, end)..end])
}

impl<'a> Module<'a> {
    pub fn function(&self, name: &str) -> Option<Function<'a>> {
        self.functions.get(name).map(|source| parse(self, source, 0))
    }
}

/// The function's values are numbered from `first` on.
pub(super) fn parse<'a>(module: &Module<'a>, source: &'a str, first: usize) -> Function<'a> {
    let mut parser =
        Parser { module, values: Numbering { numbers: HashMap::new(), first }, labels: Numbering::default() };
    let mut statements = statements(source);
    let mut header = Tokens::new(statements.next().unwrap_or_default());
    let subprogram = header.after("!dbg").and_then(reference);
    for name in std::iter::from_fn(|| header.take()).filter(|token| token.starts_with('%')) {
        parser.values.of(name);
    }
    let (arguments, mut blocks, mut current) = (parser.values.numbers.len(), vec![Block::default()], 0);
    for statement in statements {
        if let Some(record) = statement.trim_start().strip_prefix("#dbg_") {
            let variable = record.split(", !DIExpression").next().and_then(|start| start.rsplit(", ").next());
            let value =
                record.split([' ', ',']).nth(1).filter(|name| name.starts_with('%')).map(|name| parser.values.of(name));
            blocks[current]
                .variables
                .extend(variable.and_then(reference).map(|variable| VariableRecord { variable, value }));
            continue;
        }
        let mut tokens = Tokens::new(statement);
        if tokens.ahead(1) == ":" {
            current = parser.labels.of(tokens.peek());
            blocks.resize_with(parser.labels.numbers.len(), Block::default);
        } else if !statement.trim_start().starts_with(';') && !statement.trim().is_empty() {
            let (result, location) = (parser.result(&mut tokens), tokens.after("!dbg").and_then(reference));
            let opcode = tokens.peek();
            if parser.statement(&mut tokens, result, location, &mut blocks[current]).is_none() {
                blocks[current].instructions.push(Instruction {
                    result,
                    operation: Operation::Unknown(opcode),
                    location,
                });
            }
        }
    }
    blocks.resize_with(parser.labels.numbers.len().max(1), Block::default);
    Function { blocks, arguments, values: first + parser.values.numbers.len(), subprogram }
}

fn flags<'a>(tokens: &mut Tokens<'a>) -> Vec<&'a str> {
    std::iter::from_fn(|| FLAGS.into_iter().find(|flag| tokens.eat(flag))).collect()
}

impl<'a> Parser<'a, '_> {
    fn result(&mut self, tokens: &mut Tokens<'a>) -> Option<usize> {
        if tokens.ahead(1) != "=" {
            return None;
        }
        let name = tokens.take()?;
        tokens.take()?;
        Some(self.values.of(name))
    }

    fn typed(&mut self, tokens: &mut Tokens<'a>) -> Option<Typed> {
        self.module.parse_typed(tokens, &mut |name| self.values.of(name))
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>, ty: &Type) -> Option<Operand> {
        self.module.parse_operand(tokens, ty, &mut |name| self.values.of(name))
    }

    fn operands(&mut self, tokens: &mut Tokens<'a>, count: usize) -> Option<Vec<Typed>> {
        let mut operand = || {
            tokens.eat(",");
            self.typed(tokens)
        };
        (0..count).map(|_| operand()).collect()
    }

    fn label(&mut self, tokens: &mut Tokens<'a>) -> Option<usize> {
        tokens.eat(",");
        tokens.expect("label")?;
        Some(self.labels.of(tokens.take()?))
    }

    fn statement(
        &mut self,
        tokens: &mut Tokens<'a>,
        result: Option<usize>,
        location: Option<u32>,
        block: &mut Block<'a>,
    ) -> Option<()> {
        block.location = location;
        let opcode = std::iter::from_fn(|| tokens.take()).find(|word| !["tail", "notail"].contains(word))?;
        match opcode {
            "phi" => block.phis.push(self.phi(tokens, result?)?),
            "br" if tokens.peek() == "label" => block.terminator = Terminator::Jump(self.label(tokens)?),
            "br" => {
                block.terminator = Terminator::Branch(self.typed(tokens)?.1, self.label(tokens)?, self.label(tokens)?)
            }
            "switch" => {
                let (value, rest) = (self.typed(tokens)?, self.label(tokens)?);
                tokens.expect("[")?;
                let case = |tokens: &mut Tokens<'a>| match self.typed(tokens)? {
                    (_, Operand::Integer(value)) => Some((value, self.label(tokens)?)),
                    _ => None,
                };
                block.terminator = Terminator::Switch(value, tokens.list("]", case)?, rest);
            }
            "ret" if tokens.peek() == "void" => block.terminator = Terminator::Return,
            "ret" => (block.terminator, block.returned) = (Terminator::Return, Some(self.typed(tokens)?.1)),
            "unreachable" => block.terminator = Terminator::Unreachable,
            _ => {
                if opcode == "invoke" {
                    block.terminator = Terminator::Jump(self.labels.of(tokens.after("label")?));
                }
                block.instructions.push(Instruction { result, operation: self.operation(opcode, tokens)?, location });
            }
        }
        Some(())
    }

    fn phi(&mut self, tokens: &mut Tokens<'a>, result: usize) -> Option<Phi> {
        flags(tokens);
        let (ty, mut incoming) = (self.module.parse_type(tokens)?, Vec::new());
        while tokens.eat("[") {
            let value = self.operand(tokens, &ty)?;
            tokens.expect(",")?;
            incoming.push((value, self.labels.of(tokens.take()?)));
            tokens.expect("]")?;
            tokens.eat(",");
        }
        Some(Phi { result, ty, incoming })
    }

    fn operation(&mut self, name: &'a str, tokens: &mut Tokens<'a>) -> Option<Operation<'a>> {
        let mut flags = flags(tokens);
        Some(match name {
            _ if BINARY.contains(&name) || name == "icmp" || name == "fcmp" => {
                if name.ends_with("cmp") {
                    flags = vec![tokens.take()?];
                }
                let (of, left) = self.typed(tokens)?;
                tokens.expect(",")?;
                let operands = vec![(of.clone(), left), (of.clone(), self.operand(tokens, &of)?)];
                let ty = match of {
                    Type::Vector(_, lanes) if name.ends_with("cmp") => Type::Vector(Box::new(Type::Integer(1)), lanes),
                    _ if name.ends_with("cmp") => Type::Integer(1),
                    _ => of,
                };
                Operation::Apply { name, flags, ty, operands }
            }
            _ if CASTS.contains(&name) => {
                let operands = self.operands(tokens, 1)?;
                tokens.expect("to")?;
                Operation::Apply { name, flags, ty: self.module.parse_type(tokens)?, operands }
            }
            "fneg" | "freeze" | "select" => {
                let operands = self.operands(tokens, if name == "select" { 3 } else { 1 })?;
                Operation::Apply { name, flags, ty: operands.last()?.0.clone(), operands }
            }
            "getelementptr" => self.address(tokens)?,
            // `volatile` and `atomic` stand where the type is expected.
            "load" => Operation::Load(self.module.parse_type(tokens)?, self.operands(tokens, 1)?.pop()?.1),
            "store" => Operation::Store(self.typed(tokens)?, self.operands(tokens, 1)?.pop()?.1),
            "alloca" => {
                let ty = self.module.parse_type(tokens)?;
                (tokens.ahead(1) == "align").then(|| Operation::Alloca(self.module.stride(&ty)))?
            }
            "call" | "invoke" => self.call(tokens)?,
            "extractvalue" | "insertvalue" => {
                let operands = self.operands(tokens, if name == "insertvalue" { 2 } else { 1 })?;
                tokens.expect(",")?;
                let position = tokens.take()?.parse().ok()?;
                tokens.ahead(1).parse::<usize>().is_err().then_some(Operation::Field(position, operands))?
            }
            "extractelement" => Operation::Lanes(name, self.operands(tokens, 2)?),
            "insertelement" | "shufflevector" => Operation::Lanes(name, self.operands(tokens, 3)?),
            _ => return None,
        })
    }

    fn address(&mut self, tokens: &mut Tokens<'a>) -> Option<Operation<'a>> {
        let mut ty = Type::Array(Box::new(self.module.parse_type(tokens)?), 0);
        let (Type::Pointer, base) = self.operands(tokens, 1)?.pop()? else { return None };
        let (mut offset, mut indices) = (0, Vec::new());
        while tokens.eat(",") && !tokens.peek().starts_with('!') {
            ty = match (ty, self.typed(tokens)?) {
                (Type::Struct { fields, .. }, (_, Operand::Integer(position))) => {
                    let (start, field) = fields.get(usize::try_from(position).ok()?)?.clone();
                    offset += start;
                    field
                }
                (Type::Array(element, _) | Type::Vector(element, _), index @ (Type::Integer(_), _)) => {
                    indices.push((index, self.module.stride(&element)));
                    *element
                }
                _ => return None,
            };
        }
        Some(Operation::Address(base, offset, indices))
    }

    fn call(&mut self, tokens: &mut Tokens<'a>) -> Option<Operation<'a>> {
        // Attributes and the convention stand before the type.
        let ty = loop {
            let mut ahead = tokens.clone();
            if let Some(ty) = self.module.parse_type(&mut ahead) {
                *tokens = ahead;
                break ty;
            }
            tokens.skip()?;
        };
        let function = match tokens.take()? {
            "asm" => square_root(tokens)?.to_owned(),
            name => text(Some(name).filter(|name| name.starts_with('@'))?),
        };
        tokens.expect("(")?;
        let arguments =
            if tokens.peek() == "metadata" { Vec::new() } else { tokens.list(")", |tokens| self.typed(tokens))? };
        Some(Operation::Call { function, ty, arguments })
    }
}

/// The intrinsic for assembly that only takes the square root of a register in place, which is how `libm` writes that.
fn square_root(tokens: &mut Tokens<'_>) -> Option<&'static str> {
    tokens.eat("inteldialect");
    let intrinsic = match tokens.take()? {
        "\"sqrtss ${0:x}, ${0:x}\"" | "\"fsqrt ${0:s}, ${0:s}\"" => "llvm.sqrt.f32",
        "\"sqrtsd ${0:x}, ${0:x}\"" | "\"fsqrt ${0:d}, ${0:d}\"" => "llvm.sqrt.f64",
        _ => return None,
    };
    tokens.expect(",")?;
    let constraints = text(tokens.take()?);
    let operands = Vec::from_iter(constraints.split(',').filter(|constraint| !constraint.starts_with('~')));
    let ty = if intrinsic.ends_with("32") { "float" } else { "double" };
    (matches!(operands[..], ["=&x" | "=&w", "0"]) && tokens.ahead(1) == ty).then_some(intrinsic)
}

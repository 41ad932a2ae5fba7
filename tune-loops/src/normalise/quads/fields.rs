//! Traces a small integer to the bits of memory that it is made of.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::expr::{Access, Expr, Op, Test};
use crate::ir::{Function, Storage};
use crate::poly::Origin;
use crate::scalar::Scalar;

/// The most bits of an index into a table that one shuffle looks up.
const INDEX_BITS: usize = 4;

/// One bit of what a load gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub load: Expr,
    pub position: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Bit {
    Known(bool),
    /// With whether it is inverted.
    Of(Source, bool),
    Unknown,
}

/// The integer `offset + factor * byte`, where the byte is `bits`, or the entry of `table` that they index.
#[derive(Clone, Debug)]
pub struct Field {
    /// From the lowest, each with whether it is inverted. `None` is zero.
    pub bits: Vec<Option<(Source, bool)>>,
    pub table: Option<[u8; 16]>,
    pub factor: i128,
    pub offset: i128,
}

impl Field {
    /// Of the byte, as a `u8`.
    pub fn greatest(&self) -> u8 {
        let ones = self.bits.iter().rev().fold(0, |ones, bit| ones << 1 | u8::from(bit.is_some()));
        self.table.map_or(ones, |table| table.into_iter().fold(0, u8::max))
    }

    /// The same integer, with the byte read as an `i8`.
    pub fn signed(mut self) -> Self {
        if self.greatest() > 127 {
            self.offset += 128 * self.factor;
            match &mut self.table {
                Some(table) => *table = table.map(|entry| entry ^ 128),
                None => self.bits[7] = self.bits[7].map(|(source, is_inverted)| (source, !is_inverted)),
            }
        }
        self
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.bits.iter().flatten().map(|bit| bit.0)
    }

    /// The field that is congruent to this one, if all its values are those of `ty`.
    fn wrapped(self, ty: Scalar) -> Option<Self> {
        let offset = ty.wrap(self.offset);
        let last = offset.checked_add(self.factor.checked_mul(self.greatest().into())?)?;
        (ty.wrap(last) == last && self.factor != 0).then_some(Self { offset, ..self })
    }
}

impl Bit {
    fn inverted(self) -> Self {
        match self {
            Self::Known(bit) => Self::Known(!bit),
            Self::Of(source, is_inverted) => Self::Of(source, !is_inverted),
            Self::Unknown => Self::Unknown,
        }
    }

    /// `then` where this bit is set, and `otherwise` where it is clear.
    fn choose(self, then: Self, otherwise: Self) -> Self {
        match (self, then, otherwise) {
            (Self::Known(true), ..) => then,
            (Self::Known(false), ..) => otherwise,
            _ if then == otherwise => then,
            (_, Self::Known(true), Self::Known(false)) => self,
            (_, Self::Known(false), Self::Known(true)) => self.inverted(),
            _ => Self::Unknown,
        }
    }
}

/// What has been found out about each expression.
#[derive(Default)]
pub struct Fields {
    bits: HashMap<Expr, Rc<[Bit]>>,
    fields: HashMap<Expr, Option<Field>>,
    supports: HashMap<Expr, Option<BTreeSet<Source>>>,
}

impl Fields {
    /// `None` unless `expr` takes from two to 256 values that memory decides.
    pub fn of(&mut self, expr: Expr, function: &mut Function) -> Option<Field> {
        if !function.exprs[expr].ty.is_integer() || !function.exprs[expr].reads {
            return None;
        }
        if !self.fields.contains_key(&expr) {
            let field =
                self.of_bits(expr, function).or_else(|| self.scaled(expr, function)?.wrapped(function.exprs[expr].ty));
            let field = field.or_else(|| self.tabled(expr, function));
            self.fields.insert(expr, field);
        }
        self.fields[&expr].clone()
    }

    fn of_bits(&mut self, expr: Expr, function: &Function) -> Option<Field> {
        let (mut bits, mut offset) = (self.bits(expr, function).to_vec(), 0);
        if function.exprs[expr].ty.is_signed() {
            // The sign weighs minus a power of two, which is that power times its inverse, less a constant.
            let sign = bits.pop()?;
            bits.truncate(bits.iter().rposition(|&bit| bit != sign).map_or(0, |last| last + 1));
            offset -= 1 << bits.len();
            bits.push(sign.inverted());
        }
        let mut sources = Vec::new();
        for (position, bit) in bits.into_iter().enumerate() {
            offset += i128::from(bit == Bit::Known(true)) << position;
            sources.push(match bit {
                Bit::Known(_) => None,
                Bit::Of(source, is_inverted) => Some((source, is_inverted)),
                Bit::Unknown => return None,
            });
        }
        let (first, last) = (sources.iter().position(Option::is_some)?, sources.iter().rposition(Option::is_some)?);
        (last - first < 8).then(|| Field {
            bits: sources[first..=last].to_vec(),
            table: None,
            factor: 1 << first,
            offset,
        })
    }

    /// A field with a constant added or multiplied, or in another type. It is right modulo the size of its type.
    fn scaled(&mut self, expr: Expr, function: &mut Function) -> Option<Field> {
        let node = function.exprs[expr].clone();
        let constants = Vec::from_iter(node.operands.iter().map(|&operand| function.exprs.integer(operand)));
        let (operand, factor, offset) = match (&node.op, &constants[..]) {
            (Op::Cast, _) => (0, 1, 0),
            (Op::Neg, _) => (0, -1, 0),
            (Op::Add, &[None, Some(term)]) => (0, 1, term),
            (Op::Add, &[Some(term), None]) => (1, 1, term),
            (Op::Sub, &[None, Some(term)]) => (0, 1, -term),
            (Op::Sub, &[Some(term), None]) => (1, -1, term),
            (Op::Mul, &[None, Some(factor)]) => (0, factor, 0),
            (Op::Mul, &[Some(factor), None]) => (1, factor, 0),
            _ => return None,
        };
        let (operand, may_wrap) =
            (node.operands[operand], function.exprs[node.operands[operand]].ty.bits() >= node.ty.bits());
        let inner = match self.of(operand, function) {
            None if may_wrap && function.exprs[operand].ty.is_integer() => self.scaled(operand, function)?,
            exact => exact?,
        };
        let (factor, offset) =
            (inner.factor.checked_mul(factor)?, inner.offset.checked_mul(factor)?.checked_add(offset)?);
        Some(Field { factor, offset, ..inner })
    }

    /// Any function of a few bits, as the table of its values.
    fn tabled(&mut self, expr: Expr, function: &mut Function) -> Option<Field> {
        let sources = Vec::from_iter(self.support(expr, function)?);
        let values = (0..16).map(|index| value_at(expr, &sources, index, function)).collect::<Option<Vec<_>>>()?;
        let offset = *values.iter().min()?;
        let bytes = values.iter().map(|value| u8::try_from(value - offset).ok()).collect::<Option<Vec<_>>>()?;
        let bits = Vec::from_iter(sources.into_iter().map(|source| Some((source, false))));
        (!bits.is_empty()).then_some(Field { bits, table: Some(bytes.try_into().ok()?), factor: 1, offset })
    }

    /// The bits on which `expr` depends, if they are few and it depends on nothing else.
    fn support(&mut self, expr: Expr, function: &mut Function) -> Option<BTreeSet<Source>> {
        if let Some(known) = self.supports.get(&expr) {
            return known.clone();
        }
        let bits = self.bits(expr, function);
        let parts = table_index(expr, function).map_or_else(|| function.exprs[expr].operands.clone(), |it| vec![it.1]);
        let found = if !bits.contains(&Bit::Unknown) {
            Some(
                bits.iter().filter_map(|bit| if let Bit::Of(source, _) = bit { Some(*source) } else { None }).collect(),
            )
        } else if parts.is_empty() {
            None
        } else {
            parts.into_iter().try_fold(BTreeSet::new(), |all, part| Some(&all | &self.support(part, function)?))
        };
        let found = found.filter(|sources| sources.len() <= INDEX_BITS);
        self.supports.insert(expr, found.clone());
        found
    }

    /// One for each bit of its type.
    fn bits(&mut self, expr: Expr, function: &Function) -> Rc<[Bit]> {
        if let Some(known) = self.bits.get(&expr) {
            return known.clone();
        }
        let (exprs, node) = (&function.exprs, &function.exprs[expr]);
        let width = if node.ty == Scalar::Bool { 1 } else { node.ty.bits() };
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| self.bits(operand, function)));
        let extended = |position: u32| match (operands[0].get(position as usize), exprs[node.operands[0]].ty) {
            (_, source) if source.is_float() => Bit::Unknown,
            (Some(&bit), _) => bit,
            (_, source) if source.is_signed() => operands[0][operands[0].len() - 1],
            _ => Bit::Known(false),
        };
        let is_disjoint = || operands[0].iter().zip(&*operands[1]).all(|(&a, &b)| [a, b].contains(&Bit::Known(false)));
        let bit = |position: u32| {
            let of = |operand: usize| operands[operand][position as usize];
            match &node.op {
                _ if node.ty.is_float() => Bit::Unknown,
                Op::Constant(bits) => Bit::Known(bits >> position & 1 == 1),
                Op::Load(access) if node.ty.is_integer() && width <= 32 && !access.index.has_data() => {
                    Bit::Of(Source { load: expr, position }, false)
                }
                Op::Integer(value) => {
                    let is_fixed =
                        value.terms().all(|(symbols, by)| symbols.is_empty() || by.trailing_zeros() > position);
                    if is_fixed { Bit::Known(value.constant_term() >> position & 1 == 1) } else { Bit::Unknown }
                }
                Op::Cast => extended(position),
                Op::Not => of(0).inverted(),
                Op::And => either(of(0).inverted(), of(1).inverted()).inverted(),
                Op::Or => either(of(0), of(1)),
                Op::Add if is_disjoint() => either(of(0), of(1)),
                Op::Xor if matches!(of(1), Bit::Known(_)) => of(1).choose(of(0).inverted(), of(0)),
                Op::Xor => of(0).choose(of(1).inverted(), of(1)),
                Op::Shl => match constant(&operands[1]).map(|count| count % width) {
                    Some(count) => position.checked_sub(count).map_or(Bit::Known(false), extended),
                    None => Bit::Unknown,
                },
                Op::Shr => constant(&operands[1]).map_or(Bit::Unknown, |count| extended(position + count % width)),
                Op::Select => operands[0][0].choose(of(1), of(2)),
                Op::Compare(Test::Equal) if exprs.integer(node.operands[1]) == Some(0) => {
                    operands[0].iter().copied().fold(Bit::Known(false), either).inverted()
                }
                _ => Bit::Unknown,
            }
        };
        let bits: Rc<[Bit]> = (0..width).map(bit).collect();
        self.bits.insert(expr, bits.clone());
        bits
    }
}

fn either(a: Bit, b: Bit) -> Bit {
    match (a, b) {
        (Bit::Known(true), _) | (_, Bit::Known(true)) => Bit::Known(true),
        (Bit::Known(false), other) | (other, Bit::Known(false)) => other,
        _ if a == b => a,
        _ => Bit::Unknown,
    }
}

/// The low bits that a shift's count consists of, if they are known.
fn constant(bits: &[Bit]) -> Option<u32> {
    bits.iter()
        .take(6)
        .rev()
        .try_fold(0, |value, bit| if let Bit::Known(bit) = bit { Some(value << 1 | u32::from(*bit)) } else { None })
}

/// If `expr` reads a table of constants at an index from memory, the entries from that index's zero on, and the index.
fn table_index(expr: Expr, function: &mut Function) -> Option<(Vec<u64>, Expr)> {
    let Access { array, index } = function.exprs.load(expr)?.clone();
    let Storage::Table(table) = &function.arrays[array].storage else { return None };
    let entries = table.get(usize::try_from(index.constant_term()).ok()?..)?.to_vec();
    let moving = &index + -index.constant_term();
    let [([symbol], 1)] = Vec::from_iter(moving.terms())[..] else { return None };
    let data = symbol.data().filter(|data| data.origin == Origin::Input)?;
    let (root, exprs) = (function.data[&*data.code], &mut function.exprs);
    let leaves = exprs.reachable([root]).into_iter().filter(|&leaf| exprs.position(leaf).is_some());
    let arguments: HashMap<_, _> = leaves.zip(&data.arguments).collect();
    let moved = exprs.rewrite(root, |exprs, leaf| arguments.get(&leaf).map(|&at| exprs.reindex(leaf, &|_| at.clone())));
    Some((entries, moved))
}

/// The value of `expr` where `sources` are the bits of `index`, and all other bits of memory are clear.
fn value_at(expr: Expr, sources: &[Source], index: i128, function: &mut Function) -> Option<i128> {
    let mut values = HashMap::new();
    for leaf in function.exprs.reachable([expr]) {
        let value = match (table_index(leaf, function), &function.exprs[leaf].op) {
            (Some((entries, at)), _) => {
                (*entries.get(usize::try_from(value_at(at, sources, index, function)?).ok()?)?).into()
            }
            (_, Op::Load(_)) => {
                let own = sources.iter().zip(0..).filter(|(source, _)| source.load == leaf);
                own.map(|(source, bit)| (index >> bit & 1) << source.position).sum()
            }
            // Only its known bits can matter, or the support would not have been found.
            (_, Op::Integer(value)) => value.constant_term().into(),
            _ => continue,
        };
        values.insert(leaf, function.exprs.whole(value, function.exprs[leaf].ty));
    }
    let value = function.exprs.rewrite(expr, |_, leaf| values.get(&leaf).copied());
    function.exprs.integer(value)
}

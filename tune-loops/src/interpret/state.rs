//! Memory and counters while a function is interpreted, and the values of expressions there.

use std::collections::{BTreeMap, HashMap};

use super::call::{Call, Stop};
use super::number::{Number, apply};
use crate::expr::{Access, Expr, Op};
use crate::ir::{ArrayId, AxisId, Function, Guard, Storage};
use crate::normalise::Stage;
use crate::poly::{Compound, Data, Origin, Poly, Symbol};
use crate::scalar::Scalar;

/// `None` comes of memory that was never written, or that only a guard kept from being read. No result may depend on it.
pub(super) type Value = Option<Number>;

pub(super) struct State<'a> {
    pub function: &'a Function,
    pub call: &'a Call<'a>,
    pub counters: BTreeMap<AxisId, i64>,
    pub written: BTreeMap<(ArrayId, i64), Value>,
    /// The stage at hand, and the running values of its folds.
    pub stage: Option<&'a Stage>,
    pub accumulators: Vec<Value>,
    /// Whether the entry check is running. It checks every index, and refuses a call at an overflow.
    pub is_checking: bool,
}

impl State<'_> {
    /// `value` as generated loops compute it, for whatever operands.
    pub fn poly(&self, value: &Poly) -> i64 {
        let term = |(symbols, by): (&[Symbol], i64)| {
            symbols.iter().fold(by, |product, it| product.wrapping_mul(self.symbol(it)))
        };
        value.terms().map(term).fold(0, i64::wrapping_add)
    }

    /// `value` as the entry check computes it. `None` at an overflow, or at an index from data that is negative.
    pub fn checked(&self, value: &Poly) -> Option<i64> {
        let has_negative = value.any(&|symbol| symbol.data().is_some() && self.symbol(symbol) < 0);
        value.evaluate(&|symbol| self.symbol(symbol)).filter(|_| !has_negative)
    }

    fn symbol(&self, symbol: &Symbol) -> i64 {
        let divide = |how: fn(isize, isize) -> isize, a: &Poly, b: &Poly| {
            how(self.poly(a) as isize, self.poly(b) as isize) as i64
        };
        match symbol {
            &Symbol::Size(id) => self.call.sizes.values[id],
            Symbol::Axis(id) => self.counters[id],
            Symbol::Local(..) => unreachable!("the verifier refuses `{symbol}`"),
            Symbol::Compound(compound) => match &**compound {
                Compound::Positive(value) => self.poly(value).max(0),
                Compound::Quotient(a, b) => divide(tune_runtime::tiles::quotient, a, b),
                Compound::Remainder(a, b) => divide(tune_runtime::tiles::remainder, a, b),
                Compound::Product(a, b) => self.poly(a).wrapping_mul(self.poly(b)),
                Compound::Data(data) => self.data(data),
            },
        }
    }

    fn data(&self, data: &Data) -> i64 {
        let (exprs, root) = (&self.function.exprs, self.function.data[&*data.code]);
        let is_argument = |expr: &Expr| data.origin == Origin::Input && exprs.position(*expr).is_some();
        let leaves = exprs.reachable([root]).into_iter().filter(is_argument);
        let leaf = |(expr, argument): (Expr, &Poly)| {
            let zero = Number::Integer(0).cast(exprs[expr].ty);
            (expr, self.leaf(expr, self.poly(argument)).ok().flatten().or(Some(zero)))
        };
        match self.known(root, &mut leaves.zip(&data.arguments).map(leaf).collect()) {
            Ok(Some(Number::Integer(value))) => value as i64,
            other => unreachable!("an index is {other:?}"),
        }
    }

    /// Like generated code, it computes both sides of a choice.
    pub fn expr(&self, root: Expr) -> Result<Value, Stop> {
        self.known(root, &mut HashMap::new())
    }

    fn known(&self, expr: Expr, known: &mut HashMap<Expr, Value>) -> Result<Value, Stop> {
        if let Some(&value) = known.get(&expr) {
            return Ok(value);
        }
        let (exprs, node) = (&self.function.exprs, &self.function.exprs[expr]);
        let operands =
            node.operands.iter().map(|&operand| self.known(operand, known)).collect::<Result<Vec<_>, _>>()?;
        let value = match (&node.op, exprs.position(expr)) {
            (_, Some(position)) => self.leaf(expr, self.position(position)?)?,
            (&Op::Constant(bits), _) => Some(Number::constant(bits, node.ty)),
            (&Op::Parameter(id), _) if self.function.parameters[id].is_size() => {
                Some(Number::Integer(self.call.sizes.values[id].into()).cast(node.ty))
            }
            (&Op::Parameter(id), _) => Some((self.call.number)(id).cast(node.ty)),
            (&Op::Accumulator(fold), _) => self.accumulators[fold],
            (op, _) => self.operation(op, &operands, exprs[node.operands[0]].ty, node.ty),
        };
        known.insert(expr, value);
        Ok(value)
    }

    pub fn operation(&self, op: &Op, operands: &[Value], from: Scalar, to: Scalar) -> Value {
        let decisive = Some(Number::Integer((*op == Op::Or).into()));
        match (op, operands) {
            (Op::Select, &[condition, then, otherwise]) => {
                if condition? == Number::Integer(0) {
                    otherwise
                } else {
                    then
                }
            }
            (Op::And | Op::Or, _) if to == Scalar::Bool && operands.contains(&decisive) => decisive,
            (Op::MulAdd, &[a, b, c]) if self.call.rounds_products => {
                self.operation(&Op::Add, &[self.operation(&Op::Mul, &[a, b], to, to), c], to, to)
            }
            _ => {
                let numbers = operands.iter().copied().collect::<Option<Vec<_>>>()?;
                Some(apply(op, &numbers, from, to).unwrap_or_else(|| panic!("{op:?} of {from:?} has no meaning")))
            }
        }
    }

    pub fn position(&self, value: &Poly) -> Result<i64, Stop> {
        if self.is_checking { self.checked(value).ok_or(Stop::Refused) } else { Ok(self.poly(value)) }
    }

    /// The value of a leaf whose polynomial is `position`.
    fn leaf(&self, expr: Expr, position: i64) -> Result<Value, Stop> {
        let node = &self.function.exprs[expr];
        match node.op {
            Op::Load(Access { array, .. }) if matches!(self.function.arrays[array].storage, Storage::Pairs(_)) => {
                Ok(match (self.load(array, position)?, self.load(array, position + 1)?) {
                    (Some(Number::Integer(low)), Some(Number::Integer(high))) => Some(Number::pair(low, high)),
                    _ => None,
                })
            }
            Op::Load(Access { array, .. }) if matches!(self.function.arrays[array].storage, Storage::Quads(_)) => {
                let mut quad = 0;
                for byte in 0..4 {
                    let Some(Number::Integer(value)) = self.load(array, position + byte)? else { return Ok(None) };
                    quad |= (value & 255) << (8 * byte);
                }
                Ok(Some(Number::Integer(quad)))
            }
            Op::Load(Access { array, .. }) => self.load(array, position),
            Op::Holds(_) => Ok(Some(Number::Integer((position >= 0).into()))),
            _ => Ok(Some(Number::Integer(position.into()).cast(node.ty))),
        }
    }

    /// Whether the element exists. It is a fault if it does not, unless generated code checks for that.
    fn exists(&self, array: ArrayId, index: i64) -> Result<bool, Stop> {
        let (declared, length) = (&self.function.arrays[array], self.poly(&self.function.arrays[array].length));
        let is_guarded = self.stage.map_or(declared.guard != Guard::Never, |stage| stage.guards(array, self.function));
        match (0..length).contains(&index) {
            false if !is_guarded && !self.is_checking => {
                Err(Stop::Fault(format!("`{}` has {length} elements, and is used at {index}", declared.name)))
            }
            exists => Ok(exists),
        }
    }

    pub fn load(&self, array: ArrayId, index: i64) -> Result<Value, Stop> {
        let (root, function) = (self.function.root(array), self.function);
        let declared = &function.arrays[root];
        let zero = Some(Number::Integer(0).cast(declared.element));
        if !self.exists(array, index)? {
            return Ok(zero.filter(|_| self.is_checking));
        }
        Ok(match (self.written.get(&(root, index)), &declared.storage) {
            (Some(&value), _) => value,
            (None, Storage::Input(_)) => Some((self.call.element)(root, index).cast(declared.element)),
            (None, Storage::Table(table)) => Some(Number::constant(table[index as usize], declared.element)),
            (None, _) => {
                zero.filter(|_| function.results.iter().any(|result| result.array == root && result.is_vector))
            }
        })
    }

    pub fn store(&mut self, Access { array, index }: &Access, value: Value) -> Result<(), Stop> {
        let index = self.position(index)?;
        if self.exists(*array, index)? {
            self.written.insert((self.function.root(*array), index), value);
        }
        Ok(())
    }
}

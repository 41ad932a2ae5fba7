//! From a function's syntax to [`Function`]. Anything else is refused at its own tokens, with what to write instead.

mod conditions;
mod floats;
mod integers;
mod statements;
mod types;
mod values;

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{Error, FnArg, GenericParam, ItemFn, Pat, ReturnType, Signature, Type};
use tune_syntax::Errors;

use self::types::{Scalar, Types, Variable};
use crate::expr::{Access, Expr, Float, Op};
use crate::ir::{Array, Axis, Function, Parameter, ParameterKind, Statement};
use crate::poly::{Poly, Symbol};

/// Lowers twice: the first pass only learns the types of literals from their later uses.
pub fn lower(item: &ItemFn) -> syn::Result<Function> {
    let mut attributes = ForeignAttributes::default();
    attributes.visit_signature(&item.sig);
    attributes.visit_block(&item.block);
    attributes.0.finish()?;
    let (_, learnt) = Lowering::run(item, Types::default())?;
    Ok(Lowering::run(item, learnt.solved())?.0)
}

/// Attributes such as `cfg` would make the body mean something else than it reads.
#[derive(Default)]
struct ForeignAttributes(Errors);

impl Visit<'_> for ForeignAttributes {
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let harmless = ["doc", "allow", "expect", "warn", "deny", "rustfmt"];
        if !harmless.iter().any(|name| attribute.path().segments[0].ident == name) {
            self.0.push(refuse(attribute, "only lint attributes may stand inside a kernel; put this on the function"));
        }
    }
}

#[derive(Default)]
struct Lets(Vec<*const syn::Local>);

impl Lets {
    fn of(block: &syn::Block) -> Vec<*const syn::Local> {
        let mut lets = Self::default();
        lets.visit_block(block);
        lets.0
    }
}

impl Visit<'_> for Lets {
    fn visit_local(&mut self, local: &syn::Local) {
        self.0.push(local);
        syn::visit::visit_local(self, local);
    }
}

fn refuse(tokens: impl ToTokens, message: impl std::fmt::Display) -> Error {
    Error::new_spanned(tokens, message)
}

/// Why lowering an expression stopped.
enum Stop {
    Refused(Error),
    /// It uses a name whose own statement was refused, and deserves no second error.
    Tainted,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

type Lowered<T> = Result<T, Stop>;

fn stop<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Lowered<T> {
    Err(refuse(tokens, message).into())
}

#[derive(Clone)]
struct Integer {
    value: Poly,
    kind: Variable,
}

#[derive(Clone, Copy)]
struct Real {
    value: Expr,
    kind: Variable,
}

#[derive(Clone)]
struct Slice {
    array: usize,
    start: Poly,
    length: Poly,
}

#[derive(Clone)]
enum Value {
    Integer(Integer),
    Real(Real),
    Slice(Slice),
}

#[derive(Clone)]
enum Binding {
    Value(Value),
    /// A float that changes or reads what changes, held in this array.
    Variable(usize, Variable),
    Tainted,
}

#[derive(Default)]
struct Lowering {
    function: Function,
    types: Types,
    errors: Errors,
    /// Names in scope, the innermost last.
    scope: Vec<(String, Binding)>,
    loops: Vec<Axis>,
    /// The statements of the innermost open loop.
    block: Vec<Statement>,
    /// Inside an `if`, a flag that is 1 where the branch is taken.
    taken: Option<Expr>,
    axes_made: usize,
    /// Each `let` of the body, in source order. They are only compared, by address.
    lets: Vec<*const syn::Local>,
    asserting: bool,
}

impl Lowering {
    fn run(item: &ItemFn, types: Types) -> syn::Result<(Function, Types)> {
        let mut lowering = Self { types, lets: Lets::of(&item.block), ..Self::default() };
        lowering.signature(&item.sig);
        std::mem::take(&mut lowering.errors).finish()?;
        lowering.body(&item.block);
        lowering.errors.finish()?;
        if lowering.axes_made == 0 {
            let message = "this function has no `for` loop to tune; write one, or remove `#[autotune]`";
            return Err(refuse(&item.sig.ident, message));
        }
        Ok((Function { body: lowering.block, ..lowering.function }, lowering.types))
    }

    fn signature(&mut self, signature: &Signature) {
        if let Some(word) = &signature.constness {
            self.errors.push(refuse(word, "a kernel picks its code at run time, so it cannot be `const`; remove this"));
        }
        if let Some(word) = &signature.asyncness {
            self.errors.push(refuse(word, "a kernel cannot be `async`; move the loops into a plain function"));
        }
        let mut generics = signature.generics.params.iter();
        if let Some(generic) = generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
            let message = "a kernel cannot be generic; use `f32` or `f64`, and pass sizes as `usize` arguments";
            return self.errors.push(refuse(generic, message));
        }
        for input in &signature.inputs {
            let parameter = self.parameter(input);
            self.errors.keep(parameter);
        }
        if let ReturnType::Type(_, returned) = &signature.output {
            match (Scalar::of(returned), &**returned) {
                (Some(Scalar::Float(float)), _) => self.function.result = Some(self.array(float, None)),
                (_, Type::Tuple(unit)) if unit.elems.is_empty() => {}
                _ => self
                    .errors
                    .push(refuse(returned, "a kernel returns `f32`, `f64` or nothing; write to a `&mut` slice")),
            }
        }
    }

    fn parameter(&mut self, input: &FnArg) -> syn::Result<()> {
        let FnArg::Typed(typed) = input else {
            return Err(refuse(input, "a kernel cannot take `self`; pass the fields that it needs as arguments"));
        };
        let name = match &*typed.pat {
            Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => {
                pattern.ident.unraw().to_string()
            }
            other => return Err(refuse(other, "a kernel's argument needs a plain name, such as `n` or `_unused`")),
        };
        let unsupported =
            "a kernel takes integers, `f32`, `f64`, and slices of floats such as `&[f32]` or `&mut [f64]`";
        let kind = types::parameter_kind(&typed.ty).ok_or_else(|| refuse(&typed.ty, unsupported))?;
        let number = self.function.parameters.len();
        let size = Poly::from(Symbol::Size(number));
        let value = match kind {
            ParameterKind::Integer(name) => {
                Value::Integer(Integer { value: size, kind: Variable::Known(Scalar::Integer(name)) })
            }
            ParameterKind::Float(float) => Value::Real(self.leaf(Op::Parameter(number), float)),
            ParameterKind::Slice { element, .. } => {
                Value::Slice(Slice { array: self.array(element, Some(number)), start: 0.into(), length: size })
            }
        };
        self.scope.push((name.clone(), Binding::Value(value)));
        self.function.parameters.push(Parameter { name, kind });
        Ok(())
    }

    fn array(&mut self, element: Float, parameter: Option<usize>) -> usize {
        self.function.arrays.push(Array { element, parameter });
        self.function.arrays.len() - 1
    }

    fn leaf(&mut self, op: Op, float: Float) -> Real {
        Real { value: self.function.exprs.make(op, &[], float), kind: Variable::Known(Scalar::Float(float)) }
    }

    fn read(&mut self, access: Access, kind: Variable) -> Real {
        let element = self.function.arrays[access.array].element;
        Real { value: self.function.exprs.make(Op::Load(access), &[], element), kind }
    }

    fn binding(&self, name: &syn::Ident) -> Option<&Binding> {
        let name = name.unraw().to_string();
        self.scope.iter().rev().find(|(known, _)| *known == name).map(|(_, binding)| binding)
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.scope.len();
        let result = lower(self);
        self.scope.truncate(depth);
        result
    }

    /// Reports a refusal and goes on, so that all are listed at once.
    fn attempt<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Option<T> {
        match lower(self) {
            Ok(value) => return Some(value),
            Err(Stop::Refused(error)) => self.errors.push(error),
            Err(Stop::Tainted) => {}
        }
        None
    }
}

/// The element that holds a variable.
fn variable(array: usize) -> Access {
    Access { array, index: 0.into() }
}

/// `expr` without the parentheses around it.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        other => other,
    }
}

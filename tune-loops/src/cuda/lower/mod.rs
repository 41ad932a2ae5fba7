//! From the syntax of a GPU's kernel to [`Function`]. Anything else is refused at its own tokens, with what to write instead.
//!
//! It runs the body on symbols. Helpers and closures are inlined, iterators become counted loops, and structs
//! become one array for each field. The first pass only learns types and what is written; later ones use that.

mod affine;
mod assignments;
mod branches;
mod calls;
mod consumers;
mod demands;
mod expressions;
mod inference;
mod inputs;
mod items;
mod iterators;
mod loops;
mod methods;
mod numbers;
mod ownership;
mod places;
mod rivals;
mod slices;
mod standard;
mod statements;
mod types;
mod value;

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{Error, ItemFn};
use tune_syntax::Errors;

use self::branches::Branch;
use self::inference::{Inference, Variable};
pub use self::items::Items;
use self::loops::{Inductions, OpenLoop};
use self::types::Type;
use self::value::Value;
use crate::expr::Expr;
use crate::ir::{Axis, Function, Statement};
use crate::scalar::Scalar;

/// Each pass settles the counters of one more level of loops.
const MOST_PASSES: usize = 16;
/// Expressions in a body with its helpers written out.
const MOST_STEPS: usize = 100_000;

/// A variable whose type was inferred, for rustc to confirm.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// Which `let` of the body, in source order.
    pub statement: usize,
    pub name: syn::Ident,
    pub kind: Scalar,
}

/// A function, with what its lowering took for granted.
#[derive(Clone)]
pub struct Body {
    pub function: Function,
    pub inferred: Vec<Inferred>,
    /// Rust, valid in the body, for what the analysis took to be true of names.
    pub assumed: BTreeSet<String>,
    /// Why nothing can prove it safe beforehand.
    pub obstacle: Option<String>,
}

/// `None` if `item` uses items that are out of sight.
///
/// Its entry check leaves empty loops and early returns to the body as written, unless it `stands_alone`.
pub fn lower(item: &ItemFn, items: &Items, stands_alone: bool) -> syn::Result<Option<Body>> {
    let mut survey = Survey::default();
    survey.visit_signature(&item.sig);
    survey.visit_block(&item.block);
    survey.errors.finish()?;

    let mut learnt = Learnt { stands_alone, ..Learnt::default() };
    for pass in 0..MOST_PASSES {
        let mut lowering = Lowering::new(items, learnt, &survey.lets);
        lowering.signature(&item.sig);
        std::mem::take(&mut lowering.errors).finish()?;
        lowering.body(item);
        std::mem::take(&mut lowering.errors).finish()?;
        if lowering.is_incomplete {
            return Ok(None);
        }
        if !lowering.has_loop {
            let message = "this function has no loop to tune; write one, or remove `#[autotune]`";
            return Err(refuse(&item.sig.ident, message));
        }
        if lowering.are_types_in_doubt() {
            lowering.obstacle("the types of some numbers are in doubt; write them out, as in `1u64` or `name::<f32>`");
        }
        learnt = lowering.learnt;
        if pass > 0 && learnt.inductions.are_settled() {
            let mut function = Function { body: lowering.block, ..lowering.function };
            let obstacle = lowering.obstacle.or(crate::inspection::separate(&mut function).err());
            return Ok(Some(Body { function, inferred: lowering.inferred, assumed: lowering.assumed, obstacle }));
        }
        learnt.inference.restart();
        learnt.inductions.restart(pass == 0);
    }
    Err(refuse(&item.sig.ident, "the tuner cannot follow this function's counters; compute indices from the loops'"))
}

#[derive(Default)]
struct Survey {
    errors: Errors,
    /// Each `let` of the body, in source order. They are only compared, by address.
    lets: Vec<*const syn::Local>,
}

impl Visit<'_> for Survey {
    /// Attributes such as `cfg` would make the body mean something else than it reads.
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        let harmless = ["doc", "allow", "expect", "warn", "deny", "rustfmt", "inline", "derive", "must_use", "repr"];
        if !harmless.iter().any(|name| attribute.path().segments[0].ident == name) {
            self.errors
                .push(refuse(attribute, "only lint attributes may stand inside a kernel; put this on the function"));
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        self.lets.push(local);
        syn::visit::visit_local(self, local);
    }
}

fn refuse(tokens: impl ToTokens, message: impl std::fmt::Display) -> Error {
    Error::new_spanned(tokens, message)
}

/// Why lowering an expression stopped.
enum Stop {
    Refused(Error),
    /// It uses a name whose own statement was refused or that is out of sight, and deserves no error.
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
enum Binding {
    Value(Value),
    Type(Type),
    /// An item of a block, which sees this many of the names in scope.
    Item(std::rc::Rc<syn::Item>, usize),
    /// A path into the standard library, from a `use` in a block.
    Standard(Vec<String>),
    /// A constant parameter whose value only rustc knows.
    Uninferred,
    Tainted,
}

/// What one pass hands to the next.
#[derive(Default)]
struct Learnt {
    inference: Inference,
    /// The names of the parameters that are assigned to.
    written: BTreeSet<String>,
    inductions: Inductions,
    /// For each early `return`, whether it depends on what the loops write.
    exits: Vec<bool>,
    stands_alone: bool,
}

/// What rustc knows about types, and the analysis does not.
#[derive(Default)]
struct Unfollowed {
    /// Values whose types may be settled there, so that their literals cannot be left to `i32` and `f64`.
    values: Vec<Value>,
    /// The same of single types.
    kinds: Vec<Variable>,
    /// Type parameters that were taken for numbers, and stand for something else.
    parameters: Vec<Variable>,
    /// Whether a number has passed for an `impl Trait`, whose methods are the trait's.
    hides_numbers: bool,
}

/// The kernel, or a helper or a closure that is being inlined.
#[derive(Clone, Default)]
struct Frame {
    /// Names in scope, the innermost last.
    scope: Vec<(String, Binding)>,
    /// Its module, among those of [`Items`].
    module: usize,
    /// How many calls lead here.
    depth: usize,
    /// How many loops were open at its start, and those that it has opened.
    loops: usize,
    open: Vec<OpenLoop>,
    /// Each `return` so far, with where it is reached.
    returns: Vec<(Expr, Value)>,
}

struct Lowering<'a> {
    items: &'a Items,
    lets: &'a [*const syn::Local],
    learnt: Learnt,
    function: Function,
    errors: Errors,
    frame: Frame,
    loops: Vec<Axis>,
    /// The statements of the innermost open loop.
    block: Vec<Statement>,
    branch: Branch,
    /// Each mutable integer variable, in order, with where it was declared.
    counters: Vec<(usize, Expr)>,
    /// The value of those among them that is known in terms of loops and of memory that never changes.
    known: BTreeMap<usize, Expr>,
    /// The variables and local arrays that keep their first value.
    snapshots: BTreeSet<usize>,
    unfollowed: Unfollowed,
    inferred: Vec<Inferred>,
    assumed: BTreeSet<String>,
    obstacle: Option<String>,
    steps: usize,
    /// How many of [`Learnt::exits`] this pass has met.
    exits: usize,
    has_loop: bool,
    /// Whether something was left out that is no error, since it may be declared out of sight.
    is_incomplete: bool,
}

impl<'a> Lowering<'a> {
    fn new(items: &'a Items, learnt: Learnt, lets: &'a [*const syn::Local]) -> Self {
        let mut function = Function::default();
        let branch = Branch::open(&mut function.exprs);
        let (errors, frame, loops, block, counters, known, snapshots, inferred, assumed) = Default::default();
        let (unfollowed, obstacle, steps, exits, has_loop, is_incomplete) = Default::default();
        Self {
            items,
            lets,
            learnt,
            function,
            errors,
            frame,
            loops,
            block,
            branch,
            counters,
            known,
            snapshots,
            inferred,
            assumed,
            unfollowed,
            obstacle,
            steps,
            exits,
            has_loop,
            is_incomplete,
        }
    }

    fn binding(&self, name: &str) -> Option<&Binding> {
        self.frame.scope.iter().rev().find(|(known, _)| known == name).map(|(_, binding)| binding)
    }

    fn name(&mut self, name: &syn::Ident, binding: Binding) {
        self.frame.scope.push((name.unraw().to_string(), binding));
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.frame.scope.len();
        let result = lower(self);
        self.frame.scope.truncate(depth);
        result
    }

    /// Reports a refusal and goes on, so that all are listed at once. Inside a call, the first one ends it.
    fn attempt<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<Option<T>> {
        match lower(self) {
            Ok(value) => return Ok(Some(value)),
            Err(stop) if self.frame.depth > 0 || self.steps > MOST_STEPS => return Err(stop),
            Err(stop) => self.report(stop),
        }
        Ok(None)
    }

    /// What was not lowered leaves a gap in the body, so that no code may come of it.
    fn report(&mut self, stop: Stop) {
        match stop {
            Stop::Refused(error) => self.errors.push(error),
            Stop::Tainted => self.is_incomplete = true,
        }
    }

    fn count_step(&mut self, at: impl ToTokens) -> Lowered<()> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return stop(
                at,
                format!(
                    "with its helpers written out, this kernel passes the limit of {MOST_STEPS} expressions; split it"
                ),
            );
        }
        Ok(())
    }

    /// Refuses a name that is missing, unless it may be declared out of sight.
    fn unknown<T>(&mut self, at: impl ToTokens, message: impl std::fmt::Display) -> Lowered<T> {
        self.is_incomplete |= self.items.is_partial;
        if self.items.is_partial { Err(Stop::Tainted) } else { stop(at, message) }
    }

    /// Accepts the body, but leaves it as written.
    fn obstacle(&mut self, reason: impl Into<String>) {
        self.obstacle.get_or_insert(reason.into());
    }
}

/// `expr` without the parentheses around it.
fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(inner) => bare(&inner.expr),
        syn::Expr::Group(inner) => bare(&inner.expr),
        other => other,
    }
}

fn words(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.unraw().to_string()).collect()
}

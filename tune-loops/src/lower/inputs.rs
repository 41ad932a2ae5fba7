//! The signature, and the parameters that its arguments become.

use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{FnArg, GenericArgument, Pat, ReturnType, Signature};
use tune_syntax::{Case, RUNTIME, spelling};

use super::inference::Variable;
use super::types::{Type, generic_names};
use super::value::{Number, Run, Value};
use super::{Binding, Lowered, Lowering, Stop, refuse, stop};
use crate::expr::{Access, Op};
use crate::ir::{Condition, Holder, Leaf, Parameter, ParameterKind, Slice, Source, Storage};
use crate::poly::{Poly, Symbol};
use crate::scalar::Scalar;

const MOST_LEAVES: usize = 64;

/// The size and the alignment of plain data. The entry check confirms the size.
fn layout(of: &Type) -> Option<(i64, i64)> {
    match of {
        Type::Number(Variable::Known(scalar)) => Some((scalar.bytes(), scalar.bytes())),
        Type::Array(element, count) => {
            layout(element).and_then(|(bytes, align)| Some((bytes.checked_mul(*count)?, align)))
        }
        Type::Fields(fields, record) => {
            let repr = record.as_ref().map_or("", |record| &record.layout);
            let round = |bytes: i64, align: i64| (bytes + align - 1) / align * align;
            let asked = repr.split("align(").nth(1).and_then(|rest| rest.split(')').next()?.parse().ok());
            let (mut bytes, mut align) = (0, asked.unwrap_or(1));
            for (_, field) in fields {
                let (size, needed) = layout(field)?;
                // Left to itself, rustc orders fields so that none needs padding.
                bytes = if repr.contains('C') { round(bytes, needed) } else { bytes }.checked_add(size)?;
                align = needed.max(align);
            }
            (!repr.contains("packed")).then(|| (round(bytes, align), align))
        }
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn signature(&mut self, signature: &Signature, case: Option<&Case>) {
        if let Some(word) = &signature.constness {
            self.errors.push(refuse(word, "a kernel picks its code at run time, so it cannot be `const`; remove this"));
        }
        if let Some(word) = &signature.asyncness {
            self.errors.push(refuse(word, "a kernel cannot be `async`; move the loops into a plain function"));
        }
        let home = self.items.home.as_ref();
        for generics in home.map(|home| &home.generics).into_iter().chain([&signature.generics]) {
            self.generics.bounds += &(spelling(generics) + &spelling(&generics.where_clause));
            for name in generic_names(generics) {
                let declared = generics.const_params().find(|it| it.ident == *name).map(|it| &it.ty);
                let binding = self.attempt(|this| this.instance(name, declared, case));
                self.name(name, binding.ok().flatten().unwrap_or(Binding::Tainted));
            }
        }
        let owner = home.and_then(|home| self.resolve(&home.self_ty).ok());

        self.frame.scope.push(("Self".into(), owner.map_or(Binding::Tainted, Binding::Type)));
        self.is_incomplete |= home.is_none() && self.items.is_partial && signature.receiver().is_some();

        for (position, input) in signature.inputs.iter().enumerate() {
            let name = match input {
                FnArg::Receiver(_) => syn::Ident::new("self", proc_macro2::Span::call_site()),
                FnArg::Typed(typed) => match &*typed.pat {
                    Pat::Ident(pattern) if pattern.by_ref.is_none() && pattern.subpat.is_none() => {
                        pattern.ident.clone()
                    }
                    other => {
                        self.errors
                            .push(refuse(other, "a kernel's argument needs a plain name, such as `n` or `_unused`"));
                        continue;
                    }
                },
            };
            let value = self.attempt(|this| this.argument(position, &name, input));
            self.name(&name, value.ok().flatten().map_or(Binding::Tainted, Binding::Value));
        }
        if let ReturnType::Type(_, returned) = &signature.output {
            self.returned = self.attempt(|this| this.returned_type(returned)).ok().flatten();
        }
    }

    /// What `case` gives for a generic parameter. `declared` is the type of a constant.
    fn instance(&mut self, name: &syn::Ident, declared: Option<&syn::Type>, case: Option<&Case>) -> Lowered<Binding> {
        let Some(given) = case.and_then(|case| case.argument(&name.to_string())) else {
            let example = if declared.is_some() { "64" } else { "f32" };
            return stop(
                name,
                format!(
                    "a generic kernel is tuned for the instances that its cases name; add `{name} = {example}` to each `case(…)`"
                ),
            );
        };
        let written = &given.value;
        let argument = syn::parse2::<GenericArgument>(written.to_token_stream())
            .unwrap_or(GenericArgument::Const(written.clone()));
        let binding = self.generic_argument(&argument)?;
        let test = match (&binding, declared) {
            (Binding::Type(Type::Number(Variable::Known(scalar))), None) => {
                self.generics.types.push(name.to_string());
                format!("{RUNTIME}::types::is::<{name}, {}>()", scalar.name())
            }
            (Binding::Value(value @ Value::Number(number)), Some(declared)) => {
                let declared = self.resolve(declared)?;
                self.conform(value, &declared);
                let Some(constant) = self.function.exprs.integer(number.value) else {
                    return stop(written, "the tuner cannot work out this constant; write a literal");
                };
                format!("{name} as i128 == {constant}")
            }
            _ => {
                return stop(
                    written,
                    "a loop kernel's generic parameter stands for a number type or a constant; use `knobs()` for others",
                );
            }
        };
        self.function.assumed.insert(test);
        Ok(binding)
    }

    fn argument(&mut self, position: usize, name: &syn::Ident, input: &FnArg) -> Lowered<Value> {
        let (written, is_assigned) = argument_type(input);
        let (at, of): (&dyn ToTokens, _) = match input {
            FnArg::Typed(typed) => (&typed.ty, self.resolve(&written)?),
            FnArg::Receiver(_) => match self.resolve(&written) {
                Err(Stop::Tainted) if !self.items.is_partial => {
                    return stop(
                        input,
                        "the tuner cannot see the fields of `self`; move the loops into an `impl` of a struct",
                    );
                }
                resolved => (input, resolved?),
            },
        };
        let source =
            Source { argument: Some(position), root: name.to_string(), path: String::new(), is_borrowed: false };
        self.function.borrowed.extend(matches!(of, Type::Reference(..)).then_some(position));
        if !matches!(of, Type::Reference(..)) && layout(&of).is_none() {
            return stop(
                at,
                "a kernel takes numbers, and slices, arrays and structs of them; borrow this, as in `&[f32]`",
            );
        }
        let value = self.input(source, &of, false, at)?;
        if is_assigned && !matches!(value, Value::Reference(_)) {
            let copy = self.load(value, at)?;
            return self.variable(&name.to_string(), copy, at);
        }
        Ok(value)
    }

    /// The value at `source`. A struct's fields are left for later.
    pub(super) fn input(&mut self, source: Source, of: &Type, is_mutable: bool, at: &dyn ToTokens) -> Lowered<Value> {
        let name = source.place();
        if let Some(known) = self.opened.get(&name) {
            return Ok(known.clone());
        }
        let is_written = is_mutable && (!self.learnt.inference.is_solved() || self.learnt.written.contains(&name));
        let value = match of {
            Type::Reference(target, is_unique) => {
                let is_mutable = *is_unique && (is_mutable || source.path.is_empty());
                match **target {
                    Type::Number(_) => self
                        .slice(Source { is_borrowed: true, ..source }, target, Holder::Number, is_mutable, at)?
                        .at(&0.into()),
                    _ => self.input(source, target, is_mutable, at)?,
                }
                .borrowed()
            }
            Type::Number(_) if is_written => self.slice(source, of, Holder::Number, true, at)?.at(&0.into()),
            Type::Number(Variable::Known(kind)) => self.number_parameter(source, *kind),
            Type::Slice(element) => Value::Run(self.slice(source, element, Holder::Slice, is_written, at)?),
            Type::Vector(element) => Value::Run(self.slice(source, element, Holder::Vector, is_written, at)?),
            Type::Array(element, count) => {
                let run = self.slice(source, element, Holder::Array, is_written, at)?;
                self.function.assume([&run.length + -count, &-&run.length + *count].map(Condition::NotNegative));
                Value::Run(Run { length: (*count).into(), is_copied: true, ..run })
            }
            Type::Fields(..) => Value::Outer(source, of.clone(), is_mutable),
            Type::Number(_) | Type::Other(_) => {
                return stop(
                    at,
                    "a kernel takes numbers, and slices, arrays and structs of them; pass what it needs as those",
                );
            }
        };
        self.opened.insert(name, value.clone());
        Ok(value)
    }

    fn number_parameter(&mut self, source: Source, kind: Scalar) -> Value {
        let (number, is_size) = (self.function.parameters.len(), matches!(kind, Scalar::Usize | Scalar::Bool));
        self.function.parameters.push(Parameter { source, kind: ParameterKind::Number { kind, is_size } });
        let size = Poly::from(Symbol::Size(number));
        let op = match kind {
            Scalar::Usize => Op::Integer(size),
            Scalar::Bool => Op::Holds(&size + -1),
            _ => Op::Parameter(number),
        };
        Value::Number(Number { value: self.function.exprs.make(op, &[], kind), kind: Variable::Known(kind) })
    }

    fn slice(
        &mut self,
        source: Source,
        element: &Type,
        holder: Holder,
        is_written: bool,
        at: &dyn ToTokens,
    ) -> Lowered<Run> {
        let Some((bytes, _)) = layout(element).filter(|layout| (1..1 << 40).contains(&layout.0)) else {
            return stop(
                at,
                "the elements of a slice must be numbers, or arrays or structs of numbers; flatten this into one slice, as in `a[i * n + j]`",
            );
        };
        let number = self.function.parameters.len();
        let length = Poly::from(Symbol::Size(number));
        if holder == Holder::Number {
            self.function.assume([&length + -1, &-&length + 1].map(Condition::NotNegative));
        }
        let (name, mut leaves) = (source.place(), Vec::new());
        let first = self.leaves(element, Leaf { array: number, path: String::new(), shape: Vec::new() }, &mut leaves);
        if leaves.len() > MOST_LEAVES {
            return stop(
                at,
                format!("these elements pass the limit of {MOST_LEAVES} fields; pass those that the kernel needs"),
            );
        }
        let mut steps = Vec::new();
        for leaf in &leaves {
            let array = &mut self.function.arrays[leaf.array];
            let (step, span) =
                (bytes / array.element.bytes(), leaf.shape.iter().map(|(by, count)| by * (count - 1)).sum::<i64>());
            array.length = &(&(&length + -1) * step) + (span + 1);
            array.name = name.clone() + &leaf.path.replace("[0]", "");
            steps.push((leaf.array, step.into()));
        }
        let kind = ParameterKind::Slice(Slice { holder, is_written, bytes, leaves });
        self.function.parameters.push(Parameter { source, kind });
        Ok(Run { first: Box::new(first), steps, length, is_copied: false })
    }

    /// The first element's part that lies at `at`, whose `array` is the parameter's number for now.
    fn leaves(&mut self, of: &Type, at: Leaf, leaves: &mut Vec<Leaf>) -> Value {
        match of {
            Type::Number(kind @ Variable::Known(element)) => {
                let array = self.function.new_array("", *element, Storage::Input(at.array), 0.into());
                let shape = at.shape.iter().map(|(bytes, count)| (bytes / element.bytes(), *count)).collect();
                leaves.push(Leaf { array, shape, ..at });
                Value::Cell(Access { array, index: 0.into() }, *kind)
            }
            Type::Array(element, count) if *count > 0 => {
                let bytes = layout(element).map_or(0, |layout| layout.0);
                let inner = Leaf { path: at.path + "[0]", shape: [at.shape, vec![(bytes, *count)]].concat(), ..at };
                let first = self.leaves(element, inner, leaves);
                let step = |array: usize| (array, (bytes / self.function.arrays[array].element.bytes()).into());
                let steps = first.arrays().into_iter().map(step).collect();
                Value::Run(Run { first: Box::new(first), steps, length: (*count).into(), is_copied: true })
            }
            Type::Fields(fields, record) => {
                let mut member = |(name, field): &(String, Type)| {
                    (
                        name.clone(),
                        self.leaves(field, Leaf { path: format!("{}.{name}", at.path), ..at.clone() }, leaves),
                    )
                };
                Value::Fields(fields.iter().map(&mut member).collect(), record.clone())
            }
            _ => Value::List(Vec::new()),
        }
    }
}

/// An argument's type, and whether its name is `mut`.
pub fn argument_type(input: &FnArg) -> (syn::Type, bool) {
    match input {
        FnArg::Typed(typed) => ((*typed.ty).clone(), matches!(&*typed.pat, Pat::Ident(it) if it.mutability.is_some())),
        FnArg::Receiver(receiver) => {
            let text = spelling(syn::Receiver { attrs: Vec::new(), ..receiver.clone() });
            let written = match text.split_once("self:") {
                Some((_, written)) => written,
                None if !text.starts_with('&') => "Self",
                None if text.contains("mut ") => "&mut Self",
                None => "&Self",
            };
            (syn::parse_str(written).unwrap_or_else(|_| syn::parse_quote!(Self)), text.starts_with("mut "))
        }
    }
}

/// Empty if the argument is a pattern.
pub fn argument_name(input: &FnArg) -> String {
    let FnArg::Typed(typed) = input else { return "self".into() };
    if let Pat::Ident(named) = &*typed.pat { named.ident.unraw().to_string() } else { String::new() }
}

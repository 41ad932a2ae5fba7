//! What the tokens of a signature say about its arguments.

use crate::{INTEGERS, Kernel, mentions, spelling};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Error, FnArg, Pat, ReceiverKind, ReturnType, Safety, Type, parse_quote};

use crate::knobs::generics::generic_names;

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    Shared,
    Mutable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Unsigned,
    /// `bool` too.
    Integer,
    Float,
    Slice,
    Text,
    /// An owner with a length, such as a `Vec`.
    Collection,
    Other,
}

pub struct Parameter {
    pub name: Ident,
    pub declared: Type,
    pub passing: Passing,
    /// Behind the reference, if there is one.
    pub shape: Shape,
    /// Whether passing it by value leaves it as it was.
    is_copy: bool,
}

/// A number that is read from a call's arguments.
pub struct Measure {
    /// An argument or a generic constant.
    pub root: Ident,
    /// Fields and `.len()`.
    pub access: TokenStream,
    pub shape: Shape,
    /// Its name in records, if it tells cases apart.
    pub size_name: Option<String>,
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub measures: Vec<Measure>,
    pub returns: bool,
    pub is_unsafe: bool,
}

impl Signature {
    pub fn read(kernel: &Kernel) -> syn::Result<Self> {
        let sig = &kernel.function.sig;
        if let Some(word) = sig.constness {
            return Err(Error::new(word.span, "a kernel picks its variant at run time; remove `const`"));
        }
        if let Some(word) = sig.asyncness {
            return Err(Error::new(
                word.span,
                "an `async` function cannot be timed; tune a plain function that it calls",
            ));
        }
        if mentions(&sig.output, &|word| word == "impl") {
            let message = "each variant would return another type; name the type, or collect the result into a `Vec`";
            return Err(Error::new_spanned(&sig.output, message));
        }
        let mut parameters = sig.inputs.iter().map(Parameter::read).collect::<syn::Result<Vec<_>>>()?;
        parameters.iter_mut().for_each(|parameter| parameter.is_copy |= kernel.attribute.cuda.is_some());
        let returns = matches!(&sig.output, ReturnType::Type(_, returned) if spelling(returned) != "()");
        if !returns && parameters.iter().all(|it| it.passing != Passing::Mutable) && !kernel.attribute.cases.is_empty()
        {
            let message =
                "variants of this function cannot be checked; return its result, or write it to a `&mut` argument";
            return Err(Error::new(sig.ident.span(), message));
        }
        let measures = parameters.iter().filter_map(Parameter::size).collect();
        let signature = Self { parameters, measures, returns, is_unsafe: matches!(sig.safety, Safety::Unsafe(_)) };
        if kernel.attribute.c.is_some() {
            check_for_c(sig, &signature)?;
        }
        Ok(signature)
    }

    pub fn position(&self, name: &Ident) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name.unraw() == name.unraw())
    }
}

/// Reports what a kernel in C cannot take.
fn check_for_c(sig: &syn::Signature, signature: &Signature) -> syn::Result<()> {
    if !signature.is_unsafe {
        return Err(Error::new(
            sig.fn_token.span,
            "Rust cannot check what C does with its arguments; write `unsafe fn`",
        ));
    }
    if let Some((name, _)) = generic_names(&sig.generics).next() {
        return Err(Error::new(name.span(), "a C kernel cannot be generic; declare one function for each type"));
    }
    let is_rust_only = |shape| matches!(shape, Shape::Text | Shape::Collection);
    match signature.parameters.iter().find(|it| it.name == "self" || is_rust_only(it.shape)) {
        Some(parameter) => {
            let message = format!("C cannot take `{}`; pass a slice, a number or a `#[repr(C)]` type", parameter.name);
            Err(Error::new(parameter.name.span(), message))
        }
        None => Ok(()),
    }
}

impl Parameter {
    fn read(input: &FnArg) -> syn::Result<Self> {
        let (name, declared) = match input {
            FnArg::Receiver(receiver) => {
                let declared = match &receiver.kind {
                    ReceiverKind::Reference(_, _, mutability) => parse_quote!(&#mutability Self),
                    ReceiverKind::Typed(_, written) => (**written).clone(),
                    _ => parse_quote!(Self),
                };
                (Ident::new("self", receiver.self_token.span), declared)
            }
            FnArg::Typed(typed) => match &*typed.pat {
                Pat::Ident(named) if named.by_ref.is_none() && named.subpat.is_none() => {
                    (named.ident.clone(), (*typed.ty).clone())
                }
                pattern => {
                    let message = "a case gives arguments by name; name this one, and take it apart in the body";
                    return Err(Error::new_spanned(pattern, message));
                }
            },
        };
        let (passing, shape) = match &declared {
            Type::Reference(to) if to.mutability.is_some() => (Passing::Mutable, shape(&to.elem)),
            Type::Reference(to) => (Passing::Shared, shape(&to.elem)),
            Type::Ptr(pointer) if matches!(pointer.mutability, syn::PointerMutability::Mut(_)) => {
                let message =
                    format!("what `{name}` points to can be neither restored nor checked; take a `&mut` slice");
                return Err(Error::new_spanned(pointer, message));
            }
            other => (Passing::Value, shape(other)),
        };
        let is_copy = matches!(shape, Shape::Unsigned | Shape::Integer | Shape::Float);
        Ok(Self { name, declared, passing, shape, is_copy })
    }

    pub fn is_slice(&self) -> bool {
        self.shape == Shape::Slice
    }

    /// Whether it is a slice, a string, an array or a collection.
    pub fn has_elements(&self) -> bool {
        matches!(self.shape, Shape::Slice | Shape::Text | Shape::Collection)
            || matches!(self.referent(), Type::Array(_))
    }

    /// Its type behind the reference, if there is one.
    pub fn referent(&self) -> &Type {
        if let Type::Reference(to) = &self.declared { &to.elem } else { &self.declared }
    }

    /// Whether a call may change it or use it up, so that each call needs a copy.
    pub fn is_spent(&self) -> bool {
        self.passing == Passing::Mutable || (self.passing == Passing::Value && !self.is_copy)
    }

    fn size(&self) -> Option<Measure> {
        let (access, shape) = match self.shape {
            Shape::Unsigned | Shape::Integer if self.passing == Passing::Value => (quote!(), self.shape),
            Shape::Slice | Shape::Text | Shape::Collection => (quote!(.len()), Shape::Unsigned),
            _ => return None,
        };
        Some(Measure { root: self.name.clone(), access, shape, size_name: Some(self.name.unraw().to_string()) })
    }
}

fn shape(of: &Type) -> Shape {
    let last = match of {
        Type::Slice(_) => return Shape::Slice,
        Type::Path(path) => path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default(),
        _ => return Shape::Other,
    };
    match last.as_str() {
        name if INTEGERS.contains(&name) && name.starts_with('u') => Shape::Unsigned,
        name if INTEGERS.contains(&name) || name == "bool" => Shape::Integer,
        "f32" | "f64" => Shape::Float,
        "str" => Shape::Text,
        "Vec" | "String" | "VecDeque" | "HashMap" | "HashSet" | "BTreeMap" | "BTreeSet" => Shape::Collection,
        _ => Shape::Other,
    }
}

impl Measure {
    /// Its value, as an `i128` or an `f64`, where `root` stands for the argument.
    pub fn value(&self, root: impl ToTokens, runtime: &TokenStream) -> TokenStream {
        let access = &self.access;
        match self.shape {
            Shape::Float => quote!((#root as f64)),
            _ => quote!(#runtime::knobs::Whole::whole(&#root #access)),
        }
    }
}

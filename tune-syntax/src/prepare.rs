//! `prepare(Name = [a, b])`: the arguments that a type takes once, for many calls.

use syn::parse::{Parse, ParseStream};
use syn::{Error, FnArg, Ident, Signature, Token, Type, bracketed, parenthesized};

use crate::arguments::{argument_ident, argument_type};
use crate::suggestion;

const EXAMPLE: &str = "`prepare(Linear = [n, k, w])`";

#[derive(Clone)]
pub struct Prepare {
    pub name: Ident,
    names: Vec<Ident>,
    /// For each of those, its position in the signature and how it is kept.
    pub arguments: Vec<(usize, Kept)>,
}

/// How a prepared argument is kept, with its type or what that refers to.
#[derive(Clone)]
pub enum Kept {
    Value(Box<Type>),
    Referent(Box<Type>),
    /// Only these can be laid out anew.
    Elements(Box<Type>),
}

impl Prepare {
    pub(crate) fn parse(option: &Ident, input: ParseStream<'_>) -> syn::Result<Self> {
        let read = || {
            let (inner, list);
            parenthesized!(inner in input);
            let name = inner.parse()?;
            inner.parse::<Token![=]>()?;
            bracketed!(list in inner);
            let names = Vec::from_iter(list.parse_terminated(Ident::parse, Token![,])?);
            inner.parse::<Option<Token![,]>>()?;
            if names.is_empty() || !inner.is_empty() {
                return Err(Error::new(option.span(), ""));
            }
            Ok(Self { name, names, arguments: Vec::new() })
        };
        read().map_err(|error| {
            Error::new(
                error.span(),
                format!("`prepare` takes a new type's name and the arguments that it keeps, as in {EXAMPLE}"),
            )
        })
    }

    /// Finds its arguments in `signature`.
    pub(crate) fn resolve(&mut self, signature: &Signature) -> syn::Result<()> {
        let refusal = match signature.inputs.iter().map(argument_ident).collect::<Option<Vec<_>>>() {
            _ if signature.receiver().is_some() => {
                Err("`prepare` makes a type, which cannot stand in an `impl`; move the loops into a free function")
            }
            _ if signature.asyncness.is_some() => {
                Err("`prepare` is not for an `async` function; move the loops into a plain one")
            }
            known => known.ok_or("`prepare` passes the arguments on by name; name each, and take it apart with `let`"),
        };
        let known = refusal.map_err(|message| Error::new(self.name.span(), message))?;
        for (at, name) in self.names.iter().enumerate() {
            let refuse = |message: String| Error::new(name.span(), message);
            if self.names[..at].contains(name) {
                return Err(refuse(format!("`{name}` is given twice; remove one")));
            }
            let position = known.iter().position(|argument| argument == name).ok_or_else(|| {
                let words = Vec::from_iter(known.iter().map(ToString::to_string));
                let hint = suggestion(&name.to_string(), &Vec::from_iter(words.iter().map(String::as_str)));
                refuse(format!("`{}` has no argument `{name}`; {hint}", signature.ident))
            })?;
            let kept = kept(&signature.inputs[position])
                .map_err(|cause| refuse(format!("`{name}` {cause}; leave it to `run`")))?;
            self.arguments.push((position, kept));
        }
        Ok(())
    }

    /// Whether it keeps the argument at this position of the signature.
    pub fn has(&self, position: usize) -> bool {
        self.arguments.iter().any(|(own, _)| *own == position)
    }

    pub fn is_slice(&self, position: usize) -> bool {
        self.arguments.iter().any(|(own, kept)| *own == position && matches!(kept, Kept::Elements(_)))
    }
}

/// Without the groups that a macro puts around a type.
fn bare(ty: Type) -> Type {
    match ty {
        Type::Group(group) => bare(*group.elem),
        Type::Paren(group) => bare(*group.elem),
        other => other,
    }
}

fn kept(input: &FnArg) -> Result<Kept, &'static str> {
    match bare(argument_type(input)) {
        ty if crate::mentions(&ty, &|word| word == "impl" || word == "dyn") => {
            Err("has no one type that could be kept")
        }
        Type::Reference(reference) if reference.mutability.is_some() => {
            Err("may change in a call, so it cannot be prepared")
        }
        Type::Reference(reference) => Ok(match bare(*reference.elem) {
            Type::Slice(slice) => Kept::Elements(slice.elem),
            other => Kept::Referent(Box::new(other)),
        }),
        other => Ok(Kept::Value(Box::new(other))),
    }
}

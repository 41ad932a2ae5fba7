//! What keeps a loop kernel off the GPU, and what to write instead.

use quote::ToTokens;
use syn::visit::Visit;
use syn::{Error, Ident, ReturnType};
use tune_syntax::{Errors, Kernel, Surroundings};

use super::emit::is_approximate;
use super::lower::Body;
use crate::expr::Op;
use crate::ir::{Function, Parameter, ParameterKind};
use crate::normalise::Exactness;
use crate::scalar::Scalar;

fn refuse_at(tokens: impl ToTokens, reason: &str) -> Error {
    Error::new_spanned(tokens, format!("`gpu` cannot take this kernel: {reason}"))
}

pub fn refuse(syntax: &Kernel, reason: &str) -> Error {
    refuse_at(&syntax.function.sig.ident, reason)
}

/// The type of a number, or of a slice's elements.
pub fn element(function: &Function, parameter: &Parameter) -> Scalar {
    match &parameter.kind {
        ParameterKind::Number { kind, .. } => *kind,
        ParameterKind::Slice(slice) => function.arrays[slice.leaves[0].array].element,
    }
}

pub fn signature(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<()> {
    let (signature, mut errors) = (&syntax.function.sig, Errors::default());
    if signature.receiver().is_some() || surroundings.home.is_some() {
        errors.push(refuse(syntax, "it is in an `impl`; move the loops into a free function"));
    }
    if signature.generics.params.iter().any(|parameter| !matches!(parameter, syn::GenericParam::Lifetime(_))) {
        errors.push(refuse_at(&signature.generics, "it is generic; write a function for each instance"));
    }
    if let ReturnType::Type(_, returned) = &signature.output {
        errors.push(refuse_at(returned, "a launch returns before its results exist; write them to a `&mut` slice"));
    }
    errors.finish()
}

/// Finds the first use of a name.
struct Mention<'a>(&'a str, Option<Ident>);

impl Visit<'_> for Mention<'_> {
    fn visit_ident(&mut self, word: &Ident) {
        if word == self.0 {
            self.1.get_or_insert_with(|| word.clone());
        }
    }
}

/// At `word` in the body, or at the kernel's name if it is in a helper.
fn refuse_word(syntax: &Kernel, word: &str, reason: &str) -> Error {
    let mut mention = Mention(word, None);
    mention.visit_block(&syntax.function.block);
    refuse_at(mention.1.as_ref().unwrap_or(&syntax.function.sig.ident), reason)
}

/// The errors of `lower`, with what they are about.
pub fn prefixed(errors: Error) -> Error {
    let mut all = Errors::default();
    errors.into_iter().for_each(|error| all.push(refuse_at(error.to_compile_error(), &error.to_string())));
    all.finish().expect_err("an error has a message")
}

pub fn body(syntax: &Kernel, Body { function, obstacle, .. }: &Body, exactness: Exactness) -> syn::Result<()> {
    let mut errors = Errors::default();
    if let Some(obstacle) = obstacle {
        let remedy = "so nothing can prove it safe before the launch; write it in CUDA, with `cuda = \"file\"`";
        errors.push(refuse(syntax, &format!("{obstacle}, {remedy}")));
    }
    for array in function.arrays.iter().filter(|array| !array.length.is_fixed()) {
        let reason = format!("the length of `{}` is read from data; compute it from the sizes", array.name);
        errors.push(refuse_word(syntax, &array.name, &reason));
    }
    let approximate = function.exprs.all().iter().find_map(|node| match node.op {
        Op::Call(name) if node.kind.is_float() && is_approximate(name) => Some(name),
        _ => None,
    });
    let remedy = match exactness {
        Exactness::Relaxed | Exactness::Loose => None,
        Exactness::Deciding => Some("and floats decide an integer here; add `relaxed`"),
        Exactness::Exact => Some("so the results cannot be `exact`; remove that option"),
    };
    if let Some((name, remedy)) = approximate.zip(remedy) {
        errors.push(refuse_word(syntax, name, &format!("a GPU rounds `{name}` otherwise than the CPU does, {remedy}")));
    }
    errors.finish()
}

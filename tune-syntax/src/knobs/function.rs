//! A function with knobs, checked, and with the defaults that its constraints leave.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::cases;
use super::constraint::{Constraints, Point};
use super::signature::Signature;
use crate::{Kernel, Knob};

/// A function with `knobs(…)` or `c = "…"`.
pub struct KnobFunction {
    pub syntax: Kernel,
    pub signature: Signature,
    pub constraints: Constraints,
    /// Each point that is the first valid one for some arguments, in order. A call's default is the first that passes.
    pub defaults: Vec<Point>,
    /// Keeps the symbols of C variants apart from other packages'.
    pub package: String,
}

impl KnobFunction {
    /// `package` is the package's name and version.
    pub fn new(syntax: Kernel, package: String) -> syn::Result<Self> {
        let mut signature = Signature::read(&syntax)?;
        cases::check(&syntax, &signature)?;
        let constraints = Constraints::read(&syntax, &mut signature)?;
        let defaults = constraints.defaults()?;
        Ok(Self { syntax, signature, constraints, defaults, package })
    }

    pub fn knobs(&self) -> &[Knob] {
        self.syntax.attribute.knobs.as_deref().unwrap_or_default()
    }

    /// Whether the instruction set is a knob.
    pub fn is_for_cpu(&self) -> bool {
        self.syntax.attribute.cuda.is_none()
    }

    /// The knobs as items.
    pub fn items(&self, point: &Point) -> TokenStream {
        let items = self.declarations(point);
        quote!(#(#[allow(warnings)] #items)*)
    }

    pub fn declarations(&self, point: &Point) -> impl Iterator<Item = TokenStream> {
        self.knobs().iter().zip(point).map(|(knob, &position)| {
            let (name, value) = (knob.name.to_string().parse::<TokenStream>().ok(), knob.values.tokens(position));
            match &knob.constant {
                Some(declared) => quote!(const #name: #declared = #value;),
                None => quote!(type #name = #value;),
            }
        })
    }

    /// Tests a call's arguments. `None` if `point` suits them all.
    pub fn guard(&self, point: &Point, runtime: &impl ToTokens) -> Option<TokenStream> {
        let runtime = runtime.to_token_stream();
        let measures: Vec<_> = self.signature.measures.iter().map(|it| it.value(&it.root, &runtime)).collect();
        self.constraints.guard(point, &measures)
    }

    pub fn words(&self, title: &str, point: &Point) -> String {
        let settings =
            self.knobs().iter().zip(point).map(|(knob, &at)| format!("{} = {}", knob.name, knob.values.value(at)));
        let settings = settings.collect::<Vec<_>>().join(", ");
        if settings.is_empty() { title.to_owned() } else { format!("{title}: {settings}") }
    }
}

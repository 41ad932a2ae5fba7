//! The limit on calls that a narrower type serves. See `tune_runtime::knobs::Width`, where rustc decides what is one.
//!
//! A slice whose values no stress input can change rules a narrower type out. A `&mut` one counts only if the kernel
//! has no such argument that is read-only.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericArgument, PathArguments, Type};
use tune_space::Config;
use tune_syntax::{Knob, mentions};

use super::winner::Winner;
use crate::foreign::rust_type;
use crate::kernel::KnobKernel;
use tune_syntax::knobs::constraint::Point;
use tune_syntax::knobs::signature::{Parameter, Passing, Shape};
use tune_syntax::knobs::tokens::runtime;

/// A type knob whose value is not its first.
struct TypeChange<'a> {
    knob: &'a Knob,
    position: usize,
    /// A `require` names it, and so says which calls it suits.
    is_required: bool,
    /// Expressions for the `Width` of this value and of the first.
    own: TokenStream,
    first: TokenStream,
}

impl KnobKernel {
    fn type_changes<'a>(&'a self, point: &'a Point) -> impl Iterator<Item = TypeChange<'a>> {
        let knobs = self.knobs().iter().zip(point).enumerate();
        knobs.filter(|(_, (knob, position))| knob.constant.is_none() && **position > 0).map(
            |(number, (knob, &position))| {
                let [own, first] = [position, 0].map(|position| self.width(knob, position));
                TypeChange { knob, position, is_required: self.constraints.names(number), own, first }
            },
        )
    }

    fn width(&self, knob: &Knob, position: usize) -> TokenStream {
        let (runtime, is_foreign) = (runtime(), self.syntax.attribute.foreign_file().is_some());
        let ty = if is_foreign { rust_type(&knob.values.value(position)) } else { Some(knob.values.tokens(position)) };
        ty.map_or(quote!(#runtime::knobs::UnknownType.width()), |ty| quote!(#runtime::knobs::Type::<#ty>::NEW.width()))
    }

    /// Whether the calls that `config` serves may depend on the sizes that it was checked on.
    pub(super) fn may_limit_sizes(&self, config: &Config) -> bool {
        self.variant(config).is_ok_and(|variant| self.type_changes(&variant.point).any(|change| !change.is_required))
    }

    /// Tests that a call is no larger than the winner's types were checked on. `None` if it serves any call.
    pub(super) fn size_limit(&self, winner: &Winner) -> Option<TokenStream> {
        let (runtime, point) = (runtime(), self.variant(&winner.config).ok()?.point);
        let named = self.signature.measures.iter().filter_map(|measure| Some((measure, measure.size_name.as_ref()?)));
        let limit = |TypeChange { own, first, .. }| {
            let sizes = named.clone().map(|(measure, name)| {
                // Under `measure-command`, a record lacks the sizes that its case's text does not show.
                let Some(case) = winner.sizes.get(name).map(|&size| i128::from(size)) else { return quote!(false) };
                let checked = winner.checked_sizes.get(name).map_or(case, |&size| size.into());
                let size = measure.value(&measure.root, &runtime);
                quote!(#own.serves(#size, #case, #checked))
            });
            let tests = sizes.chain(self.signature.parameters.iter().filter_map(hides_no_size));
            quote!((#own.covers(#first) || (true #(&& #tests)*)))
        };
        let limits: Vec<_> = self.type_changes(&point).filter(|change| !change.is_required).map(limit).collect();
        (!limits.is_empty()).then(|| quote!(#(#limits)&&*))
    }

    /// Statements that tell the harness of a narrower type, and of one that [`Self::size_limit`] would never let run.
    pub(crate) fn narrowing_notes(&self, point: &Point) -> TokenStream {
        let note = quote!(::tune_runtime::knob_trial::notes);
        let notes = |TypeChange { knob, position, is_required, own, first }| {
            let unfit = self.signature.parameters.iter().filter_map(|parameter| {
                let (test, name, value) = (hides_no_size(parameter)?, &knob.name, knob.values.value(position));
                let reason = format!(
                    "`{name} = {value}` may be too narrow for a larger `{}`, whose size a call cannot tell; \
                     name `{name}` in a `require` that says which calls it suits",
                    parameter.name
                );
                Some(quote!(if !(#test) { #note::unfit(#reason); }))
            });
            quote! {
                if #own.is_narrower(#first) { #note::narrower_type(); }
                if !#is_required && !#own.covers(#first) { #note::limited_type(); #(#unfit)* }
            }
        };
        self.type_changes(point).map(notes).collect()
    }
}

/// Tests that an argument has no size but the one that dispatch measures. `None` if that is plain from its type.
fn hides_no_size(parameter: &Parameter) -> Option<TokenStream> {
    let (runtime, name) = (runtime(), &parameter.name);
    match (parameter.shape, parameter.referent()) {
        (Shape::Unsigned | Shape::Integer, _) if parameter.passing == Passing::Value => None,
        (Shape::Float | Shape::Text, _) => None,
        (_, Type::Slice(slice)) => Some(is_flat(&slice.elem)),
        (_, Type::Array(array)) => Some(is_flat(&array.elem)),
        (Shape::Collection, Type::Path(path)) => {
            let last = path.path.segments.last()?;
            let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
            // A hasher or an allocator may follow.
            let held = list.args.iter().take(if last.ident.to_string().ends_with("Map") { 2 } else { 1 });
            let tests = held.map(|held| if let GenericArgument::Type(ty) = held { is_flat(ty) } else { quote!(false) });
            Some(quote!(true #(&& #tests)*))
        }
        _ if parameter.passing == Passing::Value => Some(quote!(#runtime::knobs::is_sizeless(&#name))),
        _ => Some(quote!(#runtime::knobs::is_sizeless(&*#name))),
    }
}

/// Tests that an element of type `ty` has no length of its own.
fn is_flat(ty: &Type) -> TokenStream {
    let runtime = runtime();
    match ty {
        Type::Array(array) => is_flat(&array.elem),
        Type::Tuple(tuple) => {
            let tests = tuple.elems.iter().map(is_flat);
            quote!(true #(&& #tests)*)
        }
        _ if mentions(ty, &|word| word == "impl") => false.into_token_stream(),
        _ => quote!(#runtime::knobs::is_flat::<#ty>()),
    }
}

//! The type that `prepare(Name = […])` makes. Without generated code it keeps plain copies, and calls the kernel.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{GenericParam, Generics, Ident};
use tune_syntax::knobs::hide_arguments;
use tune_syntax::loops::{argument_ident, argument_type, generic_names};
use tune_syntax::{Kept, Kernel, Prepare};

use crate::dependency;
use crate::hook::Hook;

/// The generated code that reads panels.
#[derive(Default)]
pub struct PanelCode {
    pub modules: TokenStream,
    /// Statements that return the panels of the slice at `__position`, if it is to have any.
    pub layouts: TokenStream,
    /// Statements that return the kernel's result, if generated code serves the call.
    pub calls: TokenStream,
    /// The statement of a hook that counts those calls.
    start: Option<TokenStream>,
}

impl PanelCode {
    /// A run that is to be as written keeps plain copies, and the kernel's own hook then counts its calls.
    pub fn with_hook(self, hook: Option<&Hook>, observers: &TokenStream) -> Self {
        let Some(hook) = hook else { return self };
        let (is_plain, layouts) = (hook.is_plain_run(), &self.layouts);
        let start = Some(hook.start(observers.clone()));
        Self { layouts: quote!(if !#is_plain { #layouts }), start, ..self }
    }
}

struct Expansion<'a> {
    kernel: &'a Kernel,
    prepare: &'a Prepare,
    /// The runtime's module `prepared`.
    rt: TokenStream,
    /// Of all arguments.
    names: Vec<Ident>,
}

/// Nothing for a kernel without `prepare`.
pub fn expand(kernel: &Kernel, code: PanelCode) -> TokenStream {
    let (Some(prepare), runtime) = (&kernel.attribute.prepare, dependency::runtime()) else {
        return TokenStream::new();
    };
    let names = kernel.function.sig.inputs.iter().filter_map(argument_ident).collect();
    let items = Expansion { kernel, prepare, rt: quote!(#runtime::prepared), names }.items(code);
    let message = "`prepare` keeps a copy on the heap, which needs the `std` feature of `autotune`; turn that on";
    let error = quote_spanned!(prepare.name.span()=> ::core::compile_error!(#message););
    quote!(#runtime::if_std! { { #items } else { #error } })
}

impl Expansion<'_> {
    fn kept(&self) -> impl Iterator<Item = (&Ident, usize, &Kept)> {
        self.prepare.arguments.iter().map(|(position, kept)| (&self.names[*position], *position, kept))
    }

    /// The names of the prepared slices, and the types of their elements.
    fn slices(&self) -> (Vec<&Ident>, Vec<&syn::Type>) {
        self.kept()
            .filter_map(|(name, _, kept)| if let Kept::Elements(ty) = kept { Some((name, &**ty)) } else { None })
            .unzip()
    }

    /// The type has the kernel's parameters for types and constants, and its methods have the lifetimes.
    fn generics(&self) -> (Generics, Vec<GenericParam>) {
        let (mut generics, rt) = (self.kernel.function.sig.generics.clone(), &self.rt);
        let (lifetimes, others): (_, Vec<_>) =
            generics.params.into_iter().partition(|it| matches!(it, GenericParam::Lifetime(_)));
        generics.params = others.into_iter().collect();
        let bounds = self.kept().map(|(_, _, kept)| -> syn::WherePredicate {
            match kept {
                Kept::Referent(ty) => syn::parse_quote!(#ty: #rt::ToOwned<Owned: ::core::clone::Clone>),
                Kept::Value(ty) | Kept::Elements(ty) => syn::parse_quote!(#ty: ::core::clone::Clone),
            }
        });
        generics.make_where_clause().predicates.extend(bounds);
        (generics, lifetimes)
    }

    fn items(&self, PanelCode { modules, layouts, calls, start }: PanelCode) -> TokenStream {
        let (Self { rt, .. }, name, function) = (self, &self.prepare.name, &self.kernel.function);
        let ((generics, lifetimes), visibility) = (self.generics(), &function.vis);
        let (declared, given, bounds) = generics.split_for_impl();
        let types = self.kept().map(|(_, _, kept)| match kept {
            Kept::Value(ty) => ty.to_token_stream(),
            Kept::Referent(ty) => quote!(<#ty as #rt::ToOwned>::Owned),
            Kept::Elements(ty) => quote!(#rt::Slice<#ty>),
        });
        let markers = generics.type_params().map(|parameter| &parameter.ident);
        let list = Vec::from_iter(self.kept().map(|(name, ..)| format!("`{name}`"))).join(", ");
        let summary =
            format!("`{}` with {list} given once, and kept in the layout that suits its loops.", function.sig.ident);
        let (new, run) = (self.constructor(&lifetimes, layouts), self.run(&lifetimes, start, calls));
        quote! {
            #[doc = #summary]
            #[allow(clippy::type_complexity)]
            #visibility struct #name #declared (#rt::Sealed<(fn() -> Self, #(*const #markers),*), (#(#types,)*)>) #bounds;

            const _: () = {
                #modules
                #[allow(dead_code, clippy::too_many_arguments)]
                impl #declared #name #given #bounds { #new #run }

                impl #declared ::core::clone::Clone for #name #given #bounds {
                    fn clone(&self) -> Self { Self(::core::clone::Clone::clone(&self.0)) }
                }

                impl #declared ::core::fmt::Debug for #name #given #bounds {
                    fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        formatter.debug_struct(::core::stringify!(#name)).finish_non_exhaustive()
                    }
                }
            };
        }
    }

    fn parameter(&self, position: usize) -> TokenStream {
        let (name, ty) = (&self.names[position], argument_type(&self.kernel.function.sig.inputs[position]));
        quote!(#name: #ty)
    }

    fn constructor(&self, lifetimes: &[GenericParam], layouts: TokenStream) -> TokenStream {
        let (rt, visibility, (_, elements)) = (&self.rt, &self.kernel.function.vis, self.slices());
        let (parameters, panels) =
            (self.kept().map(|(_, at, _)| self.parameter(at)), Ident::new("panels", Span::mixed_site()));
        let (slices, positions): (Vec<_>, Vec<_>) =
            self.kept().filter(|it| self.prepare.is_slice(it.1)).map(|it| (it.0, it.1)).unzip();
        let values = self.kept().map(|(name, _, kept)| match kept {
            Kept::Referent(ty) => quote!(<#ty as #rt::ToOwned>::to_owned(#name)),
            _ => quote!(#name),
        });
        quote! {
            /// Copies the arguments that all calls share.
            #visibility fn new<#(#lifetimes),*>(#(#parameters),*) -> Self {
                let #panels = |__position: usize| -> ::core::option::Option<#rt::Panels<'static>> {
                    if true #(&& #rt::Slice::<#elements>::MAY_LAY_OUT)* { #layouts }
                    ::core::option::Option::None
                };
                let (#(#slices,)*) = (#(unsafe { #rt::Slice::new(#slices, #panels(#positions)) },)*);
                Self(unsafe { #rt::Sealed::new((#(#values,)*)) })
            }
        }
    }

    fn run(&self, lifetimes: &[GenericParam], start: Option<TokenStream>, calls: TokenStream) -> TokenStream {
        let (Self { rt, names, .. }, function, (slices, _)) = (self, &self.kernel.function, self.slices());
        let (visibility, syn::Signature { ident, safety, output, generics, .. }) = (&function.vis, &function.sig);
        let parameters = (0..names.len()).filter(|&position| !self.prepare.has(position)).map(|at| self.parameter(at));
        let shared = ["target_feature", "must_use", "track_caller"];
        let attributes = function.attrs.iter().filter(|it| shared.iter().any(|name| it.path().is_ident(name)));
        let kept = self.kept().map(|(name, ..)| name);
        let copies = self.kept().map(|(name, _, kept)| match kept {
            Kept::Value(ty) => quote!(let #name = <#ty as ::core::clone::Clone>::clone(#name);),
            Kept::Referent(ty) => quote!(let #name: &#ty = #rt::Borrow::borrow(#name);),
            Kept::Elements(_) => TokenStream::new(),
        });
        let (generics, summary) =
            (generic_names(generics), format!("Does what `{ident}` does, given the other arguments."));
        // The recorder only takes the lengths, and times reads of the memory.
        let start = start.map(|start| quote!(#(let #slices = unsafe { &*#slices };)* #start));
        let callee = hide_arguments(quote!(#ident::<#(#generics),*>), &function.sig);
        quote! {
            #[doc = #summary]
            ///
            /// # Safety
            /// As for that function.
            #(#attributes)*
            #[allow(unused_unsafe, clippy::unnecessary_safety_doc)]
            #visibility #safety fn run<#(#lifetimes),*>(&self, #(#parameters),*) #output {
                let (#(#kept,)*) = self.0.get();
                #(#copies)*
                if false #(|| #slices.is_in_panels())* {
                    #(#[allow(unused_variables)] let #slices = #slices.raw();)*
                    #start
                    #calls
                }
                #(let #slices = &*#slices.elements();)*
                unsafe { #callee(#(#names),*) }
            }
        }
    }
}

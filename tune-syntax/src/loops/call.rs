//! What stands at the start of a kernel's body, and hands the call to generated code.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::instance::Instance;
use crate::arguments::argument_ident;
use crate::{Kernel, Part};

/// See [`Probes::entry`](super::Probes::entry).
pub fn site(
    syntax: &Kernel,
    instance: &Instance,
    part: Part,
    runtime: &TokenStream,
    hide: &dyn Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    site_if(hide(instance.test(syntax, runtime)), syntax, instance, part, runtime)
}

/// See [`Probes::prepared_entries`](super::Probes::prepared_entries).
pub fn prepared_sites(
    syntax: &Kernel,
    instance: &Instance,
    runtime: &TokenStream,
    hide: &dyn Fn(TokenStream) -> TokenStream,
) -> [TokenStream; 2] {
    let (module, addresses) = (format_ident!("{}", Instance::module(instance.number, None)), instance.addresses());
    // Neither method has all arguments with their own types, but the type's parameters say which instance it is.
    let test = instance.test(syntax, runtime);
    let test = hide(if instance.is_generic {
        quote!({ #(let #addresses = ::core::ptr::null();)* #test })
    } else {
        quote!(true)
    });
    let kept = syntax.attribute.prepare.iter().flat_map(|prepare| &prepare.arguments);
    let kept = kept.filter_map(|(position, _)| argument_ident(&syntax.function.sig.inputs[*position]));
    let layout =
        quote!(if #test { return unsafe { #module::panels(__position, #((&raw const #kept).cast_mut().cast()),*) }; });
    [layout, site_if(test, syntax, instance, Part::Code, runtime)]
}

fn site_if(test: TokenStream, syntax: &Kernel, instance: &Instance, part: Part, runtime: &TokenStream) -> TokenStream {
    let (module, addresses) = (format_ident!("{}", Instance::module(instance.number, None)), instance.addresses());
    let arguments: Vec<_> = syntax.function.sig.inputs.iter().filter_map(argument_ident).collect();
    let addresses = addresses.iter().map(|address| hide_like(address, &test)).collect::<Vec<_>>();
    let call = quote!(#module::call((&raw mut __result).cast(), #(#addresses.cast_mut().cast()),*));
    // Generated code has done all that the body does with its arguments, dropping them included.
    let returned = match part {
        Part::Code => quote!(#runtime::entry::forget((#(#arguments,)*)); return unsafe { __result.assume_init() };),
        Part::Words => quote!(let _: ::core::mem::MaybeUninit<()> = __result; return __words;),
    };
    quote! {{
        #(let #addresses = &raw const #arguments;)*
        let mut __result = ::core::mem::MaybeUninit::uninit();
        if #test {
            if let ::core::option::Option::Some(__words) = unsafe { #call } {
                #returned
            }
        }
    }}
}

/// Rust for whether the function that is running is `instance`, at the start of its body.
pub fn is_running(
    syntax: &Kernel,
    instance: &Instance,
    runtime: &TokenStream,
    hide: &dyn Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let (arguments, test) =
        (syntax.function.sig.inputs.iter().filter_map(argument_ident), hide(instance.test(syntax, runtime)));
    let addresses = Vec::from_iter(instance.addresses().iter().map(|address| hide_like(address, &test)));
    quote!({ #(let #addresses = &raw const #arguments;)* #test })
}

/// `name` with the hygiene that the tokens of `sample` have.
fn hide_like(name: &proc_macro2::Ident, sample: &TokenStream) -> proc_macro2::Ident {
    let span = sample.clone().into_iter().next().map_or(name.span(), |token| token.span());
    proc_macro2::Ident::new(&name.to_string(), span)
}

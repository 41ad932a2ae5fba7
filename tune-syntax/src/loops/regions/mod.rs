//! Regions: the statements with loops in a body that cannot be lifted as a whole.
//!
//! A region is lifted as a kernel whose one argument is a closure of it. The body offers each such closure to the
//! function `__autotune_offer`. What that does depends on the items that stand before the body, which are defined here.

mod exits;
mod find;
mod order;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

pub use self::find::{Candidate, has_loops, with_regions};
pub use self::order::RegionOrder;
use super::Probe;

/// The variable that holds the number of the instance that is running. Any other instance has a greater one.
fn instance_variable() -> Ident {
    Ident::new("__autotune_instance", Span::mixed_site())
}

/// A statement, after those of a program, that leaves all regions as written if `condition` holds.
pub fn as_written_if(condition: TokenStream) -> TokenStream {
    let variable = instance_variable();
    quote!(let #variable = if #condition { usize::MAX } else { #variable };)
}

/// `done` stands at the end of each closure, and `offer` is the body of `__autotune_offer`.
///
/// No other code can make the value that a closure returns, so a `return` or a `?` that a macro hides does not compile.
fn items(instance: TokenStream, done: TokenStream, offer: TokenStream) -> TokenStream {
    let (variable, exits) = (instance_variable(), exits::items());
    quote! {
        #exits
        let #variable: usize = #instance;
        struct __AutotuneDone<__R> { _value: __R }
        #[inline(always)]
        fn __autotune_done<__R>(_value: __R) -> __AutotuneDone<__R> {
            #done
            __AutotuneDone { _value }
        }
        #[inline(always)]
        fn __autotune_offer<__R, __F: ::core::ops::FnMut() -> __AutotuneDone<__R>>(
            __instance: usize,
            __number: usize,
            __parent: usize,
            __line: usize,
            mut __closure: __F,
        ) -> ::core::option::Option<__R> {
            #offer
        }
    }
}

/// Statements for a body that is compiled for the lifter. `marker` is that of the kernel's probes.
fn probe_items(marker: &str) -> TokenStream {
    let [offered, ended] = [Probe::offer_marker(marker), Probe::end_marker(marker)].map(|name| format_ident!("{name}"));
    let (result, argument) = (format_ident!("{}", Probe::RESULT), format_ident!("{}", Probe::argument(0)));
    let offer = quote! {
        unsafe fn __probe<__R, __F: ::core::ops::FnMut() -> __AutotuneDone<__R>>(__place: *mut u8, __address: *mut u8) {
            let (#result, #argument) = (__place.cast::<__R>(), __address.cast::<__F>());
            unsafe { ::core::ptr::write(#result, (*#argument)()._value) };
        }
        unsafe extern "C" { fn #offered(_: *const (), _: usize, _: usize, _: usize); }
        unsafe { #offered(__probe::<__R, __F> as *const (), __number, __parent, __line) };
        ::core::option::Option::None
    };
    items(quote!(0), quote!(unsafe extern "C" { fn #ended(); } unsafe { #ended() };), offer)
}

/// Statements for a body whose one offered region is being measured.
fn trial_items() -> TokenStream {
    let offer = quote! {
        ::tune_runtime::trial::reach(&mut __closure, |__done| &__done._value);
        ::core::option::Option::None
    };
    items(quote!(0), quote!(), offer)
}

/// Statements for a program. `instance` gives the number of the one that is running.
///
/// Each of `served` is the number of an instance, that of a region, and the module with the code.
pub(crate) fn program_items(instance: TokenStream, served: &[(usize, usize, Ident)]) -> TokenStream {
    let arms = served
        .iter()
        .map(|(instance, number, module)| quote!((#instance, #number) => #module::call(__place, __address),));
    let offer = quote! {
        let mut __result = ::core::mem::MaybeUninit::<__R>::uninit();
        let (__place, __address) = ((&raw mut __result).cast(), (&raw mut __closure).cast());
        unsafe {
            match (__instance, __number) { #(#arms)* _ => ::core::option::Option::None }?;
            ::core::option::Option::Some(__result.assume_init())
        }
    };
    items(instance, quote!(), offer)
}

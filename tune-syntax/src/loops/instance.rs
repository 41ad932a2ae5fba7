//! The instances of a kernel that its cases name, and the Rust that calls one.
//!
//! Only rustc knows what the names mean. So an instance is a call: rustc compiles it for the lifter, and in the program
//! it tells whether the function that is running is that same one.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Expr, GenericParam, Generics, Type};

use crate::arguments::{argument_ident, argument_name, argument_type};
use crate::knobs::generics::all_names;
use crate::{Case, Home, Kernel, mentions, spelling, substitute};

/// The function through which the lifter sees an instance. It takes the address of the result and of each argument.
#[derive(Clone, Debug)]
pub struct Probe {
    pub symbol: String,
    /// The function that the kernel calls first, or a region last.
    pub marker: String,
    /// How many calls lead from the probe to that one, if the right function was called.
    pub depth: usize,
    /// The name of each argument.
    pub arguments: Vec<String>,
}

impl Probe {
    /// The variable that points to the result.
    pub const RESULT: &str = "__result";
    /// What the name of each marker starts with.
    pub const MARKER: &str = "__autotune_marker_";

    /// The variable that points to an argument.
    pub fn argument(position: usize) -> String {
        format!("__argument{position}")
    }

    /// The function that a kernel with this `marker` hands the probe of each region.
    pub fn offer_marker(marker: &str) -> String {
        format!("{marker}_offer")
    }

    pub(crate) fn end_marker(marker: &str) -> String {
        format!("{marker}_end")
    }

    /// The probe of one of its regions, which is the function `symbol`.
    pub fn of_region(&self, symbol: String) -> Self {
        Self { symbol, marker: Self::end_marker(&self.marker), depth: self.depth + 1, arguments: vec![String::new()] }
    }
}

#[derive(Clone)]
pub struct Instance {
    /// Its position among the kernel's.
    pub number: usize,
    /// Their positions in the attribute.
    pub cases: Vec<usize>,
    pub home: Home,
    /// Whether the kernel may have other instances than this.
    pub is_generic: bool,
    pub callee: TokenStream,
    /// For each argument whose type the path leaves open, a value of that type.
    pub samples: Vec<Option<TokenStream>>,
}

/// Makes a type fit to stand outside the scope of its lifetimes.
pub struct Elided;

impl VisitMut for Elided {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = syn::parse_quote!('_);
    }
}

/// The names of the type and constant parameters.
pub fn generic_names(generics: &Generics) -> impl Iterator<Item = &Ident> {
    generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    })
}

fn all_generics(kernel: &Kernel, home: &Home) -> Vec<String> {
    all_names(kernel, home).into_iter().map(|(name, _)| name).collect()
}

/// `tokens` outside the kernel, with each generic parameter as `case` gives it, or else left to inference.
fn instantiated(tokens: impl ToTokens, kernel: &Kernel, home: &Home, case: Option<&Case>) -> TokenStream {
    let generics = all_generics(kernel, home);
    substitute(tokens, &|word, starts_path| {
        let name = word.to_string();
        let value = match (case.and_then(|case| case.argument(&name)).map(|argument| &argument.value), home) {
            (_, Home::Impl { owner, .. }) if name == "Self" => {
                let mut owner = (**owner).clone();
                Elided.visit_type_mut(&mut owner);
                let owner = instantiated(owner, kernel, home, case);
                // A path that goes on with `{` or `(` cannot start with `<`.
                if starts_path { owner } else { return Some(turbofish(owner)) }
            }
            _ if !generics.contains(&name) => return None,
            (Some(value @ (Expr::Verbatim(_) | Expr::Lit(_))), _) => quote!(#value),
            (Some(value), _) => quote!({ #value }),
            (None, _) => quote!(_),
        };
        Some(if starts_path { quote!(<#value>) } else { value })
    })
}

/// A type as it can also stand in an expression.
fn turbofish(ty: TokenStream) -> TokenStream {
    struct Turbofish;
    impl VisitMut for Turbofish {
        fn visit_angle_bracketed_generic_arguments_mut(&mut self, list: &mut syn::AngleBracketedGenericArguments) {
            list.colon2_token.get_or_insert_default();
        }
    }
    let Ok(mut parsed) = syn::parse2::<Type>(ty.clone()) else { return ty };
    Turbofish.visit_type_mut(&mut parsed);
    parsed.into_token_stream()
}

/// The kernel's path within its own body.
fn own_path(kernel: &Kernel, home: &Home) -> TokenStream {
    let (name, generics) = (&kernel.function.sig.ident, generic_names(&kernel.function.sig.generics));
    let owner = match home {
        Home::Module => quote!(),
        Home::Impl { of_trait: None, .. } => quote!(Self::),
        Home::Impl { of_trait: Some(path), .. } => {
            let mut path = path.clone();
            Elided.visit_path_mut(&mut path);
            quote!(<Self as #path>::)
        }
        Home::Trait { name, generics } => {
            let generics = generic_names(generics);
            quote!(<Self as #name<#(#generics),*>>::)
        }
    };
    quote!(#owner #name::<#(#generics),*>)
}

/// `value` as an argument of the type `written` takes it.
pub fn borrowed(value: TokenStream, written: &Type) -> TokenStream {
    let Type::Reference(syn::TypeReference { mutability, elem, .. }) = written else { return value };
    if matches!(**elem, Type::Slice(_)) { quote!(&#mutability (#value)[..]) } else { quote!(&#mutability (#value)) }
}

impl Instance {
    /// One for each way in which the cases fill in the kernel's generic parameters.
    pub fn all(kernel: &Kernel, home: &Home) -> Result<Vec<Self>, String> {
        let (signature, cases) = (&kernel.function.sig, &kernel.attribute.cases);
        let refusal = match (&signature.constness, &signature.asyncness) {
            (Some(_), _) => Some("it is `const`, and generated code is picked at run time; remove that word"),
            (_, Some(_)) => Some("it is `async`; move the loops into a plain function"),
            _ if signature.inputs.iter().any(|input| argument_ident(input).is_none()) => {
                Some("one of its arguments is a pattern; give it a name, and take it apart with `let`")
            }
            _ if signature.receiver().is_some() && matches!(home, Home::Module) => {
                Some("a macro makes it, so the tuner cannot see its `impl`; write the `impl` out")
            }
            _ => None,
        };
        refusal.or(kernel.excess.as_deref()).map_or(Ok(()), |reason| Err(reason.to_owned()))?;
        let mut all = Vec::<Self>::new();
        for number in (0..cases.len()).map(Some).chain(cases.is_empty().then_some(None)) {
            let new = Self::new(kernel, home, number)?;
            match all.iter_mut().find(|known| known.key() == new.key()) {
                Some(known) => known.cases.extend(number),
                None => all.push(Self { number: all.len(), ..new }),
            }
        }
        Ok(all)
    }

    fn new(kernel: &Kernel, home: &Home, number: Option<usize>) -> Result<Self, String> {
        let (case, inputs) = (number.map(|number| &kernel.attribute.cases[number]), &kernel.function.sig.inputs);
        let given = |name: &str| case.and_then(|case| case.argument(name));
        let mut open = all_generics(kernel, home);
        open.retain(|name| given(name).is_none());
        let (mut samples, mut settled) = (Vec::new(), Vec::new());
        for input in inputs {
            let (written, name) = (argument_type(input), argument_name(input));
            let owner = if let Home::Impl { owner, .. } = home { Some(owner) } else { None };
            let parts = (&written, owner.filter(|_| mentions(&written, &|word| word == "Self")));
            let names = |name: &str| mentions(parts.0, &|word| word == name) || mentions(parts.1, &|word| word == name);
            let value = given(&name)
                .map(|argument| &argument.value)
                .filter(|_| names("impl") || open.iter().any(|name| names(name)));
            if matches!(value, Some(Expr::Closure(_))) {
                let reason = format!(
                    "the closure for `{name}` has a type that no call can have; pass a named function in the case and in the calls"
                );
                return Err(reason);
            }
            if value.is_none() && names("impl") {
                return Err(format!("only a case can say what type `{name}` has; add `{name} = …` to a `case(…)`"));
            }
            settled.extend(open.iter().filter(|name| value.is_some() && names(name)));
            samples.push(value.map(|value| borrowed(instantiated(value, kernel, home, case), &written)));
        }
        // One that no argument names may follow from the bounds of the others.
        let is_lacking = |name: &&String| {
            !settled.contains(name)
                && (settled.is_empty()
                    || inputs.iter().any(|input| mentions(argument_type(input), &|word| word == *name)))
        };
        if let Some(name) = open.iter().find(is_lacking) {
            let reason = format!(
                "a generic kernel is tuned for the instances that its cases name; add `{name} = …` to each `case(…)`"
            );
            return Err(reason);
        }
        let callee = instantiated(own_path(kernel, home), kernel, home, case);
        let is_generic = !all_generics(kernel, home).is_empty() || samples.iter().any(Option::is_some);
        Ok(Self { number: 0, cases: Vec::from_iter(number), home: home.clone(), is_generic, callee, samples })
    }

    /// Values that the same function makes are taken to have the same type.
    fn key(&self) -> Vec<String> {
        let makers = self.samples.iter().flatten().map(|sample| {
            spelling(sample)
                .trim_start_matches(['&', '('])
                .trim_start_matches("mut(")
                .split(['(', '!', '{'])
                .next()
                .map(str::to_owned)
        });
        makers.flatten().chain([spelling(&self.callee)]).collect()
    }

    /// `tokens` of a case, as they read outside the kernel.
    pub fn outside(&self, tokens: impl ToTokens, kernel: &Kernel, case: &Case) -> TokenStream {
        instantiated(tokens, kernel, &self.home, Some(case))
    }

    pub fn pointers(&self) -> Vec<Ident> {
        (0..self.samples.len()).map(|position| format_ident!("{}", Probe::argument(position))).collect()
    }

    /// The variables that hold the address of each argument.
    pub fn addresses(&self) -> Vec<Ident> {
        (0..self.samples.len()).map(|position| format_ident!("__address{position}")).collect()
    }

    /// Statements that bind `__callee`, and each of [`Self::pointers`] to its address with the argument's type.
    pub fn typed_pointers(&self) -> TokenStream {
        let (callee, pointers, addresses) = (&self.callee, self.pointers(), self.addresses());
        let samples =
            self.samples.iter().zip(&pointers).filter_map(|(sample, pointer)| Some((sample.as_ref()?, pointer)));
        let samples =
            samples.map(|(sample, pointer)| quote!(if false { ::core::ptr::write(#pointer, #sample); loop {} }));
        quote! {
            let __callee = #callee;
            #(let #pointers = #addresses.cast();)*
            if false { __callee(#(::core::ptr::read(#pointers)),*); loop {} }
            #(#samples)*
        }
    }

    /// The call, after [`Self::typed_pointers`].
    pub fn call(&self) -> TokenStream {
        let pointers = self.pointers();
        quote!(__callee(#(::core::ptr::read(#pointers)),*))
    }

    /// The name of the module with the generated code of an instance, or of one of its regions.
    pub fn module(number: usize, region: Option<usize>) -> String {
        format!("__autotune{number}{}", region.map(|region| format!("_{region}")).unwrap_or_default())
    }

    /// The name of the module that shows a recorder what lies in the arguments of an instance.
    pub fn observer(number: usize) -> String {
        format!("__autotune_observer{number}")
    }

    /// `identity` tells the kernel from all others of its crate.
    pub fn probe(&self, kernel: &Kernel, identity: &str) -> Probe {
        Probe {
            symbol: format!("__autotune_probe_{identity}_{}", self.number),
            marker: format!("{}{identity}", Probe::MARKER),
            depth: 2,
            arguments: kernel.function.sig.inputs.iter().map(argument_name).collect(),
        }
    }

    /// The item that defines `probe`.
    pub fn probe_item(&self, kernel: &Kernel, probe: &Probe) -> TokenStream {
        let (symbol, result) = (format_ident!("{}", probe.symbol), format_ident!("{}", Probe::RESULT));
        let (addresses, typed, call) = (self.addresses(), self.typed_pointers(), self.call());
        let features = kernel.function.attrs.iter().filter(|attribute| attribute.path().is_ident("target_feature"));
        quote! {
            #[unsafe(no_mangle)]
            #(#features)*
            unsafe fn #symbol(__place: *mut u8, #(#addresses: *mut u8),*) {
                unsafe {
                    #typed
                    let #result = __place.cast();
                    ::core::ptr::write(#result, #call);
                }
            }
        }
    }

    /// Rust for whether the kernel that is running is this instance. [`Self::addresses`] point to its own arguments.
    ///
    /// It compares the types of two function items, which say all their generic arguments.
    pub fn test(&self, kernel: &Kernel, runtime: &TokenStream) -> TokenStream {
        let (own, addresses, typed) = (own_path(kernel, &self.home), self.addresses(), self.typed_pointers());
        if matches!(self.home, Home::Module)
            && spelling(&own) == spelling(&self.callee)
            && self.samples.iter().all(Option::is_none)
        {
            return quote!(true);
        }
        quote! {
            unsafe {
                let __own = #own;
                if false { __own(#(::core::ptr::read(#addresses)),*); loop {} }
                #(let #addresses = ::core::ptr::null_mut::<u8>();)*
                #typed
                #runtime::types::are_alike(&__own, &__callee)
            }
        }
    }
}

//! Adds to a file of kernels the code that calls each case, tuned and as written.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Block, FnArg, ImplItem, Item, Signature, Type};
use tune_core::Record;
use tune_syntax::{Case, Kernel, substitute};

/// A case whose body takes longer than this when optimised is checked with one of its sizes cut down.
const MAX_SECONDS: f64 = 0.003;
const CUT_SIZE: usize = 37;
const OPENING: &str = "#[autotune(";

/// A function in the rewritten file that checks one case, with that case's record.
pub struct Check<'a> {
    pub name: String,
    pub record: &'a Record,
}

#[derive(Default)]
pub struct Rewriter<'a> {
    /// By the name of each kernel of this file.
    pub records: BTreeMap<&'a str, Vec<&'a Record>>,
    pub checks: Vec<Check<'a>>,
    /// What replaces each [`OPENING`], in order.
    openings: Vec<String>,
}

impl Rewriter<'_> {
    pub fn file(&mut self, text: &str) -> String {
        let (items, mut added) = (syn::parse_file(text).unwrap().items, TokenStream::new());
        for item in &items {
            match item {
                Item::Fn(it) => added.extend(self.kernel(&it.attrs, &it.sig, &it.block, None)),
                Item::Impl(block) => {
                    for member in &block.items {
                        if let ImplItem::Fn(it) = member {
                            added.extend(self.kernel(&it.attrs, &it.sig, &it.block, Some(&block.self_ty)));
                        }
                    }
                }
                Item::Struct(syn::ItemStruct { ident, fields, .. }) => {
                    let fields: Vec<_> = fields.members().collect();
                    added.extend(quote! {
                        impl crate::Data for #ident {
                            fn made_up(state: &mut u32) -> Self { Self { #(#fields: crate::Data::made_up(state)),* } }
                            fn changed(&self, change: &mut dyn FnMut(crate::Number) -> f64) -> Self {
                                Self { #(#fields: crate::Data::changed(&self.#fields, change)),* }
                            }
                        }
                    });
                }
                _ => {}
            }
        }
        // The rest of the text stays as it is, since printing it anew could change a kernel's tokens.
        let openings = [String::new()].into_iter().chain(std::mem::take(&mut self.openings));
        openings.zip(text.split(OPENING)).map(|(opening, rest)| opening + rest).chain([added.to_string()]).collect()
    }

    /// Makes the attribute ask for the body as written and for the schedule, neither of which is part of a key.
    fn kernel(&mut self, attributes: &[Attribute], sig: &Signature, body: &Block, owner: Option<&Type>) -> TokenStream {
        let Some(attribute) = attributes.iter().find(|it| it.path().is_ident("autotune")) else { return quote!() };
        let Some(records) = self.records.get(&*sig.ident.to_string()).cloned() else {
            // The release could not tune this kernel, which would stop a frozen build.
            self.openings.push("#[cfg_attr(any(), ".into());
            return quote!();
        };
        let options = attribute.meta.require_list().unwrap().tokens.clone();
        let asked = Kernel::parse(options, quote!(#sig #body)).unwrap().attribute;
        let name = &sig.ident;
        let plain = asked.original.clone().unwrap_or(format_ident!("{name}_plain"));
        let schedule = asked.schedule.clone().unwrap_or(format_ident!("{name}_schedule"));
        let original = asked.original.is_none().then(|| quote!(original = #plain,));
        let words = asked.schedule.is_none().then(|| quote!(schedule = #schedule,));
        self.openings.push(format!("{OPENING}{}", quote!(#original #words)));

        let mut functions = TokenStream::new();
        for (number, case) in asked.cases.iter().enumerate() {
            let record = records.iter().find(|record| record.key.case.split(" #").next() == Some(&case.key()));
            let record = *record.unwrap_or_else(|| panic!("`{name}` has no released record for `{}`", case.key()));
            let check = format_ident!("check_{name}_{number}");
            let body = calls(sig, owner, case, record, [name, &plain, &schedule]);
            functions.extend(quote!(pub fn #check() -> (&'static str, Result<(), String>) { #body }));
            self.checks.push(Check { name: check.to_string(), record });
        }
        functions
    }
}

/// Statements that give the schedule of `case`, and the verdict on its results.
fn calls(sig: &Signature, owner: Option<&Type>, case: &Case, record: &Record, names: [&syn::Ident; 3]) -> TokenStream {
    let given = |name: &dyn ToString| case.argument(&name.to_string()).map(|argument| &argument.value);
    let constants = sig.generics.const_params().map(|parameter| &parameter.ident);
    let generics: Vec<_> = sig.generics.type_params().map(|parameter| &parameter.ident).chain(constants).collect();
    let instance = |tokens: &dyn ToTokens| {
        substitute(tokens, &|word, _| generics.contains(&word).then(|| given(word).to_token_stream()))
    };

    // Data that a case computes, such as a dominant matrix, has its property only at the case's sizes.
    let is_literal = case.arguments.iter().all(|argument| matches!(argument.value, syn::Expr::Lit(_)));
    let may_cut = is_literal && record.baseline_seconds.is_none_or(|seconds| seconds > MAX_SECONDS);
    let (mut types, mut values, mut passed, mut cut) = (Vec::new(), Vec::new(), Vec::new(), None);
    for (position, input) in sig.inputs.iter().enumerate() {
        let (name, written): (_, Type) = match input {
            FnArg::Typed(typed) => (typed.pat.to_token_stream().to_string().replace("mut ", ""), (*typed.ty).clone()),
            FnArg::Receiver(_) => ("self".to_owned(), syn::parse_quote!(&mut #owner)),
        };
        let (position, size) = (syn::Index::from(position), record.sizes.get(&name).map_or(0, |&size| size as usize));
        let (owned, borrow) =
            if let Type::Reference(to) = &written { (&*to.elem, quote!(&mut)) } else { (&written, quote!()) };
        let owned =
            if let Type::Slice(syn::TypeSlice { elem, .. }) = owned { quote!(Vec<#elem>) } else { quote!(#owned) };
        let made_up = match owned.to_string().starts_with("Vec <") {
            true => quote!(crate::made_up_vector(#size, &mut state)),
            false => quote!(crate::Data::made_up(&mut state)),
        };
        if owned.to_string() == "usize" && size > CUT_SIZE && may_cut {
            cut.get_or_insert(quote!(arguments.#position = #CUT_SIZE;));
        }
        values.push(given(&name).map_or(made_up, ToTokens::to_token_stream));
        passed.push(quote!(#borrow arguments.#position));
        types.push(instance(&owned));
    }
    let generics = instance(&quote!(#(#generics),*));
    let owner = owner.map(|owner| quote!(#owner::));
    let [tuned, plain, schedule] = names.map(|name| quote!(unsafe { #owner #name::<#generics>(#(#passed),*) }));
    quote! {
        let mut state = 0;
        let mut arguments: (#(#types,)*) = (#(#values,)*);
        let schedule = #schedule;
        #cut
        (schedule, crate::compare(&arguments, |arguments| #tuned, |arguments| #plain))
    }
}

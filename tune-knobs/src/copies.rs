//! A loop kernel without a schedule, as a knob kernel whose variants are its body at each instruction set.

use quote::quote;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use tune_base::Config;
use tune_syntax::Kernel;

use crate::KnobKernel;

/// The one knob of such a kernel, which tells its records from schedules.
const KNOB: &str = "__AS_WRITTEN";
/// These declare nothing, so a body that calls them means the same however often it is written out.
#[rustfmt::skip]
const MACROS: [&str; 16] = [
    "assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne", "panic", "unreachable",
    "cfg", "matches", "vec", "format", "write", "writeln", "println", "eprintln",
];
const ATTRIBUTES: [&str; 6] = ["doc", "inline", "must_use", "allow", "expect", "cfg"];

/// Whether copies of a function would differ from it, as each would have a static of its own.
#[derive(Default)]
struct IsUnique(bool);

impl Visit<'_> for IsUnique {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(_) | syn::Item::Fn(_) => visit::visit_item(self, item),
            _ => self.0 = true,
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        let tokens = &call.tokens;
        let arguments =
            arguments.map(Vec::from_iter).or_else(|_| syn::parse2(quote!([#tokens])).map(|repeat| vec![repeat]));
        self.0 |= !MACROS.iter().any(|name| call.path.is_ident(name)) || arguments.is_err();
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.0 |= !ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name));
    }
}

/// Whether `config` is one of [`KnobKernel::copies`].
pub fn is_copy(config: &Config) -> bool {
    config.contains_key(KNOB)
}

impl KnobKernel {
    /// `None` if the body cannot be copied, or its cases do not give all that measuring it takes.
    pub fn copies(loops: &Kernel) -> Option<Self> {
        let (mut syntax, mut is_unique) = (loops.clone(), IsUnique::default());
        is_unique.visit_block(&syntax.function.block);
        syntax.function.attrs.iter().for_each(|attribute| is_unique.visit_attribute(attribute));
        if is_unique.0 || syntax.attribute.parallel.is_some() || syntax.attribute.gpu.is_some() {
            return None;
        }
        let knob = quote::format_ident!("{KNOB}");
        syntax.attribute.knobs = Kernel::parse(
            quote!(knobs(#knob = [true])),
            quote!(
                fn copied() {}
            ),
        )
        .ok()?
        .attribute
        .knobs;
        Self::new(syntax, String::new()).ok()
    }
}

#[test]
fn only_a_body_that_declares_nothing_is_copied() {
    let is_copied = |body: &str| {
        let function = format!("fn f(n: u32) -> u32 {{ {body} n }}").parse().unwrap();
        KnobKernel::copies(&Kernel::parse(quote!(case(n = 1)), function).unwrap()).is_some()
    };
    let plain = ["", "assert!(n != 0, \"{n} is zero!\");", "const A: u32 = 1; fn g() {}", "let v = vec![0; 3];"];
    assert_eq!(plain.map(is_copied), [true; 4]);
    let unique = [
        "static A: u8 = 0;",
        "fn g() { static A: u8 = 0; }",
        "count!();",
        "assert!(count!());",
        "vec![{ static A: u8 = 0; }];",
    ];
    assert_eq!(unique.map(is_copied), [false; 5]);
}

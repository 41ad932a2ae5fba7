//! A loop kernel without a schedule, as a knob kernel whose variants are its body at each instruction set.

use crate::KnobValue;
use crate::{Kernel, Knob, Values};
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::{parse_quote, visit};

use crate::knobs::function::KnobFunction;

/// The one knob of a function from [`KnobFunction::copies`], which tells its records from schedules.
pub const COPY_KNOB: &str = "__AS_WRITTEN";
/// These macros declare nothing, so a body that calls them means the same however often it is written out.
#[rustfmt::skip]
const MACROS: [&str; 16] = [
    "assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne", "panic", "unreachable",
    "cfg", "matches", "vec", "format", "write", "writeln", "println", "eprintln",
];
const ATTRIBUTES: [&str; 6] = ["doc", "inline", "must_use", "allow", "expect", "cfg"];

/// Finds whether copies of a function would differ from it, as each would have a static of its own.
#[derive(Default)]
struct CopyCheck {
    is_unique: bool,
}

impl Visit<'_> for CopyCheck {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Const(_) | syn::Item::Fn(_) => visit::visit_item(self, item),
            _ => self.is_unique = true,
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated);
        let tokens = &call.tokens;
        let arguments =
            arguments.map(Vec::from_iter).or_else(|_| syn::parse2(quote!([#tokens])).map(|repeat| vec![repeat]));
        self.is_unique |= !MACROS.iter().any(|name| call.path.is_ident(name)) || arguments.is_err();
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        self.is_unique |= !ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name));
    }
}

impl KnobFunction {
    /// `None` if the body cannot be copied, or its cases do not give all that measuring it takes.
    pub fn copies(loops: &Kernel) -> Option<Self> {
        let (mut syntax, mut check) = (loops.clone(), CopyCheck::default());
        check.visit_block(&syntax.function.block);
        syntax.function.attrs.iter().for_each(|attribute| check.visit_attribute(attribute));
        if check.is_unique || syntax.attribute.parallel.is_some() || syntax.attribute.gpu.is_some() {
            return None;
        }
        let values = Values::Listed(vec![(KnobValue::Flag(true), quote!(true))]);
        syntax.attribute.knobs =
            Some(vec![Knob { name: format_ident!("{COPY_KNOB}"), constant: Some(parse_quote!(bool)), values }]);
        Self::new(syntax, String::new()).ok()
    }
}

#[test]
fn only_a_body_that_declares_nothing_is_copied() {
    let is_copied = |body: &str| {
        let function = format!("fn f(n: u32) -> u32 {{ {body} n }}").parse().unwrap();
        KnobFunction::copies(&Kernel::parse(quote!(case(n = 1)), function).unwrap()).is_some()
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

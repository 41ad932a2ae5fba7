//! The code that makes a copy of the user's crate into a library for measuring. See `tune_runtime::knob_trial`.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Expr, Type};
use tune_base::OWN_HARNESS;
use tune_space::Config;
use tune_syntax::{Case, Home, substitute};

use crate::kernel::KnobKernel;
use tune_syntax::knobs::generics::{generic_names, outer_names};
use tune_syntax::knobs::signature::{Measure, Parameter, Passing, Shape};
use tune_syntax::knobs::tokens::{HOST_FUNCTION, runtime, text};

/// A set of variables, with one for each argument.
#[derive(Clone, Copy, Debug, PartialEq)]
enum VariableSet {
    /// As the case gives them.
    Input,
    /// The range of each slice that the kernel gets.
    Kept,
    /// Copies for the default and for a variant, which are then compared.
    Expected,
    Found,
    /// Copies that the default's result may keep borrowed.
    Held,
    /// Copies for a timed call.
    Timed,
}

fn variable(set: VariableSet, number: usize) -> Ident {
    format_ident!("__{}{number}", format!("{set:?}").to_lowercase())
}

/// One case's function.
struct CaseCode<'a> {
    kernel: &'a KnobKernel,
    home: &'a Home,
    case: &'a Case,
}

/// A result that is compared: its name for people, its value after the default and its value after the variant.
struct ComparedResult {
    what: String,
    expected: TokenStream,
    found: TokenStream,
    is_slice: bool,
    is_returned: bool,
}

impl KnobKernel {
    /// Two blocks for the macro: items that go in front of the body, and the dispatch among `configs`.
    pub fn trial_source(&self, home: &Home, configs: &[Config]) -> Result<String, String> {
        let items = text(self.trial_items(home, configs.len(), quote!()));
        Ok(format!("{{ {items} }}\n{{ {} }}\n", self.trial_dispatch(home, configs)?))
    }

    /// The harness for this many `variants`, with `helpers` in its sight.
    pub(crate) fn trial_items(&self, home: &Home, variants: usize, helpers: TokenStream) -> TokenStream {
        let cases = self.syntax.attribute.cases.iter().map(|case| CaseCode { kernel: self, home, case }.statements());
        let (numbers, serve) = (0..variants, format_ident!("{OWN_HARNESS}"));
        let symbols = numbers.clone().map(|number| format!("variant{number}"));
        quote! {
            const _: () = {
                use ::core::hint::black_box as __opaque;
                use ::core::option::Option as __Option;
                use ::tune_runtime::knob_trial as __trial;
                use ::tune_runtime::knob_trial::abilities::{
                    Clones as _, Compares as _, Converts as _, Extends as _, Fills as _, HoldsFloats as _,
                    Probe as __Probe, Shows as _, Unable as _,
                };
                mod autotune { pub use ::tune_runtime::inputs::random; }
                #helpers
                static __CASES: &[fn(&mut __trial::Session)] = &[#(|__session| { #cases }),*];
                #(const _: () = { #[unsafe(export_name = #symbols)] static NUMBER: usize = #numbers; };)*
                #[unsafe(no_mangle)]
                unsafe extern "C" fn #serve(__text: *const u8, __length: &mut usize, __variant: __Option<&usize>) -> *const u8 {
                    unsafe { __trial::serve(__CASES, __text, __length, __variant) }
                }
            };
        }
    }
}

impl CaseCode<'_> {
    fn parameters(&self) -> impl Iterator<Item = (usize, &Parameter)> {
        self.kernel.signature.parameters.iter().enumerate()
    }

    /// `tokens` without generic parameters or `Self`, which an item in the body cannot see.
    fn concrete(&self, tokens: impl ToTokens) -> TokenStream {
        let owner = match self.home {
            Home::Impl { owner, .. } => {
                let mut owner = (**owner).clone();
                InExpression.visit_type_mut(&mut owner);
                Some(owner)
            }
            _ => None,
        };
        let with_owner = substitute(tokens, &|word, starts_path| match owner.as_ref().filter(|_| word == "Self")? {
            owner if starts_path && !matches!(owner, Type::Path(_)) => Some(quote!(<#owner>)),
            owner => Some(quote!(#owner)),
        });
        let is_outer = |word: &Ident| outer_names(self.home).any(|(name, _)| name == word);
        substitute(self.kernel.instantiate(with_owner, self.case), &|word, _| is_outer(word).then(|| quote!(_)))
    }

    fn function(&self) -> TokenStream {
        if !self.kernel.is_for_cpu() {
            return format_ident!("{}", HOST_FUNCTION).into_token_stream();
        }
        let (name, turbofish) = (&self.kernel.syntax.function.sig.ident, self.kernel.turbofish(self.case));
        let owner = match self.home {
            Home::Module => quote!(),
            Home::Impl { of_trait: None, .. } => quote!(<Self>::),
            Home::Impl { of_trait: Some(path), .. } => {
                let mut path = path.clone();
                InExpression.visit_path_mut(&mut path);
                quote!(<Self as #path>::)
            }
            Home::Trait { name, generics } => {
                let owner = if self.case.argument("Self").is_some() { quote!(Self) } else { quote!(_) };
                let arguments = generic_names(generics).map(|(name, _)| name);
                quote!(<#owner as #name<#(#arguments),*>>::)
            }
        };
        let owner = self.concrete(owner);
        quote!(#owner #name::<#turbofish>)
    }

    /// Calls the kernel with the variables of `set` for the arguments that it spends, and the inputs for the others.
    fn call(&self, set: VariableSet) -> TokenStream {
        let arguments = self.parameters().map(|(number, parameter)| {
            let variable = variable(if parameter.is_spent() { set } else { VariableSet::Input }, number);
            let kept = self::variable(VariableSet::Kept, number);
            let passed = parameter.passed(&variable, quote!(#kept));
            match parameter.passing {
                Passing::Value if parameter.is_spent() && set == VariableSet::Timed => {
                    quote!(__opaque(#variable.take().unwrap()))
                }
                Passing::Mutable if set == VariableSet::Timed && parameter.is_slice() => {
                    quote!(__opaque(&mut (*#variable)[#kept]))
                }
                Passing::Mutable if set == VariableSet::Timed && parameter.shape != Shape::Text => {
                    quote!(&mut *__opaque(&mut *#variable))
                }
                // The call may yet coerce these, which it could not do to what `black_box` returns.
                Passing::Shared if !matches!(parameter.shape, Shape::Slice | Shape::Text) => {
                    quote!(&*__opaque(#passed))
                }
                _ if set == VariableSet::Timed => quote!(__opaque(#passed)),
                _ => passed,
            }
        });
        let function = self.function();
        quote!(unsafe { #function(#(#arguments),*) })
    }

    /// Binds `set` to fresh copies of what a call spends.
    fn copies(&self, set: VariableSet) -> TokenStream {
        let copy = |(number, parameter): (usize, &Parameter)| {
            let (input, copy, name) = (variable(VariableSet::Input, number), variable(set, number), &parameter.name);
            let reason = format!(
                "`{name}` cannot be cloned, so it cannot be restored between calls; implement `Clone` for its type"
            );
            quote!(let __Option::Some(mut #copy) = (&__Probe(&#input)).try_clone() else { return __session.refuse(#reason) };)
        };
        self.parameters().filter(|(_, parameter)| parameter.is_spent()).map(copy).collect()
    }

    /// Whether the result may keep a `&mut` argument borrowed, so that another call must give that one's value.
    fn may_return_borrowed(&self) -> bool {
        tune_syntax::spelling(&self.kernel.syntax.function.sig.output).contains(['&', '\''])
            && self.parameters().any(|(_, parameter)| parameter.passing == Passing::Mutable)
    }

    /// The return value, then each `&mut` argument.
    fn outputs(&self) -> Vec<ComparedResult> {
        let (expected, found) = (quote!(__expected), quote!(__found));
        let returned =
            ComparedResult { what: "the return value".into(), expected, found, is_slice: false, is_returned: true };
        let written = self.parameters().filter(|(_, it)| it.passing == Passing::Mutable).map(|(number, parameter)| {
            let [expected, found] =
                [VariableSet::Expected, VariableSet::Found].map(|set| variable(set, number).into_token_stream());
            ComparedResult {
                what: format!("`{}`", parameter.name),
                expected,
                found,
                is_slice: parameter.is_slice(),
                is_returned: false,
            }
        });
        self.kernel.signature.returns.then_some(returned).into_iter().chain(written).collect()
    }

    /// Statements that end the case if a result cannot be compared, and statements that give `__verdict`.
    fn comparison(&self) -> (TokenStream, TokenStream) {
        let (attribute, outputs) = (&self.kernel.syntax.attribute, self.outputs());
        let views = |output: &ComparedResult| {
            [&output.expected, &output.found]
                .map(|value| if output.is_slice { quote!(&#value[..]) } else { quote!(&#value) })
        };
        if let Some(check) = &attribute.check {
            let (expected, found): (Vec<_>, Vec<_>) = outputs.iter().map(views).map(|[a, b]| (a, b)).unzip();
            let arguments = match &outputs[..] {
                [ComparedResult { expected, found, .. }] => quote!(&#expected, &#found),
                _ => quote!((#(#expected),*), (#(#found),*)),
            };
            let (reason, check) =
                (format!("`{}` rejects its results", tune_syntax::spelling(check)), self.concrete(check));
            return (quote!(), quote!(let __verdict = #check(#arguments).then_some(()).ok_or_else(|| #reason.into());));
        }
        let tolerance = match (attribute.exact, attribute.tolerance) {
            (true, _) => quote!(Exact),
            (_, Some(tolerance)) => quote!(Given(#tolerance)),
            (_, None) => quote!(Default),
        };
        let mut vetting = TokenStream::new();
        let mut verdict = quote! {
            let __judge = __session.judge(__trial::Tolerance::#tolerance);
            let __verdict = ::core::result::Result::Ok(());
        };
        for output in &outputs {
            let (what, [expected, found]) = (&output.what, views(output));
            let reason =
                format!("{what} cannot be compared; implement `PartialEq` for its type, or add `check = function`");
            vetting.extend(quote! {
                if (&__Probe(#expected)).try_equals(#expected).is_none() { return __session.refuse(#reason); }
            });
            verdict.extend(quote! {
                let __verdict = __verdict.and_then(|()| __judge.compare(
                    #what,
                    (&__Probe(#expected)).try_equals(#found),
                    (&__Probe(#expected)).try_floats().zip((&__Probe(#found)).try_floats()),
                    || (&__Probe(#expected)).try_show().zip((&__Probe(#found)).try_show()),
                ));
            });
            // The return value may borrow the arguments that are compared next.
            if output.is_returned {
                verdict.extend(quote!(::core::mem::drop(__found);));
            }
        }
        (vetting, verdict)
    }

    /// Times rounds of calls, whose copies are made before the clock starts and dropped after it stops.
    fn timing(&self) -> TokenStream {
        if !self.kernel.is_for_cpu() {
            // The call times itself on the GPU, and leaves the inputs as they are.
            let call = self.call(VariableSet::Input);
            return quote!(#call; __session.checked(::core::result::Result::Ok(())););
        }
        let spent: Vec<_> = self.parameters().filter(|(_, parameter)| parameter.is_spent()).collect();
        let names = spent.iter().map(|&(number, _)| variable(VariableSet::Timed, number));
        let values = spent.iter().map(|&(number, parameter)| {
            let copy = variable(VariableSet::Timed, number);
            if parameter.passing == Passing::Value { quote!(__Option::Some(#copy)) } else { quote!(#copy) }
        });
        let (copies, call) = (self.copies(VariableSet::Timed), self.call(VariableSet::Timed));
        quote! {
            while let __Option::Some(__calls) = __session.round() {
                let mut __copies = ::tune_runtime::inputs::Vec::with_capacity(__calls);
                for _ in 0..__calls {
                    #copies
                    __copies.push((#(#values,)*));
                }
                __session.start();
                for (#(#names,)*) in &mut __copies {
                    __opaque(#call);
                }
                __session.stop();
            }
        }
    }

    /// The expression of each measure.
    fn measures(&self, runtime: &TokenStream) -> Vec<TokenStream> {
        let signature = &self.kernel.signature;
        let value = |measure: &Measure| match signature.position(&measure.root) {
            Some(number) => measure.value(variable(VariableSet::Input, number), runtime),
            None => {
                let constant = self.concrete(&measure.root);
                quote!(((#constant) as i128))
            }
        };
        signature.measures.iter().map(value).collect()
    }

    /// Whether a stress input may change the argument. The contract of an `unsafe fn` is unknown, but a case that
    /// gives it plain `random` values shows that any will do.
    fn may_change(&self, parameter: &Parameter) -> bool {
        let is_random = |function: &Expr| matches!(function, Expr::Path(to) if to.path.segments.last().is_some_and(|last| last.ident == "random"));
        !self.kernel.signature.is_unsafe
            || matches!(parameter.given(self.case), Expr::Call(call) if is_random(&call.func))
    }

    /// Whether the argument may be held in a `Vec` or a `String`, whatever the case gives.
    fn may_convert(&self, parameter: &Parameter) -> bool {
        let (syntax, Type::Reference(declared)) = (&self.kernel.syntax, &parameter.declared) else { return false };
        let is_own = |lifetime: &syn::Lifetime| {
            lifetime.ident == "_" || syntax.function.sig.generics.lifetimes().any(|own| own.lifetime == *lifetime)
        };
        // With one result, a `check` gets it in the type that the case gives.
        let is_seen =
            syntax.attribute.check.is_some() && parameter.passing == Passing::Mutable && self.outputs().len() == 1;
        matches!(parameter.shape, Shape::Slice | Shape::Text)
            && declared.lifetime.as_ref().is_none_or(is_own)
            && !(is_seen || self.kernel.signature.is_unsafe)
    }

    /// Binds the inputs. The crate's own `random` lies in another copy of the runtime than the harness.
    fn inputs(&self, trial_runtime: &TokenStream) -> TokenStream {
        let bind = |(number, parameter): (usize, &Parameter)| {
            let (input, annotation) =
                (variable(VariableSet::Input, number), parameter.annotation(self.case, trial_runtime));
            let value = self.concrete(parameter.given(self.case));
            let (binding, end) =
                (quote!(let mut #input #annotation = #value;), quote!(__session.input.end_argument();));
            let steps = if self.may_change(parameter) { [binding, end] } else { [end, binding] };
            quote!(__session.input.begin_argument(); #(#steps)*)
        };
        let (runtime, bindings) = (runtime(), self.parameters().map(bind));
        quote! {
            #trial_runtime::inputs::steer(__trial::steer_draws);
            #runtime::if_std! { { #runtime::inputs::steer(__trial::steer_draws); } else {} }
            #(#bindings)*
        }
    }

    /// Makes the inputs into the stress input that the session is for, if it is for one.
    fn changes(&self) -> TokenStream {
        let change = |(number, parameter): (usize, &Parameter)| {
            let input = variable(VariableSet::Input, number);
            let conversion = quote!(let mut #input = ((&__Probe(&#input)).to_growable())(#input););
            let conversion = if self.may_convert(parameter) { conversion } else { quote!() };
            quote! {
                #conversion
                let (__extensible, __fillable) = ((&__Probe(&#input)).as_extensible(), (&__Probe(&#input)).as_fillable());
                __session.input.change(#number, &mut #input, __extensible, __fillable);
            }
        };
        let changes = self.parameters().filter(|(_, parameter)| self.may_change(parameter)).map(change);
        // Beside data that is only read, a `&mut` argument is taken for the output.
        let (written, read): (Vec<_>, Vec<_>) = self
            .parameters()
            .filter(|(_, parameter)| parameter.has_elements())
            .partition(|(_, parameter)| parameter.passing == Passing::Mutable);
        let data = if read.is_empty() { written } else { read }.into_iter().map(|(number, parameter)| {
            let name = parameter.name.to_string();
            quote!(__session.input.reads_data(#number, #name);)
        });
        changes.chain(data).collect()
    }

    fn kept(&self) -> TokenStream {
        let bind = |(number, _)| {
            let (input, kept) = (variable(VariableSet::Input, number), variable(VariableSet::Kept, number));
            quote!(let #kept = __session.input.kept(#input.len());)
        };
        self.parameters().filter(|(_, parameter)| parameter.is_slice()).map(bind).collect()
    }

    fn statements(&self) -> TokenStream {
        let (kernel, runtime) = (self.kernel, quote!(::tune_runtime));
        let (inputs, changes, kept) = (self.inputs(&runtime), self.changes(), self.kept());
        let measures = self.measures(&runtime);
        let sizes =
            measures.iter().zip(&kernel.signature.measures).filter(|(_, it)| it.size_name.is_some()).map(|it| it.0);
        let is_cold = kernel.syntax.attribute.cold || !self.case.seen.from_memory.is_empty();
        let cold = (is_cold && kernel.is_for_cpu()).then(|| quote!(__session.make_cold();));
        let [typing, reference, trial] =
            [VariableSet::Input, VariableSet::Expected, VariableSet::Found].map(|set| self.call(set));
        let ([expected, found], (vetting, verdict)) =
            ([VariableSet::Expected, VariableSet::Found].map(|set| self.copies(set)), self.comparison());
        let timing = self.timing();
        let [held, holding] = [self.copies(VariableSet::Held), self.call(VariableSet::Held)];
        let reference = if self.may_return_borrowed() {
            quote!(#held let _ = #reference; __session.start(); let __expected = #holding;)
        } else {
            quote!(__session.start(); let __expected = #reference;)
        };
        quote! {
            #inputs
            // Settles the inputs' types before they are probed.
            if false { #kept let _ = #typing; return; }
            #changes
            #kept
            #expected
            #reference
            __session.stop();
            #vetting
            #cold
            __session.opened(&[#(&#measures),*], &[#(#sizes),*]);
            while let __Option::Some(__is_check) = __session.is_asked_to_check() {
                if __is_check {
                    #found
                    __session.start();
                    let __found = #trial;
                    __session.stop();
                    #verdict
                    __session.checked(__verdict);
                } else {
                    #timing
                }
            }
        }
    }
}

/// Makes a type fit to stand in an expression, outside the scope of its lifetimes.
struct InExpression;

impl VisitMut for InExpression {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = syn::parse_quote!('_);
        }
    }

    fn visit_angle_bracketed_generic_arguments_mut(&mut self, list: &mut syn::AngleBracketedGenericArguments) {
        list.colon2_token.get_or_insert_default();
        syn::visit_mut::visit_angle_bracketed_generic_arguments_mut(self, list);
    }
}

#[test]
fn only_the_harness_of_a_cold_kernel_evicts_the_caches() {
    let evicts = |options: &str| {
        let kernel = crate::space::tests::kernel(&format!("knobs(), case(n = 1, x = [1]), {options}")).unwrap();
        kernel.trial_source(&Home::Module, &[]).unwrap().contains("make_cold")
    };
    assert_eq!(["", "cold"].map(evicts), [false, true]);
}

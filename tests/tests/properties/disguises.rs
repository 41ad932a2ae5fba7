//! Puts what only rustc can see through around a generated kernel: traits, `Deref`, `Drop`, `cfg`, macros, shadowed
//! names, and structs that alias.

use fastrand::Rng;
use quote::ToTokens;
use syn::{FnArg, ItemFn, Type};

use crate::generate::Source;

const ITEMS: &str = "
struct Behind<'a, E>(&'a [E], &'a [E]);
impl<E> std::ops::Deref for Behind<'_, E> { type Target = [E]; fn deref(&self) -> &[E] { self.1 } }
struct Both<'a, E> { left: &'a [E], right: &'a [E] }
struct Swaps<'a, E>(&'a mut [E]);
impl<E> Drop for Swaps<'_, E> { fn drop(&mut self) { self.0.swap(0, self.0.len().min(2) - 1) } }
struct Through<'a, E>(&'a mut [E]);
impl<E> std::ops::Deref for Through<'_, E> { type Target = [E]; fn deref(&self) -> &[E] { self.0 } }
impl<E> std::ops::DerefMut for Through<'_, E> { fn deref_mut(&mut self) -> &mut [E] { self.0 } }
trait Lesser: Sized { fn lesser(self, _: usize) -> Self { self } }
impl Lesser for usize {}
fn through_trait<L: Lesser>(value: L) -> L { value.lesser(0) }
macro_rules! second { ($first:expr, $second:expr) => {{ let min = $second; let _ = $first; min }} }
macro_rules! as_it_is { ($($token:tt)*) => { $($token)* } }
";

/// Statements that bind `@` again. All but the one that swaps leave its meaning as it was.
const OF_SHARED: [&str; 3] = [
    "let @ = Behind(&@[..0], @); let @ = &*@;",
    "let @ = Both { left: @, right: @ }; let @ = &@.left[..@.right.len()];",
    "let @ = second!(&@[..0], @);",
];
const OF_WRITTEN: [&str; 2] = ["let mut @ = Swaps(@); let @ = &mut *@.0;", "let mut @ = Through(@); let @ = &mut *@;"];
const OF_SIZE: [&str; 4] = [
    "let @ = through_trait(@);",
    "#[cfg(any())] let @ = @ + 1;",
    "let @ = if cfg!(all()) { @ } else { 1 };",
    "let @ = { fn min(a: usize, _: usize) -> usize { a } second!(0, min(@, 1)) };",
];

pub fn disguised(source: Source, seed: u64) -> Source {
    let (mut rng, function) = (Rng::with_seed(seed), syn::parse_str::<ItemFn>(&source.function).unwrap());
    let mut opening = String::new();
    for input in &function.sig.inputs {
        let FnArg::Typed(argument) = input else { continue };
        let choices: &[&str] = match &*argument.ty {
            Type::Reference(to) if !matches!(*to.elem, Type::Slice(_)) => &[],
            Type::Reference(to) if to.mutability.is_some() => &OF_WRITTEN,
            Type::Reference(_) => &OF_SHARED,
            other if other.to_token_stream().to_string() == "usize" => &OF_SIZE,
            _ => &[],
        };
        let name = argument.pat.to_token_stream().to_string();
        opening.extend(rng.choice(choices).filter(|_| rng.bool()).map(|text| text.replace('@', &name)));
    }
    let (signature, body) = (function.sig.to_token_stream(), function.block.to_token_stream());
    let body = if rng.bool() { format!("as_it_is!({body})") } else { body.to_string() };
    Source { function: format!("{signature} {{\n{opening}\n{body}\n}}"), items: source.items + ITEMS, ..source }
}

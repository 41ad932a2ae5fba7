//! `cfg` and `cfg_attr`, as far as a build script can tell.

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Lit, LitBool, Meta, MetaList, Token, parse_quote};

/// `name` or `name = "value"`.
pub struct Predicate {
    pub name: String,
    pub value: Option<String>,
}

/// Says whether a predicate holds, or `None` if it may or may not.
pub type Oracle<'a> = dyn Fn(&Predicate) -> Option<bool> + 'a;

/// `true` and `false` are no attributes, so they become the lists that mean the same.
fn members(list: &MetaList) -> Vec<Meta> {
    let member = |input: ParseStream<'_>| match input.parse::<Option<LitBool>>()? {
        Some(literal) if literal.value => Ok(parse_quote!(all())),
        Some(_) => Ok(parse_quote!(any())),
        None => input.parse(),
    };
    let all = |input: ParseStream<'_>| Punctuated::<Meta, Token![,]>::parse_terminated_with(input, member);
    list.parse_args_with(all).unwrap_or_default().into_iter().collect()
}

pub fn string(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

fn holds(condition: &Meta, oracle: &Oracle<'_>) -> Option<bool> {
    let name = condition.path().get_ident()?.to_string();
    let list = match condition {
        Meta::Path(_) => return oracle(&Predicate { name, value: None }),
        Meta::NameValue(pair) => return oracle(&Predicate { name, value: Some(string(&pair.value)?) }),
        Meta::List(list) => list,
    };
    let values: Vec<_> = members(list).iter().map(|member| holds(member, oracle)).collect();
    let decisive = match name.as_str() {
        "not" => return values.first()?.map(|value| !value),
        "any" => true,
        "all" | "cfg" => false,
        _ => return None,
    };
    if values.contains(&Some(decisive)) { Some(decisive) } else { (!values.contains(&None)).then_some(!decisive) }
}

/// The attributes with each `cfg_attr` opened, and whether the item and each attribute may be compiled.
pub fn expand(attributes: &[Attribute], oracle: &Oracle<'_>) -> (Vec<(Meta, bool)>, bool) {
    let mut open: Vec<_> = attributes.iter().rev().map(|attribute| (attribute.meta.clone(), Some(true))).collect();
    let (mut found, mut is_enabled) = (Vec::new(), true);
    while let Some((meta, applies)) = open.pop() {
        match &meta {
            Meta::List(list) if list.path.is_ident("cfg_attr") => {
                let members = members(list);
                let Some((condition, inner)) = members.split_first() else { continue };
                let applies = match (applies, holds(condition, oracle)) {
                    (Some(false), _) | (_, Some(false)) => Some(false),
                    (outer, inner) => outer.and(inner),
                };
                open.extend(inner.iter().rev().map(|meta| (meta.clone(), applies)));
            }
            Meta::List(list) if list.path.is_ident("cfg") => {
                is_enabled &= applies != Some(true) || holds(&meta, oracle) != Some(false)
            }
            _ => found.push((meta, applies != Some(false))),
        }
    }
    (found, is_enabled)
}

#[test]
fn literals_are_conditions() {
    let is_enabled = |attribute: Attribute| expand(&[attribute], &|_| Some(false)).1;
    let enabled =
        [parse_quote!(#[cfg(true)]), parse_quote!(#[cfg(any(true, windows))]), parse_quote!(#[cfg(not(false))])];
    assert_eq!(enabled.map(is_enabled), [true; 3]);
    let disabled = [parse_quote!(#[cfg(false)]), parse_quote!(#[cfg_attr(true, cfg(all(true, windows)))])];
    assert_eq!(disabled.map(is_enabled), [false; 2]);
}

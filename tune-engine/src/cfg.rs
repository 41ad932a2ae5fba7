//! `cfg` and `cfg_attr`, as far as a build script can tell.

use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Lit, Meta, MetaList, Token};

/// `name` or `name = "value"`.
pub struct Predicate {
    pub name: String,
    pub value: Option<String>,
}

/// Says whether a predicate holds, or `None` if it may or may not.
pub type Oracle<'a> = dyn Fn(&Predicate) -> Option<bool> + 'a;

fn members(list: &MetaList) -> Vec<Meta> {
    list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap_or_default().into_iter().collect()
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

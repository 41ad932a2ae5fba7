//! Finds what a path means among the items around a kernel.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use quote::ToTokens;
use syn::{Item, ItemImpl};
use tune_syntax::{Meaning, Surroundings, spelling};

use super::{Binding, Frame, Lowered, Lowering, Stop, stop, words};

/// [`Surroundings`], parsed.
#[derive(Default)]
pub struct Items {
    definitions: Vec<Definition>,
    scopes: Vec<BTreeMap<String, Vec<Meaning>>>,
    pub(super) is_partial: bool,
}

struct Definition {
    item: Rc<Item>,
    spelling: OnceCell<String>,
    module: usize,
    home: Option<Rc<ItemImpl>>,
}

impl Definition {
    fn spelling(&self) -> &str {
        self.spelling.get_or_init(|| spelling(&*self.item))
    }
}

impl Items {
    pub fn new(surroundings: &Surroundings) -> Self {
        let header = |text: &Option<String>| syn::parse_str::<ItemImpl>(text.as_ref()?).ok();
        let parse = |definition: &tune_syntax::Definition| Definition {
            item: Rc::new(syn::parse_str(&definition.source).unwrap_or(Item::Verbatim(Default::default()))),
            spelling: OnceCell::new(),
            module: definition.scope,
            home: header(&definition.home).map(Rc::new),
        };
        Self {
            definitions: surroundings.definitions.iter().map(parse).collect(),
            scopes: surroundings.scopes.clone(),
            is_partial: surroundings.is_partial,
        }
    }

    /// The members called `name` that traits give a default.
    pub(super) fn defaults(&self, name: &str) -> Vec<Rc<Item>> {
        let mut found = Vec::new();
        for (number, definition) in self.definitions.iter().enumerate().filter(|(_, it)| it.home.is_none()) {
            let has_path =
                || self.scopes.iter().flat_map(|it| it.values().flatten()).any(|it| *it == Meaning::Definition(number));
            match &*definition.item {
                Item::Trait(declared) => {
                    let members = declared.items.iter().filter_map(|it| syn::parse2(it.to_token_stream()).ok());
                    found.extend(members.filter(|it| is_named(it, name)).map(Rc::new));
                }
                // The build gives a trait's members one by one, and no path leads to them.
                item if is_named(item, name) && !has_path() => found.push(definition.item.clone()),
                _ => {}
            }
        }
        found
    }

    pub(super) fn spellings(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(Definition::spelling)
    }
}

/// An item with the names that it sees.
#[derive(Clone)]
pub(super) struct Placed {
    pub item: Rc<Item>,
    pub frame: Frame,
    pub home: Option<Rc<ItemImpl>>,
}

impl Placed {
    pub fn is_of_trait(&self) -> bool {
        self.home.as_ref().is_some_and(|home| home.trait_.is_some())
    }
}

/// A test of the type that an `impl` is for, which runs among the names that the `impl` sees.
pub(super) type OwnerTest<'a, L> = &'a dyn Fn(&mut L, &syn::Type) -> bool;

pub(super) enum Found {
    Item(Placed),
    /// Without the leading `std` or `core`. It may not exist.
    Standard(Vec<String>),
}

fn is_named(item: &Item, name: &str) -> bool {
    match item {
        Item::Fn(function) => function.sig.ident == name,
        Item::Const(constant) => constant.ident == name,
        Item::Type(alias) => alias.ident == name,
        _ => false,
    }
}

fn is_in_namespace(item: &Item, of_types: bool) -> bool {
    match item {
        Item::Fn(_) | Item::Const(_) | Item::Static(_) => !of_types,
        Item::Struct(record) => of_types || matches!(record.fields, syn::Fields::Unnamed(_)),
        Item::Type(_) | Item::Enum(_) | Item::Union(_) | Item::Trait(_) => of_types,
        _ => true,
    }
}

fn standard(words: impl IntoIterator<Item = String>) -> Found {
    Found::Standard(words.into_iter().skip_while(|word| word == "std" || word == "core").collect())
}

impl Lowering<'_> {
    fn placed(&self, definition: &Definition) -> Placed {
        let frame = Frame { module: definition.module, depth: self.frame.depth + 1, ..Frame::default() };
        Placed { item: definition.item.clone(), frame, home: definition.home.clone() }
    }

    /// What `path` names. That must be a type or else a value.
    pub(super) fn find(&mut self, path: &syn::Path, of_types: bool) -> Lowered<Found> {
        let words = words(path);
        match self.binding(&words[0]) {
            Some(Binding::Item(item, seen)) if words.len() == 1 => {
                let (scope, module) = (self.frame.scope[..*seen].to_vec(), self.frame.module);
                let frame = Frame { scope, module, depth: self.frame.depth + 1, ..Frame::default() };
                return Ok(Found::Item(Placed { item: item.clone(), frame, home: None }));
            }
            Some(Binding::Standard(start)) => return Ok(standard([start, &words[1..]].concat())),
            Some(Binding::Tainted) if !of_types || words[0].starts_with(char::is_uppercase) => {
                return Err(Stop::Tainted);
            }
            _ => {}
        }
        let (items, is_uninferred) = (self.items, matches!(self.binding(&words[0]), Some(Binding::Uninferred)));
        let meanings = |words: &[String]| items.scopes.get(self.frame.module)?.get(&words.join("::"));
        let definitions = |words: &[String]| {
            let defined = meanings(words).into_iter().flatten().filter_map(|meaning| match meaning {
                Meaning::Definition(number) => Some(&items.definitions[*number]),
                Meaning::Standard(_) => None,
            });
            defined.filter(|it| is_in_namespace(&it.item, of_types)).collect::<Vec<_>>()
        };
        // A path through a type means that type, and is its member's.
        let is_member = meanings(&words[..words.len() - 1]).is_some_and(|it| Some(it) == meanings(&words));
        match (&definitions(&words)[..], meanings(&words).and_then(|all| all.last())) {
            ([only], _) if !is_member => {
                if is_uninferred {
                    self.obstacle(format!("the parameter `{}` is inferred, and need not equal the constant", words[0]));
                }
                Ok(Found::Item(self.placed(only)))
            }
            // As a generic argument it reads as a type, and does no harm until its value is used.
            _ if is_uninferred && !of_types => self.unknown(
                path,
                "the tuner cannot infer this constant; write it out where it is given, as in `name::<4>`",
            ),
            ([_, _, ..], _) if !is_member => self.unknown(
                path,
                "several items answer to this name, and the tuner cannot tell which is meant; pass it as an argument",
            ),
            (_, Some(Meaning::Standard(full))) if !tune_syntax::is_primitive(&words[0]) && !is_prelude(&words[0]) => {
                Ok(standard(full.split("::").map(str::to_owned)))
            }
            _ => Ok(standard(words)),
        }
    }

    /// The members called `name` of the `impl`s whose type `is_owner` accepts, inherent ones first.
    pub(super) fn members(&mut self, name: &str, is_owner: OwnerTest<'_, Self>) -> Vec<Placed> {
        let mut found = Vec::new();
        for definition in self.items.definitions.iter().filter(|it| is_named(&it.item, name)) {
            let (placed, Some(home)) = (self.placed(definition), &definition.home) else { continue };
            let outer = std::mem::replace(&mut self.frame, placed.frame.clone());
            found.extend(is_owner(self, &home.self_ty).then_some(placed));
            self.frame = outer;
        }
        found.sort_by_key(Placed::is_of_trait);
        found
    }

    /// Runs `lower` among the names of `frame`. A refusal in an item out of this file is moved to `at`.
    pub(super) fn within<T>(
        &mut self,
        frame: Frame,
        at: &dyn ToTokens,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        const MOST_CALLS: usize = 16;
        if frame.depth > MOST_CALLS {
            return stop(
                at,
                format!("this is recursive, or nests deeper than the limit of {MOST_CALLS}; write it as a loop"),
            );
        }
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = lower(self);
        self.frame = outer;
        result
    }

    /// Like [`Self::within`], for an item whose tokens have no place in the kernel's source.
    pub(super) fn inside<T>(
        &mut self,
        placed: &Placed,
        at: &dyn ToTokens,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let name = match &*placed.item {
            Item::Fn(it) => &it.sig.ident,
            Item::Const(it) => &it.ident,
            Item::Static(it) => &it.ident,
            Item::Struct(it) => &it.ident,
            Item::Type(it) => &it.ident,
            _ => {
                return self.unknown(
                    at,
                    "the tuner cannot see inside this item; write it as a plain function, constant or struct",
                );
            }
        };
        match self.within(placed.frame.clone(), at, lower) {
            Err(Stop::Refused(error)) if error.to_string().starts_with(&format!("in `{name}`")) => stop(at, error),
            Err(Stop::Refused(error)) => stop(at, format!("in `{name}`: {error}")),
            other => other,
        }
    }
}

/// A glob import from the standard library seems to offer every name, but does not hide these.
fn is_prelude(name: &str) -> bool {
    ["Vec", "Box", "Default"].contains(&name)
}

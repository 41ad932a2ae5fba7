//! Reads the GPU twins of kernels that stand in one flat file, without Cargo.

use std::collections::BTreeMap;

use quote::ToTokens;
use syn::{Attribute, ImplItem, Item, UseTree};
use tune_loops::Apart;
use tune_loops::cuda::GpuKernel;
use tune_syntax::{Definition, Home, Kernel, Meaning, Surroundings};

fn is_attribute(attribute: &Attribute) -> bool {
    attribute.path().is_ident("autotune")
}

fn imports(tree: &UseTree, path: &str, scope: &mut BTreeMap<String, Vec<Meaning>>) {
    match tree {
        UseTree::Path(step) => imports(&step.tree, &format!("{path}{}::", step.ident), scope),
        UseTree::Group(group) => group.items.iter().for_each(|tree| imports(tree, path, scope)),
        UseTree::Name(it) if path.starts_with("std::") => {
            scope.insert(it.ident.to_string(), vec![Meaning::Standard(format!("{path}{}", it.ident))]);
        }
        _ => {}
    }
}

/// Each kernel of `file` by name, with all its other items around it.
pub fn kernels(file: &str) -> Vec<(String, Kernel, Surroundings)> {
    let (mut found, mut definitions, mut scope) = (Vec::new(), Vec::new(), BTreeMap::new());
    let mut add = |mut item: Item, home: Option<String>| {
        let name = match &mut item {
            Item::Fn(function) => {
                if let Some(at) = function.attrs.iter().position(is_attribute) {
                    let arguments = function.attrs.remove(at).meta.require_list().expect("it has cases").tokens.clone();
                    let kernel = Kernel::parse(arguments, function.to_token_stream()).expect("the attribute parses");
                    return found.push((function.sig.ident.to_string(), kernel, home));
                }
                &function.sig.ident
            }
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => &*ident,
            Item::Use(import) => return imports(&import.tree, "", &mut scope),
            _ => return,
        };
        scope.extend(home.is_none().then(|| (name.to_string(), vec![Meaning::Definition(definitions.len())])));
        definitions.push(Definition {
            source: item.into_token_stream().to_string(),
            scope: 0,
            home,
            start: Default::default(),
        });
    };
    for item in syn::parse_file(file).unwrap_or_else(|error| panic!("{file}\n{error}")).items {
        let Item::Impl(mut block) = item else {
            add(item, None);
            continue;
        };
        let members = std::mem::take(&mut block.items);
        let as_item = |member: ImplItem| syn::parse2(member.into_token_stream()).expect("a member reads as an item");
        members.into_iter().for_each(|member| add(as_item(member), Some(block.to_token_stream().to_string())));
    }
    let around =
        |home| Surroundings { home, definitions: definitions.clone(), scopes: vec![scope.clone()], is_partial: false };
    found.into_iter().map(|(name, kernel, home)| (name, kernel, around(home))).collect()
}

/// The GPU twin of the one kernel of `file`.
pub fn twin(file: &str) -> syn::Result<Twin> {
    let (_, kernel, surroundings) = kernels(file).remove(0);
    Twin::new(&kernel, &surroundings)
}

pub struct Twin {
    pub gpu: GpuKernel,
    pub harness_source: String,
}

impl Twin {
    pub fn new(kernel: &Kernel, surroundings: &Surroundings) -> syn::Result<Self> {
        let (gpu, copy) = (
            GpuKernel::new(kernel, surroundings)?,
            Apart::new(kernel, "", &Home::Module, surroundings, Default::default()),
        );
        Ok(Self { harness_source: copy.text + &gpu.kernel.harness(), gpu })
    }
}

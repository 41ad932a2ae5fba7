//! What a case has beyond its text if `cargo tune record` has seen its calls, and which arguments that can see into.

use std::collections::{BTreeMap, BTreeSet};

use syn::Type;

/// How a program's calls met their slices. Trials reproduce that.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// How many bytes into a cache line each slice starts.
    pub offsets: BTreeMap<String, u8>,
    pub from_memory: BTreeSet<String>,
    /// Whether most calls have other sizes near the case's, and so run code for any sizes.
    pub varies: bool,
}

impl Seen {
    /// What follows the case's arguments in the key of its records, since it changes the times.
    pub fn suffix(&self) -> String {
        let names = Vec::from_iter(self.from_memory.iter().map(String::as_str)).join("+");
        let from_memory = if names.is_empty() { names } else { format!(", {names} from memory") };
        format!("{}{from_memory}", if self.varies { " and near" } else { "" })
    }
}

/// The values of a case that is not in the attribute. The maps are by the names of a loop kernel's parameters.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub key: String,
    /// The case as the macro is told of it, without any of the program's data.
    pub outline: String,
    /// Integers and the lengths of slices.
    pub sizes: BTreeMap<String, i64>,
    /// The other numbers, where they were kept: an integer, or the bits of an `f64`.
    pub numbers: BTreeMap<String, u64>,
    /// Rust for the bytes of each slice that was kept.
    pub contents: BTreeMap<String, String>,
}

/// An argument whose elements its type alone shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    /// A slice or a `Vec`.
    Vector,
    Array,
    Text,
}

impl Container {
    pub fn of(written: &Type) -> Option<Self> {
        match if let Type::Reference(to) = written { &*to.elem } else { written } {
            Type::Slice(_) => Some(Self::Vector),
            Type::Array(_) => Some(Self::Array),
            Type::Path(to) => match to.path.segments.last()?.ident.to_string().as_str() {
                "Vec" => Some(Self::Vector),
                "str" | "String" => Some(Self::Text),
                _ => None,
            },
            _ => None,
        }
    }
}

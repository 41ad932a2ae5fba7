//! A module, as the text of each of its items.

use std::cell::RefCell;
use std::collections::HashMap;

use super::node::Node;
use super::tokens::{Tokens, text};
use super::types::Type;

pub struct Module<'a> {
    pub pointer_bytes: i64,
    pub is_little_endian: bool,
    /// Each named type's definition.
    pub(super) types: HashMap<&'a str, &'a str>,
    pub(super) parsed_types: RefCell<HashMap<String, Option<Type>>>,
    pub(super) globals: HashMap<String, &'a str>,
    /// Each function's text, from `define` to the closing brace.
    pub(super) functions: HashMap<String, &'a str>,
    pub(super) metadata: HashMap<u32, &'a str>,
    /// The folder in which rustc ran.
    pub(super) folder: String,
}

impl<'a> Module<'a> {
    pub fn new(source: &'a str) -> Self {
        let (types, parsed_types, globals, functions, metadata, folder) = Default::default();
        let mut module = Self {
            pointer_bytes: 8,
            is_little_endian: true,
            types,
            parsed_types,
            globals,
            functions,
            metadata,
            folder,
        };
        let mut rest = source;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") { "\n}" } else { "\n" };
            let (item, later) = rest.split_once(end).unwrap_or((rest, ""));
            module.add(item);
            rest = later;
        }
        let unit = module
            .metadata
            .iter()
            .filter(|(_, node)| node.starts_with("distinct !DICompileUnit"))
            .map(|(id, _)| *id)
            .min();
        let file = unit.and_then(|unit| module.node(module.node(unit)?.reference("file")?));
        module.folder = file.map(|file| file.text("directory")).unwrap_or_default();
        module
    }

    fn add(&mut self, item: &'a str) -> Option<()> {
        if item.starts_with("define ") {
            let mut tokens = Tokens::new(item.lines().next()?);
            let name = std::iter::from_fn(|| tokens.take()).find(|token| token.starts_with('@'))?;
            self.functions.insert(text(name), item);
            return Some(());
        }
        let (name, definition) = item.split_once(" = ")?;
        match name.as_bytes().first()? {
            b'!' => {
                self.metadata.insert(name[1..].parse().ok()?, definition);
            }
            b'%' => {
                self.types.insert(name, definition);
            }
            b'@' => {
                self.globals.insert(text(name), definition);
            }
            _ if name == "target datalayout" => {
                let layout = text(definition.trim());
                let pointer = layout.split('-').find_map(|part| part.strip_prefix("p:")?.split(':').next());
                self.pointer_bytes = pointer.map_or(8, |bits| bits.parse::<u8>().map_or(0, |bits| i64::from(bits) / 8));
                self.is_little_endian = layout.starts_with('e');
            }
            _ => {}
        }
        Some(())
    }

    /// The functions whose text has `word`.
    pub fn mentioning(&self, word: &str) -> impl Iterator<Item = &str> {
        self.functions.iter().filter(move |(_, source)| source.contains(word)).map(|(name, _)| name.as_str())
    }

    /// Whether the module has the function's code, so that its name says nothing of what it does.
    pub fn defines(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn node(&self, id: u32) -> Option<Node<'a>> {
        Node::parse(self.metadata.get(&id)?)
    }

    pub fn size(&self, ty: &Type) -> i64 {
        match ty {
            Type::Void => 0,
            Type::Integer(bits) => bits.div_ceil(8).into(),
            Type::Float => 4,
            Type::Double => 8,
            Type::Pointer => self.pointer_bytes,
            Type::Array(element, count) | Type::Vector(element, count) => self.stride(element) * count,
            Type::Struct { bytes, .. } => *bytes,
        }
    }

    /// The distance between two elements of an array.
    pub fn stride(&self, ty: &Type) -> i64 {
        match ty {
            Type::Integer(_) | Type::Vector(..) => (self.size(ty) as u64).next_power_of_two() as i64,
            _ => self.size(ty),
        }
    }

    /// The greatest alignment that any target asks for.
    pub(super) fn alignment(&self, ty: &Type) -> i64 {
        match ty {
            Type::Array(element, _) => self.alignment(element),
            Type::Struct { alignment, .. } => *alignment,
            _ => self.stride(ty).max(1),
        }
    }
}

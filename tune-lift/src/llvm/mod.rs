//! Reads the text of an LLVM module. Only the functions, globals and metadata that are asked for are parsed.
//!
//! Whatever is not on its closed lists of instructions, flags and types becomes [`Operation::Unknown`].

mod function;
mod inline;
mod metadata;
mod tokens;
mod types;

use std::cell::RefCell;
use std::collections::HashMap;

pub use self::function::{Function, Instruction, Operation, Terminator};
pub use self::metadata::Node;
use self::tokens::{Tokens, text};
pub use self::types::{Operand, Type, Typed};

/// The largest constant that a kernel may read.
const MAX_CONSTANT_BYTES: i64 = 1 << 18;

pub struct Module<'a> {
    pub pointer_bytes: i64,
    pub is_little_endian: bool,
    /// What follows `=`, by name.
    types: HashMap<&'a str, &'a str>,
    parsed_types: RefCell<HashMap<String, Option<Type>>>,
    globals: HashMap<String, &'a str>,
    /// From `define` to the closing brace.
    functions: HashMap<String, &'a str>,
    metadata: HashMap<u32, &'a str>,
    /// The one in which rustc ran.
    folder: String,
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
            b'!' => drop(self.metadata.insert(name[1..].parse().ok()?, definition)),
            b'%' => drop(self.types.insert(name, definition)),
            b'@' => drop(self.globals.insert(text(name), definition)),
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

    pub fn function(&self, name: &str) -> Option<Function<'a>> {
        self.functions.get(name).map(|source| function::parse(self, source, 0))
    }

    /// The functions whose text has `word`.
    pub fn mentioning(&self, word: &str) -> impl Iterator<Item = &str> {
        self.functions.iter().filter(move |(_, source)| source.contains(word)).map(|(name, _)| name.as_str())
    }

    /// Whether the module has the function's code, so that its name says nothing of what it does.
    pub fn defines(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    /// The bytes of a global that never changes and holds no address.
    pub fn constant(&self, name: &str) -> Option<Vec<u8>> {
        const QUALIFIERS: [&str; 7] =
            ["private", "internal", "hidden", "protected", "dso_local", "unnamed_addr", "local_unnamed_addr"];
        let mut tokens = Tokens::new(self.globals.get(name)?);
        while QUALIFIERS.iter().any(|word| tokens.eat(word)) {}
        tokens.expect("constant")?;
        let constant = self.parse_typed(&mut tokens, &mut |_| 0)?;
        let size = self.size(&constant.0);
        let mut bytes = vec![0; if size <= MAX_CONSTANT_BYTES { size as usize } else { return None }];
        self.write_constant(&constant, &mut bytes)?;
        Some(bytes)
    }

    fn write_constant(&self, (ty, value): &Typed, bytes: &mut [u8]) -> Option<()> {
        match (ty, value) {
            (_, Operand::Zero | Operand::Undefined) => {}
            (_, Operand::Bytes(given)) => bytes.get_mut(..given.len())?.copy_from_slice(given),
            (Type::Struct { fields, .. }, Operand::Parts(parts)) => {
                for ((offset, _), part) in fields.iter().zip(parts) {
                    self.write_constant(part, bytes.get_mut(*offset as usize..)?)?;
                }
            }
            _ => return None,
        }
        Some(())
    }
}

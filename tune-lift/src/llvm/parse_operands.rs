//! Parses types, operands and the values of globals.

use super::module::Module;
use super::tokens::{Tokens, text, unescape};
use super::types::{Operand, Type, Typed};

/// No type is larger, so that sizes and offsets cannot overflow.
const MAX_BYTES: i64 = 1 << 40;
/// The deepest that named types refer to each other.
const MAX_DEPTH: usize = 16;
const MAX_LANES: i64 = 64;
/// The largest constant that a kernel may read.
const MAX_CONSTANT_BYTES: i64 = 1 << 18;

impl Module<'_> {
    pub(super) fn parse_type(&self, tokens: &mut Tokens<'_>) -> Option<Type> {
        self.nested_type(tokens, 0)
    }

    fn nested_type(&self, tokens: &mut Tokens<'_>, depth: usize) -> Option<Type> {
        let inner = |tokens: &mut Tokens<'_>| self.nested_type(tokens, depth);
        let ty = match tokens.take()? {
            "void" => Type::Void,
            "float" => Type::Float,
            "double" => Type::Double,
            "ptr" if tokens.peek() != "addrspace" => Type::Pointer,
            "{" => self.structure(tokens.list("}", inner)?, false)?,
            "<" if tokens.eat("{") => {
                let fields = tokens.list("}", inner)?;
                tokens.expect(">")?;
                self.structure(fields, true)?
            }
            open @ ("[" | "<") => {
                let count = tokens.take()?.parse::<u32>().ok()?.into();
                tokens.expect("x")?;
                let element = Box::new(inner(tokens)?);
                tokens.take()?;
                self.stride(&element).checked_mul(count).filter(|&bytes| bytes <= MAX_BYTES)?;
                match open {
                    "[" => Type::Array(element, count),
                    _ if count <= MAX_LANES && *element != Type::Void => Type::Vector(element, count),
                    _ => return None,
                }
            }
            name if name.starts_with('%') && depth < MAX_DEPTH => self.named_type(name, depth)?,
            word => Type::Integer(word.strip_prefix('i')?.parse().ok().filter(|bits| (1..=512).contains(bits))?),
        };
        Some(ty)
    }

    fn named_type(&self, name: &str, depth: usize) -> Option<Type> {
        if let Some(known) = self.parsed_types.borrow().get(name) {
            return known.clone();
        }
        let ty = self.nested_type(&mut Tokens::new(self.types.get(name)?.strip_prefix("type")?), depth + 1);
        self.parsed_types.borrow_mut().insert(name.to_owned(), ty.clone());
        ty
    }

    /// Targets with narrow pointers differ in the padding that they add, so there only structs without any are known.
    fn structure(&self, fields: Vec<Type>, is_packed: bool) -> Option<Type> {
        let align = |offset: i64, alignment: i64| {
            let aligned = if is_packed { offset } else { (offset + alignment - 1) / alignment * alignment };
            (aligned <= MAX_BYTES && (aligned == offset || self.pointer_bytes == 8)).then_some(aligned)
        };
        let (mut placed, mut end, mut widest) = (Vec::new(), 0, 1);
        for field in fields {
            let offset = align(end, self.alignment(&field))?;
            (end, widest) = (offset + self.stride(&field), widest.max(self.alignment(&field)));
            placed.push((offset, field));
        }
        Some(Type::Struct {
            fields: placed.into(),
            bytes: align(end, widest)?,
            alignment: if is_packed { 1 } else { widest },
        })
    }

    /// A type, any attributes, and a value. `local` numbers the names of a function.
    pub(super) fn parse_typed<'a>(
        &self,
        tokens: &mut Tokens<'a>,
        local: &mut dyn FnMut(&'a str) -> usize,
    ) -> Option<Typed> {
        const VALUES: [&str; 10] = [
            "true",
            "false",
            "null",
            "undef",
            "poison",
            "zeroinitializer",
            "splat",
            "inttoptr",
            "ptrtoint",
            "getelementptr",
        ];
        let ty = self.parse_type(tokens)?;
        let is_attribute = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        while is_attribute(tokens.peek()) && !VALUES.contains(&tokens.peek()) {
            if tokens.take()? == "align" || tokens.peek() == "(" {
                tokens.skip()?;
            }
        }
        let value = self.parse_operand(tokens, &ty, local)?;
        Some((ty, value))
    }

    pub(super) fn parse_operand<'a>(
        &self,
        tokens: &mut Tokens<'a>,
        ty: &Type,
        local: &mut dyn FnMut(&'a str) -> usize,
    ) -> Option<Operand> {
        let mut typed = |tokens: &mut Tokens<'a>| self.parse_typed(tokens, local);
        Some(match (tokens.take()?, ty) {
            ("true", _) => Operand::Integer(1),
            ("false" | "null", _) => Operand::Integer(0),
            ("undef" | "poison", _) => Operand::Undefined,
            ("zeroinitializer", _) => Operand::Zero,
            ("[", _) => Operand::Parts(tokens.list("]", typed)?),
            ("{", _) => Operand::Parts(tokens.list("}", typed)?),
            ("<", _) if tokens.eat("{") => {
                let parts = tokens.list("}", typed)?;
                tokens.expect(">")?;
                Operand::Parts(parts)
            }
            ("<", _) => Operand::Parts(tokens.list(">", typed)?),
            ("splat", Type::Vector(_, count)) => {
                tokens.expect("(")?;
                Operand::Parts(vec![tokens.list(")", typed)?.pop()?; *count as usize])
            }
            ("inttoptr" | "ptrtoint", _) => {
                tokens.expect("(")?;
                let (from, value) = typed(tokens)?;
                tokens.expect("to")?;
                let to = self.parse_type(tokens)?;
                tokens.expect(")")?;
                (self.size(&from) == self.size(&to)).then_some(value)?
            }
            ("getelementptr", _) => {
                while ["inbounds", "nuw", "nusw"].iter().any(|flag| tokens.eat(flag)) {}
                ["(", "i8", ","].iter().try_for_each(|token| tokens.expect(token))?;
                let [(_, Operand::Global(name, 0)), (_, Operand::Integer(offset))] = &tokens.list(")", typed)?[..]
                else {
                    return None;
                };
                Operand::Global(name.clone(), i32::try_from(*offset).ok()?.into())
            }
            (name, _) if name.starts_with('%') => Operand::Local(local(name)),
            (name, _) if name.starts_with('@') => Operand::Global(text(name), 0),
            (string, _) if string.starts_with("c\"") => Operand::Bytes(unescape(string)?),
            (number, Type::Float | Type::Double) => Operand::Float(match number.strip_prefix("0x") {
                Some(digits) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
                None => number.parse().ok()?,
            }),
            (number, Type::Integer(_)) => Operand::Integer(number.parse().ok()?),
            _ => return None,
        })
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

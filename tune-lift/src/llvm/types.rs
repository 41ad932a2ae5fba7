//! LLVM's types and constants.

use std::sync::Arc;

use super::Module;
use super::tokens::{Tokens, text, unescape};

/// No type is larger, so that sizes and offsets cannot overflow.
const MAX_BYTES: i64 = 1 << 40;
/// The deepest that named types refer to each other.
const MAX_DEPTH: usize = 16;
const MAX_LANES: i64 = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    /// Of this many bits.
    Integer(u32),
    Float,
    Double,
    Pointer,
    Array(Box<Type>, i64),
    Vector(Box<Type>, i64),
    /// Each field has its offset.
    Struct {
        fields: Arc<[(i64, Type)]>,
        bytes: i64,
        alignment: i64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// The number of an argument or of an instruction's result.
    Local(usize),
    Integer(i128),
    Float(f64),
    /// All bytes are zero.
    Zero,
    Undefined,
    /// The address of a global, and an offset from it.
    Global(String, i64),
    /// The parts of a vector, an array or a struct.
    Parts(Vec<Typed>),
    Bytes(Vec<u8>),
}

pub type Typed = (Type, Operand);

impl Module<'_> {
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

    /// The most that any target asks for.
    fn alignment(&self, ty: &Type) -> i64 {
        match ty {
            Type::Array(element, _) => self.alignment(element),
            Type::Struct { alignment, .. } => *alignment,
            _ => self.stride(ty).max(1),
        }
    }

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
}

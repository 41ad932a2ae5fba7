//! How rustc laid out the arguments and the result, from their debug information.
//!
//! It says which memory is valid and who may write it. What the body does there is read from the instructions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tune_loops::Scalar;

use crate::llvm::{Module, Node};

const MAX_DEPTH: usize = 32;
const MAX_BYTES: i128 = 1 << 40;

#[derive(Debug, PartialEq)]
pub struct Layout {
    pub bytes: i64,
    pub alignment: i64,
    pub shape: Shape,
    /// Whether it is a `usize` or a `bool`, which are taken for sizes from the start.
    pub is_size: bool,
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub offset: i64,
    pub layout: Rc<Layout>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ownership {
    Shared,
    /// `&mut`.
    Borrowed,
    /// A `Box` or a `Vec`.
    Owned,
    /// Nothing is known of what it points to.
    Raw,
}

#[derive(Debug, PartialEq)]
pub enum Shape {
    Number(Scalar),
    /// A `char` or an enum without fields, for which only some numbers are valid.
    Code(Scalar),
    Array(Rc<Layout>, i64),
    Struct(Vec<Field>),
    /// Each variant has the value of its tag, but for one in whose fields the tag lies.
    Enum {
        tag: Field,
        variants: Vec<(Option<u64>, Field)>,
    },
    /// `target` is the id of a type.
    Pointer {
        target: u32,
        ownership: Ownership,
    },
    /// A slice or a `Vec`, with the offsets of its pointer and its length.
    Slice {
        element: u32,
        ownership: Ownership,
        is_vector: bool,
        pointer: i64,
        length: i64,
    },
    /// An iterator over a slice, with the offsets of the pointers to its first element and past its last.
    Cursor {
        element: u32,
        ownership: Ownership,
        start: i64,
        end: i64,
    },
    /// A union, a packed struct, a trait object, or memory that may change behind a shared reference.
    Opaque,
}

impl Field {
    pub fn contains(&self, offset: i64) -> bool {
        (self.offset..self.offset + self.layout.bytes).contains(&offset)
    }
}

impl Layout {
    /// The type of its numbers, if they are all alike and nothing lies between them.
    pub fn uniform(&self) -> Option<Scalar> {
        match &self.shape {
            Shape::Number(scalar) | Shape::Code(scalar) => Some(*scalar),
            Shape::Array(element, _) => element.uniform(),
            Shape::Struct(fields) => {
                let first = fields.first()?.layout.uniform()?;
                let is_dense = fields.iter().map(|field| field.layout.bytes).sum::<i64>() == self.bytes;
                (is_dense && fields[1..].iter().all(|field| field.layout.uniform() == Some(first))).then_some(first)
            }
            _ => None,
        }
    }

    pub fn has_slices(&self) -> bool {
        match &self.shape {
            Shape::Array(element, _) => element.has_slices(),
            Shape::Struct(fields) => fields.iter().any(|field| field.layout.has_slices()),
            shape => matches!(shape, Shape::Slice { .. }),
        }
    }

    /// The fields and indices that lead to `part`, which lies at `offset`.
    pub fn path_to(&self, offset: i64, part: &Self) -> String {
        match &self.shape {
            _ if self == part => String::new(),
            Shape::Array(element, _) => {
                format!("[{}]{}", offset / element.bytes.max(1), element.path_to(offset % element.bytes.max(1), part))
            }
            Shape::Struct(fields) => {
                let path =
                    |field: &Field| format!(".{}{}", field.name, field.layout.path_to(offset - field.offset, part));
                fields.iter().find(|field| field.contains(offset)).map(path).unwrap_or_default()
            }
            _ => String::new(),
        }
    }

    /// Whether it is only numbers, which may have any value.
    pub fn is_plain(&self) -> bool {
        match &self.shape {
            Shape::Number(_) => true,
            Shape::Array(element, _) => element.is_plain(),
            Shape::Struct(fields) => fields.iter().all(|field| field.layout.is_plain()),
            _ => false,
        }
    }
}

pub struct Layouts<'a> {
    module: &'a Module<'a>,
    known: RefCell<HashMap<u32, Rc<Layout>>>,
}

/// MSVC targets have names of their own for pointer types.
fn ownership(name: &str) -> Ownership {
    match name {
        _ if name.starts_with("&mut ") || name.starts_with("ref_mut$<") => Ownership::Borrowed,
        _ if name.starts_with('&') || name.starts_with("ref$<") => Ownership::Shared,
        _ if name.starts_with("alloc::boxed::Box<") => Ownership::Owned,
        _ => Ownership::Raw,
    }
}

fn bytes(node: &Node<'_>, field: &str) -> i64 {
    (node.number(field).unwrap_or(0) / 8).clamp(0, MAX_BYTES) as i64
}

/// The offset of the first pointer in `layout`.
fn first_pointer(layout: &Layout) -> Option<i64> {
    match &layout.shape {
        Shape::Pointer { .. } => Some(0),
        Shape::Struct(fields) => fields.iter().find_map(|field| Some(field.offset + first_pointer(&field.layout)?)),
        _ => None,
    }
}

/// The shape of an `Rc` or an `Arc` of a sized value. Their counts are cells, and the rest cannot change.
fn shared_pointer(namespace: &str, name: &str, fields: &[Field]) -> Option<Shape> {
    let is_counted =
        [("alloc::rc", "Rc<"), ("alloc::sync", "Arc<")].iter().any(|it| namespace == it.0 && name.starts_with(it.1));
    let ([outer], true) = (fields, is_counted) else { return None };
    let Shape::Struct(inner) = &outer.layout.shape else { return None };
    let &Shape::Pointer { target, .. } = &inner.first()?.layout.shape else { return None };
    Some(wrapped(outer.layout.bytes, Shape::Pointer { target, ownership: Ownership::Shared }))
}

/// The shape of a `Cow` of a slice, if both variants have the pointer and the length in the same places.
fn borrowed_or_owned(bytes: i64, variants: &[(Option<u64>, Field)]) -> Option<Shape> {
    let slice = |(_, variant): &(Option<u64>, Field)| {
        let Shape::Struct(fields) = &variant.layout.shape else { return None };
        let Field { offset, layout, .. } = fields.first()?;
        let Shape::Slice { element, pointer, length, .. } = layout.shape else { return None };
        Some((element, offset + pointer, offset + length))
    };
    let [borrowed, owned] = variants else { return None };
    let (element, pointer, length) = slice(borrowed).filter(|&found| Some(found) == slice(owned))?;
    Some(wrapped(bytes, Shape::Slice { element, ownership: Ownership::Shared, is_vector: false, pointer, length }))
}

/// A struct around `shape`, so that the harness does not take it for a plain reference that it can make.
fn wrapped(bytes: i64, shape: Shape) -> Shape {
    let layout = Rc::new(Layout { bytes, alignment: 1, shape, is_size: false });
    Shape::Struct(vec![Field { name: String::new(), offset: 0, layout }])
}

impl<'a> Layouts<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Self { module, known: RefCell::default() }
    }

    /// What the pointer in the variable `name` of a function points to.
    pub fn target_of(&self, subprogram: Option<u32>, name: &str) -> Option<Rc<Layout>> {
        let variables = self.module.nodes(self.module.node(subprogram?)?.reference("retainedNodes"));
        let (_, variable) = variables.into_iter().find(|(_, variable)| variable.text("name") == name)?;
        Some(self.get(self.module.node(variable.reference("type")?)?.reference("baseType")?))
    }

    pub fn get(&self, id: u32) -> Rc<Layout> {
        self.nested(id, 0)
    }

    fn nested(&self, id: u32, depth: usize) -> Rc<Layout> {
        if let Some(known) = self.known.borrow().get(&id) {
            return known.clone();
        }
        let mut node = self.module.node(id);
        let name = node.as_ref().map(|node| node.text("name")).unwrap_or_default();
        // For MSVC targets, each type of number is another name for one of C.
        if let Some(alias) = node.take_if(|node| node.word("tag") == "DW_TAG_typedef") {
            node = alias
                .reference("baseType")
                .and_then(|base| self.module.node(base))
                .filter(|it| it.kind == "DIBasicType");
        }
        let bytes = node.as_ref().map_or(0, |node| bytes(node, "size"));
        let shape = node.as_ref().filter(|_| depth < MAX_DEPTH).and_then(|node| self.shape(node, &name, depth + 1));
        let alignment = match (&shape, node.as_ref().map_or(0, |node| self::bytes(node, "align"))) {
            (Some(Shape::Number(_)), _) => bytes.min(self.module.pointer_bytes),
            (_, stated) => stated,
        };
        let is_size = node.is_some_and(|node| node.kind == "DIBasicType" && ["usize", "bool"].contains(&&*name));
        let layout =
            Rc::new(Layout { bytes, alignment: alignment.max(1), shape: shape.unwrap_or(Shape::Opaque), is_size });
        self.known.borrow_mut().insert(id, layout.clone());
        layout
    }

    /// On a target with narrow pointers, `usize` is the integer of that width.
    fn scalar(&self, node: &Node<'_>, name: &str) -> Option<Scalar> {
        let is_wide = self.module.pointer_bytes == 8;
        let letter = match node.word("encoding") {
            "DW_ATE_boolean" => return Some(Scalar::Bool),
            _ if is_wide && name.ends_with("size") => return Scalar::named(name),
            "DW_ATE_float" => 'f',
            "DW_ATE_signed" => 'i',
            _ => 'u',
        };
        Scalar::named(&format!("{letter}{}", node.number("size")?))
    }

    fn field(&self, member: &Node<'_>, depth: usize) -> Option<Field> {
        let name = member.text("name");
        let position = name.strip_prefix("__").filter(|digits| digits.parse::<usize>().is_ok());
        Some(Field {
            name: position.unwrap_or(&name).to_owned(),
            offset: bytes(member, "offset"),
            layout: self.nested(member.reference("baseType")?, depth),
        })
    }

    fn shape(&self, node: &Node<'_>, name: &str, depth: usize) -> Option<Shape> {
        let base = node.reference("baseType");
        let members = self.module.nodes(node.reference("elements"));
        Some(match (node.kind, node.word("tag")) {
            ("DIBasicType", _) if node.word("encoding") == "DW_ATE_UTF" => Shape::Code(Scalar::U32),
            ("DIBasicType", _) => Shape::Number(self.scalar(node, name)?),
            (_, "DW_TAG_enumeration_type") => Shape::Code(self.nested(base?, depth).uniform()?),
            (_, "DW_TAG_pointer_type") => Shape::Pointer { target: base?, ownership: ownership(name) },
            (_, "DW_TAG_array_type") => {
                let element = self.nested(base?, depth);
                let count = bytes(node, "size").checked_div(element.bytes)?;
                Shape::Array(element, count)
            }
            (_, "DW_TAG_structure_type") => match &members[..] {
                [(_, part)] if part.word("tag") == "DW_TAG_variant_part" => match self.enumeration(part, depth)? {
                    Shape::Enum { variants, .. }
                        if name.starts_with("Cow<") && self.module.namespace(node) == "alloc::borrow" =>
                    {
                        borrowed_or_owned(bytes(node, "size"), &variants)?
                    }
                    other => other,
                },
                _ => self.structure(node, &members, depth)?,
            },
            _ => return None,
        })
    }

    fn enumeration(&self, part: &Node<'_>, depth: usize) -> Option<Shape> {
        let tag = self.field(&self.module.node(part.reference("discriminator")?)?, depth)?;
        let mask = u64::MAX >> (64 - tag.layout.uniform()?.bits());
        let variant = |(_, member): &(u32, Node<'_>)| {
            Some((member.number("extraData").map(|value| value as u64 & mask), self.field(member, depth)?))
        };
        let variants = self.module.nodes(part.reference("elements")).iter().map(variant).collect::<Option<_>>()?;
        Some(Shape::Enum { tag, variants })
    }

    fn structure(&self, node: &Node<'_>, members: &[(u32, Node<'_>)], depth: usize) -> Option<Shape> {
        let (name, namespace) = (node.text("name"), self.module.namespace(node));
        let mut fields = members.iter().map(|(_, member)| self.field(member, depth)).collect::<Option<Vec<_>>>()?;
        fields.retain(|field| field.layout.bytes > 0);
        // A closure that borrows `self.rows` has a field `_ref__self__rows`.
        if name.trim_start_matches('{').starts_with("closure_env") {
            for field in &mut fields {
                field.name = field.name.trim_start_matches("_ref__").replace("__", ".");
            }
        }
        let named = |name: &str| fields.iter().find(|field| field.name == name);
        if namespace.is_empty() && ownership(&name) != Ownership::Raw {
            let (start, length) = (named("data_ptr")?, named("length")?.offset);
            let Shape::Pointer { target: element, .. } = start.layout.shape else { return None };
            // A struct that ends in a slice has such a pointer too, but its size is not that of an element.
            let is_slice = ["[", "slice2$<", "str"].iter().any(|opening| {
                ["&", "&mut ", "ref$<", "ref_mut$<", "alloc::boxed::Box<"].iter().any(|pointer| {
                    let rest = name.strip_prefix(pointer).and_then(|rest| rest.strip_prefix(opening));
                    rest.is_some_and(|rest| *opening != "str" || rest.is_empty() || rest.starts_with([',', '$']))
                })
            });
            let ownership = ownership(&name);
            return is_slice.then_some(Shape::Slice {
                element,
                ownership,
                is_vector: false,
                pointer: start.offset,
                length,
            });
        }
        if namespace == "alloc::vec" && name.starts_with("Vec<") {
            let (buffer, length) = (named("buf")?, named("len")?.offset);
            let element = self.module.nodes(node.reference("templateParams")).first()?.1.reference("type")?;
            let pointer = buffer.offset + first_pointer(&buffer.layout)?;
            let is_global = bytes(node, "size") == 3 * self.module.pointer_bytes;
            return is_global.then_some(Shape::Slice {
                element,
                ownership: Ownership::Owned,
                is_vector: true,
                pointer,
                length,
            });
        }
        if namespace == "core::slice::iter" && (name.starts_with("Iter<") || name.starts_with("IterMut<")) {
            let (start, end) = (named("ptr")?, named("end_or_len")?);
            let Shape::Pointer { target: element, .. } = end.layout.shape else { return None };
            let ownership = if name.starts_with("IterMut<") { Ownership::Borrowed } else { Ownership::Shared };
            return Some(Shape::Cursor { element, ownership, start: start.offset, end: end.offset });
        }
        if let Some(shape) = shared_pointer(&namespace, &name, &fields) {
            return Some(shape);
        }
        let is_packed = fields.iter().any(|field| field.layout.alignment > bytes(node, "align"));
        let is_cell = namespace == "core::cell" && name.starts_with("UnsafeCell<");
        // The lifter's compilation is of another crate type, and so has other ids.
        let is_id = namespace == "core::any" && name == "TypeId";
        (!is_packed && !is_cell && !is_id).then_some(Shape::Struct(fields))
    }
}

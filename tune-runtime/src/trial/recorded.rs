//! Makes the arguments of a case that `cargo tune record` has seen, from its sizes and any contents that were kept.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::path::Path;
use std::vec::Vec;

use super::buffer::Placement;
use super::interface::{Given, Kernel, Kind, Role, leak};
use super::slice::Slice;
use crate::inputs::Generator;

/// Also the least address that is no tag.
const PAGE: usize = 4096;

/// The contents that were kept at `path`.
pub fn read(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(path)).unwrap_or_else(|cause| panic!("cannot read {path}: {cause}"))
}

/// The `length` elements in `contents`, for a case that is made of expressions.
pub fn kept<T>(length: usize, contents: &[u8]) -> Vec<T> {
    assert!(contents.len() == length * size_of::<T>(), "the inputs that were kept are of another type");
    let mut elements = Vec::<T>::with_capacity(length);
    // SAFETY: the room is there. The bytes were elements that own nothing, and a fault ends only the measuring process.
    unsafe {
        elements.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(contents.as_ptr(), contents.len());
        elements.set_len(length);
    }
    elements
}

/// The first `length` elements of `contents`, for the slice at `position`, if they are there.
///
/// One that is only written gets none, since they might pass for the results of a variant that writes nothing.
pub fn given(kernel: &Kernel, position: usize, length: usize, contents: &[u8]) -> Given {
    let Kind::Slice { leaves, bytes, .. } = kernel.arguments[position] else { return Given::Nothing };
    let is_read = leaves.iter().any(|leaf| leaf.role != Role::Unread);
    let own = contents.get(..length * bytes).filter(|own| is_read && !own.is_empty());
    own.map_or(Given::Nothing, |own| Given::Copied((own.to_vec(), length)))
}

/// The start of such a slice for a struct, with made-up values where it has no others. It is never freed.
pub fn slice(kernel: &Kernel, case: usize, position: usize, length: usize, contents: &[u8]) -> *mut u8 {
    let given = given(kernel, position, length, contents);
    let mut slice = Slice::new(&kernel.arguments[position], length, &given, Placement::of(kernel, case, position));
    if let Given::Nothing = given {
        slice.make_up(kernel, length as f64, &mut Generator(position as u64));
    }
    leak(slice).start
}

/// Zeros for a struct, which are never freed.
pub fn block(bytes: usize) -> *mut u8 {
    let layout = Layout::from_size_align(bytes.max(1), PAGE).expect("a struct has that size");
    // SAFETY: the layout is not empty.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() { handle_alloc_error(layout) } else { start }
}

/// What the pointer `at` points to, which is a new [`block`] if it has pointed nowhere so far.
///
/// # Safety
/// `at` lies in a block.
pub unsafe fn follow(at: *mut u8, bytes: usize) -> *mut u8 {
    let pointer = at.cast::<*mut u8>();
    unsafe {
        if pointer.read_unaligned().addr() < PAGE {
            pointer.write_unaligned(block(bytes));
        }
        pointer.read_unaligned()
    }
}

/// The little-endian number that says which variant an enum is, and the values that a test looks for.
pub struct Tag {
    pub at: *mut u8,
    pub bytes: usize,
    pub values: &'static [u64],
}

impl Tag {
    /// # Safety
    /// The tag lies in a [`block`].
    pub unsafe fn is_among(&self) -> bool {
        let mut bytes = [0; 8];
        unsafe { self.at.copy_to(bytes.as_mut_ptr(), self.bytes) };
        self.values.contains(&u64::from_le_bytes(bytes))
    }

    /// # Safety
    /// The tag lies in a [`block`].
    pub unsafe fn set_among(&self, is_among: bool) {
        if unsafe { self.is_among() } != is_among {
            let mut candidates = self.values.iter().copied().chain(0..);
            let value = candidates.find(|value| self.values.contains(value) == is_among).expect("a test has values");
            unsafe { self.at.copy_from(value.to_le_bytes().as_ptr(), self.bytes) };
        }
    }
}

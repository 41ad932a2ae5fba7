//! What the type that `prepare(…)` makes holds its arguments in.

use core::marker::PhantomData;
use core::mem::{MaybeUninit, needs_drop};
use std::borrow::Cow;
pub use std::borrow::{Borrow, ToOwned};
use std::vec::Vec;

pub use crate::panels::Panels;

/// Arguments that stay as they were when their slices were laid out, even for code beside the kernel.
pub struct Sealed<Owner, T>(T, PhantomData<fn() -> Owner>);

impl<Owner, T> Sealed<Owner, T> {
    /// # Safety
    /// Each slice is laid out as the generated code of `Owner` has asked for with these arguments.
    pub unsafe fn new(arguments: T) -> Self {
        Self(arguments, PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> &T {
        &self.0
    }
}

impl<Owner, T: Clone> Clone for Sealed<Owner, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[allow(dead_code, reason = "it is read through pointers")] MaybeUninit<[u8; 64]>);

#[derive(Clone)]
enum Memory<T> {
    Plain(Vec<T>),
    Panels { lines: Vec<Line>, layout: Panels<'static>, length: usize },
}

/// The one copy of a slice.
#[derive(Clone)]
pub struct Slice<T>(Memory<T>);

impl<T: Clone> Slice<T> {
    /// Whether elements may be kept as bytes, and made again from those.
    pub const MAY_LAY_OUT: bool = !needs_drop::<T>() && align_of::<T>() <= align_of::<Line>();

    /// # Safety
    /// A `layout` is given only where [`Self::MAY_LAY_OUT`].
    pub unsafe fn new(elements: &[T], layout: Option<Panels<'static>>) -> Self {
        let Some(layout) = layout else { return Self(Memory::Plain(elements.to_vec())) };
        // SAFETY: any memory is bytes that may be uninitialised.
        let bytes = unsafe { core::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) };
        Self(Memory::Panels { lines: laid_out(bytes, &layout), layout, length: elements.len() })
    }

    #[inline(always)]
    pub fn is_in_panels(&self) -> bool {
        matches!(self.0, Memory::Panels { .. })
    }

    /// Its memory with its length, as generated code takes it.
    #[inline(always)]
    pub fn raw(&self) -> *const [T] {
        match &self.0 {
            Memory::Plain(elements) => elements.as_slice(),
            Memory::Panels { lines, length, .. } => core::ptr::slice_from_raw_parts(lines.as_ptr().cast(), *length),
        }
    }

    /// The slice as it was given, for a call that generated code does not serve.
    #[inline]
    pub fn elements(&self) -> Cow<'_, [T]> {
        let (lines, layout, length) = match &self.0 {
            Memory::Plain(elements) => return Cow::Borrowed(elements),
            Memory::Panels { lines, layout, length } => (lines, layout, *length),
        };
        let mut elements = Vec::<T>::with_capacity(length);
        // SAFETY: both are that long, and every byte of the elements is put back.
        unsafe {
            let bytes = core::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), length * size_of::<T>());
            layout.restore(core::slice::from_raw_parts(lines.as_ptr().cast(), layout.bytes()), bytes);
            elements.set_len(length);
        }
        Cow::Owned(elements)
    }
}

fn laid_out(bytes: &[MaybeUninit<u8>], layout: &Panels<'_>) -> Vec<Line> {
    let count = layout.bytes().div_ceil(size_of::<Line>());
    let mut lines = Vec::<Line>::with_capacity(count);
    // SAFETY: the room is there, and a line need not be initialised.
    unsafe {
        layout.fill(bytes, core::slice::from_raw_parts_mut(lines.as_mut_ptr().cast(), layout.bytes()));
        lines.set_len(count);
    }
    lines
}

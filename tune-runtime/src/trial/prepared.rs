//! Lays slices out as a variant asks, outside the time that is measured, as `prepare(…)` does in a program.

use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use super::buffer::Placement;
use super::slice::Slice;
use super::{Argument, Entry, Given, Kernel, Kind};
use crate::panels::Panels;

/// A slice in panels, which stands in for the one at `place` among a problem's.
pub(super) struct LaidOut {
    pub position: usize,
    pub place: usize,
    pub slice: Slice,
}

/// What a variant has asked for. It may borrow from that variant's library, so it is not kept.
pub(super) struct Wishes(Vec<Option<Panels<'static>>>);

impl Wishes {
    pub fn of(kernel: &Kernel, entry: Entry, arguments: &[Argument]) -> Self {
        let mut wishes = vec![None; arguments.len()];
        if kernel.is_prepared && !core::ptr::fn_addr_eq(entry, kernel.original) {
            let asking = arguments.iter().zip(&mut wishes).map(|(argument, wish)| Argument { wish, ..*argument });
            // SAFETY: the arguments are of the kinds that the entry was generated for.
            unsafe { entry(Vec::from_iter(asking).as_ptr(), false) };
        }
        Self(wishes)
    }

    /// A text that is equal for equal layouts.
    pub fn key(&self) -> String {
        format!("{:?}", self.0)
    }

    /// With `is_guarded`, each copy ends at a page that faults.
    pub fn grant(&self, kernel: &Kernel, slices: &mut [Slice], is_guarded: bool) -> Vec<LaidOut> {
        let kinds = kernel.arguments.iter().enumerate().filter(|(_, kind)| matches!(kind, Kind::Slice { .. }));
        let lay_out = |(place, (position, kind)): (usize, (usize, &Kind))| {
            let (layout, &Kind::Slice { bytes, .. }) = (self.0[position]?, kind) else { return None };
            let placement = if is_guarded { Placement::AtEnd } else { Placement::At(0) };
            let mut slice = Slice::new(kind, layout.bytes() / bytes, &Given::Nothing, placement);
            let [from, to] = [slices[place].bytes(), slice.bytes()].map(|bytes| core::ptr::from_mut(bytes) as *mut _);
            // SAFETY: both are bytes, and those that are copied are initialised.
            unsafe { layout.fill(&*from, &mut *to) };
            Some(LaidOut { position, place, slice })
        };
        kinds.enumerate().filter_map(lay_out).collect()
    }
}

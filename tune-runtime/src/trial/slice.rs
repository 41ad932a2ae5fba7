//! One slice of a problem: its memory, the values that it starts with, and what a call leaves in it.

use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use super::buffer::{Buffer, Placement};
use super::compare::{Output, POISON};
use super::{Element, Fill, Given, Kernel, Kind, Leaf, Role};
use crate::inputs::{Generator, Random};

const POISON_BITS: u64 = 0x5b5b_5b5b_5b5b_5b5b;
/// Indices in made-up data are below this.
const INDICES: u64 = 8;
/// One 16-bit float in this many is moved to learn the noise.
const HALF_RARITY: u64 = 16;

pub(super) struct Slice {
    name: &'static str,
    leaves: &'static [Leaf],
    pub start: *mut u8,
    count: usize,
    element_bytes: usize,
    /// `None` if it belongs to a struct of the case, or to the crate.
    buffer: Option<Buffer>,
    /// The contents before a call, where the kernel writes to it.
    initial: Option<Vec<u8>>,
    is_constant: bool,
}

impl Slice {
    pub fn new(kind: &Kind, count: usize, given: &Given, placement: Placement) -> Self {
        let &Kind::Slice { name, leaves, is_written, bytes, alignment } = kind else {
            unreachable!("the caller matched it")
        };
        let (start, buffer) = match *given {
            Given::Borrowed((start, _)) | Given::Constant((start, _)) if count > 0 => (start, None),
            _ => {
                let buffer = Buffer::new(count * bytes, alignment, placement);
                (buffer.start(), Some(buffer))
            }
        };
        let (initial, is_constant) = (is_written.then(Vec::new), matches!(given, Given::Constant(..)));
        let mut slice = Self { name, leaves, start, count, element_bytes: bytes, buffer, initial, is_constant };
        if let Given::Copied((bytes, _)) = given {
            slice.bytes().copy_from_slice(bytes);
        }
        slice
    }

    pub fn is_owned(&self) -> bool {
        self.buffer.is_some()
    }

    /// Whether nudging the inputs writes to it.
    pub fn may_change(&self) -> bool {
        self.initial.is_some()
            || (!self.is_constant
                && self.leaves.iter().any(|it| is_half(it) || (it.element.is_float() && it.role == Role::Read)))
    }

    pub fn is_written(&self) -> bool {
        self.initial.is_some()
    }

    pub fn is_updated(&self) -> bool {
        self.initial.is_some() && self.leaves.iter().any(|leaf| leaf.role != Role::Unread)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: it is that long, and outlives the problem. A constant's bytes are only read.
        unsafe { core::slice::from_raw_parts_mut(self.start, self.count * self.element_bytes) }
    }

    /// Makes its present contents those that each call starts with.
    pub fn save(&mut self) {
        self.initial = self.initial.take().map(|_| self.bytes().to_vec());
    }

    pub fn restore(&mut self) {
        if let Some(initial) = self.initial.take() {
            self.bytes().copy_from_slice(&initial);
            self.initial = Some(initial);
        }
    }

    pub fn check_margins(&mut self) -> Result<(), String> {
        if self.buffer.as_mut().is_none_or(Buffer::mend_margins) {
            Ok(())
        } else {
            Err(format!("it wrote outside {}", self.name))
        }
    }

    /// Calls `visit` with the bytes of each number of one leaf.
    fn each(&mut self, leaf: usize, mut visit: impl FnMut(&mut [u8])) {
        let (Leaf { element, offset, shape, .. }, bytes) = (&self.leaves[leaf], self.element_bytes);
        let mut offsets = vec![*offset];
        for &(stride, count) in *shape {
            offsets = offsets
                .iter()
                .flat_map(|offset| (0..count).map(move |at| offset + at * stride * element.bytes()))
                .collect();
        }
        for whole in self.bytes().chunks_exact_mut(bytes) {
            offsets.iter().for_each(|&offset| visit(&mut whole[offset..offset + element.bytes()]));
        }
    }

    /// Gives what is read values that make a wrong result show, and poisons the rest.
    pub fn make_up(&mut self, kernel: &Kernel, terms: f64, generator: &mut Generator) {
        for (number, &Leaf { element, role, .. }) in self.leaves.iter().enumerate() {
            self.each(number, |bytes| match (role, element.is_float()) {
                (Role::Unread, true) => element.set_float(bytes, POISON),
                (Role::Index, true) => element.set_float(bytes, f64::draw(generator).abs()),
                (_, true) => element.set_float(bytes, float(kernel, terms, generator)),
                (_, false) => {
                    let bits = match role {
                        _ if element == Element::Bool => generator.bits() & 1,
                        Role::Unread => POISON_BITS,
                        Role::Index => generator.bits() % INDICES,
                        Role::Half | Role::HighBits => narrowed(role, float(kernel, terms, generator)).into(),
                        Role::Read => integer(element, kernel, generator),
                    };
                    element.set_bits(bytes, bits);
                }
            });
        }
    }

    /// Replaces each float that the kernel reads.
    pub fn change_floats(&mut self, mut change: impl FnMut(f64) -> f64) {
        for (number, &Leaf { element, .. }) in
            self.leaves.iter().enumerate().filter(|(_, it)| it.element.is_float() && it.role == Role::Read)
        {
            self.each(number, |bytes| element.set_float(bytes, change(element.value(bytes))));
        }
    }

    /// Gives the bytes in its first half one of their extreme values. Long sums of those are the first to overflow.
    pub fn saturate_bytes(&mut self, generator: &mut Generator) {
        for (number, leaf) in self.leaves.iter().enumerate().filter(|(_, it)| it.role == Role::Read) {
            let extreme = match leaf.element {
                Element::Unsigned(1) => u8::MAX,
                Element::Signed(1) => i8::MAX.cast_unsigned() + (generator.bits() & 1) as u8,
                _ => continue,
            };
            let middle = self.start.addr() + self.count * self.element_bytes / 2;
            self.each(number, |byte| byte[0] = if byte.as_ptr().addr() < middle { extreme } else { byte[0] });
        }
    }

    /// Moves some of the 16-bit floats that the kernel reads by one unit. A nudge would round back.
    pub fn step_halves(&mut self, generator: &mut Generator) {
        for (number, _) in self.leaves.iter().enumerate().filter(|(_, leaf)| is_half(leaf)) {
            self.each(number, |bytes| {
                let bits = u16::from_ne_bytes([bytes[0], bytes[1]]);
                // The last bit of an infinity would make it a NaN.
                let is_stepped = generator.bits().is_multiple_of(HALF_RARITY) && bits & 0x7f != 0;
                bytes.copy_from_slice(&(bits ^ u16::from(is_stepped)).to_ne_bytes());
            });
        }
    }

    /// One for each leaf, if the kernel writes to it.
    pub fn outputs(&mut self) -> Vec<Output> {
        let leaves = self.leaves.iter().enumerate().take(if self.initial.is_some() { usize::MAX } else { 0 });
        let output = |(number, leaf): (usize, &Leaf)| {
            let mut bytes = Vec::new();
            if self.element_bytes == leaf.element.bytes() {
                bytes.extend_from_slice(self.bytes());
            } else {
                self.each(number, |number| bytes.extend_from_slice(number));
            }
            Output { name: self.name, element: leaf.element, bytes }
        };
        leaves.map(output).collect()
    }
}

fn is_half(leaf: &Leaf) -> bool {
    matches!(leaf.role, Role::Half | Role::HighBits)
}

fn narrowed(role: Role, value: f64) -> u16 {
    if role == Role::Half { crate::half::from_f32(value as f32) } else { ((value as f32).to_bits() >> 16) as u16 }
}

fn float(kernel: &Kernel, terms: f64, generator: &mut Generator) -> f64 {
    let bits = generator.bits();
    let magnitude = match kernel.fill {
        Fill::Quarters => (1 + (bits >> 8) % 6) as f64 / 4.0,
        Fill::Fine => 0.0625 + f64::draw(generator).abs(),
        Fill::Units if f64::draw(generator).abs() * terms < 12.0 => [0.5, 2.0][(bits >> 8 & 1) as usize],
        Fill::Units => 1.0,
    };
    if kernel.positive || bits & 1 == 0 { magnitude } else { -magnitude }
}

/// Narrow integers take all their values. Wide ones are mostly small, so that comparisons and clamps go both ways.
fn integer(element: Element, kernel: &Kernel, generator: &mut Generator) -> u64 {
    let bits = generator.bits();
    let value = match (element.bytes() < 4 || bits >> 61 == 0, matches!(element, Element::Signed(_))) {
        (true, _) => generator.bits(),
        (_, true) => (bits as i16 >> (bits >> 16 & 7)) as u64,
        (_, false) => (bits as u16 >> (bits >> 16 & 7)).into(),
    };
    if kernel.divides && value << (64 - 8 * element.bytes()) == 0 { 1 } else { value }
}

//! Makes an argument longer, from its own elements.

use std::collections::VecDeque;
use std::string::String;
use std::vec::Vec;

#[derive(Clone, Copy)]
pub enum Extension {
    /// Repeats the whole.
    Tile,
    /// Repeats each element, which keeps their order.
    Stretch,
    /// Repeats the first element alone.
    First,
}

pub trait Extensible {
    fn length(&self) -> usize;

    /// An empty sequence stays so.
    fn extend_to(&mut self, length: usize, how: Extension);
}

impl<T: Clone> Extensible for Vec<T> {
    fn length(&self) -> usize {
        self.len()
    }

    fn extend_to(&mut self, length: usize, how: Extension) {
        let given = self.len() as u64;
        match how {
            _ if self.is_empty() => return,
            Extension::Stretch => {
                *self = (0..length as u64).map(|at| self[(at * given / length as u64) as usize].clone()).collect();
            }
            Extension::First => self.truncate(1),
            Extension::Tile => {}
        }
        self.reserve_exact(length.saturating_sub(self.len()));
        while self.len() < length {
            self.extend_from_within(..self.len().min(length - self.len()));
        }
    }
}

impl<T: Clone> Extensible for VecDeque<T> {
    fn length(&self) -> usize {
        self.len()
    }

    fn extend_to(&mut self, length: usize, how: Extension) {
        let mut elements = Vec::from(core::mem::take(self));
        elements.extend_to(length, how);
        *self = elements.into();
    }
}

impl Extensible for String {
    fn length(&self) -> usize {
        self.len()
    }

    fn extend_to(&mut self, length: usize, _: Extension) {
        if !self.is_empty() {
            *self = self.repeat(length.div_ceil(self.len()));
            let end = (0..=length).rfind(|&end| self.is_char_boundary(end)).unwrap_or(0);
            self.replace_range(end.., &" ".repeat(length - end));
        }
    }
}

#[test]
fn a_sequence_grows_from_its_own_elements() {
    let extended = |how| {
        let mut values = Vec::from([1, 2, 3]);
        values.extend_to(7, how);
        values
    };
    let expected = [[1, 2, 3, 1, 2, 3, 1], [1, 1, 1, 2, 2, 3, 3], [1; 7]];
    assert_eq!([Extension::Tile, Extension::Stretch, Extension::First].map(extended), expected);
    let mut text = String::from("aé");
    text.extend_to(5, Extension::Tile);
    assert_eq!(text, "aéa ");
}

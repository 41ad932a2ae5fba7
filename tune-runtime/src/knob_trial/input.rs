//! Turns a case's arguments into the input that a request names: the case itself, or a changed copy.

use core::cell::Cell;
use core::ops::RangeTo;
use std::vec::Vec;

use super::extend::{Extensible, Extension};
use super::fill::Fillable;
use crate::stress::{Argument, Change, Content, Fill, Form};

std::thread_local! {
    /// The change to the argument that is being made, and how many values `random` has made for it.
    static DRAWING: Cell<(Change, usize)> = Cell::default();
}

/// What [`crate::inputs::steer`] is given. Through it, changes reach into types that the harness cannot open.
pub fn steer_draws(length: usize) -> (usize, Option<bool>) {
    let (change, draws) = DRAWING.get();
    let length = length.saturating_mul(change.draw_factor.max(1));
    DRAWING.set((change, draws.saturating_add(length)));
    let is_extreme = change.draw_factor > 0 && matches!(change.fill, Fill::Max | Fill::Min);
    (length, is_extreme.then_some(change.fill == Fill::Max))
}

pub type AsExtensible<T> = Option<fn(&mut T) -> &mut (dyn Extensible + '_)>;
pub type AsFillable<T> = Option<fn(&mut T) -> &mut (dyn Fillable + '_)>;

#[derive(Default)]
pub struct Input {
    /// The elements that each slice loses at its end.
    cut: usize,
    /// One for each argument of a stress input, and none otherwise.
    changes: Vec<Change>,
    pub(super) arguments: Vec<Argument>,
    /// The largest magnitude among the data of a stress input.
    pub(super) magnitude: f64,
    /// An argument with data that no stress input can change.
    pub(super) unvaried: Option<&'static str>,
}

impl Input {
    /// `name` is `whole`, `shorter`, or a [`Change`] for each argument with commas between.
    pub(super) fn named(name: &str) -> Self {
        match name {
            "whole" => Self::default(),
            "shorter" => Self { cut: 1, ..Self::default() },
            _ => {
                let changes = name.split(',').map(|change| Change::parse(change).expect("the tuner wrote it"));
                Self { changes: changes.collect(), ..Self::default() }
            }
        }
    }

    pub(super) fn is_stress(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The part of a slice of this length that the kernel gets.
    pub fn kept(&self, length: usize) -> RangeTo<usize> {
        ..length.saturating_sub(self.cut)
    }

    /// Comes before the expression of each argument, in order.
    pub fn begin_argument(&mut self) {
        DRAWING.set((self.changes.get(self.arguments.len()).copied().unwrap_or_default(), 0));
    }

    pub fn end_argument(&mut self) {
        let (_, draws) = DRAWING.take();
        self.arguments.push(Argument { form: Form::Other, content: Content::Unknown, size: 0.0, draws });
    }

    /// Changes the argument with this `number`, as far as its type allows.
    pub fn change<T>(&mut self, number: usize, value: &mut T, extensible: AsExtensible<T>, fillable: AsFillable<T>) {
        let is_sorted = self.is_stress() && fillable.is_some_and(|view| is_sorted(view(value)));
        if let Some(view) = extensible {
            self.extend(number, view(value), is_sorted);
        }
        if let Some(view) = fillable {
            self.fill(number, view(value), is_sorted);
        }
    }

    /// Says that the kernel computes from the elements of this argument.
    pub fn reads_data(&mut self, number: usize, name: &'static str) {
        let Argument { content, draws, .. } = self.arguments[number];
        if content == Content::Unknown && draws == 0 {
            self.unvaried = Some(name);
        }
    }

    fn extend(&mut self, number: usize, sequence: &mut dyn Extensible, is_sorted: bool) {
        let Change { fill, length, .. } = self.changes.get(number).copied().unwrap_or_default();
        if fill == Fill::First {
            sequence.extend_to(length.max(sequence.length()), Extension::First);
        } else if length > sequence.length() {
            sequence.extend_to(length, if is_sorted { Extension::Stretch } else { Extension::Tile });
        }
        let argument = &mut self.arguments[number];
        (argument.form, argument.size) = (Form::Sequence, sequence.length() as f64);
    }

    fn fill(&mut self, number: usize, value: &mut dyn Fillable, is_sorted: bool) {
        let (argument, is_number) = (&mut self.arguments[number], value.is_number());
        argument.content = value.content();
        if let Some(&Change { fill, .. }) = self.changes.get(number) {
            // A search trusts that its data is sorted, and nothing in it would refuse data that is not.
            if !(is_sorted && matches!(fill, Fill::Alternating | Fill::Descending)) {
                value.visit(&mut |numbers| numbers.apply(fill));
            }
            if !is_number || argument.content == Content::Floats {
                value.visit(&mut |numbers| self.magnitude = self.magnitude.max(numbers.magnitude()));
            }
        }
        if is_number {
            value.visit(&mut |numbers| (argument.form, argument.size) = (Form::Number, numbers.first_value()));
        }
    }
}

fn is_sorted(value: &mut dyn Fillable) -> bool {
    let mut are_all_sorted = true;
    value.visit(&mut |numbers| are_all_sorted &= numbers.is_ascending());
    are_all_sorted
}

//! The words in which a knob kernel's harness describes a case's arguments, and the tuner asks for changes to them.
//!
//! A **stress input** is a case with longer arguments, other values, or both.

use core::fmt::{self, Debug, Display};

/// What the numbers of an argument are replaced with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fill {
    #[default]
    Given,
    /// The ends of the type's range. Those of floats leave room for a sum.
    Max,
    Min,
    Alternating,
    Ascending,
    Descending,
    /// The ends of the case's own values, for a default that refuses those of the type.
    Largest,
    Smallest,
    /// Copies of the first element, which need not be a number.
    First,
    /// As near to this as the type allows.
    Equal(f64),
}

/// What is done to one argument. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    pub fill: Fill,
    /// The length that a sequence is extended to.
    pub length: usize,
    /// Unless it is zero, `random` follows `fill` for this argument, and makes this many times the values.
    pub draw_factor: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Number,
    /// It can be extended.
    Sequence,
    Other,
}

/// The numbers in an argument that a [`Fill`] can reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Bytes,
    Integers,
    Floats,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Argument {
    pub form: Form,
    pub content: Content,
    /// A number's value, or a sequence's length.
    pub size: f64,
    /// How many values `random` made for it.
    pub draws: usize,
}

/// Whether `Debug` writes `value` as `word`. It needs no allocation, which the tuner's copy of this crate lacks.
fn is_named(value: impl Debug, word: &str) -> bool {
    struct Rest<'a>(&'a str);
    impl fmt::Write for Rest<'_> {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.0 = self.0.strip_prefix(part).ok_or(fmt::Error)?;
            Ok(())
        }
    }
    let mut rest = Rest(word);
    fmt::write(&mut rest, format_args!("{value:?}")).is_ok() && rest.0.is_empty()
}

fn named<T: Copy + Debug>(values: &[T], word: &str) -> Option<T> {
    values.iter().copied().find(|value| is_named(value, word))
}

impl Change {
    pub fn parse(text: &str) -> Option<Self> {
        use Fill::*;
        let mut words = text.split(':');
        let (fill, fills) =
            (words.next()?, [Given, Max, Min, Alternating, Ascending, Descending, Largest, Smallest, First]);
        let fill = named(&fills, fill).or_else(|| fill.parse().ok().map(Equal))?;
        Some(Self { fill, length: words.next()?.parse().ok()?, draw_factor: words.next()?.parse().ok()? })
    }
}

impl Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fill {
            Fill::Equal(number) => write!(formatter, "{number:?}")?,
            fill => write!(formatter, "{fill:?}")?,
        }
        write!(formatter, ":{}:{}", self.length, self.draw_factor)
    }
}

impl Argument {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(':');
        Some(Self {
            form: named(&[Form::Number, Form::Sequence, Form::Other], words.next()?)?,
            content: named(&[Content::Bytes, Content::Integers, Content::Floats, Content::Unknown], words.next()?)?,
            size: words.next()?.parse().ok()?,
            draws: words.next()?.parse().ok()?,
        })
    }
}

impl Display for Argument {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}:{:?}:{:?}:{}", self.form, self.content, self.size, self.draws)
    }
}

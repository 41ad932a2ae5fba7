//! What the host does to run a generated kernel. It is text, so that trying a variant takes no Rust compiler.
//!
//! ```text
//! require NUMBER "message"      refuses the call if the number is zero
//! scratch NUMBER                that many bytes, as &0, &1 and so on
//! launch NAME grid X Y Z block X Y Z shared BYTES with PARAMETER…
//! repeat NUMBER … end
//! if NUMBER … else … end
//! ```
//!
//! A number is a constant, `$3` for an argument's value or length, `@3` for its address, `#0` for the counter of the
//! outermost `repeat`, or an operation such as `(/ $0 128)`. A parameter is `%3` for an argument as it is,
//! `&0`, or a number, which is passed as a `long long`. `;` starts a comment.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::launch::{Action, Launch, Value};
use super::number::{Number, Words, position};
use super::{Error, ErrorKind, Result, Shape};

#[derive(Debug)]
pub struct Plan {
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Require(Number, String),
    Scratch(Number),
    /// The shape is the grid, the block and the shared bytes.
    Launch {
        function: String,
        shape: Vec<Number>,
        parameters: Vec<Parameter>,
    },
    Repeat(Number, Vec<Step>),
    If(Number, Vec<Step>, Vec<Step>),
}

#[derive(Debug)]
enum Parameter {
    Argument(usize),
    Scratch(usize),
    Number(Number),
}

impl Parameter {
    fn read(words: &mut Words<'_>) -> Result<Self, String> {
        let word = words.peek().copied().unwrap_or_default();
        match position(word, '%').map(Self::Argument).or(position(word, '&').map(Self::Scratch)) {
            Some(marked) => {
                words.next();
                Ok(marked)
            }
            None => Number::read(words).map(Self::Number),
        }
    }
}

/// Reads up to a line that closes a block, and gives that line's word too.
fn steps<'a>(lines: &mut core::str::Lines<'a>) -> Result<(Vec<Step>, &'a str), String> {
    let mut found = Vec::new();
    while let Some(line) = lines.next() {
        let (code, rest) = line.split_at(line.find([';', '"']).unwrap_or(line.len()));
        match code.trim() {
            "" => {}
            word @ ("else" | "end") => return Ok((found, word)),
            _ => found.push(step(code, rest, lines).map_err(|reason| format!("{reason}, in `{}`", line.trim()))?),
        }
    }
    Ok((found, ""))
}

fn step(code: &str, rest: &str, lines: &mut core::str::Lines<'_>) -> Result<Step, String> {
    let spaced = code.replace('(', " ( ").replace(')', " ) ");
    let words = &mut spaced.split_whitespace().peekable();
    let mut until_end = || match steps(lines)? {
        (body, "end") => Ok((body, Vec::new())),
        (body, "else") => steps(lines).and_then(|(other, end)| match end {
            "end" => Ok((body, other)),
            _ => Err("`end` is missing".into()),
        }),
        _ => Err(String::from("`end` is missing")),
    };
    let step = match words.next().unwrap_or_default() {
        "require" => Step::Require(Number::read(words)?, rest.split('"').nth(1).unwrap_or_default().into()),
        "scratch" => Step::Scratch(Number::read(words)?),
        "repeat" => Step::Repeat(Number::read(words)?, until_end()?.0),
        "if" => Number::read(words).and_then(|test| until_end().map(|(body, other)| Step::If(test, body, other)))?,
        "launch" => {
            let (function, mut shape, mut parameters) =
                (words.next().unwrap_or_default().into(), Vec::new(), Vec::new());
            for (title, count) in [("grid", 3), ("block", 3), ("shared", 1), ("with", 0)] {
                words.next_if_eq(&title).ok_or_else(|| format!("`{title}` is missing"))?;
                (0..count).try_for_each(|_| Number::read(words).map(|number| shape.push(number)))?;
            }
            while words.peek().is_some() {
                parameters.push(Parameter::read(words)?);
            }
            Step::Launch { function, shape, parameters }
        }
        word => return Err(format!("`{word}` is no step")),
    };
    words.next().map_or(Ok(step), |word| Err(format!("`{word}` is left over")))
}

impl Plan {
    pub fn parse(text: &str) -> Result<Self> {
        let faulty = |reason| Error::new(ErrorKind::Code, format!("its launch plan cannot be read: {reason}"));
        match steps(&mut text.lines()).map_err(faulty)? {
            (steps, "") => Ok(Self { steps }),
            (_, word) => Err(faulty(format!("`{word}` closes nothing"))),
        }
    }

    /// Tells `act` what a call with these arguments does, in order. Launches of empty grids are left out.
    pub fn unfold(&self, arguments: &[Value], act: &mut dyn FnMut(Action<'_>) -> Result<()>) -> Result<()> {
        Unfolding { arguments, counters: Vec::new(), parameters: Vec::new(), act }.run(&self.steps)
    }
}

struct Unfolding<'a> {
    arguments: &'a [Value],
    counters: Vec<i64>,
    parameters: Vec<Value>,
    act: &'a mut dyn FnMut(Action<'_>) -> Result<()>,
}

fn overflow() -> Error {
    Error::new(ErrorKind::Arguments, "its sizes overflow or divide by zero; check the arguments")
}

impl Unfolding<'_> {
    fn number(&self, number: &Number) -> Result<i64> {
        number.value(self.arguments, &self.counters).ok_or_else(overflow)
    }

    fn value(&self, parameter: &Parameter) -> Result<Value> {
        match parameter {
            Parameter::Argument(at) => self.arguments.get(*at).copied().ok_or_else(overflow),
            Parameter::Scratch(number) => Ok(Value::Scratch(*number)),
            Parameter::Number(number) => self.number(number).map(Value::Integer),
        }
    }

    fn run(&mut self, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| match step {
            Step::Require(test, message) if self.number(test)? == 0 => Err(Error::new(ErrorKind::Arguments, message)),
            Step::Require(..) => Ok(()),
            Step::Scratch(bytes) => {
                let bytes = self.number(bytes)?.max(0).try_into().map_err(|_| overflow())?;
                (self.act)(Action::Scratch { bytes })
            }
            Step::If(test, body, other) => self.run(if self.number(test)? == 0 { other } else { body }),
            Step::Repeat(count, body) => (0..self.number(count)?).try_for_each(|counter| {
                self.counters.push(counter);
                self.run(body).map(|()| self.counters.truncate(self.counters.len() - 1))
            }),
            Step::Launch { function, shape, parameters } => self.launch(function, shape, parameters),
        })
    }

    fn launch(&mut self, function: &str, shape: &[Number], parameters: &[Parameter]) -> Result<()> {
        let at = |position: usize| self.number(&shape[position]);
        let shape = Shape { grid: [at(0)?, at(1)?, at(2)?], block: [at(3)?, at(4)?, at(5)?], shared_bytes: at(6)? };
        if shape.grid.iter().any(|&extent| extent <= 0) {
            return Ok(());
        }
        self.parameters.clear();
        for parameter in parameters {
            self.parameters.push(self.value(parameter)?);
        }
        (self.act)(Action::Launch(Launch { function, shape, parameters: &self.parameters }))
    }
}

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    const PLAN: &str = r#"
        require (and (<= 0 $0) (<= (* $0 2) $1)) "`x` is too short; lengthen it" ; A comment.
        scratch (* 4 $0)
        repeat 2
            if (== #0 1)
                launch late grid (/ (+ $0 7) 8) 1 1 block 8 1 1 shared 0 with %1 &0 (+ #0 10)
            else
                launch empty grid (% $0 1) 1 1 block 8 1 1 shared 0 with
            end
        end"#;
    const SLICE: Value = Value::Slice { address: 256, length: 20 };

    fn actions(size: i64) -> Result<Vec<String>> {
        let mut found = Vec::new();
        Plan::parse(PLAN)?.unfold(&[Value::Integer(size), SLICE], &mut |action| {
            found.push(format!("{action:?}"));
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn a_plan_unfolds_into_what_its_arguments_call_for() {
        let shape = Shape { grid: [2, 1, 1], block: [8, 1, 1], shared_bytes: 0 };
        let launch = Launch { function: "late", shape, parameters: &[SLICE, Value::Scratch(0), Value::Integer(11)] };
        let expected = [Action::Scratch { bytes: 36 }, Action::Launch(launch)];
        assert_eq!(actions(9).unwrap(), expected.map(|action| format!("{action:?}")));
    }

    #[test]
    fn bad_arguments_and_bad_plans_are_errors() {
        for size in [11, -1] {
            assert_eq!(actions(size).unwrap_err().to_string(), "`x` is too short; lengthen it");
        }
        assert_eq!(actions(i64::MAX), Err(overflow()));
        for text in ["repeat 2", "end", "scratch (/ 1)", "scratch (+ 1", "scratch 1 2", "launch f grid 1 1 1", "go"] {
            assert_eq!(Plan::parse(text).unwrap_err().kind(), ErrorKind::Code, "{text}");
        }
    }
}

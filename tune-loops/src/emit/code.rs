//! Source, line by line. It is not indented, which would double the size of a nest of tiles.

#[derive(Default)]
pub struct Code {
    lines: Vec<String>,
}

impl Code {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.lines(line.as_ref());
    }

    /// Adds any number of lines.
    pub fn lines(&mut self, text: &str) {
        let text = text.trim();
        if !text.is_empty() {
            self.lines.push(text.to_owned());
        }
    }

    fn joined(self, ending: &str) -> String {
        self.lines.iter().flat_map(|line| [line, ending]).collect()
    }

    pub fn finish(self) -> String {
        self.joined("\n")
    }

    #[cfg(feature = "cuda")]
    pub fn finish_on_one_line(self) -> String {
        self.joined(" ")
    }
}

/// Rust that joins `values`, of which there is at least one, as a tree. A chain would wait for each in turn.
pub fn pairwise(values: &[String], join: &dyn Fn(&str, &str) -> String) -> String {
    match values.split_at(values.len() / 2) {
        ([], all) => all.concat(),
        (left, right) => join(&pairwise(left, join), &pairwise(right, join)),
    }
}

/// Adds formatted lines to a [`Code`].
macro_rules! emit {
    ($code:expr, $($format:tt)*) => { $code.lines(&format!($($format)*)) };
}
pub(crate) use emit;

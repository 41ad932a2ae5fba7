//! Rust source, line by line.

#[derive(Default)]
pub struct Code {
    text: String,
    depth: usize,
}

impl Code {
    /// Adds a line, indented by the braces that earlier lines left open.
    pub fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref().trim();
        if line.is_empty() {
            return;
        }
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    pub fn lines(&mut self, text: &str) {
        text.lines().for_each(|line| self.line(line));
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// Adds formatted lines to a [`Code`].
macro_rules! emit {
    ($code:expr, $($format:tt)*) => { $code.lines(&format!($($format)*)) };
}
pub(crate) use emit;

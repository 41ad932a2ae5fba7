//! Helpers for text that people write or that is stored.

use std::path::Path;

use crate::{Error, Result};

/// One line that cannot steer a terminal, for the user's own text.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Reads a UTF-8 file, less the byte-order mark that some editors add.
pub fn read_text(path: &Path) -> Result<String> {
    let text = String::from_utf8(std::fs::read(path).map_err(Error::io("read", path))?).map_err(|cause| {
        let line = cause.as_bytes()[..cause.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        Error::new("this is not UTF-8; save the file as UTF-8").at(format!("{}:{line}", path.display()))
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

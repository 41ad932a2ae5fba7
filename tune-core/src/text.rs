//! Helpers for text that people write or that is stored.

use std::path::Path;

use siphasher::sip128::SipHasher24;

use crate::{Error, Result};

/// A hash that is the same on every host and in every release.
pub fn digest(text: &str) -> String {
    format!("{:032x}", SipHasher24::new().hash(text.as_bytes()).as_u128())
}

/// The known word that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |word: &'a str| (strsim::jaro_winkler(&typed.to_lowercase(), word), word);
    let best = known.into_iter().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.75).then_some(best.1)
}

/// Whether `typed` is within a couple of keystrokes of `word`.
pub fn is_slip(typed: &str, word: &str) -> bool {
    strsim::damerau_levenshtein(typed, word) <= (word.len() / 3).min(2)
}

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

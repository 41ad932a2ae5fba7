//! Digests, and guesses at what a mistyped word means.

use siphasher::sip128::SipHasher24;

/// A hash that is the same on every host and in every release.
pub fn digest(text: &str) -> String {
    digest_bytes(text.as_bytes())
}

pub fn digest_bytes(bytes: &[u8]) -> String {
    format!("{:032x}", SipHasher24::new().hash(bytes).as_u128())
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

//! Lets a plug-in load without its host. A Python extension, for one, imports symbols that only the interpreter has.
//!
//! A kernel does not use those. Marked weak, they resolve to null, where they would have stopped the loader.

use std::fs;
use std::path::Path;

use tune_core::{Error, Result};

const LITTLE_ENDIAN_ELF64: &[u8] = b"\x7fELF\x02\x01";
const DYNAMIC_SYMBOLS: usize = 11;
const SYMBOL_BYTES: usize = 24;
const GLOBAL: u8 = 1;
const WEAK: u8 = 2;

/// A library of another format stays as it is.
pub fn weaken(library: &Path) -> Result<()> {
    let mut bytes = fs::read(library).map_err(Error::io("read", library))?;
    let Some(symbols) = dynamic_symbols(&mut bytes) else { return Ok(()) };
    for symbol in symbols.chunks_exact_mut(SYMBOL_BYTES) {
        let (binding, kind, section) = (symbol[4] >> 4, symbol[4] & 15, &symbol[6..8]);
        if binding == GLOBAL && section == [0, 0] {
            symbol[4] = WEAK << 4 | kind;
        }
    }
    fs::write(library, bytes).map_err(Error::io("write", library))
}

fn dynamic_symbols(file: &mut [u8]) -> Option<&mut [u8]> {
    if !file.starts_with(LITTLE_ENDIAN_ELF64) {
        return None;
    }
    let number = |at: usize, bytes: usize| {
        Some(file.get(at..at + bytes)?.iter().rfold(0, |high, &low| high << 8 | usize::from(low)))
    };
    let (table, header_bytes, sections) = (number(0x28, 8)?, number(0x3a, 2)?, number(0x3c, 2)?);
    let mut headers = (0..sections).map(|section| table + section * header_bytes);
    let header = headers.find(|header| number(header + 4, 4) == Some(DYNAMIC_SYMBOLS))?;
    let (start, bytes) = (number(header + 0x18, 8)?, number(header + 0x20, 8)?);
    file.get_mut(start..start + bytes)
}

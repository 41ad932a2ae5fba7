//! Lets a plug-in load without its host. A Python extension, for one, imports symbols that only the interpreter has.
//!
//! A kernel does not use those, but they would stop the loader. In ELF they are marked weak, and so resolve to null. A
//! Mach-O file is signed and cannot be edited, so it is linked again with a stand-in for each.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs;
use std::path::Path;

use tune_core::{Error, Result};

const LITTLE_ENDIAN_ELF64: &[u8] = b"\x7fELF\x02\x01";
const SHT_DYNSYM: usize = 11;
const ELF_SYMBOL_BYTES: usize = 24;
const STB_GLOBAL: u8 = 1;
const STB_WEAK: u8 = 2;

const LITTLE_ENDIAN_MACH_O64: &[u8] = b"\xcf\xfa\xed\xfe";
const MACH_O_HEADER_BYTES: usize = 32;
const LC_SYMTAB: usize = 2;
const MACH_O_SYMBOL_BYTES: usize = 16;
/// The type `N_UNDF | N_EXT`.
const UNDEFINED: u8 = 1;
const N_WEAK_REF: u8 = 0x40;
const DYNAMIC_LOOKUP_ORDINAL: u8 = 0xfe;

/// A library of another format than ELF stays as it is.
pub fn weaken(library: &Path) -> Result<()> {
    let mut bytes = fs::read(library).map_err(Error::io("read", library))?;
    let Some(symbols) = elf_symbols(&mut bytes) else { return Ok(()) };
    for symbol in symbols.chunks_exact_mut(ELF_SYMBOL_BYTES) {
        let (binding, kind, section) = (symbol[4] >> 4, symbol[4] & 15, &symbol[6..8]);
        if binding == STB_GLOBAL && section == [0, 0] {
            symbol[4] = STB_WEAK << 4 | kind;
        }
    }
    fs::write(library, bytes).map_err(Error::io("write", library))
}

/// The imports of a Mach-O library that the linker found nowhere, as C spells them. Another format has none.
pub fn unresolved(library: &Path) -> Result<BTreeSet<String>> {
    let bytes = fs::read(library).map_err(Error::io("read", library))?;
    let (symbols, strings) = mach_o_symbols(&bytes).unwrap_or_default();
    let is_unresolved =
        |symbol: &&[u8]| (symbol[4], symbol[6] & N_WEAK_REF, symbol[7]) == (UNDEFINED, 0, DYNAMIC_LOOKUP_ORDINAL);
    let name = |symbol: &[u8]| {
        let name = CStr::from_bytes_until_nul(strings.get(number(symbol, 0, 4)?..)?).ok()?;
        Some(name.to_str().ok()?.strip_prefix('_')?.to_owned())
    };
    Ok(symbols.chunks_exact(MACH_O_SYMBOL_BYTES).filter(is_unresolved).filter_map(name).collect())
}

/// A crate that defines `names`. They are data, so that a call to one faults.
pub fn stand_ins(names: &BTreeSet<String>) -> String {
    let define = |(number, name)| format!("#[export_name = {name:?}] static mut IMPORT{number}: [u64; 2] = [0; 2];\n");
    format!("#![no_std]\n{}", String::from_iter(names.iter().enumerate().map(define)))
}

fn number(file: &[u8], at: usize, bytes: usize) -> Option<usize> {
    Some(file.get(at..at + bytes)?.iter().rfold(0, |high, &low| high << 8 | usize::from(low)))
}

fn elf_symbols(file: &mut [u8]) -> Option<&mut [u8]> {
    if !file.starts_with(LITTLE_ENDIAN_ELF64) {
        return None;
    }
    let (table, header_bytes, sections) = (number(file, 0x28, 8)?, number(file, 0x3a, 2)?, number(file, 0x3c, 2)?);
    let mut headers = (0..sections).map(|section| table + section * header_bytes);
    let header = headers.find(|header| number(file, header + 4, 4) == Some(SHT_DYNSYM))?;
    let (start, bytes) = (number(file, header + 0x18, 8)?, number(file, header + 0x20, 8)?);
    file.get_mut(start..start + bytes)
}

/// The symbols, and the strings that name them.
fn mach_o_symbols(file: &[u8]) -> Option<(&[u8], &[u8])> {
    if !file.starts_with(LITTLE_ENDIAN_MACH_O64) {
        return None;
    }
    let commands = std::iter::successors(Some(MACH_O_HEADER_BYTES), |&at| Some(at + number(file, at + 4, 4)?));
    let table = commands.take(number(file, 16, 4)?).find(|&at| number(file, at, 4) == Some(LC_SYMTAB))?;
    let (start, count) = (number(file, table + 8, 4)?, number(file, table + 12, 4)?);
    Some((file.get(start..start + count * MACH_O_SYMBOL_BYTES)?, file.get(number(file, table + 16, 4)?..)?))
}

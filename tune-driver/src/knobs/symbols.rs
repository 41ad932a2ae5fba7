//! The global names that a static library defines, from the index at its start. That spares a reader of object files.

/// The archive's signature and the first member's header.
const HEADERS: usize = 8 + 60;

/// As they are spelt in C. Names that the compiler made up are left out.
pub(super) fn defined_in(archive: &[u8]) -> Vec<String> {
    let is_c_name = |name: &&str| {
        !name.is_empty() && !name.starts_with("__") && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let (names, prefix) = index(archive).unwrap_or_default();
    let names = names.split(|&byte| byte == 0).filter_map(|name| str::from_utf8(name).ok()?.strip_prefix(prefix));
    names.filter(is_c_name).map(str::to_owned).collect()
}

/// The names, each ended by a zero, and what the platform puts in front of each.
fn index(archive: &[u8]) -> Option<(&[u8], &'static str)> {
    let field = |start: usize, end: usize| str::from_utf8(archive.get(8 + start..8 + end)?).ok().map(str::trim);
    let member = archive.get(HEADERS..HEADERS + field(48, 58)?.parse::<usize>().ok()?)?;
    let name = field(0, 16)?;
    // GNU and Microsoft: a count, an offset for each name, the names.
    if name == "/" {
        let (count, rest) = member.split_first_chunk()?;
        return Some((rest.get(4 * u32::from_be_bytes(*count) as usize..)?, ""));
    }
    // Apple: the member's long name, the size of a table, the table, the size of the names, the names.
    let long_name = name.strip_prefix("#1/").map_or(Some(0), |length| length.parse().ok())?;
    let (table, rest) = member.get(long_name..)?.split_first_chunk()?;
    Some((rest.get(u32::from_le_bytes(*table) as usize + 4..)?, "_"))
}

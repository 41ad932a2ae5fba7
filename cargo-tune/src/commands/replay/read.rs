//! Opens a file of any of the kinds that hold landscapes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use tune_core::{Error, Result};

use super::landscape::Landscape;
use super::{csv_file, json_file};
use crate::shell::{Shell, shown};

const MAX_BYTES: u64 = 256 << 20;

/// The file's landscapes, of which there is at least one. An exported file has one for each search.
pub fn landscapes(path: &Path, shell: &Shell) -> Result<Vec<Landscape>> {
    let (text, place) = (text(path)?, shown(path));
    let text = text.trim_start_matches('\u{feff}');
    let is_json = text.trim_start().starts_with('{');
    let recordings = if is_json { json_file::read(text, &place) } else { csv_file::read(text, &place, shell) }?;

    let mut found = Vec::new();
    for (search, recording) in recordings.by_search {
        let name = if search.is_empty() {
            path.file_name().unwrap_or_default().to_string_lossy().into()
        } else {
            search.join(" ")
        };
        match recording.into_landscape(name.clone()) {
            None if !search.is_empty() => shell.warning(format!("{place}: `{name}` has no configuration that ran")),
            landscape => found.extend(landscape),
        }
    }
    if found.is_empty() {
        return Err(Error::new("no row has both a knob's value and a time; record some trials first").at(place));
    }
    Ok(found)
}

fn text(path: &Path) -> Result<String> {
    let refuse = |reason: String| Error::new(reason).at(shown(path));
    let too_large =
        || refuse(format!("it is larger than the limit of {} MiB; keep one kernel, or fix a knob", MAX_BYTES >> 20));
    let file = File::open(path).map_err(Error::io("read", path))?;
    if file.metadata().is_ok_and(|it| it.len() > MAX_BYTES) {
        return Err(too_large());
    }
    let is_packed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
    let source: Box<dyn Read> = if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    if source.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(Error::io("read", path))? as u64 > MAX_BYTES {
        return Err(too_large());
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| refuse("it is not UTF-8 text; save it as `CSV UTF-8`".into()))
}

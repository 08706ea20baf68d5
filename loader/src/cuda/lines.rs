//! The source lines of a cubin's PTX.
//!
//! The PTX in a cubin has lost its `.loc` directives. But two DWARF line tables describe the machine code, one in lines
//! of the source and one in lines of the PTX. Joining them by address maps each line of PTX to its source line.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gimli::{DebugLine, DebugLineOffset, LittleEndian};
use object::{Object, ObjectSection, RelocationTarget};
use wavesim_isa::ptx::unescaped;

use crate::Location;
use crate::elf::File;

/// For each section of PTX by name, the source line of each line of PTX. With damaged tables, some lines are missing.
pub(super) fn read(file: &File) -> HashMap<String, BTreeMap<u32, Location>> {
    let (sources, mut units) = (table(file, ".debug_line", None), HashMap::<_, BTreeMap<_, _>>::new());
    for (address, ptx) in table(file, ".nv_debug_line_sass", Some(".nv_debug_ptx_txt")) {
        if let (Some(ptx), Some((_, Some(source)))) = (ptx, sources.range(..=address).next_back()) {
            units.entry(ptx.file).or_default().entry(ptx.line).or_insert_with(|| source.clone());
        }
    }
    units
}

/// The rows of the line table in section `name`, by address. Every function starts at address zero, so the index of its
/// symbol is put in the address's upper word. A cubin that was never linked does not name its one text of PTX, and
/// `unnamed` is then used as the file.
fn table(file: &File, name: &str, unnamed: Option<&str>) -> BTreeMap<u64, Option<Location>> {
    let (mut rows, mut offset) = (BTreeMap::new(), 0);
    let Some(section) = file.section_by_name(name) else { return rows };
    let mut bytes = section.data().unwrap_or_default().to_vec();
    for (at, relocation) in section.relocations() {
        let place = bytes.get_mut(at as usize..).and_then(|rest| rest.first_chunk_mut());
        if let (Some(place), RelocationTarget::Symbol(symbol)) = (place, relocation.target()) {
            *place = ((symbol.0 as u64) << 32).wrapping_add_signed(relocation.addend()).to_le_bytes();
        }
    }
    let programs = DebugLine::new(&bytes, LittleEndian);
    while let Ok(program) = programs.program(DebugLineOffset(offset), 8, None, None) {
        offset += 4 + program.header().unit_length();
        let mut program = program.rows();
        while let Ok(Some((header, row))) = program.next_row() {
            let text = |value| match value {
                Some(gimli::AttributeValue::String(text)) => {
                    gimli::EndianSlice::to_string_lossy(&text).into_owned()
                }
                _ => String::new(),
            };
            let file = row.file(header).map_or(unnamed.map(String::from), |file| {
                Some(path(&text(file.directory(header)), &text(Some(file.path_name()))))
            });
            let location = file
                .zip(row.line())
                .filter(|_| !row.end_sequence())
                .map(|(file, line)| Location { file, line: line.get() as u32 });
            rows.insert(row.address(), location);
        }
    }
    rows
}

/// Rebuilds a source path. `ptxas` does not decode escapes, and splits a path at its last slash or backslash, which may
/// be within an escaped character. The wrapper that `wavesim cc` puts around `ptxas` therefore percent-encodes
/// backslashes and quotes.
fn path(folder: &str, name: &str) -> String {
    let path = match unescaped(folder).ends_with(char::REPLACEMENT_CHARACTER) {
        true => format!("{folder}\\{name}"),
        false => Path::new(folder).join(name).to_string_lossy().into_owned(),
    };
    decoded(&path)
}

/// Undoes the percent-encoding of a path, and then the escapes that were encoded.
pub(super) fn decoded(path: &str) -> String {
    unescaped(&path.replace("%5C", "\\").replace("%22", "\"").replace("%25", "%"))
}

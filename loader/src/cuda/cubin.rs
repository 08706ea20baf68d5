//! Cubins: ELF files of machine code, which keep their PTX if they were built with line information.

use std::collections::HashMap;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolIndex, elf};

use super::{Code, Unit, lines};
use crate::{Error, number};

pub(super) type File<'data> = ElfFile64<'data, LittleEndian>;

pub(super) const HEADER: usize = 64;

/// The compute capability that it is for, if it is a cubin.
pub(super) fn capability(bytes: &[u8]) -> Option<u32> {
    const EM_CUDA: u64 = 190;
    let is_cubin = bytes.starts_with(&elf::ELFMAG) && number(bytes, 18, 2)? == EM_CUDA;
    // Version 8 of the ABI moved it up a byte in the flags.
    is_cubin.then_some(number(bytes, 48 + u64::from(number(bytes, 8, 1)? >= 8), 1)? as u32)
}

/// Its tables of segments and of sections come after everything else.
pub(super) fn size(header: &[u8]) -> Option<u64> {
    let end = |offset, entry| {
        number(header, offset, 8)?.checked_add(number(header, entry, 2)? * number(header, entry + 2, 2)?)
    };
    Some(end(32, 54)?.max(end(40, 58)?).max(HEADER as u64))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Code, Error> {
    let file = File::parse(bytes)?;
    let (mut units, mut sources, mut copied) = (Vec::new(), lines::read(&file), 0);
    for section in file.sections() {
        let name = section.name()?;
        if name.starts_with(".nv_debug_ptx_txt") {
            let lines = section.data()?;
            copied += lines.len();
            if copied > bytes.len() {
                return Err(Error::Damaged("its sections of PTX overlap".into()));
            }
            let text = String::from_utf8_lossy(lines).replace('\0', "\n");
            units.push(Unit { text, sources: sources.remove(name).unwrap_or_default() });
        }
    }
    Ok(Code { units, registers: registers(&file).unwrap_or_default(), is_cubin: true })
}

/// Reads the records of `.nv.info`: a form, an attribute, and two bytes of either a value or a size.
fn registers(file: &File) -> Option<HashMap<String, u32>> {
    const SIZED: u64 = 4;
    const REGISTER_COUNT: u64 = 0x2f;
    let (records, mut registers, mut at) =
        (file.section_by_name(".nv.info")?.data().ok()?, HashMap::new(), 0);
    while let Some(form) = number(records, at, 1) {
        if form == SIZED && number(records, at + 1, 1)? == REGISTER_COUNT {
            let symbol = file.symbol_by_index(SymbolIndex(number(records, at + 4, 4)? as usize)).ok()?;
            registers.insert(symbol.name().ok()?.into(), number(records, at + 8, 4)?.clamp(1, 255) as u32);
        }
        at += 4 + if form == SIZED { number(records, at + 2, 2)? } else { 0 };
    }
    Some(registers)
}

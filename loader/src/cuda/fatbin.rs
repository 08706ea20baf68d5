//! Fatbins, which hold one module as PTX and as cubins for several GPUs.

use super::{Code, cubin, is_compatible};
use crate::{Error, number, slice};

pub(super) const MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
pub(super) const HEADER: usize = 16;

struct Entry<'a> {
    is_ptx: bool,
    capability: u32,
    is_compressed: bool,
    bytes: &'a [u8],
}

pub(super) fn size(header: &[u8]) -> Option<u64> {
    number(header, 6, 2)?.checked_add(number(header, 8, 8)?)
}

fn entries(bytes: &[u8]) -> Option<Vec<Entry<'_>>> {
    const PTX: u64 = 1;
    const CUBIN: u64 = 2;
    const COMPRESSED: u64 = 0x2000 | 0x8000;
    let (mut rest, mut entries) = (slice(bytes, number(bytes, 6, 2)?, number(bytes, 8, 8)?)?, Vec::new());
    while !rest.is_empty() {
        let (kind, start, size) =
            (number(rest, 0, 2)?, number(rest, 4, 4).filter(|&it| it >= 48)?, number(rest, 8, 8)?);
        let (bytes, capability) = (slice(rest, start, size)?, number(rest, 28, 4)? as u32);
        if kind == PTX || kind == CUBIN {
            entries.push(Entry {
                is_ptx: kind == PTX,
                capability,
                is_compressed: number(rest, 40, 8)? & COMPRESSED != 0,
                bytes,
            });
        }
        rest = &rest[(start + size) as usize..];
    }
    Some(entries)
}

/// Takes the newest cubin that the GPU would run, for its registers, and the newest PTX unless that has its own.
pub(super) fn parse(bytes: &[u8], gpu: Option<u32>) -> Result<Code, Error> {
    let entries = entries(bytes).ok_or_else(|| Error::Damaged("the fatbin is cut short".into()))?;
    let newest = |is_ptx: bool| {
        let suits =
            |built| gpu.is_none_or(|gpu| if is_ptx { built <= gpu } else { is_compatible(built, gpu) });
        entries.iter().filter(|it| it.is_ptx == is_ptx && suits(it.capability)).max_by_key(|it| it.capability)
    };
    let (ptx, cubin) = (newest(true), newest(false));
    if ptx.or(cubin).is_none() && !entries.is_empty() {
        return Err(Error::OtherGpus(entries.iter().map(|entry| entry.capability).collect()));
    }
    let code = cubin
        .filter(|it| !it.is_compressed)
        .map(|it| cubin::parse(it.bytes))
        .transpose()?
        .unwrap_or_default();
    match ptx.or(cubin) {
        Some(entry) if code.units.is_empty() && entry.is_compressed => {
            Err(Error::Unsupported("the fatbin is compressed; build it with nvcc's `--no-compress`".into()))
        }
        Some(entry) if code.units.is_empty() && entry.is_ptx => {
            Ok(Code { registers: code.registers, ..Code::of_text(entry.bytes) })
        }
        _ => Ok(code),
    }
}

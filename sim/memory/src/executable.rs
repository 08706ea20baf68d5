//! Pages of generated machine code.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::PAGE;
use crate::layout::GENERATED_CODE;
use crate::mapping::Mapping;

/// Machine code that can run. Its pages are written before they become executable, and never after.
pub struct Executable(Mapping);

impl Executable {
    /// Copies `bytes` to new pages. Returns `None` if the system forbids generated code, or has no memory left.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        static TAKEN: AtomicU64 = AtomicU64::new(0);
        let size = (bytes.len() as u64).next_multiple_of(PAGE);
        let offset = TAKEN.fetch_add(size, Relaxed) % (GENERATED_CODE.end - GENERATED_CODE.start);
        let mapping = Mapping::new(size, Some(GENERATED_CODE.start + offset), false)?;
        // SAFETY: the mapping is ours, has room for the bytes, and nothing else refers to it yet.
        let status = unsafe {
            mapping.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            libc::mprotect(mapping.start().cast(), size as usize, libc::PROT_READ | libc::PROT_EXEC)
        };
        (status == 0).then_some(Self(mapping))
    }

    /// The address of the first byte.
    pub fn address(&self) -> usize {
        self.0.start().expose_provenance()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_executable_and_not_writable() {
        let code = Executable::new(&[0xc3]).unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let holds_code = |line: &&str| {
            let [start, end] =
                [0, 1].map(|it| usize::from_str_radix(line.split(['-', ' ']).nth(it).unwrap(), 16).unwrap());
            (start..end).contains(&code.address())
        };
        assert_eq!(maps.lines().find(holds_code).unwrap().split(' ').nth(1), Some("r-xp"));
    }
}

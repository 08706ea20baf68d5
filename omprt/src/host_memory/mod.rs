//! What the checks know of the program's own memory: its accesses, its heap, its stack and its variables.
#![expect(unsafe_code, reason = "reads the program's memory")]

pub(crate) mod heap;
pub(crate) mod hooks;
pub(crate) mod shadow;
pub(crate) mod stack;

use wavesim_sim::memory::unmapped_parts;

use crate::unmapping::errno;

/// Reads the program's memory, and gives false if some of it is not there. The program may have unmapped it at any time.
pub(crate) fn read(address: u64, into: &mut [u8]) -> bool {
    let length = into.len();
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: Linux checks the source, and the destination has room.
    let done =
        unsafe { libc::process_vm_readv(libc::getpid(), &raw const local, 1, &raw const remote, 1, 0) };
    if done >= 0 || !matches!(errno(), libc::EPERM | libc::ENOSYS) {
        return done == length as isize;
    }
    // Some containers forbid that call.
    let is_mapped =
        address.checked_add(length as u64).is_some_and(|end| unmapped_parts(address..end).is_empty());
    let is_readable = is_mapped && wavesim_sim::memory::Memory::is_host_address(address);
    if is_readable {
        // SAFETY: the source has just been seen to be mapped, and the destination has room.
        unsafe { std::ptr::copy(address as *const u8, into.as_mut_ptr(), length) };
    }
    is_readable
}

/// The number in the `size` bytes at `address`, if they can be read.
pub(crate) fn read_number(address: u64, size: u8) -> Option<u64> {
    let mut bytes = [0; 8];
    read(address, bytes.get_mut(..size.into())?).then(|| u64::from_le_bytes(bytes))
}

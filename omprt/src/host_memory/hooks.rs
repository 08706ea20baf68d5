//! The functions that a program built by `wavesim cc --check` calls. `toolchain/host/hooks.h` declares them.
#![expect(unsafe_code, reason = "exports functions to the program")]

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::OnceLock;

use super::heap;
use super::shadow::{self, Shadow};
use crate::boundary::driver_call;
use crate::mapping::stale;
use crate::unmapping::{errno, set_errno};
use crate::{fork, journal};

/// `struct wavesim_hooks`.
#[repr(C)]
struct Hooks {
    read: extern "C" fn(u64, u64, u64),
    write: extern "C" fn(u64, u64, u64),
    allocate: extern "C" fn(u64, u64),
    release: extern "C" fn(u64, u64),
    declare: unsafe extern "C" fn(u64, u64, *const c_char),
}

static HOOKS: Hooks = Hooks { read, write, allocate, release, declare };

/// Whether the run's checks need the hooks. It is set when the program first asks for them.
static ARE_WANTED: OnceLock<bool> = OnceLock::new();

/// Gives the hooks, unless no check needs them.
#[unsafe(no_mangle)]
extern "C" fn wavesim_host_hooks_v1() -> Option<&'static Hooks> {
    let are_wanted = ARE_WANTED.get_or_init(|| {
        let settings = journal::register().ok().and_then(|process| process.channel.settings().ok());
        let checks = settings.map(|settings| settings.checks).unwrap_or_default();
        if checks.stale {
            shadow::start();
        }
        checks.stale || checks.memory
    });
    are_wanted.then_some(&HOOKS)
}

/// Whether the program reports to the hooks. A forked child does not, since another thread may have held their locks.
pub(crate) fn are_connected() -> bool {
    ARE_WANTED.get() == Some(&true) && !fork::is_forked()
}

fn range(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

extern "C" fn read(start: u64, size: u64, code: u64) {
    if let Some(shadow) = Shadow::get()
        && shadow.has_stale_bytes(range(start, size))
    {
        read_stale(range(start, size), code);
    }
}

#[cold]
fn read_stale(bytes: Range<u64>, code: u64) {
    if are_connected() && !stale::is_repeated_read(bytes.clone(), code) {
        let before = errno();
        driver_call(|| stale::check_host_read(bytes, code));
        set_errno(before);
    }
}

extern "C" fn write(start: u64, size: u64, code: u64) {
    if let Some(shadow) = Shadow::get() {
        shadow.record_write(range(start, size), code);
    }
}

extern "C" fn allocate(start: u64, size: u64) {
    if are_connected() {
        heap::add(range(start, size));
    }
}

/// Takes note of memory that no longer holds what it held.
pub(crate) extern "C" fn release(start: u64, size: u64) {
    if let Some(shadow) = Shadow::get() {
        shadow.release(range(start, size));
    }
}

/// Takes note of a block of the heap that is about to be freed. `size` is asked about a block that a library allocated.
pub(crate) fn free(block: u64, size: impl FnOnce() -> u64) {
    if block != 0 && are_connected() {
        release(block, heap::remove(block).map_or_else(size, |known| known.end - known.start));
    }
}

unsafe extern "C" fn declare(start: u64, size: u64, symbol: *const c_char) {
    // SAFETY: the symbol is null or a C string.
    let symbol =
        (!symbol.is_null()).then(|| unsafe { CStr::from_ptr(symbol) }.to_string_lossy().into_owned());
    crate::mapping::declare(range(start, size), symbol);
}

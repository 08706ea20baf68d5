//! The part of the bounds check that covers the host's copies, fills and frees.

use std::sync::Arc;

use parking_lot::Mutex;
use wavesim_report::{Finding, FindingKind};
use wavesim_sim::Checks;
use wavesim_sim::memory::Memory;

use crate::call_stack::calling_line;
use crate::journal;

/// Reports nothing unless the bounds check is on.
pub(crate) struct HostCheck {
    memory: Arc<Memory>,
    is_on: bool,
    /// The address and size of the transfer that was reported last.
    last_bad_transfer: Mutex<Option<(u64, u64)>>,
}

impl HostCheck {
    pub fn new(memory: Arc<Memory>, checks: Checks) -> Self {
        Self { memory, is_on: checks.has_bounds(), last_bad_transfer: Mutex::default() }
    }

    /// Reports a copy or a fill that starts in or near device memory, and does not stay within one allocation.
    pub fn check_transfer(&self, address: u64, size: u64) {
        if !self.is_on {
            return;
        }
        let allocation = self.memory.allocation(address);
        let fits = allocation.map_or(!Memory::is_device_address(address), |it| {
            size <= (it.base + it.size).saturating_sub(address) && !self.memory.leaves_section(address, size)
        });
        // One copy is checked several times before it runs, and is reported only once.
        if fits
            || size == 0
            || self.last_bad_transfer.lock().replace((address, size)) == Some((address, size))
        {
            return;
        }
        self.report_bad_copy(address, Some(size));
    }

    /// Reports a copy that is known to be invalid. Its size may be unknown.
    pub fn report_bad_copy(&self, address: u64, size: Option<u64>) {
        if !self.is_on {
            return;
        }
        let (kind, what) = match self.memory.freed(address) {
            Some(_) => (FindingKind::InvalidAccess, "use after free:"),
            None => (FindingKind::OutOfBounds, "out-of-bounds"),
        };
        let size = size.map_or(String::new(), |size| format!(" of {size} bytes"));
        let finding = Finding::new(kind, format!("{what} copy{size} at {address:#x}"));
        journal::report(at_host_line(&self.memory, finding, address, None));
    }

    /// Reports a double free, if `address` has been freed already.
    pub fn check_free(&self, address: u64) {
        if self.is_on && self.memory.freed(address).is_some() {
            let finding = Finding::new(FindingKind::InvalidAccess, format!("double free of {address:#x}"));
            journal::report(at_host_line(&self.memory, finding, address, None));
        }
    }
}

/// Gives a finding its address, a description of the memory there, and the program's line on this thread's stack. In a
/// signal handler, `faulted` is the address of the faulting instruction.
pub(crate) fn at_host_line(
    memory: &Memory,
    finding: Finding,
    address: u64,
    faulted: Option<usize>,
) -> Finding {
    let freed = memory.describe_freed(address);
    let (file, line) = calling_line(faulted).map(|at| (at.file, at.line)).unzip();
    Finding { file, line, address: Some(address), ..finding }
        .with_notes(freed.or_else(|| memory.describe(address)))
}

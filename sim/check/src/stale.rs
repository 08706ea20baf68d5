//! The device's side of the check for stale data.
//!
//! Before a launch, the driver marks as stale each byte of mapped data that the host has changed since it was copied.
//! Loads of such bytes are [tainted](crate::uninit). Kernels record their own writes to mapped data, from which the
//! driver learns after the launch which of the host's bytes are stale.

use std::collections::HashMap;
use std::sync::Arc;

use wavesim_engine::{BadAccess, lanes_of};
use wavesim_memory::{ByteState, MemoryRegion, Misuse, Write, WriteId};
use wavesim_report::{Finding, FindingKind, OtherAccess};

use crate::context::Context;
use crate::describe::{access_finding, describe_address};
use crate::step::{AccessGroup, CurrentStep};

/// Records a team's writes to mapped data.
#[derive(Default)]
pub(crate) struct WriteRecorder {
    /// The number of the write that each step makes.
    numbers: HashMap<usize, WriteId>,
}

impl WriteRecorder {
    /// Records a store or an atomic.
    pub fn record(&mut self, current: CurrentStep, group: &AccessGroup) {
        let Some(last_writes) = group.region.and_then(MemoryRegion::last_writes) else { return };
        let (context, lanes, log) = (current.context, group.lanes, current.context.grid.memory.write_log());
        let id = *self.numbers.entry(current.wave.pc).or_insert_with(|| {
            let backtrace = current.backtrace(0);
            log.number((Arc::as_ptr(&context.grid.code).addr(), backtrace.steps.clone()), || Write {
                line: backtrace.source_line(context).map(|at| (at.file, at.line)),
            })
        });
        for address in lanes_of(lanes.mask).map(|lane| lanes.address(lane)) {
            last_writes.record(address..address + u64::from(group.access.bytes), id, log);
        }
    }
}

/// The host's write that the byte at `address` lacks, if the byte is stale.
pub(crate) fn missed_write(region: &MemoryRegion, address: u64) -> Option<WriteId> {
    region.last_writes().filter(|_| region.is_in_state(address, ByteState::Stale))?.get(address)
}

/// The mask of the stale bytes of a lane's access.
pub(crate) fn stale_bytes(group: &AccessGroup, lane: usize) -> u64 {
    let Some(region) = group.region.filter(|region| region.last_writes().is_some()) else { return 0 };
    let is_stale = |&byte: &u8| missed_write(region, group.lanes.address(lane) + u64::from(byte)).is_some();
    (0..group.access.bytes).filter(is_stale).map(|byte| 1 << byte).sum()
}

/// The finding for a load whose byte at `address` lacks the host's `write`. `usage` completes "the old value ...".
pub(crate) fn finding(
    context: &Context,
    access: BadAccess,
    (address, write): (u64, WriteId),
    usage: &str,
) -> Finding {
    let memory = &context.grid.memory;
    let (file, line) = memory.write_log().get(write).line.unzip();
    let place = match file.as_ref().zip(line) {
        Some((file, line)) => format!("at {file}:{line}"),
        None => {
            "by a copy from another device, or in code that reports no writes, such as a library's,".into()
        }
    };
    let other = Some(OtherAccess { file, line, team: 0, wave: 0, lane: 0, writes: true });
    Finding { other, ..access_finding(FindingKind::StaleData, "stale", access) }
        .with_note(format!("the host changed its own copy {place} and nothing copied that to the device"))
        .with_note(format!("the old value {usage}"))
        .with_notes(describe_address(context, access.space, address))
        .with_notes(memory.advice(address, Misuse::Stale))
}

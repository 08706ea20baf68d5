//! What a compute unit asks of the memory system.

use wavesim_gpu::Gpu;
use wavesim_report::Requests;

use crate::coalesce::sector_count;

/// The address from which the caches see the waves' stacks. It is above any real address.
pub(crate) const STACKS_BASE: u64 = 1 << 52;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestKind {
    Read,
    Write {
        /// Whether the write leaves some bytes of its sectors alone.
        is_partial: bool,
    },
    Atomic(AtomicWork),
    /// Asks for the earlier writes of the requester's chiplet to be visible to the whole GPU. It has no address.
    Release,
}

/// A wave's atomics on one line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AtomicWork {
    pub lanes: u8,
    /// The most lanes that share one address.
    pub passes: u8,
    /// The bytes of a lane's operands, and of its old value if that is returned.
    pub bytes_per_lane: u8,
    pub is_float: bool,
}

#[cfg(test)]
impl AtomicWork {
    /// One lane's update of a word.
    pub const SINGLE: Self = Self { lanes: 1, passes: 1, bytes_per_lane: 4, is_float: false };
}

impl RequestKind {
    pub fn is_write(self) -> bool {
        matches!(self, Self::Write { .. })
    }
}

/// A request for some sectors of one line of a compute unit's cache.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub time: u64,
    /// The physical address of the line.
    pub address: u64,
    pub sector_bytes: u16,
    /// A mask of the line's sectors.
    pub sectors: u8,
    pub kind: RequestKind,
    /// Whether this reads another part of the L2 line that the same cache has just read.
    pub is_rest_of_line: bool,
}

impl Request {
    pub fn bytes(&self) -> u32 {
        u32::from(self.sector_bytes) * sector_count(self.sectors)
    }
}

/// The requests that have come to the memory system.
#[derive(Clone, Copy, Default)]
pub(super) struct RequestCounts {
    pub requests: Requests,
    /// The reads, except those for the [rest of a line](Request::is_rest_of_line).
    pub line_reads: u64,
}

impl RequestCounts {
    #[inline(always)]
    pub fn record(&mut self, gpu: &Gpu, request: &Request) {
        match request.kind {
            RequestKind::Read => {
                self.line_reads += u64::from(!request.is_rest_of_line);
                self.requests.reads += 1;
            }
            RequestKind::Write { .. } => self.requests.writes += gpu.l2.write_requests(request.bytes()),
            RequestKind::Atomic(_) => self.requests.writes += 1,
            RequestKind::Release => {}
        }
    }
}

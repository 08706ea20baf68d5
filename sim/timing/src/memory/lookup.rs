//! A request as L2 sees it.

use wavesim_engine::lanes_of;
use wavesim_gpu::Gpu;

use super::interleave::Interleave;
use super::request::{Request, RequestKind};
use crate::cache::Place;
use crate::hash::{hashed_index, remainder};

/// So many consecutive bytes have the same home partition.
const HOME_BYTES: u64 = 4096;

/// A request in the lines and sectors of its slice group.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    pub time: u64,
    pub(super) address: u64,
    pub(super) line: Place,
    pub(super) kind: RequestKind,
    /// The bytes of the compute unit's sectors.
    pub(super) bytes: u16,
    pub(super) sectors: u8,
    pub(super) group: u8,
    /// The requester's chiplet, and the chiplet in which the line is written.
    pub(super) near: u8,
    pub(super) home: u8,
}

/// The chiplet of a compute unit.
#[inline(always)]
pub(super) fn chiplet_of(gpu: &Gpu, unit: usize) -> u8 {
    remainder(unit as u64, gpu.chiplets.into()) as u8
}

impl Lookup {
    /// That of a request from compute unit `unit`.
    #[inline(always)]
    pub(super) fn new(gpu: &Gpu, interleave: &Interleave, unit: usize, request: &Request) -> Self {
        let (l2, &Request { time, address, kind, .. }) = (&gpu.l2, request);
        // The request's sectors are those of the compute unit's cache, whose size may differ from L2's.
        let sector = |offset: u32| {
            ((address as u32 & (l2.line_bytes - 1)) + offset) >> l2.sector_bytes.trailing_zeros()
        };
        let sectors = match u32::from(request.sector_bytes) {
            bytes if bytes == l2.sector_bytes => request.sectors << sector(0),
            bytes => lanes_of(request.sectors.into())
                .map(|index| bytes * index as u32)
                .fold(0, |sectors, first| {
                    sectors | ((2 << sector(first + bytes - 1)) - (1u8 << sector(first)))
                }),
        };
        let group = interleave.group(address);
        let (near, line) =
            (chiplet_of(gpu, unit), Place::new(interleave.sets, interleave.line(group, address)));
        let home = match (l2.far_latency, kind) {
            (Some(_), _) => hashed_index(address / HOME_BYTES, gpu.chiplets) as u8,
            // All atomics on one line must meet in one of the separate caches.
            (None, RequestKind::Atomic(_)) => hashed_index(line.number, gpu.chiplets) as u8,
            (None, _) => near,
        };
        let (bytes, group) = (request.bytes() as u16, group as u8);
        Self { time, address, line, kind, bytes, sectors, group, near, home }
    }
}

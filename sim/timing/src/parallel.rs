//! Runs a quantum on several host threads, with the same outcome as on one.
//!
//! 1. Each thread advances some compute units, and posts their requests.
//! 2. Each thread serves the requests to some slice groups. Meanwhile one thread applies the atomics, and the stores
//!    that overlap another compute unit's, in order of time.
//! 3. Each thread applies the other stores of its compute units, and hands them their responses.

use std::ops::Range;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::cache::PrefetchStage;
use crate::compute_unit::ComputeUnit;
use crate::gpu::TimedGpu;
use crate::memory::{Outbox, Responses};
use crate::pipelines::SERVING_ORDER;
use crate::simulation::Simulation;
use crate::worker::Worker;

/// With more shares than host threads, a thread that is ahead can take work from one that is behind.
const SHARES_PER_THREAD: usize = 4;

/// The addresses from the first byte of a pending write to its last, and which write that is.
#[derive(Clone, Copy)]
struct WriteSpan {
    start: u64,
    end: u64,
    time: u64,
    unit: u32,
    index: u32,
    is_atomic: bool,
}

/// What some neighbouring compute units have done in a quantum.
#[derive(Default)]
struct Share {
    outbox: Outbox,
    writes: Vec<WriteSpan>,
    /// Those of the units that [have events](ComputeUnit::has_events).
    eventful: Vec<usize>,
}

/// What the threads hand each other. It is kept from one quantum to the next only for its buffers.
#[derive(Default)]
pub(crate) struct Exchange {
    shares: Vec<Share>,
    responses: Vec<Responses>,
}

impl<'a> Simulation<'a> {
    /// Takes the active compute units through a quantum, applies their writes and serves their requests. Those that have
    /// events stay active. Returns how many requests they sent.
    pub fn run_in_parallel(&mut self, exchange: &mut Exchange, quantum: Range<u64>) -> u64 {
        let (Self { state, memory, workers }, Exchange { shares, responses }) = (&mut *self, exchange);
        let TimedGpu { units, next_events, memory_system, launches, active_units, last_response, .. } = state;
        let size = next_events.len().div_ceil(SHARES_PER_THREAD * workers.len());
        let (units, threads) = (&mut units[..next_events.len()], workers.len());
        shares.resize_with(next_events.len().div_ceil(size), Share::default);
        responses.resize_with(threads, Responses::default);

        units.par_chunks_mut(size).zip(&mut *shares).for_each(|(units, Share { outbox, writes, .. })| {
            let workers = &mut own(workers).lock();
            outbox.clear(threads);
            writes.clear();
            for unit in units.iter_mut().filter(|unit| next_events[unit.index] < quantum.end) {
                unit.advance(workers, quantum.start, quantum.end);
                for port in SERVING_ORDER {
                    outbox.post(memory_system, memory, unit.index, port, &unit.pipelines.ports[port].sent);
                }
                writes.extend(write_spans(unit));
            }
        });
        // The memory system counts for one launch at a time.
        if launches.len() > 1 || shares.iter().any(|share| share.outbox.needs_one_thread) {
            return self.apply_writes_and_serve_requests();
        }

        let outboxes: Vec<_> = shares.iter().map(|share| &share.outbox).collect();
        let (last, ()) = rayon::join(
            || memory_system.serve_in_parallel(&outboxes, responses),
            || apply_ordered_writes(units, shares, &mut own(workers).lock()),
        );
        *last_response = last.max(*last_response);

        let parts = units.par_chunks_mut(size).zip(next_events.par_chunks_mut(size)).zip(&mut *shares);
        parts.enumerate().for_each(|(index, ((units, next_events), Share { outbox, eventful, .. }))| {
            let workers = &mut own(workers).lock();
            for (unit, next_event) in units.iter_mut().zip(next_events).filter(|it| *it.1 < quantum.end) {
                (0..unit.pipelines.pending_writes.len()).for_each(|write| unit.apply_write(workers, write));
                for port in SERVING_ORDER {
                    for _ in 0..unit.pipelines.ports[port].sent.len() {
                        unit.respond(port, outbox.collect(responses, index, port));
                    }
                }
                unit.pipelines.forget_served();
                eventful.extend(unit.has_events().then_some(unit.index));
                *next_event = unit.next_event();
            }
        });
        active_units.clear();
        shares.iter_mut().for_each(|share| active_units.append(&mut share.eventful));
        shares.iter().map(|share| share.outbox.len() as u64).sum()
    }
}

/// The calling host thread's workers.
fn own<'a, 'b>(workers: &'b [Mutex<Vec<Worker<'a>>>]) -> &'b Mutex<Vec<Worker<'a>>> {
    &workers[rayon::current_thread_index().unwrap_or(0)]
}

/// The spans of a compute unit's pending writes.
fn write_spans(unit: &ComputeUnit) -> impl Iterator<Item = WriteSpan> {
    unit.pipelines.pending_writes.iter().zip(0..).map(|(pending, index)| {
        let Range { start, end } = pending.write.range();
        WriteSpan {
            start,
            end,
            time: pending.time,
            unit: unit.index as u32,
            index,
            is_atomic: pending.write.is_atomic(),
        }
    })
}

/// Applies, in order of time, each chain of overlapping writes that has an atomic, or writes of several compute units.
#[inline(never)]
fn apply_ordered_writes(units: &mut [ComputeUnit], shares: &[Share], workers: &mut Vec<Worker>) {
    let mut spans: Vec<_> = shares.iter().flat_map(|share| &share.writes).collect();
    spans.sort_unstable_by_key(|span| span.start);
    let mut chain_end = 0;
    let chains = spans.chunk_by(|before, span| {
        chain_end = before.end.max(chain_end);
        span.start < chain_end
    });
    let shared = chains.filter(|chain| chain.iter().any(|span| span.is_atomic || span.unit != chain[0].unit));
    let mut ordered: Vec<_> =
        shared.flatten().map(|span| (span.time, span.unit as usize, span.index as usize)).collect();
    ordered.sort_unstable();
    ordered.iter().for_each(|&(_, unit, index)| units[unit].prefetch_write(index, PrefetchStage::First));
    ordered.into_iter().for_each(|(_, unit, index)| units[unit].apply_write(workers, index));
}

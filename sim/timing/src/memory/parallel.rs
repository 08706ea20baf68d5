//! Serves a quantum's requests on several host threads, each of which takes some slice groups.
//!
//! A group sees its requests in the order that [`MemorySystem::serve`] would, so the responses are the same.

use std::convert::Infallible;

use rayon::prelude::*;
use wavesim_gpu::Gpu;
use wavesim_memory::Memory;

use super::kinds::{Kind, Kinds};
use super::l2::L2;
use super::request::RequestCounts;
use super::{Lookup, MemorySystem, Request, RequestKind};
use crate::event_order::EventOrder;
use crate::pipelines::SERVING_ORDER;

/// The requests that some neighbouring compute units have sent in a quantum, sorted by the thread that serves them.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Outbox {
    /// By thread and by port. The lookups' groups are numbered from the thread's first.
    by_thread: Vec<[Vec<Lookup>; 2]>,
    /// The thread of each request, in the order of posting.
    threads: Vec<u8>,
    /// While responses are collected: how many have been in all, and how many by thread and port.
    collected: usize,
    collected_from: Vec<[usize; 2]>,
    counts: RequestCounts,
    kinds: Kinds,
    /// Whether a request needs what all groups share: a release, or the link to the host.
    pub needs_one_thread: bool,
}

/// What one host thread has responded.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Responses {
    /// The cycles of the responses, by outbox and by port.
    by_outbox: Vec<[Vec<u64>; 2]>,
    order: EventOrder,
}

impl MemorySystem {
    /// How many groups each of so many host threads takes.
    fn groups_per_thread(&self, threads: usize) -> usize {
        self.groups.len().div_ceil(threads)
    }

    /// Serves the requests of all `outboxes`, which were made for as many threads as there are `responses`. Returns the
    /// cycle of the last response.
    pub fn serve_in_parallel(&mut self, outboxes: &[&Outbox], responses: &mut [Responses]) -> u64 {
        self.use_all_groups();
        for outbox in outboxes {
            self.requests.requests += outbox.counts.requests;
            self.requests.line_reads += outbox.counts.line_reads;
        }
        let size = self.groups_per_thread(responses.len());
        let threads = self.groups.par_chunks_mut(size).zip(responses).enumerate();
        threads.map(|(thread, (groups, it))| it.serve(&self.gpu, groups, outboxes, thread)).max().unwrap_or(0)
    }
}

impl Responses {
    fn serve(&mut self, gpu: &Gpu, groups: &mut [L2], outboxes: &[&Outbox], thread: usize) -> u64 {
        let (Self { by_outbox, order }, mut last) = (self, 0);
        by_outbox.resize_with(outboxes.len(), Default::default);
        for port in SERVING_ORDER {
            let lists: Vec<_> = outboxes.iter().map(|outbox| &outbox.by_thread[thread][port][..]).collect();
            for (outbox, requests) in lists.iter().enumerate() {
                by_outbox[outbox][port].resize(requests.len(), 0);
                order.add(outbox, requests.iter().map(|it| it.time));
            }
            let Ok(()) = order.handle::<_, Infallible>(
                groups,
                #[inline(always)]
                |groups, outbox, index, stage| {
                    let lookup = &lists[outbox][index];
                    groups[usize::from(lookup.group)].prefetch(lookup, stage);
                },
                #[inline(always)]
                |groups, outbox, index| {
                    let lookup = &lists[outbox][index];
                    let done = groups[usize::from(lookup.group)].serve(gpu, lookup);
                    (by_outbox[outbox][port][index], last) = (done, done.max(last));
                    Ok(())
                },
            );
        }
        last
    }
}

impl Outbox {
    /// Empties the outbox, for requests that so many threads will serve.
    pub fn clear(&mut self, threads: usize) {
        self.by_thread.resize_with(threads, Default::default);
        self.by_thread.iter_mut().flatten().for_each(Vec::clear);
        self.threads.clear();
        self.collected_from.clear();
        self.collected_from.resize(threads, [0; 2]);
        (self.collected, self.counts, self.needs_one_thread) = (0, RequestCounts::default(), false);
    }

    /// Adds the requests of one of a compute unit's ports.
    #[inline]
    pub fn post(
        &mut self,
        system: &MemorySystem,
        memory: &Memory,
        unit: usize,
        port: usize,
        requests: &[Request],
    ) {
        let size = system.groups_per_thread(self.by_thread.len()) as u8;
        for &request in requests {
            self.needs_one_thread |= request.kind == RequestKind::Release
                || self.kinds.at(&system.gpu, memory, request.address) != Kind::Device;
            self.counts.record(&system.gpu, &request);
            let lookup = system.lookup(unit, &request);
            let (thread, group) = (lookup.group / size, lookup.group % size);
            self.by_thread[usize::from(thread)][port].push(Lookup { group, ..lookup });
            self.threads.push(thread);
        }
    }

    /// How many requests have been posted.
    pub fn len(&self) -> usize {
        self.threads.len()
    }

    /// The cycle of the response to the next request in the order of posting. This is outbox number `index`.
    #[inline(always)]
    pub fn collect(&mut self, responses: &[Responses], index: usize, port: usize) -> u64 {
        let thread = usize::from(self.threads[self.collected]);
        let from_thread = &mut self.collected_from[thread][port];
        (self.collected, *from_thread) = (self.collected + 1, *from_thread + 1);
        responses[thread].by_outbox[index][port][*from_thread - 1]
    }
}

//! A compute unit's port to global memory: its vector L1 or its scalar cache, and the queue of requests from there to
//! L2.
//!
//! Responses come back in the order of the requests, as they do through a GPU's L1. So a wave can wait for a count of
//! responses, before the time of any of them is known.

use std::collections::VecDeque;

use wavesim_gpu::{L2, Placement, UnitCache};
use wavesim_report::CacheCounts;

use crate::cache::{Cache, Line, PrefetchStage};
use crate::coalesce::sector_count;
use crate::memory::{Request, RequestKind};
use crate::placement::Sets;
use crate::server::{Server, ServiceTime};

/// How many requests may queue at a port before it accepts no more instructions.
const MOST_QUEUED: usize = 128;

#[derive(Clone)]
pub(crate) struct Port {
    /// A line's `arrival` here is the count of requests up to and including the one that fills the line.
    tags: Cache,
    lines: u64,
    ways: u32,
    placement: Placement,
    /// Lines whose `arrival` is no later than this have been invalidated.
    invalidated: u64,
    /// The base-2 logarithms of the bytes in a line and in a sector.
    pub line_shift: u32,
    sector_shift: u32,
    /// The same for the sectors in which stores go to L2, which may be smaller.
    store_sector_shift: u32,
    pub latency: u64,
    pub bytes_per_cycle: u32,
    most_in_flight: u64,
    /// The stage in which instructions look up their lines and move their data.
    pub pipe: Server,
    /// The bus from L2, and the time that a sector takes on it.
    bus: Server,
    sector_time: ServiceTime,
    /// The same for the bus that takes stores to L2.
    store_bus: Server,
    store_sector_time: ServiceTime,
    /// The length of the queue through which all accesses complete in order, if there is one.
    in_order_places: Option<u64>,
    /// How many places instructions have taken in all, and that count for each request that is still within the queue.
    places: u64,
    request_places: VecDeque<u64>,
    /// The requests that have not been sent yet, each with the count of responses that makes room for it.
    queued: VecDeque<(Request, u64)>,
    /// The requests that were sent in this quantum, for the memory system to respond to.
    pub sent: Vec<Request>,
    /// The address of the last read that was sent, and the size of a line of L2.
    last_read: u64,
    l2_line_bytes: u64,
    /// When each response arrives, after the first `dropped_responses`.
    response_times: VecDeque<u64>,
    dropped_responses: u64,
    /// How many requests the port has made in all.
    requests: u64,
    pub counts: CacheCounts,
}

impl Port {
    pub fn new(cache: &UnitCache, l2: &L2) -> Self {
        let lines = u64::from((cache.size_kib << 10) / cache.line_bytes);
        let fill_rate = cache.fill_bytes_per_cycle.unwrap_or(cache.bytes_per_cycle);
        let store_rate = cache.store_bytes_per_cycle.unwrap_or(fill_rate);
        // A line has at most four sectors.
        let store_sector =
            l2.write_request_bytes.unwrap_or(u32::MAX).clamp(cache.line_bytes / 4, cache.sector_size());
        Self {
            tags: Cache::new(Sets::new(lines, cache.ways, cache.placement), cache.ways),
            lines,
            ways: cache.ways,
            placement: cache.placement,
            invalidated: 0,
            sector_shift: cache.sector_size().trailing_zeros(),
            store_sector_shift: store_sector.trailing_zeros(),
            line_shift: cache.line_bytes.trailing_zeros(),
            latency: cache.latency.into(),
            bytes_per_cycle: cache.bytes_per_cycle,
            most_in_flight: cache.requests_in_flight.into(),
            pipe: Server::default(),
            bus: Server::default(),
            sector_time: ServiceTime::at_rate(cache.sector_size(), fill_rate.into()),
            store_bus: Server::default(),
            store_sector_time: ServiceTime::at_rate(store_sector, store_rate.into()),
            in_order_places: cache.in_order_places.map(u64::from),
            places: 0,
            request_places: VecDeque::new(),
            queued: VecDeque::new(),
            sent: Vec::new(),
            last_read: 0,
            l2_line_bytes: l2.line_bytes.into(),
            response_times: VecDeque::new(),
            dropped_responses: 0,
            requests: 0,
            counts: CacheCounts::default(),
        }
    }

    /// Changes the size of the cache, as when LDS takes a part of its array.
    pub fn resize(&mut self, size_kib: u32) {
        let lines = u64::from(size_kib) << 10 >> self.line_shift;
        if std::mem::replace(&mut self.lines, lines) != lines {
            self.tags = Cache::new(Sets::new(lines, self.ways, self.placement), self.ways);
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self, line: u64) {
        self.tags.prefetch(self.tags.place(line), PrefetchStage::First);
    }

    /// The base-2 logarithm of the bytes in a sector, for a store or for any other access.
    #[inline]
    pub fn sector_shift_for(&self, is_store: bool) -> u32 {
        if is_store { self.store_sector_shift } else { self.sector_shift }
    }

    /// When the data of all stores so far has left for L2, unless their requests have to queue.
    #[inline]
    pub fn stores_sent_at(&self) -> u64 {
        self.store_bus.free_at()
    }

    /// Gives the next instruction its places in the in-order queue.
    #[inline]
    pub fn take_places(&mut self, places: u64) {
        self.places += places;
    }

    /// Accesses a mask of the `sectors` of a line. Returns the count of responses at which the access is complete.
    /// Writes go through to L2 without allocating, and coherent reads and atomics bypass the cache.
    #[inline(always)]
    pub fn access(
        &mut self,
        mut time: u64,
        line: u64,
        mut sectors: u8,
        kind: RequestKind,
        coherent: bool,
    ) -> u64 {
        match kind {
            RequestKind::Read if !coherent => {
                let next_request = self.requests + 1;
                let (line, victim) = Self::allocate(&mut self.tags, line, self.invalidated);
                sectors &= !line.present();
                self.counts.record(sectors == 0);
                if sectors == 0 {
                    return if self.in_order_places.is_some() { self.requests } else { line.arrival };
                }
                line.fill(sectors, false);
                line.arrival = next_request + u64::from(victim.is_some());
                self.write_back(time, victim);
            }
            RequestKind::Read => self.counts.record(false),
            RequestKind::Write { .. } => {
                time = self.store_bus.serve(time, self.store_sector_time.times(sector_count(sectors)));
            }
            RequestKind::Atomic(_) => _ = self.tags.remove(line),
            RequestKind::Release => {}
        }
        self.enqueue(self.request(time, line, sectors, kind));
        self.requests
    }

    #[inline(always)]
    fn enqueue(&mut self, request: Request) {
        let mut responses = (self.requests + 1).saturating_sub(self.most_in_flight);
        if let Some(length) = self.in_order_places {
            while self.request_places.front().is_some_and(|&place| place + length <= self.places) {
                self.request_places.pop_front();
            }
            responses = responses.max(self.requests - self.request_places.len() as u64);
            self.request_places.push_back(self.places);
        }
        self.queued.push_back((request, responses));
        self.requests += 1;
    }

    /// Stores to a mask of the `sectors` of a line, and keeps them in the cache.
    pub fn store_in_cache(&mut self, time: u64, line: u64, sectors: u8) {
        let (line, victim) = Self::allocate(&mut self.tags, line, self.invalidated);
        line.fill(sectors, true);
        self.write_back(time, victim);
    }

    /// Finds a line or makes room for it. Returns the line, and any dirty line that it evicts. Invalidation spares a
    /// dirty line.
    #[inline(always)]
    fn allocate(tags: &mut Cache, number: u64, invalidated: u64) -> (&mut Line, Option<Line>) {
        let (line, evicted) = tags.touch(number);
        if line.arrival <= invalidated && line.dirty() == 0 {
            line.invalidate();
        }
        (line, evicted.filter(|victim| victim.dirty() != 0))
    }

    #[inline(always)]
    fn write_back(&mut self, time: u64, victim: Option<Line>) {
        if let Some(victim) = victim {
            let request = self.request(time, victim.number(), victim.dirty(), RequestKind::Read);
            self.enqueue(Request { kind: RequestKind::Write { is_partial: false }, ..request });
        }
    }

    /// The request to L2 for a mask of the `sectors` of a line.
    #[inline]
    pub fn request(&self, time: u64, line: u64, sectors: u8, kind: RequestKind) -> Request {
        Request {
            time,
            address: line << self.line_shift,
            sector_bytes: 1 << self.sector_shift_for(kind.is_write()),
            sectors,
            kind,
            is_rest_of_line: false,
        }
    }

    /// Invalidates every line.
    pub fn invalidate(&mut self) {
        self.invalidated = self.requests;
    }

    pub fn is_idle(&self) -> bool {
        self.responses() == self.requests
    }

    pub fn is_backed_up(&self) -> bool {
        self.queued.len() >= MOST_QUEUED
    }

    /// How many requests the port has made.
    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// How many requests have a response, whether or not it has arrived yet.
    #[inline]
    pub fn responses(&self) -> u64 {
        self.dropped_responses + self.response_times.len() as u64
    }

    /// When the first `count` responses have all arrived, if that is known yet. A time before this quantum may be zero.
    #[inline]
    pub fn done_at(&self, count: u64) -> Option<u64> {
        match count.checked_sub(self.dropped_responses + 1) {
            Some(index) => self.response_times.get(index as usize).copied(),
            None => Some(0),
        }
    }

    /// When the next queued request can be sent: once the bus is free, and few enough requests are in flight.
    pub fn next_departure(&self) -> Option<u64> {
        let (request, responses) = self.queued.front()?;
        Some(request.time.max(self.bus.free_at()).max(self.done_at(*responses)?))
    }

    /// Sends the requests that can leave before `end`.
    pub fn send(&mut self, end: u64) {
        while let Some(time) = self.next_departure().filter(|&time| time < end) {
            let Some((request, _)) = self.queued.pop_front() else { return };
            // A write takes none of this bus's time, but no later request can leave before it.
            let sectors = if request.kind.is_write() { 0 } else { sector_count(request.sectors) };
            self.bus.serve(time, self.sector_time.times(sectors));
            let is_rest_of_line = request.kind == RequestKind::Read
                && (1..self.l2_line_bytes)
                    .contains(&(request.address ^ std::mem::replace(&mut self.last_read, request.address)));
            self.sent.push(Request { time, is_rest_of_line, ..request });
        }
    }

    /// Takes the response to the oldest request that has none, which is ready at `done`. Returns when the response
    /// arrives, which is no sooner than the one before.
    pub fn respond(&mut self, done: u64) -> u64 {
        let done = self.response_times.back().map_or(done, |&before| before.max(done));
        self.response_times.push_back(done);
        done
    }

    /// Drops the times of the responses that arrived before `now`, which nothing has to wait for any more.
    pub fn drop_responses_before(&mut self, now: u64) {
        while self.response_times.front().is_some_and(|&done| done < now) {
            self.response_times.pop_front();
            self.dropped_responses += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::AtomicWork;
    use crate::testing::gpu;

    fn l1(name: &str, settings: &[&str]) -> Port {
        let gpu = gpu(name, settings);
        Port::new(&gpu.l1, &gpu.l2)
    }

    /// Whether a read of a mask of sectors hits.
    fn hits(port: &mut Port, line: u64, sectors: u8) -> bool {
        let before = port.counts.hits;
        port.access(0, line, sectors, RequestKind::Read, false);
        port.counts.hits > before
    }

    #[test]
    fn a_second_read_waits_for_the_first_fill_unless_it_is_coherent() {
        let mut port = l1("mi210", &[]);
        let counts = [false, false, true].map(|coherent| port.access(0, 7, 1, RequestKind::Read, coherent));
        assert_eq!((counts, port.counts.hits, port.done_at(1)), ([1, 1, 2], 1, None));
    }

    #[test]
    fn requests_in_flight_are_limited_and_their_responses_come_in_order() {
        let mut port = l1("mi210", &["l1.requests_in_flight=2"]);
        (0..3).for_each(|line| _ = port.access(0, line, 1, RequestKind::Read, false));
        port.send(100);
        assert_eq!((port.sent.len(), port.next_departure()), (2, None));
        assert_eq!([port.respond(500), port.respond(200)], [500, 500]);
        assert_eq!(port.next_departure(), Some(500));
    }

    #[test]
    fn in_order_hits_wait_for_earlier_misses_and_hold_up_later_ones() {
        let mut port = l1("mi210", &["l1.in_order_places=48"]);
        let counts = [7, 8, 7, 9].map(|line| {
            port.take_places(16);
            port.access(0, line, 1, RequestKind::Read, false)
        });
        port.send(100);
        assert_eq!((counts, port.sent.len()), ([1, 2, 2, 3], 2));
        port.respond(500);
        assert_eq!(port.next_departure(), Some(500));
    }

    #[test]
    fn only_missing_sectors_are_requested_and_at_the_fill_rate() {
        // A sector has 32 bytes, and so takes four cycles.
        let mut port = l1("h100", &["l1.fill_bytes_per_cycle=8"]);
        let hits = [0b0011, 0b0001, 0b0111, 0b1111].map(|sectors| hits(&mut port, 7, sectors));
        assert_eq!(hits, [false, true, false, false]);
        port.send(100);
        let sent: Vec<_> = port.sent.iter().map(|request| (request.time, request.sectors)).collect();
        assert_eq!(sent, [(0, 0b0011), (8, 0b0100), (12, 0b1000)]);
    }

    #[test]
    fn stores_leave_at_their_own_rate_and_in_the_size_of_a_write_request() {
        let store = RequestKind::Write { is_partial: false };
        let mut port = l1("h100", &["l1.store_bytes_per_cycle=16"]);
        (0..2).for_each(|line| _ = port.access(0, line, 0b1111, store, false));
        port.send(100);
        assert_eq!((port.sent[1].time, port.stores_sent_at()), (8, 16));
        let port = l1("mi300x", &[]);
        assert_eq!([store, RequestKind::Read].map(|kind| port.request(0, 7, 1, kind).bytes()), [64, 128]);
    }

    #[test]
    fn a_read_does_not_overtake_the_stores_before_it() {
        let mut port = l1("h100", &["l1.store_bytes_per_cycle=16"]);
        (0..2).for_each(|line| {
            _ = port.access(0, line, 0b1111, RequestKind::Write { is_partial: false }, false)
        });
        port.access(0, 2, 1, RequestKind::Read, false);
        port.send(100);
        assert_eq!(Vec::from_iter(port.sent.iter().map(|request| request.time)), [0, 8, 8]);
    }

    #[test]
    fn a_store_that_the_cache_keeps_reaches_l2_only_when_it_is_evicted() {
        let mut port = l1("h100", &[]);
        port.store_in_cache(0, 7, 0b0011);
        port.invalidate();
        assert!(hits(&mut port, 7, 0b0001) && port.is_idle());
        (8..10_000).for_each(|line| _ = hits(&mut port, line, 1));
        let writes = port.queued.iter().map(|(request, _)| request).filter(|request| request.kind.is_write());
        assert_eq!(
            writes.map(|request| (request.address, request.bytes())).collect::<Vec<_>>(),
            [(7 * 128, 64)]
        );
    }

    #[test]
    fn writes_do_not_allocate_and_atomics_and_invalidation_evict() {
        let mut port = l1("mi210", &[]);
        port.access(0, 7, 1, RequestKind::Write { is_partial: false }, false);
        assert!(!hits(&mut port, 7, 1) && hits(&mut port, 7, 1));
        port.access(0, 7, 1, RequestKind::Atomic(AtomicWork::SINGLE), false);
        assert!(!hits(&mut port, 7, 1) && hits(&mut port, 7, 1));
        port.invalidate();
        assert!(!hits(&mut port, 7, 1) && hits(&mut port, 7, 1));
    }

    #[test]
    fn l1_holds_its_size_less_what_lds_takes() {
        let cache = gpu("h100", &[]).l1;
        let (mut port, lines) = (l1("h100", &[]), u64::from((cache.size_kib << 10) / cache.line_bytes));
        let two_passes =
            |port: &mut Port| [(); 2].map(|()| (1..=lines).filter(|&line| hits(port, line, 1)).count());
        let [cold, warm] = two_passes(&mut port);
        assert!(cold == 0 && warm as u64 >= lines - 2 * u64::from(cache.ways), "{warm} of {lines}");
        port.resize(cache.size_kib / 2);
        assert_eq!(two_passes(&mut port), [0, 0]);
    }
}

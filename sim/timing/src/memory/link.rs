//! The link to the host, which a kernel uses when its data is in the host's memory.
//!
//! Pinned memory stays on the host, and every request to it crosses the link. A kernel's touch of managed or unified
//! memory that is on the host is a page fault, which migrates a page to the device. But advice, or a coherent link, can
//! have the kernel use that memory in place.

use std::collections::HashMap;
use std::ops::Range;

use wavesim_gpu::Gpu;
use wavesim_memory::{Area, Memory, Owner, Presence, Residency};
use wavesim_report::Timing;

use super::kinds::{Kind, Kinds};
use super::request::{Request, RequestKind};
use crate::server::{Server, ServiceTime};

/// How a request is to be served.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// By the device's memory, and no sooner than cycle `earliest`.
    Device { earliest: u64 },
    /// By the host's memory, at cycle `done`.
    Host { done: u64 },
}

/// The count of a device's requests to one page across a coherent link.
#[derive(Clone, Default)]
struct AccessCounter {
    requests: u32,
    /// When the driver will have migrated the page, once the count has reached the threshold.
    arrival: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Link {
    /// The number of the device at this end.
    pub device: u32,
    /// Whether a replay has all data on the device.
    pub is_unused: bool,
    kinds: Kinds,
    /// When the last fault on each page ends, by the page's first address.
    page_arrivals: HashMap<u64, u64>,
    /// By page number.
    access_counters: HashMap<u64, AccessCounter>,
    /// The link's two directions: towards the device, and towards the host.
    directions: [Server; 2],
    /// The driver, which migrates one page at a time.
    driver: Server,
    migrated_bytes: u64,
    /// The bytes that requests have read or written in the host's memory.
    host_bytes: u64,
}

impl Link {
    /// Decides which memory serves a request, and queues whatever must cross the link for it.
    #[inline]
    pub fn route(&mut self, gpu: &Gpu, memory: &Memory, request: &Request) -> Route {
        let address = request.address;
        match self.kinds.at(gpu, memory, address) {
            Kind::Device => Route::Device { earliest: 0 },
            _ if self.is_unused => Route::Device { earliest: 0 },
            Kind::Pinned => self.cross(gpu, request),
            Kind::Managed { to_virtual } => {
                let address = address.wrapping_add(to_virtual);
                let area = || memory.allocation(address).and_then(Area::managed);
                self.route_migrating(
                    gpu,
                    &mut memory.residency(),
                    &Request { address, ..*request },
                    false,
                    area,
                )
            }
            Kind::Unified => {
                let area = || Area::on_host(address..address + 1).next();
                self.route_migrating(gpu, &mut memory.residency(), request, gpu.link.is_coherent, area)
            }
        }
    }

    /// Serves a request from the host's memory.
    fn cross(&mut self, gpu: &Gpu, request: &Request) -> Route {
        let is_write = request.kind.is_write();
        let rate = gpu.bytes_per_cycle(gpu.link.one_way_gb_per_s(is_write));
        self.host_bytes += u64::from(request.bytes());
        let start = self.directions[usize::from(is_write)]
            .serve(request.time, ServiceTime::at_rate(request.bytes(), rate));
        Route::Host { done: start + u64::from(gpu.hbm.latency) + gpu.cycles_in(gpu.link.access_ns) }
    }

    /// Routes a request, with a virtual address, to memory that can migrate. `area` finds that memory, which is slow.
    fn route_migrating(
        &mut self,
        gpu: &Gpu,
        residency: &mut Residency,
        request: &Request,
        is_coherent: bool,
        area: impl Fn() -> Option<Area>,
    ) -> Route {
        let Request { address, time, kind, .. } = *request;
        let (writes, page_bytes) = (kind != RequestKind::Read, gpu.link.page_bytes());
        match residency.access(self.device, address, writes) {
            Presence::Present(page) => {
                return Route::Device { earliest: self.page_arrivals.get(&page).copied().unwrap_or(0) };
            }
            Presence::Duplicated(page) => return self.fault(gpu, time, page, 0),
            Presence::Absent => {}
        }
        let (policy, device) = (residency.policy(address), Owner::Device(self.device));
        let takes_fault = !is_coherent || policy.prefers(device);
        let page_size = || area().map(|area| residency.page_at(&area, address, page_bytes));
        let migrates = !policy.keeps_in_place(device, Owner::Host)
            && (takes_fault || self.count_access(gpu, request, page_size));
        let Some(area) = migrates.then(area).flatten() else { return self.cross(gpu, request) };
        let page = residency.migrate(self.device, &area, address, writes, page_bytes);
        self.migrated_bytes += page.end - page.start;
        match takes_fault {
            true => self.fault(gpu, time, page.start, page.end - page.start),
            false => Route::Device { earliest: 0 },
        }
    }

    /// Has a request wait for a fault on the page that starts at `page`.
    fn fault(&mut self, gpu: &Gpu, time: u64, page: u64, bytes: u64) -> Route {
        let earliest = queue_migration(&mut self.driver, gpu, time, bytes);
        self.page_arrivals.insert(page, earliest);
        Route::Device { earliest }
    }

    /// Counts a request across a coherent link. At the threshold, the driver starts to migrate `page`, and requests go
    /// on crossing the link meanwhile. Returns whether the page has now arrived.
    fn count_access(
        &mut self,
        gpu: &Gpu,
        request: &Request,
        page: impl FnOnce() -> Option<Range<u64>>,
    ) -> bool {
        let Some(threshold) = gpu.link.access_counter_threshold else { return false };
        let number = request.address / gpu.link.page_bytes();
        let counter = self.access_counters.entry(number).or_default();
        counter.requests = counter.requests.saturating_add(1);
        if counter.requests == threshold {
            counter.arrival = page()
                .map(|page| queue_migration(&mut self.driver, gpu, request.time, page.end - page.start));
        }
        let has_arrived = counter.arrival.is_some_and(|arrival| arrival <= request.time);
        if has_arrived {
            self.access_counters.remove(&number);
        }
        has_arrived
    }

    /// Clears the cached ranges, since memory may have been freed.
    pub fn forget_ranges(&mut self) {
        self.kinds = Kinds::default();
    }

    /// Moves a launch's traffic into `timing`.
    pub fn report(&mut self, timing: &mut Timing) {
        timing.migrated_bytes = std::mem::take(&mut self.migrated_bytes);
        timing.host_bytes = std::mem::take(&mut self.host_bytes);
    }
}

/// Has the driver migrate `bytes`, from cycle `time` on. Returns the cycle at which compute units can have the data.
fn queue_migration(driver: &mut Server, gpu: &Gpu, time: u64, bytes: u64) -> u64 {
    driver.serve(time, ServiceTime::cycles(gpu.link.migration_ns(bytes) * u64::from(gpu.clock_mhz) / 1000));
    driver.free_at() + u64::from(gpu.hbm.latency)
}

#[cfg(test)]
mod tests {
    use wavesim_memory::{Advice, Allocation, Purpose};

    use super::*;
    use crate::memory::STACKS_BASE;
    use crate::testing::gpu;

    /// A link that moves 16 bytes a cycle, on a GPU whose cycle is a nanosecond.
    const SETTINGS: [&str; 5] = [
        "clock_mhz=1000",
        "link.gb_per_s=16",
        "link.access_ns=700",
        "link.page_kib=64",
        "link.fault_ns=5000",
    ];

    fn request(address: u64, kind: RequestKind) -> Request {
        Request { time: 0, address, sector_bytes: 64, sectors: 1, kind, is_rest_of_line: false }
    }

    #[test]
    fn requests_to_pinned_memory_queue_in_each_direction() {
        let (gpu, memory, mut link) = (gpu("mi210", &SETTINGS), Memory::new(), Link::default());
        let (write, latency) = (RequestKind::Write { is_partial: false }, u64::from(gpu.hbm.latency) + 700);
        let kinds = [RequestKind::Read, RequestKind::Read, write, write];
        let routes = kinds.map(|kind| link.route(&gpu, &memory, &request(4096, kind)));
        assert_eq!(routes, [0, 4, 0, 4].map(|wait| Route::Host { done: wait + latency }));
        assert_eq!((link.host_bytes, link.migrated_bytes), (4 * 64, 0));
    }

    /// Reads one and a half pages of memory that can migrate, at each address and time.
    fn read<const N: usize>(
        gpu: &Gpu,
        residency: &mut Residency,
        is_coherent: bool,
        reads: [(u64, u64); N],
    ) -> ([Route; N], Link) {
        let (owner, purpose, mut link) = (Owner::Device(0), Purpose::Data, Link::default());
        let area =
            || Area::managed(Allocation { base: 0, size: 96 << 10, owner, purpose, host_visible: true });
        let requests = reads.map(|(address, time)| Request { time, ..request(address, RequestKind::Read) });
        (requests.map(|it| link.route_migrating(gpu, residency, &it, is_coherent, area)), link)
    }

    #[test]
    fn a_page_migrates_once_and_faults_take_turns() {
        let (gpu, page, size) = (gpu("h100", &SETTINGS), 64 << 10, 96 << 10);
        let (routes, link) =
            read(&gpu, &mut Residency::default(), false, [(0, 0), (page - 64, 0), (page, 0)]);
        let (first, both) = (5000 + page / 16, 2 * 5000 + size / 16);
        assert_eq!(
            routes,
            [first, first, both].map(|it| Route::Device { earliest: it + u64::from(gpu.hbm.latency) })
        );
        assert_eq!((link.host_bytes, link.migrated_bytes), (0, size));
    }

    #[test]
    fn a_coherent_link_serves_a_page_until_its_access_counter_has_migrated_it() {
        let gpu = gpu("gh200", &[&SETTINGS[..], &["link.access_counter_threshold=2"]].concat());
        let arrival = 100_000 + 5000 + (64 << 10) / 16 + u64::from(gpu.hbm.latency);
        let reads = [(0, 0), (0, 100_000), (0, arrival - 1), (0, arrival), (0, arrival), (64 << 10, arrival)];
        let (routes, link) = read(&gpu, &mut Residency::default(), true, reads);
        assert_eq!(
            routes.map(|it| it == Route::Device { earliest: 0 }),
            [false, false, false, true, true, false]
        );
        assert_eq!((link.host_bytes, link.migrated_bytes), (4 * 64, 64 << 10));

        let mut advised = Residency::default();
        advised.advise(0..1 << 20, Advice::PreferredLocation(Some(Owner::Host)));
        assert_eq!(read(&gpu, &mut advised, true, reads).1.host_bytes, 6 * 64);
    }

    #[test]
    fn stacks_and_the_memory_of_an_apu_never_cross_the_link() {
        for (name, address) in [("mi210", STACKS_BASE), ("mi300a", 4096)] {
            let route =
                Link::default().route(&gpu(name, &[]), &Memory::new(), &request(address, RequestKind::Read));
            assert_eq!(route, Route::Device { earliest: 0 }, "{name}");
        }
    }
}

//! How long atomics take in their units. A unit overlaps its work on different lines, but each pass over one line has
//! to wait for the result of the pass before.

use std::ops::Range;

use wavesim_gpu::Gpu;

use super::latencies::{Latencies, Service};
use super::request::AtomicWork;
use crate::hash::hashed_index;
use crate::server::{Server, ServiceTime};

/// A slice group's lines are hashed to so many queues. Far fewer are ever busy at once, so two seldom share a queue.
const LINE_QUEUES: u32 = 1 << 12;

/// How long the work occupies its unit.
pub(super) fn unit_time(gpu: &Gpu, work: AtomicWork) -> ServiceTime {
    unit_limit(gpu, work).0
}

/// That time, and the limit which decides it.
fn unit_limit(gpu: &Gpu, work: AtomicWork) -> (ServiceTime, Service) {
    let (lanes, rates) = (u32::from(work.lanes), &gpu.atomics);
    let by_passes = ServiceTime::cycles(u64::from(work.passes) * u64::from(gpu.l2.atomic_cycles));
    let by_lanes = ServiceTime::at_rate(lanes, rates.lanes_per_cycle.into());
    let by_bytes = ServiceTime::at_rate(lanes * u32::from(work.bytes_per_lane), rates.bytes_per_cycle.into());
    (by_passes, Service::AtomicPasses)
        .max((by_lanes, Service::AtomicLanes))
        .max((by_bytes, Service::AtomicBytes))
}

/// The queue of the atomics on each line. It is empty until the first atomic.
#[derive(Clone, Default)]
pub(super) struct LineQueues(Vec<Server>);

impl LineQueues {
    /// Queues work that arrived at `waited.start`, and that its unit can start at `waited.end`. Adds its waits to
    /// `latencies`, and returns the cycle at which the last pass is done.
    pub fn serve(
        &mut self,
        gpu: &Gpu,
        line_number: u64,
        waited: Range<u64>,
        work: AtomicWork,
        latencies: &mut Latencies,
    ) -> u64 {
        self.0.resize(LINE_QUEUES as usize, Server::default());
        let (each, on_line) = match work.is_float {
            true => (gpu.atomics.float_same_line_cycles, Service::FloatAtomic),
            false => (gpu.atomics.same_line_cycles, Service::IntegerAtomic),
        };
        let on_line = if each < gpu.l2.atomic_cycles { Service::AtomicPasses } else { on_line };
        let cycles = u64::from(work.passes) * u64::from(each.max(gpu.l2.atomic_cycles));
        let start =
            self.0[hashed_index(line_number, LINE_QUEUES)].serve(waited.end, ServiceTime::cycles(cycles));
        // If the line is still busy when the unit is free, a faster unit would not help.
        let in_unit = if start > waited.end { on_line } else { unit_limit(gpu, work).1 };
        latencies.add(in_unit, waited.end - waited.start);
        latencies.add(on_line, start + cycles - waited.end);
        start + cycles
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gpu;

    #[test]
    fn a_unit_is_limited_by_passes_by_lanes_and_by_bytes() {
        let gpu =
            gpu("h100", &["l2.atomic_cycles=3", "atomics.lanes_per_cycle=2", "atomics.bytes_per_cycle=16"]);
        let time = |lanes, passes, bytes_per_lane| {
            unit_time(&gpu, AtomicWork { lanes, passes, bytes_per_lane, is_float: false })
        };
        assert!([time(8, 8, 4), time(32, 1, 4), time(32, 1, 16)] == [24, 16, 32].map(ServiceTime::cycles));
    }

    #[test]
    fn passes_wait_only_for_those_on_their_own_line() {
        let gpu = gpu("h100", &["atomics.same_line_cycles=10", "atomics.float_same_line_cycles=30"]);
        let (mut queues, word) = (LineQueues::default(), AtomicWork::SINGLE);
        let work = [
            (7, word),
            (8, word),
            (7, AtomicWork { passes: 2, ..word }),
            (7, AtomicWork { is_float: true, ..word }),
        ];
        let mut serve = |(line, work)| queues.serve(&gpu, line, 0..0, work, &mut Latencies::default());
        assert_eq!(work.map(&mut serve), [10, 10, 30, 60]);
    }

    #[test]
    fn a_wait_for_the_unit_is_put_down_to_the_line_if_that_is_still_busy_afterwards() {
        let gpu = gpu("h100", &["atomics.same_line_cycles=10", "atomics.bytes_per_cycle=1"]);
        let (mut queues, mut latencies) = (LineQueues::default(), Latencies::default());
        for start in [100, 104] {
            queues.serve(&gpu, 7, 0..start, AtomicWork::SINGLE, &mut latencies);
        }
        assert_eq!(
            [Service::AtomicBytes, Service::IntegerAtomic].map(|it| latencies.of(it)),
            [100, 10 + 120]
        );
    }
}

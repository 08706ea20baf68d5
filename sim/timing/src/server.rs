//! Servers, as in queueing theory: resources that work on one request at a time, in order of arrival.

use std::ops::Add;

use crate::coalesce::sector_count;
use crate::hash::hashed_index;

/// How long a request occupies a server. It is counted in ticks, since a request may take less than a cycle.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ServiceTime(u64);

const TICKS_PER_CYCLE: u64 = 1024;

impl ServiceTime {
    pub fn cycles(cycles: u64) -> Self {
        Self(cycles * TICKS_PER_CYCLE)
    }

    /// The time that `amount` takes at `per_cycle`.
    pub fn at_rate(amount: u32, per_cycle: f64) -> Self {
        Self((f64::from(amount) * TICKS_PER_CYCLE as f64 / per_cycle).round() as u64)
    }

    /// The time of the same work at `percent` of the rate.
    pub fn at_percent(self, percent: u32) -> Self {
        Self(self.0 * 100 / u64::from(percent))
    }

    /// This time less `other`, or none if `other` is longer.
    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn whole_cycles(self) -> u64 {
        self.0 / TICKS_PER_CYCLE
    }

    pub fn as_cycles(self) -> f64 {
        self.0 as f64 / TICKS_PER_CYCLE as f64
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as u64)
    }

    pub fn times(self, count: u32) -> Self {
        Self(self.0 * u64::from(count))
    }
}

impl Add for ServiceTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Server {
    /// In ticks.
    free_at: u64,
}

impl Server {
    /// The first cycle in which the server can start new work.
    pub fn free_at(self) -> u64 {
        self.free_at / TICKS_PER_CYCLE
    }

    /// The first cycle in which an execution unit accepts work, which it must be able to start before the next turn.
    pub fn accepts_at(self, issue_interval: u64) -> u64 {
        self.free_at().saturating_sub(issue_interval - 1)
    }

    /// Queues work that arrives at cycle `arrival`, and returns the cycle at which the work starts.
    pub fn serve(&mut self, arrival: u64, duration: ServiceTime) -> u64 {
        let start = self.free_at.max(arrival * TICKS_PER_CYCLE);
        self.free_at = start + duration.0;
        start / TICKS_PER_CYCLE
    }
}

/// The slices of a cache, each with a queue of its own, and the time that a slice takes to read or write a sector.
#[derive(Clone)]
pub(crate) struct Slices {
    servers: Vec<Server>,
    read: ServiceTime,
    write: ServiceTime,
    sector_shift: u32,
}

impl Slices {
    /// `rates` are the bytes a cycle that one slice reads, and that it writes.
    pub fn new(count: u32, sector_bytes: u32, rates: [f64; 2]) -> Self {
        let [read, write] = rates.map(|rate| ServiceTime::at_rate(sector_bytes, rate));
        Self {
            servers: vec![Server::default(); count as usize],
            read,
            write,
            sector_shift: sector_bytes.trailing_zeros(),
        }
    }

    /// Queues work at the slice of an interleave block. Returns the cycle at which the work starts.
    pub fn serve(&mut self, block: u64, time: u64, duration: ServiceTime) -> u64 {
        let index = hashed_index(block, self.servers.len() as u32);
        self.servers[index].serve(time, duration)
    }

    /// Queues a read of a mask of `sectors`. Returns the cycle at which the read starts.
    pub fn read(&mut self, block: u64, time: u64, sectors: u8) -> u64 {
        self.serve(block, time, self.read.times(sector_count(sectors)))
    }

    /// Queues a write of so many `bytes`, which may be less than a sector. Returns the cycle at which the write starts.
    pub fn write(&mut self, block: u64, time: u64, bytes: u32) -> u64 {
        self.serve(block, time, ServiceTime(self.write.times(bytes).0 >> self.sector_shift))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_queues_at_the_rate_and_idle_time_is_not_saved_up() {
        let (mut server, half) = (Server::default(), ServiceTime::at_rate(64, 128.0));
        assert_eq!(
            [10, 10, 10, 10, 10, 50, 50, 50].map(|at| server.serve(at, half)),
            [10, 10, 11, 11, 12, 50, 50, 51]
        );
    }
}

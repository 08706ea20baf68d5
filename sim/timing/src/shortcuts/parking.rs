//! Parking waves that spin on a lock.
//!
//! With thousands of waves at one lock, each hand-over takes a retry from every one of them, and executing all those
//! loops would take hours. But a wave that comes back to an atomic in exactly the same state will repeat the same
//! iteration for as long as the atomic finds the same value. So the wave is parked: it issues nothing, and only its
//! requests go on. They queue at L2, and count as the instructions that they stand for. The first retry to find another
//! value is carried out, and unparks the wave.
//!
//! A wave that keeps losing a compare-and-swap is parked too. Its retries fail for as long as each finds another value than
//! the one before.
//!
//! This is an approximation. A parked wave takes none of its compute unit's issue slots or L1 bandwidth. Its retries
//! are evenly paced, and reach L2 after the other requests of their quantum.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use wavesim_engine::{Counts, Grid, PostponedWrite, Stop, Wave};
use wavesim_memory::{Memory, View};

use super::retry_loops::depends_only_on_value;
use crate::ids::WaveId;
use crate::memory::{MemorySystem, Request};

/// A wave's state is first saved after so many polls, and again whenever their count has doubled.
const POLLS_BEFORE_SNAPSHOT: u32 = 2;

/// A wave has lost a compare-and-swap more often than this before it is parked.
const LEAST_LOSSES: u32 = 4;

/// What a wave does from one atomic to the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Iteration {
    pub counts: Counts,
    /// The cycles that the wave takes, apart from waiting for memory.
    pub cycles: u64,
    /// How often the wave touches anything outside itself: memory, a clock, a barrier or the driver.
    interactions: u32,
    /// Whether the atomic is a compare-and-swap that expects whatever the one before has found.
    pub expects_last_value: bool,
}

/// Finds out whether a wave spins, by comparing its state at successive atomics.
#[derive(Clone, Default)]
pub(crate) struct SpinDetector {
    /// The wave's count of polls at the last snapshot.
    polls: u32,
    /// The wave as it was at its last atomic, if that was saved, and what the wave has done since.
    snapshot: Option<Box<(Wave, Iteration)>>,
}

impl SpinDetector {
    /// The iteration that is being measured, if any.
    #[inline]
    pub fn iteration(&mut self) -> Option<&mut Iteration> {
        self.snapshot.as_mut().map(|snapshot| &mut snapshot.1)
    }

    /// Adds an executed run to the iteration that is being measured, if any.
    #[inline]
    pub fn count(&mut self, counts: Counts, interactions: u32, stop: Stop) {
        if let Some(iteration) = self.iteration() {
            iteration.counts += counts;
            iteration.interactions += interactions + u32::from(!matches!(stop, Stop::Yield | Stop::Sleep(_)));
        }
    }

    /// Whether [`detect`](Self::detect) would compare a wave with a snapshot.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Examines a wave that is about to issue an atomic. If the wave spins, returns the iteration that it repeats.
    pub fn detect(&mut self, grid: &Grid, wave: &Wave, lds: &[u8]) -> Option<Iteration> {
        if let Some((earlier, iteration)) = self.snapshot.take().map(|snapshot| *snapshot) {
            let only_polled =
                iteration.interactions == 1 && earlier.writes == wave.writes && wave.paths.ready() == 0;
            if only_polled && wave.has_same_state(&earlier) {
                self.polls = 0;
                return Some(iteration);
            }
            if only_polled
                && wave.polls_since_write > LEAST_LOSSES
                && depends_only_on_value(grid, [&earlier, wave], lds).is_some()
            {
                self.polls = 0;
                return Some(Iteration { expects_last_value: true, ..iteration });
            }
        }
        self.polls = self.polls.min(wave.polls_since_write);
        if wave.polls_since_write >= self.polls.saturating_mul(2).max(POLLS_BEFORE_SNAPSHOT) {
            (self.polls, self.snapshot) =
                (wave.polls_since_write, Some(Box::new((wave.clone(), Iteration::default()))));
        }
        None
    }
}

/// A spinning wave that issues nothing until its atomic succeeds.
#[derive(Clone)]
pub(crate) struct ParkedWave {
    pub compute_unit: usize,
    pub wave: WaveId,
    pub atomic: Box<PostponedWrite>,
    /// The request of the wave's next retry.
    request: Request,
    /// The address and the size of the atomic's word, and the value that the wave's last try found there.
    address: u64,
    bytes: u8,
    pub value: u64,
    pub iteration: Iteration,
}

impl ParkedWave {
    /// A wave that repeats `iteration` for as long as `atomic` fails. Its last try has found `value`.
    pub fn new(
        compute_unit: usize,
        wave: WaveId,
        request: Request,
        atomic: Box<PostponedWrite>,
        value: u64,
        iteration: Iteration,
    ) -> Self {
        let range = atomic.range();
        let (address, bytes) = (range.start, (range.end - range.start) as u8);
        Self { compute_unit, wave, atomic, request, address, bytes, value, iteration }
    }
}

/// All the parked waves of a launch.
#[derive(Clone, Default)]
pub(crate) struct ParkedWaves {
    /// The time of each wave's next retry, and the wave's index in `waves`.
    retries: BinaryHeap<Reverse<(u64, usize)>>,
    waves: Vec<Option<ParkedWave>>,
    /// The indices in `waves` that are free for reuse.
    vacant: Vec<usize>,
    /// The instructions that the failed retries so far stand for.
    pub counts: Counts,
}

impl ParkedWaves {
    pub fn add(&mut self, parked: ParkedWave) {
        let index = self.vacant.pop().unwrap_or(self.waves.len());
        self.waves.resize_with(self.waves.len().max(index + 1), || None);
        self.retries.push(Reverse((parked.request.time, index)));
        self.waves[index] = Some(parked);
    }

    /// The time of the earliest retry.
    pub fn next_retry(&self) -> Option<u64> {
        self.retries.peek().map(|&Reverse((time, _))| time)
    }

    /// Makes the retries that are due before `end`, in order, until one succeeds. Removes and returns the wave
    /// of that retry, with the cycle in which its response arrives.
    pub fn retry_until(
        &mut self,
        end: u64,
        view: &mut View,
        memory: &Memory,
        memory_system: &mut MemorySystem,
    ) -> Option<(ParkedWave, u64)> {
        loop {
            let mut earliest = self.retries.peek_mut().filter(|earliest| earliest.0.0 < end)?;
            let index = earliest.0.1;
            let parked = self.waves[index].as_mut()?;
            let span = view.span(parked.address, parked.bytes.into(), true);
            let found = span.map(|span| span.read_uint(0, parked.bytes.into()));
            let failure =
                found.filter(|&found| (found == parked.value) != parked.iteration.expects_last_value);
            let response = memory_system.serve(memory, parked.compute_unit, &parked.request);
            let Some(found) = failure else {
                PeekMut::pop(earliest);
                self.vacant.push(index);
                return self.waves[index].take().map(|parked| (parked, response));
            };
            parked.value = found;
            self.counts += parked.iteration.counts;
            parked.request.time = response + parked.iteration.cycles;
            *earliest = Reverse((parked.request.time, index));
        }
    }
}

//! Orders launches among the events of an [`Analysis`].
//!
//! A launch's footprint is known only when the launch ends, and with `nowait` other things happen meanwhile. Those events
//! wait here. The footprint then counts both before and after each of them, since its accesses may have come at any time.

use std::collections::{BTreeMap, VecDeque};

use wavesim_report::Footprint;

use super::analysis::{Analysis, Event};

/// When this many steps wait for one launch, that launch is taken to access everything.
const MOST_WAITING: usize = 1 << 16;

enum Step {
    Began(u64),
    Ended(u64),
    Event(Event),
}

#[derive(Default)]
pub struct Sequence {
    pub analysis: Analysis,
    waiting: VecDeque<Step>,
    launches: u64,
    /// The footprints of the launches whose beginning is still waiting.
    footprints: BTreeMap<u64, Footprint>,
    /// The launches that are running at the point which the analysis has reached.
    running: BTreeMap<u64, Footprint>,
}

/// The footprint of a launch of which nothing is known.
pub fn everything() -> Footprint {
    let all = Vec::from_iter(Some(0..u64::MAX));
    Footprint { reads: all.clone(), writes: all }
}

impl Sequence {
    pub fn push(&mut self, event: Event) {
        self.waiting.push_back(Step::Event(event));
        self.advance(MOST_WAITING);
    }

    /// Gives the number that [`Self::end_launch`] takes.
    pub fn begin_launch(&mut self) -> u64 {
        self.launches += 1;
        self.waiting.push_back(Step::Began(self.launches));
        self.launches
    }

    pub fn end_launch(&mut self, launch: u64, footprint: Footprint) {
        if !self.running.contains_key(&launch) {
            self.footprints.insert(launch, footprint);
        }
        self.waiting.push_back(Step::Ended(launch));
        self.advance(MOST_WAITING);
    }

    /// Passes on all events, without waiting for the launches that are still running.
    pub fn flush(&mut self) {
        self.advance(0);
    }

    fn advance(&mut self, most_waiting: usize) {
        while let Some(step) = self.waiting.pop_front() {
            match step {
                Step::Began(launch) => {
                    let is_too_late = self.waiting.len() >= most_waiting;
                    let Some(footprint) =
                        self.footprints.remove(&launch).or_else(|| is_too_late.then(everything))
                    else {
                        return self.waiting.push_front(step);
                    };
                    self.analysis.access(&footprint);
                    self.running.insert(launch, footprint);
                }
                Step::Ended(launch) => _ = self.running.remove(&launch),
                Step::Event(event) => {
                    self.analysis.apply(event);
                    self.running.values().for_each(|footprint| self.analysis.access(footprint));
                }
            }
        }
    }
}

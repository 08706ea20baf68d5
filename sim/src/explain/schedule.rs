//! Which launches of each kernel are replayed, and which diagnoses the others get.
//!
//! A kernel's typical launch is known only when the program has ended, and a launch can be replayed only before it
//! starts. So a few are replayed, of all sizes and from all through the run, and the report chooses among them.

use std::collections::HashMap;

use wavesim_engine::Geometry;
use wavesim_report::Diagnosis;

/// A new grid is no reason for a replay once a kernel has had so many.
const MOST_GRIDS: usize = 16;

/// A launch with so many times the instructions of any that was replayed has the next one replayed.
const GROWTH: u64 = 2;

#[derive(Default)]
pub(crate) struct Schedule {
    /// By the kernel's handle.
    kernels: HashMap<u64, History>,
}

#[derive(Default)]
struct History {
    launches: u64,
    /// The grid, the instructions and the diagnoses of each launch that was replayed. One that could not be has none.
    replayed: Vec<(Geometry, u64, Vec<Diagnosis>)>,
    has_grown: bool,
}

impl Schedule {
    /// Counts a timed launch of a kernel, and says whether to replay it.
    pub fn is_due(&mut self, kernel: u64, geometry: Geometry) -> bool {
        let History { launches, replayed, has_grown } = self.kernels.entry(kernel).or_default();
        *launches += 1;
        let is_new_grid = replayed.len() < MOST_GRIDS && replayed.iter().all(|it| it.0 != geometry);
        std::mem::take(has_grown) || launches.is_power_of_two() || is_new_grid
    }

    /// Keeps the diagnoses of a launch that was due, and has ended.
    pub fn add(&mut self, kernel: u64, geometry: Geometry, instructions: u64, diagnoses: Vec<Diagnosis>) {
        self.kernels.entry(kernel).or_default().replayed.push((geometry, instructions, diagnoses));
    }

    /// The diagnoses for any other launch that has ended: those of the latest among the most similar.
    pub fn nearest(&mut self, kernel: u64, geometry: Geometry, instructions: u64) -> Vec<Diagnosis> {
        let History { replayed, has_grown, .. } = self.kernels.entry(kernel).or_default();
        *has_grown |= replayed.iter().all(|it| instructions / GROWTH > it.1);
        let nearest = replayed.iter().rev().min_by_key(|it| (it.0 != geometry, it.1.abs_diff(instructions)));
        nearest.map(|it| it.2.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the launches that are replayed, given the teams and the instructions of each.
    fn replayed(launches: impl Iterator<Item = (u32, u64)>) -> Vec<u64> {
        let (mut schedule, mut numbers) = (Schedule::default(), Vec::new());
        for ((teams, instructions), number) in launches.zip(1..) {
            let geometry = Geometry::linear(teams, 64);
            match schedule.is_due(0, geometry) {
                true => {
                    schedule.add(0, geometry, instructions, Vec::new());
                    numbers.push(number);
                }
                false => drop(schedule.nearest(0, geometry, instructions)),
            }
        }
        numbers
    }

    #[test]
    fn few_launches_are_replayed_but_some_of_every_size() {
        assert_eq!(replayed((1..=100).map(|_| (8, 1000))), [1, 2, 4, 8, 16, 32, 64]);
        assert_eq!(replayed((1..=7).map(|number| (if number < 6 { 8 } else { 9 }, 1000))), [1, 2, 4, 6]);
        assert_eq!(
            replayed((1..=14).map(|number| (8, if number < 10 { 1000 } else { 9000 }))),
            [1, 2, 4, 8, 11]
        );
    }
}

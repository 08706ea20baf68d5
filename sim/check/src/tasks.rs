//! Launches that OpenMP lets run at once, whether or not they happen to: those of target tasks that nothing orders.

use std::collections::VecDeque;

use crate::Checker;

/// How many of the latest tasks' launches are kept for later ones to be compared with.
const MOST_KEPT: usize = 16;

/// The place of a launch among the host's target tasks, which are numbered as they are created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskOrder {
    /// The number of the launch's task.
    pub number: u64,
    /// A bit for each of the 64 tasks before, from the latest. It is set if that task is not ordered before this one.
    pub unordered: u64,
    /// The host has waited for every task with a lower number than this.
    pub oldest_pending: u64,
}

impl TaskOrder {
    fn is_unordered_with(self, other: Self) -> bool {
        let (earlier, later) = if self.number < other.number { (self, other) } else { (other, self) };
        (later.number - earlier.number)
            .checked_sub(1)
            .is_some_and(|bit| bit < 64 && later.unordered >> bit & 1 != 0)
    }
}

/// The checks of the launches that have ended, but whose tasks the host has not waited for.
#[derive(Default)]
pub struct PendingTasks(VecDeque<(TaskOrder, Checker)>);

impl PendingTasks {
    /// Has the race check compare a launch that is about to start with those that nothing orders before it.
    pub fn compare_with(&mut self, checker: &Checker) {
        let order = checker.task;
        self.0.retain(|(earlier, _)| order.is_some_and(|it| earlier.number >= it.oldest_pending));
        let unordered =
            self.0.iter().filter(|(earlier, _)| order.is_some_and(|it| it.is_unordered_with(*earlier)));
        unordered.for_each(|(_, earlier)| checker.run_beside(earlier));
    }

    /// Takes note that a launch has ended.
    pub fn add(&mut self, checker: &Checker) {
        checker.finish();
        self.0.extend(checker.task.map(|order| (order, checker.clone())));
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }
}

//! Follows which target tasks of LLVM's runtime are ordered before which, for the race check between kernels.
//!
//! Two tasks are ordered by their dependences, or by a wait of the host's between them. Anything that may be such a wait
//! counts as one for all tasks, which can hide a race but cannot make one up.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use parking_lot::Mutex;
use wavesim_sim::TaskOrder;

use super::libomp::{Dependence, Routine};
use crate::platform::Platform;

#[derive(Default)]
struct Graph {
    /// The latest tasks that the host has not waited for, the newest first, as the bits of [`TaskOrder::unordered`] are.
    /// A region without `nowait` has a place among them too, with no dependences at all.
    pending: VecDeque<(TaskOrder, Option<Vec<Dependence>>)>,
    created: u64,
    /// How deep in `parallel` regions the pending tasks were created. The end of a region waits for them.
    level: i32,
    /// The place and the routine of each task that has not started, by the address of the runtime's record.
    unstarted: HashMap<usize, (TaskOrder, Routine)>,
}

impl Graph {
    fn add(&mut self, dependences: Option<Vec<Dependence>>, level: i32) -> TaskOrder {
        if std::mem::replace(&mut self.level, level) != level {
            self.pending.clear();
        }
        let mut unordered = ((1u128 << self.pending.len()) - 1) as u64;
        for (bit, (earlier, theirs)) in self.pending.iter().enumerate() {
            let Some(theirs) = theirs else {
                unordered &= !(1 << bit);
                continue;
            };
            if dependences.iter().flatten().any(|own| theirs.iter().any(|other| own.conflicts_with(other))) {
                // Whatever is ordered before that task is ordered before this one.
                unordered &= earlier.unordered << bit << 1 | ((1 << bit) - 1);
            }
        }
        let order = TaskOrder {
            number: self.created,
            unordered,
            oldest_pending: self.created - self.pending.len() as u64,
        };
        self.created += 1;
        self.pending.truncate(u64::BITS as usize - 1);
        self.pending.push_front((order, dependences));
        order
    }
}

static GRAPH: LazyLock<Mutex<Graph>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The place of the task that this thread is running.
    static RUNNING: Cell<Option<TaskOrder>> = const { Cell::new(None) };
}

pub(super) fn is_wanted() -> bool {
    Platform::get().is_some_and(|platform| platform.checks.race)
}

/// Takes note of a target task that is about to be submitted, and that the runtime must start through [`start`].
pub(super) fn add_task(address: usize, routine: Routine, dependences: Vec<Dependence>, level: i32) {
    let mut graph = GRAPH.lock();
    let order = graph.add(Some(dependences), level);
    graph.unstarted.insert(address, (order, routine));
}

/// Starts a task, by passing its own routine to `call`.
pub(super) fn start<T>(address: usize, call: impl FnOnce(Routine) -> T) -> T {
    let (order, routine) = GRAPH.lock().unstarted.remove(&address).expect("a known task");
    let outer = RUNNING.replace(Some(order));
    let result = call(routine);
    RUNNING.set(outer);
    result
}

/// Takes note of something that may order later tasks after all earlier ones.
pub(super) fn after_wait() {
    if is_wanted() {
        GRAPH.lock().pending.clear();
    }
}

/// The place of a launch that this thread makes now. A region without `nowait` is not ordered after pending tasks either,
/// but all later ones follow it.
pub(super) fn of_launch(level: impl FnOnce() -> i32) -> Option<TaskOrder> {
    RUNNING.get().or_else(|| {
        let is_any_pending = is_wanted() && GRAPH.lock().pending.iter().any(|it| it.1.is_some());
        is_any_pending.then(level).map(|level| GRAPH.lock().add(None, level))
    })
}

//! Makes the `nowait` regions of LLVM's OpenMP runtime reach the driver in the same order in every run.
//!
//! That runtime hands each such region, as a *target task*, to one of its helper threads. They would race with each other
//! and with the simulation. So in timed mode this library, which is preloaded, stands in for the calls that create tasks
//! and wait for them (`libomp`), and has the threads take turns. One runs until it launches a kernel or waits for
//! the device, and then the next by [`Rank`] that can go on has its turn. Simulated time stands still until all of them
//! wait, the thread that creates the tasks too.
//!
//! The runtime still decides which tasks are ready. Their dependences are followed here only to know whether a helper
//! thread is about to start one.

mod libomp;
mod mutexes;
mod order;

use std::cell::Cell;
use std::collections::HashSet;
use std::env;
use std::sync::LazyLock;
use std::thread::{self, ThreadId};

use libomp::{Dependence, Routine};
pub(crate) use mutexes::yield_after_launch;
use parking_lot::Mutex;
use wavesim_sim::TaskOrder;

use crate::boundary::{driver_call, in_background};
use crate::clock::host;
use crate::platform::Platform;
use crate::scheduler::{self, Rank};

struct Task {
    /// The address of the runtime's record of the task.
    address: usize,
    routine: Routine,
    number: u64,
    dependences: Vec<Dependence>,
    /// How many unfinished tasks this one follows. It is never zero if the task may follow a task of the host's.
    predecessors: usize,
    has_started: bool,
}

impl Task {
    fn follows(&self, earlier: &Self) -> bool {
        self.dependences.iter().any(|own| earlier.dependences.iter().any(|other| own.conflicts_with(other)))
    }
}

#[derive(Default)]
struct Tasks {
    /// The oldest first.
    unfinished: Vec<Task>,
    created: u64,
    /// The addresses that other tasks than target tasks have depended on, since the last `taskwait`.
    host_addresses: HashSet<usize>,
    /// The thread that has created a task, and has not waited since.
    creator: Option<ThreadId>,
    /// Whether several threads have created tasks at once, so that there is no order to keep.
    is_unordered: bool,
}

static TASKS: LazyLock<Mutex<Tasks>> = LazyLock::new(Mutex::default);

thread_local! {
    static IS_CREATOR: Cell<bool> = const { Cell::new(false) };
    static IS_IN_TASK: Cell<bool> = const { Cell::new(false) };
}

/// How many helper threads the runtime has for target tasks.
static HELPER_THREADS: LazyLock<usize> = LazyLock::new(|| {
    let is_off =
        |text: String| ["0", "f", "n", "of", ".f", "d"].iter().any(|it| text.to_lowercase().starts_with(it));
    match env::var("LIBOMP_USE_HIDDEN_HELPER_TASK").is_ok_and(is_off) {
        true => 0,
        false => env::var("LIBOMP_NUM_HIDDEN_HELPER_THREADS")
            .ok()
            .and_then(|it| it.parse().ok())
            .unwrap_or(7)
            .min(16),
    }
});

/// The place among the target tasks of a launch that this thread makes now, if the race check needs it.
pub(crate) fn task_order() -> Option<TaskOrder> {
    order::of_launch(libomp::level)
}

/// Whether tasks are to take turns in this process.
fn is_wanted() -> bool {
    Platform::get().is_some_and(|platform| platform.timeline.is_timed()) && *HELPER_THREADS > 0
}

/// Whether a task is ready, and a helper thread is free to start it.
fn is_one_about_to_start() -> bool {
    let tasks = &TASKS.lock().unfinished;
    tasks.iter().any(|task| !task.has_started && task.predecessors == 0)
        && tasks.iter().filter(|task| task.has_started).count() < *HELPER_THREADS
}

/// Takes note of a target task that is about to be submitted. Gives whether the task is to take turns, in which case the
/// runtime must start it through [`run`], and [`after_submission`] must follow.
fn before_submission(address: usize, routine: Routine, dependences: Vec<Dependence>) -> bool {
    driver_call(|| {
        let (mut tasks, thread) = (TASKS.lock(), thread::current().id());
        tasks.is_unordered |= IS_IN_TASK.get() || *tasks.creator.get_or_insert(thread) != thread;
        if tasks.is_unordered || scheduler::start().is_err() {
            drop(tasks);
            scheduler::end_turns();
            return false;
        }
        drop(tasks);
        if !IS_CREATOR.replace(true) {
            scheduler::take_turn(Rank::Creator, is_one_about_to_start);
        }
        let mut tasks = TASKS.lock();
        let follows_host = dependences.iter().any(|it| tasks.host_addresses.contains(&it.address));
        let mut task = Task {
            address,
            routine,
            number: tasks.created,
            dependences,
            predecessors: 0,
            has_started: false,
        };
        task.predecessors =
            tasks.unfinished.iter().filter(|it| task.follows(it)).count() + usize::from(follows_host);
        tasks.created += 1;
        tasks.unfinished.push(task);
        true
    })
}

/// Lets the task that has just been submitted go first, if it is ready.
fn after_submission() {
    driver_call(|| scheduler::take_turn(Rank::Creator, is_one_about_to_start));
}

/// Takes note of the dependences of a task that is not a target task.
fn note_host_task(dependences: &[Dependence]) {
    TASKS.lock().host_addresses.extend(dependences.iter().map(|it| it.address));
}

/// Lets simulated time go on, since this thread is about to wait for tasks or for other threads.
fn before_wait() {
    if IS_CREATOR.replace(false) {
        TASKS.lock().creator = None;
        driver_call(scheduler::give_up_turns);
    }
}

fn after_taskwait() {
    TASKS.lock().host_addresses.clear();
}

/// Runs a target task in its turns, by passing its routine to `call`. The task has a time of its own, and ends only once
/// simulated time has reached that.
fn run<T>(address: usize, call: impl FnOnce(Routine) -> T) -> T {
    let position =
        |tasks: &[Task]| tasks.iter().position(|task| task.address == address).expect("a known task");
    let with_task = |change: &mut dyn FnMut(&mut Task)| {
        let tasks = &mut TASKS.lock().unfinished;
        let index = position(tasks);
        change(&mut tasks[index]);
        (tasks[index].routine, tasks[index].number)
    };
    in_background(|| {
        let (routine, number) = with_task(&mut |_| ());
        scheduler::take_turn(Rank::StartingTask(number), || {
            with_task(&mut |task| task.has_started = true);
            is_one_about_to_start()
        });
        IS_IN_TASK.set(true);
        let result = host::on_own_time(|| (call(routine), scheduler::wait_for_own_time()).0);
        IS_IN_TASK.set(false);
        let mut tasks = TASKS.lock();
        let index = position(&tasks.unfinished);
        let ended = tasks.unfinished.remove(index);
        tasks.unfinished[index..]
            .iter_mut()
            .filter(|task| task.follows(&ended))
            .for_each(|it| it.predecessors -= 1);
        drop(tasks);
        scheduler::expect_turn(is_one_about_to_start);
        scheduler::give_up_turns();
        result
    })
}

//! The calls of LLVM's OpenMP runtime that this library stands in for. Each is forwarded to the runtime.
#![expect(unsafe_code, reason = "stands in for functions of libomp")]

use std::cell::Cell;
use std::slice;
use std::sync::OnceLock;

use crate::call_stack::Frame;
use crate::interpose::find_in_runtime;

/// `kmp_routine_entry_t`, which takes the number of the thread, and the task.
pub(super) type Routine = unsafe extern "C" fn(i32, *mut Task) -> i32;

/// The first fields of `kmp_task_t`.
#[repr(C)]
pub(super) struct Task {
    shared_variables: usize,
    routine: Routine,
}

/// `kmp_depend_info_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Dependence {
    pub address: usize,
    size: usize,
    kind: u8,
}

impl Dependence {
    const IN: u8 = 1;
    const ALL_MEMORY: u8 = 0x80;

    pub fn conflicts_with(&self, other: &Self) -> bool {
        let kinds = self.kind | other.kind;
        kinds & Self::ALL_MEMORY != 0 || self.address == other.address && kinds != Self::IN
    }
}

thread_local! {
    /// The target task that this thread has allocated, and has not submitted yet.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// Whether the runtime is LLVM's. Intel's has the same functions, but runs target tasks in another way.
fn is_llvms() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    *ANSWER.get_or_init(|| {
        Frame::at(find_in_runtime(c"__kmpc_omp_task")).is_some_and(|frame| frame.is_in(&["libomp"]))
    })
}

/// Submits a task by calling `forward`.
///
/// # Safety
/// `task` must be a task that the runtime has allocated, and each list must have its count of dependences.
unsafe fn submit(
    task: *mut Task,
    lists: [(i32, *const Dependence); 2],
    forward: impl FnOnce() -> i32,
) -> i32 {
    unsafe extern "C" fn run(thread: i32, task: *mut Task) -> i32 {
        // SAFETY: the routine is the task's own.
        super::run(task.addr(), |routine| unsafe { routine(thread, task) })
    }
    let is_target_task = ALLOCATED.take() == task.addr();
    let lists = lists.into_iter().filter(|&(count, _)| count > 0);
    if !is_target_task && lists.clone().count() == 0 || !super::is_wanted() || !is_llvms() {
        return forward();
    }
    // SAFETY: the caller guarantees the lists' lengths.
    let dependences = lists.flat_map(|(count, list)| unsafe { slice::from_raw_parts(list, count as usize) });
    let dependences: Vec<_> = dependences.copied().collect();
    if !is_target_task {
        super::note_host_task(&dependences);
        return forward();
    }
    // SAFETY: no other thread has the task until it is submitted.
    let routine = unsafe { &mut (*task).routine };
    if !super::before_submission(task.addr(), *routine, dependences) {
        return forward();
    }
    *routine = run;
    let status = forward();
    super::after_submission();
    status
}

/// Forwards a call in which a thread waits, or after which it usually does.
fn wait<T>(forward: impl FnOnce() -> T) -> T {
    super::before_wait();
    forward()
}

type List = *const Dependence;

stand_in! {
    fn __kmpc_omp_target_task_alloc[forward](
        place: usize, thread: i32, flags: i32, size: usize, shared_size: usize, routine: usize, device: i64
    ) -> usize {
        ALLOCATED.set(forward());
        ALLOCATED.get()
    }

    fn __kmpc_omp_task[forward](place: usize, thread: i32, task: *mut Task) -> i32 {
        // SAFETY: the task is the caller's.
        unsafe { submit(task, [(0, std::ptr::null()); 2], forward) }
    }

    fn __kmpc_omp_task_with_deps[forward](
        place: usize, thread: i32, task: *mut Task, count: i32, list: List, unaliased_count: i32, unaliased: List
    ) -> i32 {
        // SAFETY: the task and the lists are the caller's.
        unsafe { submit(task, [(count, list), (unaliased_count, unaliased)], forward) }
    }

    // Told that it has no team to hand a task back to, libomptarget waits for the task's work instead of polling. It
    // does that anyway after a few polls.
    fn __kmpc_omp_has_task_team[forward](thread: i32) -> bool {
        !super::IS_IN_TASK.get() && forward()
    }

    fn __kmpc_omp_taskwait[forward](place: usize, thread: i32) -> i32 {
        let was_creator = super::IS_CREATOR.get();
        let status = wait(forward);
        if was_creator {
            super::after_taskwait();
        }
        status
    }

    fn __kmpc_omp_wait_deps[forward](
        place: usize, thread: i32, count: i32, list: List, unaliased_count: i32, unaliased: List
    ) {
        wait(forward)
    }

    fn __kmpc_omp_taskwait_deps_51[forward](
        place: usize, thread: i32, count: i32, list: List, unaliased_count: i32, unaliased: List, has_nowait: i32
    ) {
        wait(forward)
    }

    fn __kmpc_end_taskgroup[forward](place: usize, thread: i32) { wait(forward) }
    fn __kmpc_barrier[forward](place: usize, thread: i32) { wait(forward) }
    fn __kmpc_end_single[forward](place: usize, thread: i32) { wait(forward) }
    fn __kmpc_end_master[forward](place: usize, thread: i32) { wait(forward) }
    fn __kmpc_end_masked[forward](place: usize, thread: i32) { wait(forward) }
}

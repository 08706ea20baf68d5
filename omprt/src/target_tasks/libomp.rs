//! The calls of LLVM's OpenMP runtime that this library stands in for. Each is forwarded to the runtime.
#![expect(unsafe_code, reason = "stands in for functions of libomp")]

use std::cell::Cell;
use std::sync::OnceLock;
use std::{mem, slice};

use super::order;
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
    unsafe extern "C" fn start(thread: i32, task: *mut Task) -> i32 {
        // SAFETY: the routine is the task's own. The runtime may call it again, until the task's work has ended.
        order::start(task.addr(), |routine| unsafe {
            (*task).routine = routine;
            routine(thread, task)
        })
    }
    let is_target_task = ALLOCATED.take() == task.addr();
    let lists = lists.into_iter().filter(|&(count, _)| count > 0);
    if !is_target_task && lists.clone().count() == 0 || !is_llvms() {
        return forward();
    }
    // SAFETY: the caller guarantees the lists' lengths.
    let dependences = lists.flat_map(|(count, list)| unsafe { slice::from_raw_parts(list, count as usize) });
    let dependences: Vec<_> = dependences.copied().collect();
    // SAFETY: no other thread has the task until it is submitted.
    let routine = unsafe { &mut (*task).routine };
    match is_target_task {
        true if order::is_wanted() => {
            order::add_task(task.addr(), mem::replace(routine, start), dependences.clone(), level())
        }
        true => {}
        false => order::after_wait(),
    }
    if !super::is_wanted() {
        return forward();
    }
    if !is_target_task {
        super::note_host_task(&dependences);
        return forward();
    }
    if !super::before_submission(task.addr(), *routine, dependences) {
        return forward();
    }
    *routine = run;
    let status = forward();
    super::after_submission();
    status
}

/// How many `parallel` regions this thread is in.
pub(super) fn level() -> i32 {
    static ADDRESS: OnceLock<usize> = OnceLock::new();
    // SAFETY: OpenMP declares the function with this signature.
    unsafe {
        mem::transmute::<usize, extern "C" fn() -> i32>(
            *ADDRESS.get_or_init(|| find_in_runtime(c"omp_get_level")),
        )()
    }
}

/// Forwards a call after which a thread usually waits.
fn pause<T>(forward: impl FnOnce() -> T) -> T {
    super::before_wait();
    forward()
}

/// Forwards a call in which a thread waits for tasks.
fn wait<T>(forward: impl FnOnce() -> T) -> T {
    let result = pause(forward);
    order::after_wait();
    result
}

/// Starts a `parallel` region, which comes after the tasks of the region before. The function is variadic, so this one
/// jumps to it with the registers and the stack as they were.
// SAFETY: the code restores every register that may hold an argument, and keeps the stack aligned for its call.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn __kmpc_fork_call() {
    extern "C" fn before_region() -> usize {
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        order::after_wait();
        *ADDRESS.get_or_init(|| find_in_runtime(c"__kmpc_fork_call"))
    }
    std::arch::naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
        "call {before_region}",
        "mov r11, rax",
        "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp r11",
        before_region = sym before_region,
    )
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
    fn __kmpc_cancel_barrier[forward](place: usize, thread: i32) -> i32 { wait(forward) }
    fn __kmpc_end_serialized_parallel[forward](place: usize, thread: i32) {
        forward();
        order::after_wait();
    }
    fn __kmpc_end_single[forward](place: usize, thread: i32) { pause(forward) }
    fn __kmpc_end_master[forward](place: usize, thread: i32) { pause(forward) }
    fn __kmpc_end_masked[forward](place: usize, thread: i32) { pause(forward) }
}

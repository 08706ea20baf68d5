//! Recognises the findings that a known fault of clang causes in a correct program. The manual lists these faults.
//!
//! Each fault is told by the code that the compiler made, its symbols and its line table. In doubt, none is named.

use std::collections::HashSet;

use wavesim_engine::{DryRunObserver, Fault, Status, Team, Wave, waiting_at_collectives};
use wavesim_ir::{Access, Address, Atomic, AtomicOp, Condition, Effect, Exchange, Operand, Operation, Space};
use wavesim_report::ExecutionMode;

use crate::backtrace::Backtrace;
use crate::context::Context;

/// How LLVM starts the names of kernels, and of the functions that it outlines from them.
const KERNEL_PREFIX: &str = "__omp_offloading_";

/// The stack pointer and the frame pointer of AMD's calling convention.
const FRAME_REGISTERS: [Operand; 2] = [Operand::Scalar(32), Operand::Scalar(33)];

/// A known fault of clang. [`notes`](Self::notes) describes each.
#[derive(Clone, Copy)]
pub(crate) enum CompilerFault {
    Lastprivate,
    MissingUnlock,
    NestedParallelStack,
    PartialWarpReduction,
}

impl CompilerFault {
    /// The notes that replace a finding's usual advice.
    pub fn notes(self) -> [String; 2] {
        let (cause, workaround) = match self {
            Self::Lastprivate => (
                "for `lastprivate` on a combined `teams distribute parallel` loop, every thread of the last team \
                 stores its own copy",
                "drop the clause, map the variable, and assign it only in the last iteration",
            ),
            Self::MissingUnlock => (
                "for `critical` directly in a `teams` region, its optimised code takes the lock and never releases it",
                "use `atomic` or `reduction`, or build with -O0",
            ),
            Self::NestedParallelStack => (
                "for a `parallel` region within another, it declares less stack than its own frames take",
                "remove the inner `parallel`, which gets only one thread, or build with -O0",
            ),
            Self::PartialWarpReduction => (
                "a reduction among part of a warp shuffles with the whole warp, whose other threads wait at a barrier",
                "make `num_threads` a multiple of 32, or move the serial code out and use `target parallel`",
            ),
        };
        [
            format!("this is a known fault of clang, not of the program: {cause}"),
            format!("to work round it, {workaround}"),
        ]
    }

    /// The compiler's fault behind a wave's fault, if there is one.
    pub fn of_fault(context: &Context, wave: &Wave, fault: &Fault) -> Option<Self> {
        match fault {
            Fault::Access(access) if access.space == Space::Private && !access.is_misaligned => {
                overflows_in_nested_parallel(context, wave).then_some(Self::NestedParallelStack)
            }
            Fault::Deadlock => waiting_at_collectives(wave)
                .any(|path| reduces_part_of_warp(context, &path))
                .then_some(Self::PartialWarpReduction),
            _ => None,
        }
    }

    /// The compiler's fault behind a deadlock among `teams`, if there is one. Every running wave must be waiting for
    /// the lock, since a wave that spins elsewhere might hold it.
    pub fn of_deadlock(context: &Context, teams: &[&Team]) -> Option<Self> {
        let all_await_lock = |team: &&Team| {
            let mut running = team.waves.iter().filter(|wave| wave.status == Status::Running);
            running.all(|wave| awaits_lock_without_unlock(context, team, wave))
        };
        (context.kernel.runtime.may_omit_unlock && teams.iter().all(all_await_lock))
            .then_some(Self::MissingUnlock)
    }

    /// The compiler's fault behind a race between two accesses, if there is one.
    pub fn of_race(context: &Context, one: &Backtrace, other: &Backtrace) -> Option<Self> {
        let (step, is_spmd) = (one.steps[0], context.kernel.mode == Some(ExecutionMode::Spmd));
        let function = context.function(step);
        // The `parallel` region is outlined from the outlined `teams` region, so its name has the suffix twice.
        let is_outside_parallel =
            function.starts_with(KERNEL_PREFIX) && function.matches("_omp_outlined").count() <= 1;
        let is_copy_out = is_spmd
            && (one.team, step) == (other.team, other.steps[0])
            && is_outside_parallel
            && copies_from_generic_address(context, step)
            && !reachable_from(context, vec![step]).contains(&step)
            && (is_on_directive(context, step) || follows_region_below(context, step));
        is_copy_out.then_some(Self::Lastprivate)
    }
}

/// Whether a wave faults on a fixed slot of its frame, although the compiler claims to have counted all frames, in a
/// module with nested `parallel` regions. Nesting shows in the runtime's entry for `parallel`, which is inlined unless
/// nesting makes it recursive.
fn overflows_in_nested_parallel(context: &Context, wave: &Wave) -> bool {
    let Operation::Memory(access) = context.operation(wave.pc) else { return false };
    let parts = match access.address {
        Address::Sum { base, index, .. } => vec![base, index],
        Address::Buffer { displacement, index, offset, .. } => vec![displacement, index, offset],
    };
    parts.iter().all(|part| matches!(part, Operand::Constant(_)) || FRAME_REGISTERS.contains(part))
        && parts.iter().any(|part| FRAME_REGISTERS.contains(part))
        && !context.kernel.has_dynamic_stack
        && context.debug_info.machine_functions().into_iter().any(|name| name.starts_with("__kmpc_parallel_"))
}

/// Whether the active lanes of `path` wait at the first shuffle of the runtime's reduction for a partial warp. The
/// shuffle pairs the first of the reduction's `n` threads with thread `n / 2`, which shows whether all `n` are there.
fn reduces_part_of_warp(context: &Context, path: &Wave) -> bool {
    let Operation::Collective(collective) = context.operation(path.pc) else { return false };
    let Exchange::Shuffle(source) = collective.exchange else { return false };
    let (function, threads) = (context.function(path.pc), path.mask().trailing_ones());
    let is_in_runtime = function.starts_with("_omp_reduction_shuffle_and_reduce_func")
        || function.starts_with("__kmpc_shuffle_")
        || function.starts_with("__kmpc_nvptx_parallel_reduce")
        || function.starts_with(KERNEL_PREFIX) && is_on_directive(context, path.pc);
    is_in_runtime
        && threads == path.mask().count_ones()
        && path.lane_word(source, 0) == threads / 2
        && path.lane_word(collective.members, 0) == u32::MAX
}

/// Whether a wave spins on the lock of a `critical`, in a function that has no atomic exchange to release the lock.
fn awaits_lock_without_unlock(context: &Context, team: &Team, wave: &Wave) -> bool {
    /// More instructions than one attempt to take the lock needs.
    const MOST_INSTRUCTIONS: u64 = 64;
    let (mut interpreter, mut observer) = (context.grid.interpreter(), DryRunObserver::default());
    let (mut wave, mut lds) = (wave.clone(), team.lds.clone());
    let next_write = (0..MOST_INSTRUCTIONS).find_map(|_| {
        interpreter.run(&mut wave, &mut lds, &mut observer, 1).ok()?;
        observer.writes.pop()
    });
    let is_atomic = |step: usize, wanted: AtomicOp| {
        let Operation::Memory(Access { effect, .. }) = context.operation(step) else {
            return false;
        };
        matches!(effect, Effect::Atomic(Atomic { op, .. }) if *op == wanted)
    };
    next_write.is_some_and(|write| {
        context.variable_at(write.range().start).is_some_and(|it| it.name.contains("gomp_critical_user_"))
            && is_atomic(write.pc, AtomicOp::CompareSwap)
            && context.function(write.pc).starts_with(KERNEL_PREFIX)
            && steps_in_function(context, write.pc, |step| is_atomic(step, AtomicOp::Swap)).next().is_none()
    })
}

/// The steps that `is_wanted` accepts, among those in the same function as `step`.
fn steps_in_function(
    context: &Context,
    step: usize,
    is_wanted: impl Fn(usize) -> bool,
) -> impl Iterator<Item = usize> {
    let function = context.function(step);
    (0..context.grid.code.steps.len())
        .filter(move |&other| is_wanted(other) && context.function(other) == function)
}

fn is_on_directive(context: &Context, step: usize) -> bool {
    context.source_line(step).is_some_and(|at| context.sites.is_directive(context, &at))
}

/// Whether a step stores what has just been loaded through a generic address. Variables that a team shares have generic
/// addresses, since the runtime may put them in LDS or on the heap.
fn copies_from_generic_address(context: &Context, step: usize) -> bool {
    /// How far back the load may be, which leaves room for waits and address arithmetic.
    const MOST_STEPS: usize = 24;
    let Operation::Memory(Access { effect: Effect::Store(Operand::Vreg(stored)), .. }) =
        *context.operation(step)
    else {
        return false;
    };
    let is_generic =
        (step.saturating_sub(MOST_STEPS)..step).rev().find_map(|before| match *context.operation(before) {
            Operation::Memory(Access { effect: Effect::Load { to, .. }, space, .. })
                if to == Operand::Vreg(stored) =>
            {
                Some(space == Space::Generic)
            }
            Operation::Vector(ref compute) if compute.result == Some(stored) => Some(false),
            _ => None,
        });
    is_generic == Some(true)
}

/// Whether a step runs after the source lines just below its own, with a barrier or a call between. That marks the code
/// for a clause on a directive's continuation line, which `is_on_directive` misses.
fn follows_region_below(context: &Context, step: usize) -> bool {
    const NEARBY_LINES: u32 = 8;
    let line_of = |step| context.source_line(step);
    let Some(own) = line_of(step) else { return false };
    let is_below = |&other: &usize| {
        line_of(other).is_some_and(|it| {
            it.file == own.file && (1..=NEARBY_LINES).contains(&it.line.wrapping_sub(own.line))
        })
    };
    let ends_region = |&other: &usize| {
        matches!(
            context.operation(other),
            Operation::Barrier | Operation::NamedBarrier(_) | Operation::Call { .. } | Operation::Jump { .. }
        )
    };
    let below = steps_in_function(context, step, |_| true).filter(is_below).collect();
    reachable_from(context, reachable_from(context, below).into_iter().filter(ends_region).collect())
        .contains(&step)
}

/// The steps that control can reach from any of the `pending` steps, without leaving their function.
fn reachable_from(context: &Context, mut pending: Vec<usize>) -> HashSet<usize> {
    let mut seen = HashSet::new();
    while let Some(from) = pending.pop() {
        let target = context.grid.code.steps[from].target;
        let falls_through = match *context.operation(from) {
            Operation::Branch { condition, .. } => !matches!(condition, Condition::Always),
            Operation::Jump { is_call, .. } => is_call,
            Operation::Return | Operation::Exit | Operation::Fail(_) => false,
            _ => true,
        };
        let next = target.map(|target| target as usize).into_iter().chain(falls_through.then_some(from + 1));
        pending.extend(next.filter(|&next| seen.insert(next)));
    }
    seen
}

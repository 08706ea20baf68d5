//! The findings of the bounds check: accesses that a GPU lets pass although they are beyond their allocation, or in
//! a freed block of the device's heap. The engine detects these accesses, and this module describes them.

use wavesim_engine::{BadAccess, Overrun, needed_bytes};
use wavesim_ir::{Access, Atomic, AtomicOp, Effect, Operation, Space};
use wavesim_memory::{ByteState, Misuse};
use wavesim_report::{Finding, FindingKind};

use crate::backtrace::Backtrace;
use crate::context::Context;
use crate::describe::{access_finding, describe_address};
use crate::rule::Rule;
use crate::site::Author;

#[cold]
pub(crate) fn report_overrun(context: &Context, team: u64, wave: usize, Overrun { access, steps }: Overrun) {
    let (step, backtrace) = (steps[0], Backtrace { team, wave, lane: Some(access.lane), steps });
    let region =
        (access.space == Space::Global).then(|| context.grid.memory.region(access.address)).flatten();
    if may_be_widened(context, step) && region.as_ref().is_some_and(|it| it.is_any_in_use(access.address, 8))
    {
        return;
    }
    let (Some(heap), Operation::Memory(operation)) =
        (region.filter(|it| it.is_heap), context.operation(step))
    else {
        return backtrace.report(context, FindingKind::OutOfBounds, || overrun_finding(context, access));
    };
    let last_byte = (access.address + needed_bytes(operation) - 1).min(heap.end() - 1);
    let is_freed = heap.is_in_state(last_byte, ByteState::Freed);
    let kind = if is_freed { FindingKind::InvalidAccess } else { FindingKind::OutOfBounds };
    let rule = (is_freed && is_in_schedule_table(context, step, access)).then_some(Rule::LlvmScheduleTable);
    backtrace.report_under(context, kind, rule, || heap_finding(context, kind, access));
}

/// Whether an access is the runtime's, to LLVM 19's table with a pointer for each thread of a team.
fn is_in_schedule_table(context: &Context, step: usize, access: BadAccess) -> bool {
    let (site, block) = (context.site(step), context.grid.heap.block_near(access.address));
    (site.author == Author::Runtime || !site.is_described)
        && context.debug_info.lds_variables().iter().any(|it| it.name.contains("ThreadDST"))
        && access.bytes == 8
        && block.is_some_and(|it| it.end - it.start <= 8 * u64::from(context.grid.threads_per_team))
}

/// Whether a step may be a library's access to a whole aligned double word, of which it needs only some bytes.
fn may_be_widened(context: &Context, step: usize) -> bool {
    let Operation::Memory(Access { bytes: 8, effect, .. }) = context.operation(step) else { return false };
    context.kernel.runtime.widens_accesses
        && matches!(effect, Effect::Load { .. } | Effect::Atomic(Atomic { op: AtomicOp::CompareSwap, .. }))
}

/// The finding for an access that runs off an allocation, the LDS or the stack.
pub(crate) fn overrun_finding(context: &Context, access: BadAccess) -> Finding {
    let advice = context.grid.memory.advice(access.address, Misuse::Overrun);
    let cause = match access.space {
        _ if is_past_runtime_heap(context, access.address) => &format!(
            "the device heap has run out, and {}'s `malloc` goes on past its end; LIBOMPTARGET_HEAP_SIZE can raise it",
            context.kernel.runtime.name
        ),
        Space::Global | Space::Generic => advice.as_deref().unwrap_or(
            "compare the index with the section in the `map` clause, whose second number is a count of elements"
        ),
        Space::Shared => "an index into a variable of the team is out of range",
        Space::Private => "an index into a local array is out of range, or calls go too deep",
    };
    access_finding(FindingKind::OutOfBounds, "out-of-bounds", access)
        .with_notes(describe_address(context, access.space, access.address))
        .with_note(cause)
}

/// Whether the runtime has a bump allocator of its own, which has handed out an address beyond the end of its heap.
fn is_past_runtime_heap(context: &Context, address: u64) -> bool {
    let allocator = context.kernel.runtime.heap_variable.and_then(|name| context.variable_named(name));
    let (Some(allocator), Some(nearest)) = (allocator, context.grid.memory.nearest(address)) else {
        return false;
    };
    let mut words = [[0; 8]; 2];
    let is_read = context.grid.memory.read(allocator.address, words.as_flattened_mut()).is_ok();
    let [next_free, size] = words.map(u64::from_le_bytes);
    is_read && size == nearest.size && (nearest.base + size..next_free).contains(&address)
}

/// The finding for an overrun of a block of the driver's heap, or for a use of the block after it was freed.
fn heap_finding(context: &Context, kind: FindingKind, access: BadAccess) -> Finding {
    let Some(block) = context.grid.heap.block_near(access.address) else {
        return access_finding(kind, "invalid", access);
    };
    let what = format!(
        "a block of {} bytes at {:#x} from `malloc` on the device",
        block.end - block.start,
        block.start
    );
    match kind {
        FindingKind::OutOfBounds => access_finding(kind, "out-of-bounds", access).with_note(format!(
            "it reaches {} bytes past {what}",
            access.address + u64::from(access.bytes) - block.end
        )),
        _ => access_finding(kind, "use after free:", access)
            .with_note(format!("that was in {what}, which is freed")),
    }
}

//! The words in which all the checks describe an access, an address and the stack.

use wavesim_engine::BadAccess;
use wavesim_ir::Space;
use wavesim_memory::Memory;
use wavesim_report::{Finding, FindingKind};

use crate::context::Context;

/// A finding whose message is `what`, followed by words such as "read of 4 bytes at 0x10".
pub(crate) fn access_finding(kind: FindingKind, what: &str, access: BadAccess) -> Finding {
    let BadAccess { lane, space, address, bytes, writes, .. } = access;
    let (verb, plural) = (if writes { "write" } else { "read" }, if bytes == 1 { "" } else { "s" });
    let place = match space {
        Space::Shared => "LDS address ",
        Space::Private => "stack address ",
        Space::Global | Space::Generic => "",
    };
    let message = format!("{what} {verb} of {bytes} byte{plural} at {place}{address:#x}");
    Finding { lane: Some(lane as u32), address: Some(address), ..Finding::new(kind, message) }
}

/// A note on the variable, allocation or space that an address is in, or next to.
pub(crate) fn describe_address(context: &Context, space: Space, address: u64) -> Option<String> {
    let memory = &context.grid.memory;
    match (space, context.variable_at(address)) {
        (Space::Shared, _) => Some(format!("the team has {} bytes of LDS", context.grid.exact_lds_bytes)),
        (Space::Private, _) => Some(describe_stack(context)),
        (_, Some(it)) => memory.describe_labelled(address).or_else(|| {
            Some(format!("the address is {} bytes into the variable `{}`", address - it.address, it.name))
        }),
        (_, None)
            if memory.is_unified()
                && memory.allocation(address).is_none()
                && Memory::is_host_address(address) =>
        {
            Some("the address is in the host's memory".into())
        }
        (_, None) => memory.describe(address),
    }
}

/// A note on the size of a lane's stack, and on how to raise it where that can help.
pub(crate) fn describe_stack(context: &Context) -> String {
    let (kernel, target, stack) = (&context.kernel, context.grid.target, &context.grid.stack);
    let is_limit_added = kernel.has_dynamic_stack && !target.stack_limit_covers_frames;
    let size = match kernel.stack_bytes {
        declared @ 1.. if is_limit_added => format!(
            "a lane has {} bytes of stack for recursion and `alloca`, on top of the {declared} that its functions \
             declare",
            stack.exact_bytes - declared
        ),
        _ => format!("a lane has {} bytes of stack", stack.bytes),
    };
    let most = target.most_stack_bytes;
    let can_help = kernel.has_dynamic_stack && stack.bytes < most;
    let Some(advice) = kernel.runtime.stack_advice.filter(|_| can_help) else { return size };
    format!("{size}; for deeper recursion or a larger `alloca`, {advice} a number of bytes up to {most}")
}

//! The load from which taint came, and the finding for it.

use wavesim_engine::BadAccess;
use wavesim_ir::Space;
use wavesim_report::FindingKind;

use crate::backtrace::Backtrace;
use crate::describe::{access_finding, describe_address};
use crate::step::CurrentStep;

/// A load of bytes that nothing wrote.
pub(super) struct Origin {
    pub backtrace: Backtrace,
    pub access: BadAccess,
    /// Whether the compiler may have hoisted the load out of a loop. The load has then lost its line, so the first
    /// arithmetic on its value is reported in its place.
    pub may_be_hoisted: bool,
}

impl Origin {
    /// Reports the load, whose value the current step uses. `usage` completes the sentence "the value ...".
    pub fn report(&self, current: CurrentStep, usage: &str) {
        let (context, BadAccess { space, address, .. }) = (current.context, self.access);
        self.backtrace.report_unwritten(context, (space, address), || {
            let cause = match space {
                Space::Shared => {
                    "a team's variables start with no value: set it first, with a barrier before others read it"
                }
                _ if context.grid.heap.block_near(address).is_some() => "`malloc` does not clear memory",
                _ => {
                    "`map(from)`, `map(alloc)` and `omp_target_alloc` copy nothing to the device: \
                     use `map(to)`, `map(tofrom)` or `target update to`"
                }
            };
            let location = current.backtrace(0).location(context);
            access_finding(FindingKind::UninitializedRead, "uninitialized", self.access)
                .with_note(format!("nothing wrote that, and the value {usage} at {location}"))
                .with_notes(describe_address(context, space, address))
                .with_note(cause)
        });
    }
}

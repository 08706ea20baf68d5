//! The load from which taint came, and the finding for it.

use wavesim_engine::BadAccess;
use wavesim_ir::Space;
use wavesim_memory::{Misuse, WriteId};
use wavesim_report::FindingKind;

use crate::backtrace::Backtrace;
use crate::describe::{access_finding, describe_address};
use crate::stale;
use crate::step::CurrentStep;

/// A load of bytes that nothing wrote, or that are stale.
pub(super) struct Origin {
    pub backtrace: Backtrace,
    pub access: BadAccess,
    /// If the bytes are stale, the address of the first such byte, and the host's write that it lacks.
    pub missed_write: Option<(u64, WriteId)>,
}

impl Origin {
    pub fn finding_kind(&self) -> FindingKind {
        if self.missed_write.is_some() { FindingKind::StaleData } else { FindingKind::UninitializedRead }
    }

    /// Reports the load, whose value the current step uses. `usage` completes the sentence "the value ...".
    pub fn report(&self, current: CurrentStep, usage: &str) {
        let (context, BadAccess { space, address, .. }) = (current.context, self.access);
        let location = || current.backtrace(0).location(context);
        if let Some(missed_write) = self.missed_write {
            let describe =
                || stale::finding(context, self.access, missed_write, &format!("{usage} at {}", location()));
            return self.backtrace.report(context, FindingKind::StaleData, describe);
        }
        self.backtrace.report_unwritten(context, (space, address), || {
            let location = location();
            let advice = (space == Space::Global).then(|| context.grid.memory.advice(address, Misuse::Unwritten));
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
            access_finding(FindingKind::UninitializedRead, "uninitialized", self.access)
                .with_note(format!("nothing wrote that, and the value {usage} at {location}"))
                .with_notes(describe_address(context, space, address))
                .with_note(advice.flatten().unwrap_or(cause.into()))
        });
    }
}

//! The named rules for what an OpenMP runtime, or its compiler, gets away with. A finding that a rule covers is counted,
//! and fails no run. The manual gives each rule's reason.

use wavesim_ir::Space;

use crate::backtrace::Backtrace;
use crate::context::Context;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    /// LLVM's runtime uses the state that it keeps for a team in LDS.
    LlvmTeamState,
    /// LLVM's runtime uses the counters and buffers of a reduction.
    LlvmReduction,
    /// All the threads of a team repeat code that the program has one thread run.
    LlvmSerialCode,
    /// LLVM 19's runtime uses its table of dynamic schedules after the team's first thread has freed that.
    LlvmScheduleTable,
    /// GCC's runtime uses the state that it keeps for a team.
    GccTeamState,
    /// Each team sets the variables in which GCC's runtime keeps the settings of the whole device.
    GccDeviceState,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::LlvmTeamState => "llvm-team-state",
            Self::LlvmReduction => "llvm-reduction",
            Self::LlvmSerialCode => "llvm-serial-code",
            Self::LlvmScheduleTable => "llvm-schedule-table",
            Self::GccTeamState => "gcc-team-state",
            Self::GccDeviceState => "gcc-device-state",
        }
    }

    /// The rule for the runtime's own use of an address, within one team or not. `uses` are where it was accessed.
    pub fn for_runtime(
        context: &Context,
        (space, address): (Space, u64),
        uses: &[&Backtrace],
        is_in_one_team: bool,
    ) -> Option<Self> {
        let variable = context.runtime_variable_at(space, address);
        let frames = uses.iter().flat_map(|it| &it.steps).flat_map(|&step| context.frames(step));
        let mut names = frames.map(|it| it.function).chain(variable.map(Into::into));
        match context.kernel.runtime.wave_is_thread {
            true if variable.is_some() => Some(Self::GccDeviceState),
            true => is_in_one_team.then_some(Self::GccTeamState),
            false
                if names.any(|name| {
                    name.contains("_reduc") && (name.contains("__kmpc_") || name.starts_with("_omp_"))
                }) =>
            {
                Some(Self::LlvmReduction)
            }
            false => (space == Space::Shared).then_some(Self::LlvmTeamState),
        }
    }
}

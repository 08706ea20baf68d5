//! Tells the OpenMP runtime's instructions from the program's own, for profiles.

use std::collections::HashSet;

use wavesim_check::{is_runtime_call, starts_with_any};
use wavesim_engine::DebugInfo;
use wavesim_ir::Operation;
use wavesim_loader::Region;

use super::Kernel;

/// An instruction with no line goes with the nearest one before it that has a line, among so many.
const MOST_INSTRUCTIONS_BACK: u32 = 32;

/// The files and lines of directives.
pub(super) type DirectiveLines = HashSet<(String, u32)>;

impl Kernel {
    /// Whether the instruction with this index in the module is the runtime's.
    pub(super) fn is_runtime_instruction(&self, index: u32) -> bool {
        let addresses = (index.saturating_sub(MOST_INSTRUCTIONS_BACK)..=index).rev();
        let mut addresses = addresses.map(|index| self.code().address_of_instruction(index)).peekable();
        let function = addresses.peek().and_then(|&address| self.listing(address).function);
        let known = addresses
            .take_while(|&address| self.listing(address).function == function)
            .find_map(|address| self.is_runtime_by_itself(address));
        // Where the program's code has lines, the code with none is the runtime's.
        known.unwrap_or_else(|| {
            self.properties().file.is_some() && function.is_some_and(|it| it.starts_with("__omp_"))
        })
    }

    /// Whether an instruction is the runtime's, if its own names and line tell.
    fn is_runtime_by_itself(&self, address: u64) -> Option<bool> {
        let (runtime, frames) = (&self.properties().runtime, self.frames(address));
        let function = self.listing(address).function.unwrap_or_default();
        let mut names = frames.iter().map(|frame| &frame.function[..]).chain([function]);
        if names.any(|name| starts_with_any(name, runtime.helper_prefixes))
            || is_runtime_call(&frames, runtime)
        {
            return Some(true);
        }
        let own = self.image.format.innermost_location(self.index, address);
        match own.as_ref().and(self.source_line(address)) {
            Some(at) if runtime.source_folders.iter().any(|folder| at.file.contains(folder)) => Some(true),
            // Clang gives no line to a call of a header's mathematical function, which then seems to be at a directive.
            _ if own.is_some_and(|at| at.is_system() && at.file.contains("/include/")) => Some(false),
            Some(at) if !at.is_system => Some(self.is_directive(&at)),
            _ if starts_with_any(function, runtime.function_prefixes) => Some(true),
            at => at.map(|_| false),
        }
    }

    /// The lines at which LLVM may have inlined its runtime: the kernel's own, and those that have a barrier.
    pub(super) fn directive_lines(&self) -> &DirectiveLines {
        self.image.code[self.index].directive_lines.get_or_init(|| {
            let code = self.code();
            let regions = self.image.kernels.iter().filter(|it| Region::of_kernel(&it.name).is_some());
            let mut lines: DirectiveLines = regions.filter_map(|it| it.file.clone().zip(it.line)).collect();
            let is_barrier = |&step: &usize| {
                matches!(code.operation(step), Operation::Barrier | Operation::NamedBarrier(_))
            };
            let barriers = (0..if lines.is_empty() { 0 } else { code.steps.len() }).filter(is_barrier);
            lines.extend(
                barriers
                    .filter_map(|step| self.source_line(code.address_of_step(step)))
                    .map(|at| (at.file, at.line)),
            );
            lines
        })
    }
}

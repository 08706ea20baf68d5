//! Names the cause of a trap, from the library function that the trap is in.

use wavesim_report::{Finding, FindingKind};

use crate::backtrace::Backtrace;
use crate::context::Context;

/// Parts of the names of library functions, each with why such a function traps.
const CAUSES: [(&str, &str); 8] = [
    ("_lock", "LLVM's runtime does not implement OpenMP's locks on this GPU: use `critical` or `atomic`"),
    ("assert", "an assertion failed, and the program's output says which"),
    ("abort", "the program called `abort`"),
    ("exit", "the program called `exit`, or ran a Fortran `stop` statement"),
    ("AStop", "the program ran a Fortran `stop` statement"),
    ("_stop_", "the program ran a Fortran `stop` statement"),
    ("alloc", "the device's heap has run out; LIBOMPTARGET_HEAP_SIZE can raise it"),
    ("_Fortran", "the device has only part of Fortran's runtime, which lacks this operation"),
];

pub(crate) fn finding(context: &Context, backtrace: &Backtrace) -> Finding {
    let calls = backtrace.calls(context);
    let library_function =
        calls.first().filter(|frame| frame.line.is_none() && frame.function != context.kernel.name);
    let Some(function) = library_function.map(|frame| &frame.function).filter(|name| !name.is_empty()) else {
        let cause = match context.kernel.has_site_table {
            true => "the code called `__builtin_trap`, or reached what the compiler took to be unreachable",
            false => {
                "a trap comes from a failed assertion, `abort`, `exit`, Fortran's `stop`, an OpenMP lock on an AMD GPU, \
                 unreachable code, or the device heap running out; `wavesim cc --check bounds` would let wavesim say which"
            }
        };
        return Finding::new(FindingKind::Trap, "the kernel trapped").with_note(cause);
    };
    let cause = CAUSES.iter().find(|(part, _)| function.contains(part)).map(|&(_, cause)| cause.into());
    Finding::new(FindingKind::Trap, format!("the kernel trapped in `{function}`")).with_notes(cause)
}

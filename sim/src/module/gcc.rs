//! Adapts GCC's PTX to the engine, where GCC's code counts on more than the rules of PTX.

use wavesim_engine::Code;
use wavesim_ir::{Failure, Operation};
use wavesim_isa::ptx;

/// The array in LDS that has a word for each wave, which is zero outside `simd` loops.
pub(super) const SIMD_FLAGS: &str = "__nvptx_uni";

/// Whether a kernel's name is one that GCC gives to a target region.
pub(super) fn is_kernel(name: &str) -> bool {
    name.contains("$_omp_fn$")
}

/// Makes a module's program ready to run, with traps for `exit` and checks on the stacks in global memory.
pub(super) fn code(module: &mut ptx::Module) -> Code {
    let (mut program, mut stack_moves) = (std::mem::take(&mut module.program), Vec::new());
    for instruction in &program.instructions {
        let line = &module.lines[module.origins[instruction.address as usize] as usize];
        for step in instruction.operations.clone() {
            match &mut program.operations[step] {
                // The C library's `exit` ends only the calling thread, for which the others would wait for ever.
                operation @ Operation::Exit if matches!(&*line.function, "exit" | "_exit") => {
                    *operation = Operation::Fail(Failure::Trap)
                }
                Operation::Vector(_) if moves_stack_pointer(line) => stack_moves.push(step),
                _ => {}
            }
        }
    }
    let mut code = Code::new(program);
    stack_moves.into_iter().for_each(|step| code.check_stack_pointer_at(step));
    code
}

/// Whether a line makes room for a frame or an `alloca`. GCC does that by arithmetic on two registers of fixed names.
fn moves_stack_pointer(line: &ptx::Line) -> bool {
    let mut words = line.as_written().split([' ', '\t', ',']).filter(|word| !word.is_empty());
    words.any(|word| matches!(word, "sub.u64" | "add.u64"))
        && matches!(words.next(), Some("%frame" | "%stack"))
}

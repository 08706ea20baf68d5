//! The compiler of hot code.
//!
//! Code starts in the interpreter. When waves have come to a step often enough, the [segment] that starts there
//! is compiled for the wave at hand: for its kind of mask, and for the [shapes](wavesim_ir::shape) of the registers
//! that the segment reads. A wave that fails a segment's guards tries the next version of it, and so on until it is
//! back in the interpreter, where it may cause a further version to be compiled. A step that no segment can hold, such
//! as a call or an atomic, is interpreted by itself.
//!
//! | Stage | Modules |
//! |---|---|
//! | Choosing what to compile | `cache` |
//! | From steps to operations on words | `translate`, `registers`, `arithmetic`, `cross_lane`, `access`, `inspected`, `integer`, `float`, `double` |
//! | From those to a graph of scalar and vector work | `word`, `graph` |
//! | From the graph to machine code | `schedule`, `x86` |
//! | Running it | `frame`, `call` |

mod access;
mod arithmetic;
mod cache;
mod call;
mod cross_lane;
mod double;
mod float;
mod frame;
mod graph;
mod inspected;
mod integer;
mod registers;
mod schedule;
mod segment;
mod translate;
mod word;
mod x86;

pub(crate) use cache::{Cache, Watcher};
use call::Call;
use frame::Exit;
pub(crate) use frame::Frame;

use crate::interpreter::{Inspection, Progress};
use crate::step::Flow;
use crate::{Code, Interpreter, Observer, Status, Stop, Wave, divergence};

/// How often waves come to a step before it is compiled, unless a launch says otherwise. Code that runs less often
/// would not repay its compilation.
pub const JIT_THRESHOLD: u16 = 200;

impl Interpreter<'_> {
    /// Runs `wave` from its `pc` in compiled code. Returns `None`, having run nothing, if that step is for the interpreter.
    #[inline(always)]
    pub(crate) fn run_compiled<O: Observer, I: Inspection>(
        &mut self,
        cache: &Cache,
        wave: &mut Wave,
        lds: &mut [u8],
        observer: &mut O,
        progress: &mut Progress,
        inspection: &mut I,
    ) -> Option<Flow> {
        let (code, start, table) = (self.code, wave.pc, cache.table());
        let Some(table) = table.filter(|table| table.entry(start) != table.trampoline.exit(Exit::Miss))
        else {
            return self.miss(cache, wave, lds).then_some(Flow::WithinInstruction);
        };
        if table.entry(start) == table.trampoline.exit(Exit::Interpret) {
            return None;
        }
        wave.find_shapes(code);
        let frame = self.frame.get_or_insert_with(|| Frame::new(&mut self.view, self.grid_threads));
        (frame.instructions, frame.budget) = (self.counts.instructions, progress.loop_limit);
        frame.yields_on_wait = observer.yields_on_wait().into();
        let mask = wave.mask();
        let call = &mut Call::new(table, frame, wave, (!O::POSTPONES).then_some((&mut *lds, &mut self.view)));
        let exit = match (O::POSTPONES, I::IS_INSPECTED) {
            (false, false) => run_paths(code, call),
            (true, _) => run_segment(code, call),
            (false, true) => {
                let exit = call.run();
                inspected::show_loads(code, call, mask, inspection);
                if exit == Exit::Branch { branch(code, call.frame, call.wave) } else { exit }
            }
        };

        let has_ended_one =
            std::mem::replace(&mut self.counts.instructions, frame.instructions) != frame.instructions;
        self.counts.vector_instructions += std::mem::take(&mut frame.vector_instructions);
        self.counts.lanes += std::mem::take(&mut frame.lanes);
        if O::POSTPONES && has_ended_one {
            observer.ran(start + 1..frame.end as usize);
        }
        match exit {
            Exit::Miss => {
                progress.must_interpret = wave.pc >= wave.paths.reschedule_pc || !self.miss(cache, wave, lds)
            }
            Exit::Interpret => progress.must_interpret = true,
            Exit::Yield | Exit::Barrier => {
                if exit == Exit::Barrier {
                    (wave.status, progress.stop) = (Status::AtBarrier, Stop::Barrier);
                }
                progress.limit = self.counts.instructions;
                return Some(Flow::EndedInstruction);
            }
            Exit::Continue | Exit::Branch => {}
        }
        Some(if has_ended_one && code.starts_instruction(wave.pc) {
            Flow::EndedInstruction
        } else {
            Flow::WithinInstruction
        })
    }

    /// Counts that no segment suits a wave, and compiles one if that is due. Otherwise the wave leaves compiled code.
    #[inline(always)]
    fn miss(&mut self, cache: &Cache, wave: &mut Wave, lds: &mut [u8]) -> bool {
        let is_hot = self.jit_threshold.is_some_and(|it| cache.is_hot(wave.pc, wave.vregs.has_shapes(), it));
        let is_compiled = is_hot && cache.compile(self.code, wave, lds, &mut self.view).is_some();
        if !is_compiled {
            wave.vregs.expand_all();
        }
        is_compiled
    }
}

/// Runs compiled code until it returns, and takes any branch that it has left.
#[inline(always)]
fn run_segment(code: &Code, call: &mut Call) -> Exit {
    match call.run() {
        Exit::Branch => branch(code, call.frame, call.wave),
        exit => exit,
    }
}

/// Runs compiled code for as long as the wave's paths only split, take turns and meet.
#[inline(always)]
fn run_paths(code: &Code, call: &mut Call) -> Exit {
    loop {
        let (before, exit) = (call.frame.instructions, run_segment(code, call));
        let (pc, has_ended_one) = (call.wave.pc, call.frame.instructions != before);
        let goes_on = match pc >= call.wave.paths.reschedule_pc && exit != Exit::Yield {
            true => has_ended_one && code.starts_instruction(pc) && divergence::switch_among_ready(call.wave),
            false => exit == Exit::Continue,
        };
        if !goes_on {
            return exit;
        }
    }
}

/// Takes the branch at which compiled code has left a wave. Returns how the wave goes on.
#[inline(always)]
fn branch(code: &Code, frame: &mut Frame, wave: &mut Wave) -> Exit {
    let (pc, step) = (wave.pc, &code.steps[wave.pc]);
    let target = step.target.unwrap_or_default() as usize;
    let are_all = divergence::branch(wave, pc, frame.taking.into(), target);
    (wave.pc, frame.end) = (if are_all { target } else { pc + 1 }, pc as u32 + 1);
    frame.instructions += u64::from(are_all || step.ends_instruction);
    if target <= pc && frame.instructions >= frame.budget { Exit::Yield } else { Exit::Continue }
}

//! The comments in which GCC's `-dP` prints the RTL of each instruction. Only they tell an atomic load, or an atomic store
//! of less than a word, from an ordinary one.

use std::ops::Range;

/// The instructions of a text of PTX that have their RTL.
#[derive(Default)]
pub(super) struct RtlComments {
    /// The numbers of the lines that each instruction has become, in order, and whether it is an atomic access.
    instructions: Vec<(Range<u32>, bool)>,
}

impl RtlComments {
    pub fn parse(ptx: &str) -> Self {
        let (mut instructions, mut is_in_function) = (Vec::<(Range<u32>, bool)>::new(), false);
        for (line, number) in ptx.lines().map(str::trim_start).zip(1..) {
            if ["//(insn", "//(call_insn", "//(jump_insn"].iter().any(|start| line.starts_with(start)) {
                instructions.push((number..number, false));
                is_in_function = true;
            }
            is_in_function &= line != "}";
            if let Some((lines, is_atomic)) = instructions.last_mut().filter(|_| is_in_function) {
                lines.end = number + 1;
                // Atomic accesses alone have the alias set -1, which conflicts with every other.
                *is_atomic |= line.starts_with("//") && line.contains(" [-1 ");
            }
        }
        Self { instructions }
    }

    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    /// Whether the line with this number is an atomic access, if it has its RTL.
    pub fn is_atomic(&self, number: u32) -> Option<bool> {
        let (lines, is_atomic) =
            self.instructions.get(self.instructions.partition_point(|it| it.0.end <= number))?;
        lines.contains(&number).then_some(*is_atomic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_atomic_load_is_told_from_a_volatile_one() {
        let ptx = "{
            ld.param.u64 %r1,[%in];
            //(insn 31 30 32 2 (set (reg:SI 30)
            //        (mem/v:SI (reg/f:DI 1) [-1  S4 A32])) 6 {*movsi_insn}
            ld.u32 %r30,[%r1];
            //(insn 32 31 33 2 (set (reg:SI 31) (mem/v:SI (reg/f:DI 1) [5 *p+0 S4 A32])) 6 {*movsi_insn}
            ld.u32 %r31,[%r1];
            }
            ld.u32 %r2,[%r1];";
        let comments = RtlComments::parse(ptx);
        assert_eq!([2, 5, 7, 9].map(|line| comments.is_atomic(line)), [None, Some(true), Some(false), None]);
    }
}

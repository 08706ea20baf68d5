//! Moves a wave between the interpreter, which wants its vector registers lane by lane, and compiled code, which holds
//! those that are uniform or affine as their shapes.

use wavesim_ir::{Access, Address, CrossLane, Operand, OperandRole, Operation, RETURN_VREG};

use crate::{Code, Wave};

/// How many of a window's registers are searched for shapes.
const SEARCHED_VREGS: usize = 256;

/// A vector register whose lanes a step needs.
#[derive(Clone, Copy)]
pub(crate) struct UsedVreg {
    vreg: u16,
    is_written: bool,
}

vectorised! {
    fn search(wave: &mut Wave, code: &Code) {
        // Calls and parked paths use registers that no step names.
        let first = if code.has_paths { usize::from(RETURN_VREG) + 1 } else { 0 };
        wave.vregs.find_shapes(first..if wave.paths.is_diverged() { 0 } else { SEARCHED_VREGS });
    }
}

impl Wave {
    /// Readies the wave for compiled code.
    #[inline(always)]
    pub(crate) fn find_shapes(&mut self, code: &Code) {
        if !self.vregs.has_shapes() {
            search(self, code);
        }
    }

    /// Readies a wave that has just been made for compiled code, without searching its registers.
    pub(crate) fn start_with_shapes(&mut self, code: &Code, position_vreg: u16) {
        self.vregs.hold_zeros_except(position_vreg);
        if !code.has_paths {
            self.vregs.find_shapes(position_vreg.into()..usize::from(position_vreg) + 1);
        }
    }

    /// Looks for shapes in what the interpreter has just computed amid compiled code.
    #[inline(always)]
    pub(crate) fn find_shapes_of_results(&mut self, vregs: &[UsedVreg]) {
        if self.vregs.has_shapes() && !self.paths.is_diverged() {
            for vreg in vregs.iter().filter(|it| it.is_written).map(|it| usize::from(it.vreg)) {
                self.vregs.find_shapes(vreg..vreg + 1);
            }
        }
    }

    /// Expands the registers that the interpreter needs for a step. An access expands its own, unless the wave
    /// `is_inspected`, since it may take its addresses from their shapes.
    #[inline(always)]
    pub(crate) fn expand_for(&mut self, code: &Code, pc: usize, is_inspected: bool) {
        match code.operation(pc) {
            Operation::Memory(_) if !is_inspected => return,
            Operation::Memory(access) => self.expand_address(access),
            Operation::CrossLane(CrossLane::ReadIndexed { .. } | CrossLane::WriteIndexed { .. }) => {
                self.vregs.expand_all()
            }
            _ => {}
        }
        self.expand(code.used_vregs(&code.steps[pc]));
    }

    #[inline(always)]
    pub(crate) fn expand(&mut self, vregs: &[UsedVreg]) {
        if self.vregs.has_shapes() {
            vregs.iter().for_each(|it| self.vregs.expand(it.vreg, it.is_written));
        }
    }

    /// Expands the registers that form an access's addresses.
    #[inline(always)]
    pub(crate) fn expand_address(&mut self, access: &Access) {
        let (operands, words) = match access.address {
            Address::Sum { base, index, .. } => {
                ([index, base, base.word(1)], 1 + access.space.address_words())
            }
            Address::Buffer { displacement, index, offset, .. } => ([displacement, index, offset], 3),
        };
        for operand in &operands[..words.into()] {
            if let Operand::Vreg(vreg) = *operand {
                self.expand(&[UsedVreg { vreg, is_written: false }]);
            }
        }
    }
}

/// Adds to a list the vector registers whose lanes an operation needs, apart from those of an [`Access`]'s address.
pub(crate) fn list_used_vregs(operation: &Operation, list: &mut Vec<UsedVreg>) {
    let is_used = |role| match (operation, role) {
        (Operation::Memory(Access { address: Address::Sum { .. }, .. }), OperandRole::Source(index)) => {
            index >= 2
        }
        (Operation::Memory(_), OperandRole::Source(index)) => index >= 4,
        (Operation::Spill { .. } | Operation::Reload { .. } | Operation::Merged(_), _) => false,
        _ => true,
    };
    operation.visit_operands(|it| {
        if let (Operand::Vreg(first), true) = (it.operand, is_used(it.role)) {
            let is_written = matches!(it.role, OperandRole::Result(_));
            list.extend((first..first + u16::from(it.words)).map(|vreg| UsedVreg { vreg, is_written }));
        }
    });
}

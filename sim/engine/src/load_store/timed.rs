//! The operations that only take the time of a load or a store: spills, reloads and merged accesses.

use wavesim_ir::{Access, Address, Effect, MASK, Merged, Operand, Operation, Part, Space};
use wavesim_memory::View;

use super::observe::show_scattered;
use crate::access::address::Addresses;
use crate::{Observer, WARP_LANES, Wave};

/// Shows the observer the access that such an operation stands for. Spilled values lie beyond the end of the stack that
/// the program can reach.
#[inline(never)]
pub(crate) fn show(operation: &Operation, wave: &mut Wave, view: &mut View, observer: &mut impl Observer) {
    let beyond_stack = |offset: u32| Address::Sum {
        base: Operand::Constant(wave.stack_bytes.into()),
        index: Operand::ZERO,
        offset: offset as i32,
    };
    let (space, address, bytes, is_load) = match *operation {
        Operation::Spill { offset, bytes, .. } => (Space::Private, beyond_stack(offset), bytes, false),
        Operation::Reload { offset, bytes, .. } => (Space::Private, beyond_stack(offset), bytes, true),
        Operation::Merged(Merged { space, base, index, offset, bytes, to, .. }) => {
            (space, Address::Sum { base, index, offset }, bytes, to.is_some())
        }
        _ => unreachable!("the operation moves data, or touches no memory"),
    };
    let effect = match is_load {
        true => Effect::Load { to: Operand::ZERO, signed: false, part: Part::Whole },
        false => Effect::Store(Operand::ZERO),
    };
    let access = Access { space, address, bytes, effect, mask: Operand::Scalar(MASK), coherent: false };
    wave.expand_address(&access);
    show_scattered(&access, Addresses::<WARP_LANES>::new(&access, wave, wave.mask()), view, observer);
}

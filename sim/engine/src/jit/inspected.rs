//! Under an inspector, a segment has only those accesses that the checks can do without or can see afterwards: any to the
//! stack, and uniform or dense loads of global memory that has been written. It logs those loads.

use std::mem::offset_of;

use wavesim_ir::{Access, Address, Effect, Operand, Operation, Space};
use wavesim_memory::ByteState;

use super::access::Layout;
use super::call::Call;
use super::frame::{LoggedLoad, MOST_LOGGED_LOADS, Place};
use super::graph::Size;
use super::segment::Update;
use super::translate::Translator;
use super::word::{Pair, Word};
use crate::interpreter::Inspection;
use crate::{Code, LaneAddresses, lanes_of};

/// Whether an access may be one that runs before an inspector has seen it, depending on its addresses.
pub(super) fn may_run_unseen(access: &Access) -> bool {
    let may_be_on_stack = matches!(access.space, Space::Private | Space::Generic)
        || matches!(access.address, Address::Buffer { .. });
    let is_load = matches!(access.effect, Effect::Load { .. });
    !access.coherent && (may_be_on_stack || is_load && access.space == Space::Global)
}

impl<'a> Translator<'a, '_> {
    /// Whether an access is a load that the segment can log for an inspector, if its addresses are uniform or dense.
    pub fn can_log(&mut self, access: &Access, sample: &LaneAddresses) -> bool {
        let mut addresses = lanes_of(sample.mask).map(|lane| sample.address(lane));
        sample.space == Space::Global
            && matches!(access.effect, Effect::Load { .. })
            && self.logged_loads < MOST_LOGGED_LOADS
            && self
                .view
                .extent(sample.range(0).start, false)
                .is_some_and(|it| sample.range(access.bytes).end <= it.start + it.size)
            && addresses.all(|address| self.view.is_written(address, access.bytes.into()))
    }

    /// Logs a load, under a guard that it reads only bytes that have been written. `states` are those of its bytes.
    pub fn log_load(&mut self, address: Pair<'a>, bytes: u8, states: Layout, shadow_mask: Word<'a>) {
        let (builder, written) = (self.builder, u32::from_le_bytes([ByteState::Written as u8; 4]));
        let words = self.loaded_words(states, Size::of(bytes)).into_iter();
        let expected = written >> (32 - 8 * u32::from(bytes.min(4)));
        let unwritten =
            words.fold(builder.constant(0), |unwritten, word| unwritten | word ^ builder.constant(expected));
        self.assume_in_all_lanes(unwritten & shadow_mask, 0);

        let stride = if matches!(states, Layout::Dense(_)) { bytes.into() } else { 0 };
        let (place, constant) =
            (|field| Place::logged_load(self.logged_loads, field), |it| builder.constant(it).scalar());
        self.updates.extend([
            Update::SetPair(place(offset_of!(LoggedLoad, address)), builder.join(address)),
            Update::SetWord(place(offset_of!(LoggedLoad, stride)), constant(stride)),
            Update::SetWord(place(offset_of!(LoggedLoad, step)), constant(self.wave.pc as u32)),
        ]);
        self.logged_loads += 1;
    }
}

/// Shows an inspector the loads that a segment has just made under `mask`.
#[inline(always)]
pub(super) fn show_loads(
    code: &Code,
    Call { frame, wave, .. }: &mut Call,
    mask: u64,
    inspection: &mut impl Inspection,
) {
    let pc = wave.pc;
    for load in &frame.logged_loads[..std::mem::take(&mut frame.logged_count) as usize] {
        wave.pc = load.step as usize;
        let is_scalar = matches!(
            code.operation(wave.pc),
            Operation::Memory(Access { effect: Effect::Load { to: Operand::Scalar(_), .. }, .. })
        );
        let mask = if is_scalar { 1 << (mask.trailing_zeros() % u64::BITS) } else { mask };
        inspection.loaded(wave, &LaneAddresses::in_steps(load.address, load.stride, mask, wave.lanes));
    }
    wave.pc = pc;
}

//! Translates the steps that move values between lanes.

use iced_x86::Code::*;
use wavesim_ir::{Collective, CrossLane, Exchange, LaneSource, Operand, RETURN_VREG};

use super::frame::place;
use super::graph::{Node, Origin, Pointer};
use super::segment::Mask;
use super::translate::Translator;
use super::word::Word;
use crate::WARP_LANES;

impl<'a> Translator<'a, '_> {
    /// The number of the first active lane, or zero if there is none.
    pub fn first_lane(&self) -> Word<'a> {
        let [low, high] = self.registers.mask().map(|word| word.count_bits(Tzcnt_r32_rm32).unwrap_or(word));
        low.equals(32).select(high + 32, low) & (self.builder.lanes - 1)
    }

    /// The number of the last active lane.
    pub fn last_lane(&self) -> Word<'a> {
        let [low, high] = self.registers.mask().map(|word| word.count_bits(Lzcnt_r32_rm32).unwrap_or(word));
        high.equals(32).select(low ^ 31, high ^ 63)
    }

    /// Whether an operation writes one lane, and reads nothing that the segment has written lane by lane.
    pub fn writes_another_lane(&self, operation: &CrossLane) -> bool {
        matches!(
            operation,
            CrossLane::Write {
                from: Operand::Scalar(_) | Operand::Constant(_),
                lane: Operand::Constant(_),
                ..
            }
        )
    }

    pub fn cross_lane(&mut self, operation: &CrossLane) -> Option<()> {
        let (builder, last) = (self.builder, self.builder.lanes - 1);
        let (to, value) = match *operation {
            CrossLane::Read { to, from, lane } => {
                let lane = lane.map_or(self.first_lane(), |lane| self.registers.word(lane));
                lane.as_uniform()?;
                (Operand::Scalar(to), self.registers.all_lanes(from)?.in_lane(lane & last))
            }
            CrossLane::Write { to, from, lane } => {
                let (value, lane) =
                    (self.registers.word(from).as_uniform()?, self.registers.word(lane).as_constant()?);
                self.registers.begin_lane_write(to)?;
                let vregs = Pointer { node: builder.node(Node::ReadPointer(place!(frame.vregs))), offset: 0 };
                let pointer = vregs.plus(4 * (u32::from(to) * builder.lanes + (lane & last)));
                self.stores.push(builder.graph().push(Node::Store { pointer, value, bytes: 4 }));
                return Some(());
            }
            _ if self.mask_kind() == Mask::Empty => return None,
            CrossLane::LaneNumber { to } => (Operand::Vreg(to), builder.lane_numbers()),
            CrossLane::Position { to, axis } => {
                let pointer =
                    Pointer { node: builder.node(Node::ReadPointer(place!(frame.positions))), offset: 0 };
                let packed =
                    builder.varying(Node::LoadDense { code: VEX_Vmovups_ymm_ymmm256, pointer, stride: 4 });
                let sample = self
                    .sampled_shape(|lane| self.wave.vregs.in_window(0, RETURN_VREG, 0)[lane % WARP_LANES]);
                (Operand::Vreg(to), (packed.refined(sample) >> (10 * u32::from(axis))) & 0x3ff)
            }
            CrossLane::Gather { to, from, lanes: LaneSource::Vreg(lanes), found: None } => {
                let value = self.permuted(from, Operand::Vreg(lanes));
                let (lanes, [low, high]) =
                    (self.registers.word(Operand::Vreg(lanes)) & last, self.registers.mask());
                let is_active = || (lanes.is_less(32, true).select(low, high) << !lanes).is_negative();
                (Operand::Vreg(to), if self.mask_kind() == Mask::Full { value } else { value & is_active() })
            }
            _ => return None,
        };
        self.registers.write(to, value);
        Some(())
    }

    /// For each lane, an operand's word in the lane that `lanes` names. It is undefined if that lane is not active.
    fn permuted(&mut self, from: Operand, lanes: Operand) -> Word<'a> {
        let (builder, count) = (self.builder, self.builder.lanes as usize);
        // Shifts and butterflies take each eight lanes from two such groups at most, which saves the host a gather.
        let group = |lane: usize| self.wave.lane_word(lanes, lane) as usize % count / 8;
        let is_near = (0..count).all(|lane| [lane & !7, lane | 7].map(group).contains(&group(lane)));
        let (from, lanes) = (self.registers.word(from), self.registers.word(lanes) & (builder.lanes - 1));
        if from.as_affine().is_some() || lanes.as_uniform().is_some() {
            return from.in_lane(lanes);
        }
        let (saved, lanes) = (from.saved(), lanes.without_shape());
        if !is_near || self.mask_kind() != Mask::Full {
            return builder.varying(Node::Permute { saved, lanes: lanes.vector() });
        }
        let ends = [
            lanes.unary(VEX_Vpbroadcastd_ymm_xmmm32, None),
            builder.constant(7).binary(VEX_Vpermd_ymm_ymm_ymmm256, lanes),
        ];
        let [is_far_from_first, is_far_from_last] =
            ends.map(|end| builder.constant(7).is_less(lanes ^ end, true));
        let id = lanes.vector();
        if builder.graph().origin(id) != Origin::Lane {
            self.any_lane(is_far_from_first & is_far_from_last).assume_equal(0);
        }
        let [first, last] = ends.map(|end| {
            builder.varying(Node::PermuteNear { saved, lanes: lanes.vector(), near: end.vector() })
        });
        is_far_from_first.select(last, first)
    }

    /// Translates a ballot or a shuffle among all the lanes of a warp.
    pub fn collective(&mut self, collective: &Collective) -> Option<()> {
        let Collective { exchange, members, value, to, present } = *collective;
        let is_whole_warp = self.mask_kind() == Mask::Full && self.builder.lanes == WARP_LANES as u32;
        let members = self.registers.word(members);
        members.as_uniform().filter(|_| is_whole_warp && members.sample() == u32::MAX)?;
        members.assume_equal(u32::MAX);
        let result = match exchange {
            Exchange::Ballot => {
                let is_zero = self.registers.word(value).equals(0);
                !self.mask_of(is_zero)[0]
            }
            Exchange::Shuffle(lanes) => self.permuted(value, lanes),
            _ => return None,
        };
        for (vreg, value) in [(to, result), (present, self.builder.constant(u32::MAX))] {
            vreg.into_iter().for_each(|vreg| self.registers.write(Operand::Vreg(vreg), value));
        }
        Some(())
    }
}

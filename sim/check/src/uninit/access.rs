//! Propagates taint through loads, stores and atomics, between a wave's registers and its stack or shadow memory.

use std::sync::Arc;

use wavesim_engine::{BadAccess, Wave, lanes_of};
use wavesim_ir::{Access, Address, Atomic, AtomicOp, Effect, LANES, Operand, Part, Space};
use wavesim_memory::{Span, WriteId};

use super::origin::Origin;
use super::shadow::{UNWRITTEN, WIDEST_PADDING};
use super::taint::{Label, Location, ShadowBits, TaintKind, WaveTaint};
use crate::stale;
use crate::step::{AccessGroup, CurrentStep};

/// The taint that a load brings, if any: for each lane a mask of the tainted bytes, and one label for all lanes.
#[derive(Default)]
pub(crate) struct LoadedTaint(Option<Box<([u64; LANES], Label)>>);

impl LoadedTaint {
    fn add(&mut self, lane: usize, bytes: u64, label: &Label) {
        self.0.get_or_insert_with(|| Box::new(([0; LANES], label.clone()))).0[lane] = bytes;
    }
}

impl WaveTaint {
    /// Reports tainted registers among those that form the address of an access.
    pub fn check_address(&mut self, current: CurrentStep, access: &Access) {
        if self.is_clean() || self.last_load == Some(current.wave.pc) {
            return;
        }
        let parts = match access.address {
            Address::Sum { base, index, .. } => {
                [(base, 1 + u8::from(matches!(access.space, Space::Global | Space::Generic))), (index, 1)]
            }
            Address::Buffer { index, offset, .. } => [(index, 1), (offset, 1)],
        };
        let mask = current.wave.lane_pair(access.mask, 0);
        parts.into_iter().for_each(|part| self.check_use(current, part, mask, "forms an address"));
    }

    /// Propagates taint through one group of an access's lanes. What a load brings is gathered in `loaded`, for
    /// [`finish_access`](Self::finish_access).
    pub fn propagate_access(&mut self, current: CurrentStep, group: &AccessGroup, loaded: &mut LoadedTaint) {
        let is_written = group.is_all_written();
        match (group.access.effect, &group.shadow) {
            (_, _) if is_written && self.is_clean() => {}
            (Effect::Load { .. }, _) if group.lanes.space == Space::Private => self.load_stack(group, loaded),
            (Effect::Store(from), _) if group.lanes.space == Space::Private => {
                self.store_stack(current.wave, group, from)
            }
            (Effect::Load { .. }, Some(shadow)) if !is_written => load(current, group, shadow, loaded),
            (Effect::Load { .. }, _) => {}
            (Effect::Store(from), _) => self.store(current, group, from),
            (Effect::Atomic(atomic), _) => self.atomic_update(current, group, &atomic),
        }
    }

    /// The tainted bits of one byte of a lane's operand, with their label, if there are any.
    fn operand_byte(&self, wave: &Wave, operand: Operand, lane: usize, byte: u8) -> Option<(u8, &Label)> {
        let taint = self.get(wave, operand.word(byte / 4))?;
        Some((taint.bits[lane].to_le_bytes()[usize::from(byte % 4)], &taint.label))
            .filter(|&(bits, _)| bits != 0)
    }

    /// Whether any lane of `group` has taint in an operand that is as wide as the access.
    fn is_tainted(&self, wave: &Wave, operand: Operand, group: &AccessGroup) -> bool {
        let mut taints =
            (0..group.access.bytes.div_ceil(4)).filter_map(|word| self.get(wave, operand.word(word)));
        taints.any(|taint| taint.lanes & group.lanes.mask != 0)
    }

    /// Reports a store of tainted bits that are surely a bug, and passes other taint on to shadow memory.
    fn store(&mut self, current: CurrentStep, group: &AccessGroup, from: Operand) {
        let (wave, lanes) = (current.wave, group.lanes);
        if !self.is_tainted(wave, from, group) {
            return group.shadow.iter().for_each(|shadow| group.mark_all_written(shadow));
        }
        for lane in lanes_of(lanes.mask) {
            let mut tainted = 0;
            for byte in 0..group.access.bytes {
                let Some((bits, Label { origin, kind })) = self.operand_byte(wave, from, lane, byte) else {
                    continue;
                };
                match kind {
                    // Shadow memory cannot say where a stale value came from, so a copy of it counts as a use,
                    // unless it goes back to the same address, as when a bit-field is changed.
                    TaintKind::MaybePadding | TaintKind::Copied if origin.missed_write.is_some() => {
                        let is_put_back = origin.backtrace.lane.is_some_and(|first| {
                            lanes.mask >> first & 1 != 0 && lanes.address(first) == origin.access.address
                        });
                        if !is_put_back {
                            self.report(current, Arc::clone(origin), "is stored")
                        }
                    }
                    TaintKind::Computed => {
                        self.report(current, Arc::clone(origin), "gives a result that is stored")
                    }
                    TaintKind::Copied if is_output(current, group, origin) => {
                        self.report(current, Arc::clone(origin), "is stored")
                    }
                    _ => tainted |= u64::from(bits == u8::MAX) << byte,
                }
            }
            group.shadow.iter().for_each(|shadow| group.mark_written(shadow, lane, tainted));
        }
    }

    /// Reports an atomic whose operand is tainted, or that updates unwritten memory.
    fn atomic_update(&mut self, current: CurrentStep, group: &AccessGroup, atomic: &Atomic) {
        let (wave, bytes) = (current.wave, group.access.bytes);
        // An atomic on a byte loops on a compare-and-swap of the whole word, whose other bytes may be uninitialised. So
        // an operand counts only if all its bytes are tainted, or if it is stale.
        let is_fully_tainted = |lane| {
            let labels = || (0..bytes).map(|byte| self.operand_byte(wave, atomic.operands[0], lane, byte));
            labels().all(|it| it.is_some())
                || labels().flatten().any(|(_, it)| it.origin.missed_write.is_some())
        };
        let fully_tainted =
            lanes_of(group.lanes.mask).filter(|&lane| is_fully_tainted(lane)).map(|lane| 1 << lane).sum();
        self.check_use(
            current,
            (atomic.operands[0], bytes.div_ceil(4)),
            fully_tainted,
            "goes into an atomic",
        );
        // A tainted expected value marks such a loop. Its branch depends on the other bytes harmlessly, so all taint is
        // dropped.
        if atomic.op == AtomicOp::CompareSwap && self.is_tainted(wave, atomic.operands[1], group) {
            self.locations.clear();
        }
        let Some(shadow) = &group.shadow else { return };
        let is_unwritten = |&lane: &usize| group.unwritten_bytes(shadow, lane).count_ones() == bytes.into();
        let is_bad = |lane: &usize| {
            current.context.checks.uninit && is_unwritten(lane) || stale::stale_bytes(group, *lane) != 0
        };
        if atomic.op != AtomicOp::Swap
            && !group.is_all_written()
            && let Some(lane) = lanes_of(group.lanes.mask).find(is_bad)
        {
            origin_of(current, group, lane).report(current, "is updated by an atomic");
        }
        group.mark_all_written(shadow);
    }

    /// The label of a byte of a lane's stack, if all the byte's bits are tainted. Of a stale value any bit counts, since
    /// such a value often differs from the new one in only a few.
    fn stack_byte(&self, lane: usize, address: u64) -> Option<&Label> {
        let taint = self.locations.get(&Location::Stack(address as usize / 4))?;
        let bits = taint.bits[lane].to_le_bytes()[address as usize % 4];
        (bits == u8::MAX || bits != 0 && taint.label.origin.missed_write.is_some()).then_some(&taint.label)
    }

    /// Whether any lane of `group` has taint in the words of the stack that the group spans.
    fn is_stack_tainted(&self, group: &AccessGroup) -> bool {
        let range = group.lanes.range(group.access.bytes);
        let slots =
            Location::Stack(range.start as usize / 4)..Location::Stack(range.end.div_ceil(4) as usize);
        self.locations.range(slots).any(|(_, taint)| taint.lanes & group.lanes.mask != 0)
    }

    fn load_stack(&self, group: &AccessGroup, loaded: &mut LoadedTaint) {
        for lane in lanes_of(if self.is_stack_tainted(group) { group.lanes.mask } else { 0 }) {
            let mut tainted = 0;
            for byte in 0..u64::from(group.access.bytes) {
                if let Some(label) = self.stack_byte(lane, group.lanes.address(lane) + byte) {
                    tainted |= 1 << byte;
                    loaded.add(lane, tainted, label);
                }
            }
        }
    }

    fn store_stack(&mut self, wave: &Wave, group: &AccessGroup, from: Operand) {
        let has_taint = self.is_tainted(wave, from, group) || self.is_stack_tainted(group);
        for lane in lanes_of(if has_taint { group.lanes.mask } else { 0 }) {
            for byte in 0..group.access.bytes {
                let address = group.lanes.address(lane) as usize + usize::from(byte);
                let (slot, shift) = (Location::Stack(address / 4), 8 * (address % 4));
                let (new, old) = (self.operand_byte(wave, from, lane, byte), self.locations.get(&slot));
                let Some(label) = new.map(|it| it.1).or(old.map(|it| &it.label)).cloned() else { continue };
                let bits = old.map_or(0, |it| it.bits[lane]) & !(0xff << shift)
                    | new.map_or(0, |it| u32::from(it.0)) << shift;
                self.set(slot, 1 << lane, Some((&[bits; LANES], &label)));
            }
        }
    }

    /// Sets the taint of the registers that an access writes, once all its groups of lanes have been seen.
    pub fn finish_access(&mut self, wave: &Wave, access: &Access, LoadedTaint(loaded): LoadedTaint) {
        self.last_load = loaded.as_ref().map(|_| wave.pc);
        let (to, signed, part) = match access.effect {
            _ if self.is_clean() && loaded.is_none() => return,
            Effect::Load { to, signed, part } => (to, signed, part),
            Effect::Atomic(Atomic { to: Some(to), .. }) => (to, false, Part::Whole),
            _ => return,
        };
        let (is_scalar, first) =
            (matches!(to, Operand::Scalar(_)), wave.mask().trailing_zeros() as usize % LANES);
        for word in 0..access.bytes.div_ceil(4) {
            let old = self.get(wave, to.word(word));
            let bits: ShadowBits = std::array::from_fn(|lane| {
                let bytes =
                    loaded.as_ref().map_or(0, |it| it.0[if is_scalar { first } else { lane }]) >> (4 * word);
                let new = u32::from_le_bytes([0, 1, 2, 3].map(|byte| (bytes >> byte & 1) as u8 * u8::MAX));
                let extension_bits = if signed { 32 - 8 * u32::from(access.bytes.min(4)) } else { 0 };
                let new = ((new << extension_bits) as i32 >> extension_bits) as u32;
                match part {
                    Part::Whole => new,
                    Part::Low => new & 0xffff,
                    Part::High => new << 16,
                }
            });
            let label = loaded.as_ref().map(|it| &it.1).or(old.map(|it| &it.label)).cloned();
            let lanes = if is_scalar { u64::MAX } else { wave.lane_pair(access.mask, 0) };
            if let Some(register) = Location::of(wave, to.word(word)) {
                self.set(register, lanes, label.as_ref().map(|label| (&bits, label)));
            }
        }
    }

    /// Reports a byte of a lane's stack that is being printed, if the byte is tainted.
    pub fn check_printed(&mut self, current: CurrentStep, lane: usize, address: u64) {
        if let Some(label) = self.stack_byte(lane, address) {
            self.report(current, Arc::clone(&label.origin), "is printed");
        }
    }
}

/// Reports a byte of global memory or the LDS that is being printed, if `state`, its shadow, says that it is unwritten,
/// or if it has missed a write of the host's.
pub(crate) fn check_printed_memory(
    current: CurrentStep,
    lane: usize,
    (space, address): (Space, u64),
    state: Option<u8>,
    missed_write: Option<WriteId>,
) {
    if current.context.checks.uninit && state == Some(UNWRITTEN) || missed_write.is_some() {
        let missed_write = missed_write.map(|write| (address, write));
        let access = BadAccess { lane, space, address, bytes: 1, writes: false, is_misaligned: false };
        Origin { backtrace: current.backtrace(lane), access, missed_write }.report(current, "is printed");
    }
}

/// The origin of the taint that one lane of `group` loads.
fn origin_of(current: CurrentStep, group: &AccessGroup, lane: usize) -> Origin {
    let (space, address, bytes) = (group.lanes.space, group.lanes.address(lane), group.access.bytes);
    let access = BadAccess { lane, space, address, bytes, writes: false, is_misaligned: false };
    let missed_write = (address..address + u64::from(bytes))
        .find_map(|byte| Some((byte, stale::missed_write(group.region?, byte)?)));
    Origin { backtrace: current.backtrace(lane), access, missed_write }
}

/// Whether a store makes a tainted value part of the kernel's output in global memory. A store to a stack does not, and
/// nor does one back to where the value came from, as when a bit-field is changed.
fn is_output(current: CurrentStep, group: &AccessGroup, origin: &Origin) -> bool {
    let is_stack = group
        .region
        .zip(current.context.grid.stack.global)
        .is_some_and(|(region, stacks)| region.holds(stacks.base));
    group.lanes.space == Space::Global && !is_stack && !is_write_back(group, origin)
}

/// Whether a store goes back to about where its tainted value came from.
fn is_write_back(group: &AccessGroup, origin: &Origin) -> bool {
    let (range, reach) = (group.lanes.range(group.access.bytes), WIDEST_PADDING as u64);
    group.region.is_some_and(|region| region.holds(origin.access.address))
        && (range.start.saturating_sub(reach)..range.end + reach).contains(&origin.access.address)
}

/// Adds to `loaded` the unwritten or stale bytes that `group` loads. A load that has been reported is only counted again.
fn load(current: CurrentStep, group: &AccessGroup, shadow: &Span, loaded: &mut LoadedTaint) {
    let mut label = None;
    for lane in lanes_of(group.lanes.mask) {
        let unwritten = if current.context.checks.uninit { group.unwritten_bytes(shadow, lane) } else { 0 };
        let bytes = unwritten | stale::stale_bytes(group, lane);
        if bytes == 0 {
            // The shadow misses what the host wrote through a pointer. Marking such bytes saves time at later loads.
            group.mark_written(shadow, lane, 0);
            continue;
        }
        if label.is_none() {
            let origin = origin_of(current, group, lane);
            if current.context.log.count_if_known(origin.finding_kind(), &origin.backtrace.steps) {
                return;
            }
            label = Some(Label { origin: Arc::new(origin), kind: group.loaded_taint_kind(shadow, lane) });
        }
        label.iter().for_each(|label| loaded.add(lane, bytes, label));
    }
}

//! Writes to global memory that take effect later than they are made.

use wavesim_ir::{Access, Atomic, AtomicOp, Effect, MASK};
use wavesim_memory::{Span, View, prefetch};

use super::address::LaneAddresses;
use super::perform::{data_words, with_global_span, write};
use crate::{BadAccess, Status, WARP_LANES, Wave, lanes_of};

/// A store or an atomic on global memory that has not taken effect yet.
#[derive(Clone)]
pub struct PostponedWrite {
    /// The step of the store or the atomic.
    pub pc: usize,
    /// The register window that an atomic's result goes to.
    window: usize,
    access: Access,
    lanes: LaneAddresses,
    /// The values of [`data_words`], one register after another.
    data: Vec<u32>,
}

impl PostponedWrite {
    /// The write that `wave` makes at its `pc`, with the values that its registers hold now. `data` is empty.
    #[inline(always)]
    pub(crate) fn new<const N: usize>(
        access: &Access,
        lanes: &LaneAddresses<N>,
        wave: &Wave,
        mut data: Vec<u32>,
    ) -> Self {
        data_words(access).for_each(|word| data.extend_from_slice(&wave.vreg::<N>(word).0));
        Self { pc: wave.pc, window: wave.vregs.window, access: *access, lanes: lanes.resized(), data }
    }

    /// The addresses from the first byte written to the last.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.lanes.range(self.access.bytes)
    }

    /// The write's buffer, emptied for another write.
    pub fn into_buffer(mut self) -> Vec<u32> {
        self.data.clear();
        self.data
    }

    /// Whether the write is an atomic.
    pub fn is_atomic(&self) -> bool {
        matches!(self.access.effect, Effect::Atomic(_))
    }

    /// For a compare-and-swap of one word or pair, the value that all its lanes expect there.
    pub fn expected_value(&self, wave: &Wave) -> Option<u64> {
        let Effect::Atomic(Atomic { op: AtomicOp::CompareSwap, .. }) = self.access.effect else {
            return None;
        };
        let expected = self.data[self.data.len() / 2..].chunks(wave.lanes.into());
        let of_lane =
            |lane: usize| expected.clone().rev().fold(0, |value, vreg| value << 32 | u64::from(vreg[lane]));
        let first = of_lane(lanes_of(self.lanes.mask).next()?);
        let is_one_value = self.access.bytes >= 4 && self.lanes.least == self.lanes.greatest;
        (is_one_value && lanes_of(self.lanes.mask).all(|lane| of_lane(lane) == first)).then_some(first)
    }

    /// Gives the wave the results of an atomic on one address, as if that held `value`.
    pub fn try_on(&self, wave: &mut Wave, value: u64) {
        let current = std::mem::replace(&mut wave.vregs.window, self.window);
        self.write(&Span::exclusive(&mut value.to_le_bytes()), &self.lanes, wave);
        wave.vregs.window = current;
    }

    /// If this is a compare-and-swap, gives each lane the value that it expects, as if no other had got in its way, and
    /// leaves memory alone. Returns whether it is one.
    pub fn let_succeed(&self, wave: &mut Wave) -> bool {
        let compares = matches!(self.access.effect, Effect::Atomic(Atomic { op, .. }) if op.compares());
        let current = std::mem::replace(&mut wave.vregs.window, self.window);
        for lane in lanes_of(self.lanes.mask).filter(|_| compares) {
            let words = self.data[self.data.len() / 2..].chunks(wave.lanes.into());
            let mut expected = Vec::from_iter(words.flat_map(|vreg| vreg[lane].to_le_bytes()));
            self.write(&Span::exclusive(&mut expected), &self.lanes.only(lane), wave);
        }
        wave.vregs.window = current;
        compares
    }

    /// Prefetches what carrying out the write needs.
    pub fn prefetch(&self, wave: &Wave) {
        prefetch(&self.data[..]);
        prefetch(&wave.vregs);
        prefetch(&wave.writes);
    }

    /// Puts the wave back at the step that made this write, for a finding.
    pub fn rewind(&self, wave: &mut Wave) {
        (wave.pc, wave.status, wave.vregs.window) = (self.pc, Status::Running, self.window);
        wave.set_pair(MASK, self.lanes.mask);
    }

    /// Carries out the write, for the wave that made it.
    pub(crate) fn apply(&self, wave: &mut Wave, view: &mut View) -> Result<(), BadAccess> {
        let current = std::mem::replace(&mut wave.vregs.window, self.window);
        let outcome = apply(self, wave, view);
        wave.vregs.window = current;
        outcome
    }

    /// Gives the wave the results that the write would give it, but leaves memory alone. Returns whether memory would
    /// change.
    pub fn dry_run(&self, wave: &mut Wave, view: &mut View) -> Result<bool, BadAccess> {
        let (access, mut changes) = (&self.access, false);
        let current = std::mem::replace(&mut wave.vregs.window, self.window);
        for lanes in lanes_of(self.lanes.mask).map(|lane| self.lanes.only(lane)) {
            let mut before = vec![0; access.bytes.into()];
            with_global_span(access, &lanes, view, |span, _| span.read_bytes(0, &mut before))?;
            let mut after = before.clone();
            self.write(&Span::exclusive(&mut after), &lanes, wave);
            changes |= after != before;
        }
        wave.vregs.window = current;
        Ok(changes)
    }

    #[inline(always)]
    fn write(&self, span: &Span, lanes: &LaneAddresses, wave: &mut Wave) {
        match usize::from(wave.lanes) {
            WARP_LANES => {
                write(&self.access, span, &lanes.resized::<WARP_LANES>(), self.data.as_chunks().0, wave)
            }
            _ => write(&self.access, span, lanes, self.data.as_chunks().0, wave),
        }
    }
}

vectorised! {
    fn apply(postponed: &PostponedWrite, wave: &mut Wave, view: &mut View) -> Result<(), BadAccess> {
        let PostponedWrite { access, lanes, .. } = postponed;
        with_global_span(access, lanes, view, #[inline(always)] |span, lanes| postponed.write(span, lanes, wave))
    }
}

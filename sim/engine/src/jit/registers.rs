//! A wave's registers as a segment sees them: what it has read, and what it has written so far.

use std::collections::BTreeMap;

use wavesim_ir::shape::Affine;
use wavesim_ir::{Live, MASK, MODE, Operand};

use super::frame::Place;
use super::graph::{Id, Node};
use super::segment::{Entry, Mask, Update};
use super::word::{Builder, Pair, Value, Word};
use crate::Wave;
use crate::register_file::VARYING;

/// For each vector register that a segment reads, the stride that it expects.
pub(super) type Strides = BTreeMap<u16, i32>;

pub(super) struct Registers<'a> {
    builder: &'a Builder,
    /// The sample wave, as it is at the segment's start.
    start: &'a Wave,
    /// Whether a register is taken as varying, whatever its shape in the sample.
    is_general: &'a dyn Fn(u16, i32) -> bool,
    pub entry: Entry,
    pub strides: Strides,
    scalars: BTreeMap<u8, Word<'a>>,
    /// The values of the active lanes, in the order of their last writes.
    vregs: Vec<(u16, Word<'a>)>,
    /// The vector registers of which single lanes have been read, and those of which single lanes have been written.
    /// Such accesses go straight to memory.
    lanes_read: Vec<u16>,
    lanes_written: Vec<u16>,
}

impl<'a> Registers<'a> {
    pub fn new(
        builder: &'a Builder,
        start: &'a Wave,
        mask: Mask,
        is_general: &'a dyn Fn(u16, i32) -> bool,
    ) -> Self {
        let entry = Entry { mask, ..Entry::default() };
        let (strides, scalars, vregs, lanes_read, lanes_written) = Default::default();
        Self { builder, start, is_general, entry, strides, scalars, vregs, lanes_read, lanes_written }
    }

    fn read_place(&self, place: Place, sample: u32) -> Id {
        self.builder.graph().sampled(Node::Read(place), sample)
    }

    fn initial_scalar(&self, register: u8) -> Word<'a> {
        let sample = self.start.word(register);
        let is_known = match register {
            MASK => matches!(self.entry.mask, Mask::Empty | Mask::Full),
            _ if register == MASK + 1 => {
                matches!(self.entry.mask, Mask::Empty | Mask::Full) || self.builder.lanes == 32
            }
            _ => false,
        };
        match is_known {
            true => self.builder.constant(sample),
            false => self.builder.affine(self.read_place(Place::scalar(register), sample), 0),
        }
    }

    /// The mask that the segment starts with.
    pub fn mask(&self) -> Pair<'a> {
        [MASK, MASK + 1].map(|register| self.initial_scalar(register))
    }

    /// Has the segment check that the floating-point mode is the sample's. Returns `None` if it has changed the mode.
    pub fn expect_mode(&mut self) -> Option<()> {
        self.expect(Place::scalar(MODE), self.start.word(MODE));
        (!self.scalars.contains_key(&MODE)).then_some(())
    }

    fn expect(&mut self, place: Place, value: u32) {
        if !self.entry.expected.contains(&(place, value)) {
            self.entry.expected.push((place, value));
        }
    }

    /// A vector register as it is at the start, in memory.
    fn expanded(&mut self, vreg: u16) -> Word<'a> {
        if self.strides.get(&vreg) != Some(&VARYING) && !self.entry.expanded.contains(&vreg) {
            self.entry.expanded.push(vreg);
        }
        self.builder.varying(Node::Vreg(vreg))
    }

    fn initial_vreg(&mut self, vreg: u16) -> Word<'a> {
        let Affine { base, stride } = self.start.vregs.shape(vreg);
        if (self.is_general)(vreg, stride) {
            return self.expanded(vreg);
        }
        self.strides.insert(vreg, stride);
        self.expect(Place::stride(vreg), stride as u32);
        match stride {
            VARYING => self.builder.varying(Node::Vreg(vreg)),
            _ => self.builder.affine(self.read_place(Place::base(vreg), base), stride),
        }
    }

    fn written(&self, vreg: u16) -> Option<Word<'a>> {
        self.vregs.iter().find(|it| it.0 == vreg).map(|it| it.1)
    }

    /// Whether the segment can still read an operand's word, or write it.
    pub fn is_accessible(&self, operand: Operand, writes: bool) -> bool {
        let Operand::Vreg(vreg) = operand else { return true };
        !(self.lanes_written.contains(&vreg) || writes && self.lanes_read.contains(&vreg))
    }

    pub fn word(&mut self, operand: Operand) -> Word<'a> {
        match operand {
            Operand::Constant(value) => self.builder.constant(value as u32),
            Operand::Scalar(register) => {
                self.scalars.get(&register).copied().unwrap_or_else(|| self.initial_scalar(register))
            }
            Operand::Vreg(vreg) => self.written(vreg).unwrap_or_else(|| self.initial_vreg(vreg)),
        }
    }

    /// Gives a vector register back the shape that it has in the sample, if that was lost before the segment. That happens
    /// wherever only some lanes write a register. All lanes must be active.
    pub fn refine(&mut self, vreg: u16) {
        let sample = self.start.vregs.shape_of_lanes(vreg);
        if self.start.vregs.shape(vreg).stride == VARYING
            && self.written(vreg).is_none()
            && sample.is_some_and(|it| !(self.is_general)(vreg, it.stride))
        {
            let word = self.initial_vreg(vreg).refined(sample);
            if word.as_affine().is_some() {
                self.write(Operand::Vreg(vreg), word);
            }
        }
    }

    pub fn pair(&mut self, operand: Operand) -> Pair<'a> {
        [0, 1].map(|word| self.word(operand.word(word)))
    }

    /// Writes a scalar register, or the active lanes of a vector register.
    pub fn write(&mut self, to: Operand, value: Word<'a>) {
        match to {
            Operand::Scalar(register) => _ = self.scalars.insert(register, value),
            Operand::Vreg(vreg) => {
                self.vregs.retain(|it| it.0 != vreg);
                self.vregs.push((vreg, value));
            }
            Operand::Constant(_) => {}
        }
    }

    /// An operand whose inactive lanes may be read, unless the segment has only its active lanes.
    pub fn all_lanes(&mut self, operand: Operand) -> Option<Word<'a>> {
        if let (Operand::Vreg(vreg), false) = (operand, self.entry.mask == Mask::Full) {
            self.written(vreg).is_none().then(|| self.lanes_read.push(vreg))?;
        }
        Some(self.word(operand))
    }

    /// Prepares for a store to one lane of a vector register, unless the segment has written the whole register.
    pub fn begin_lane_write(&mut self, vreg: u16) -> Option<()> {
        self.written(vreg).is_none().then(|| {
            self.expanded(vreg);
            self.lanes_written.push(vreg);
        })
    }

    /// Records the value that a register, which the segment has just written, has in the sample `wave`. `lane` is active.
    pub fn sample(&mut self, register: Operand, wave: &Wave, lane: u32) {
        let value = match register {
            Operand::Vreg(vreg) => self.written(vreg),
            Operand::Scalar(register) => self.scalars.get(&register).copied(),
            Operand::Constant(_) => None,
        };
        if let Some(Affine { base, stride }) = value.and_then(Word::as_affine) {
            let word = wave.lane_word(register, lane as usize);
            self.builder.graph().set_sample(base, word.wrapping_sub(lane.wrapping_mul(stride as u32)));
        }
    }

    /// The writes that leave the `live` vector registers as they should be: those of whole vectors, and those of shapes.
    pub fn write_back_vregs(&mut self, live: Live) -> (Vec<(u16, Id)>, Vec<Update>) {
        let (builder, mut vectors, mut updates) = (self.builder, Vec::new(), Vec::new());
        for (vreg, mut value) in
            std::mem::take(&mut self.vregs).into_iter().filter(|it| live.active.contains(it.0))
        {
            if self.entry.mask != Mask::Full && live.inactive.contains(vreg) {
                value = builder
                    .varying(Node::ExpandMask(builder.join(self.mask())))
                    .select(value, self.expanded(vreg));
            }
            let stride = match value.value {
                Value::Affine(Affine { base, stride }) => {
                    updates.push(Update::SetWord(Place::base(vreg), base));
                    stride
                }
                Value::Varying(id) => {
                    vectors.push((vreg, id));
                    VARYING
                }
            };
            let known = if self.entry.expanded.contains(&vreg) {
                Some(VARYING)
            } else {
                self.strides.get(&vreg).copied()
            };
            if known != Some(stride) {
                updates.push(Update::SetWord(Place::stride(vreg), builder.constant(stride as u32).scalar()));
            }
        }
        (vectors, updates)
    }

    /// The writes of the `live` scalar registers. The mask is written as a whole, since it is read so.
    pub fn write_back_scalars(&mut self, live: Live) -> Vec<Update> {
        let words = self
            .scalars
            .iter()
            .filter(|&(&register, _)| register & !1 != MASK && live.scalars.contains(register.into()));
        let mut updates: Vec<_> = words
            .map(|(&register, value)| Update::SetWord(Place::scalar(register), value.scalar()))
            .collect();
        if self.scalars.keys().any(|register| register & !1 == MASK) {
            updates.push(Update::SetPair(
                Place::scalar(MASK),
                self.builder.join(self.pair(Operand::Scalar(MASK))),
            ));
        }
        updates
    }
}

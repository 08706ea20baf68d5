//! The state of a wave.

use wavesim_isa::program::{FloatMode, LANES, MASK, MODE, Operand};

use super::{Row, lanes_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    AtBarrier,
    Exited,
}

#[derive(Clone)]
pub(crate) struct Wave {
    pub rows: Vec<Row>,
    /// The index of the next step.
    pub pc: usize,
    pub status: Status,
    /// How many times it has slept, or looked for another wave's write, since it last wrote anything itself.
    pub polls: u32,
    /// How many stores it has made, and atomics that changed memory.
    pub writes: u64,
    pub scalars: [u32; 256],
    /// The lanes' stacks, a row for each word. It grows as it is written.
    pub stack: Vec<Row>,
    pub stack_bytes: u32,
    /// The steps that made the calls it is inside, outermost first. Only findings use them.
    pub calls: Vec<usize>,
}

impl Wave {
    pub fn new(pc: usize, rows: u16, stack_bytes: u32) -> Self {
        let rows = vec![Row::ZERO; rows.into()];
        Self {
            rows,
            pc,
            status: Status::Running,
            polls: 0,
            writes: 0,
            scalars: [0; 256],
            stack: Vec::new(),
            calls: Vec::new(),
            stack_bytes,
        }
    }

    #[inline(always)]
    pub fn word(&self, register: u8) -> u32 {
        self.scalars[usize::from(register)]
    }

    #[inline(always)]
    pub fn set_word(&mut self, register: u8, value: u32) {
        self.scalars[usize::from(register)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, register: u8) -> u64 {
        u64::from(self.word(register)) | u64::from(self.word(register.wrapping_add(1))) << 32
    }

    #[inline(always)]
    pub fn set_pair(&mut self, register: u8, value: u64) {
        self.set_word(register, value as u32);
        self.set_word(register.wrapping_add(1), (value >> 32) as u32);
    }

    #[inline(always)]
    pub fn mask(&self) -> u64 {
        self.pair(MASK)
    }

    #[inline(always)]
    pub fn mode(&self) -> FloatMode {
        FloatMode(self.word(MODE))
    }

    /// One word of `operand`, as `lane` sees it.
    #[inline(always)]
    pub fn lane_word(&self, operand: Operand, lane: usize) -> u32 {
        match operand {
            Operand::Row(row) => self.rows[usize::from(row)].0[lane],
            Operand::Scalar(register) => self.word(register),
            Operand::Constant(value) => value as u32,
        }
    }

    /// Two words of `operand`, as `lane` sees it.
    #[inline(always)]
    pub fn lane_pair(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Row(row) => {
                let [low, high] = [row, row + 1].map(|row| u64::from(self.rows[usize::from(row)].0[lane]));
                low | high << 32
            }
            Operand::Scalar(register) => self.pair(register),
            Operand::Constant(value) => value,
        }
    }

    /// One word of `operand`, for every lane.
    #[inline(always)]
    pub fn row(&self, operand: Operand) -> Row {
        match operand {
            Operand::Row(row) => self.rows[usize::from(row)],
            uniform => Row([self.lane_word(uniform, 0); LANES]),
        }
    }

    /// Writes the lanes of `mask` to a row, or the first of them to a scalar register.
    #[inline(always)]
    pub fn write(&mut self, to: Operand, values: &Row, mask: u64) {
        match to {
            Operand::Row(row) => self.rows[usize::from(row)].merge(values, mask),
            Operand::Scalar(register) => {
                lanes_of(mask).take(1).for_each(|lane| self.set_word(register, values.0[lane]))
            }
            Operand::Constant(_) => {}
        }
    }

    /// An atomic that changes nothing is only a look at memory.
    #[inline(always)]
    pub fn note_write(&mut self, changed: bool) {
        self.writes += u64::from(changed);
        self.polls = if changed { 0 } else { self.polls.saturating_add(1) };
    }

    /// Whether it seems to be waiting for another wave, and so should give way.
    #[inline(always)]
    pub fn is_polling(&self) -> bool {
        self.polls > 8
    }

    /// Keeps [`calls`](Self::calls) up to date across a jump between steps.
    pub fn note_jump(&mut self, from: usize, to: usize, is_call: bool) {
        /// Deeper than any stack allows, so reached only by calls that never return.
        const MOST_CALLS: usize = 1 << 16;
        if is_call && self.calls.len() < MOST_CALLS {
            self.calls.push(from);
        } else {
            self.calls.pop_if(|call| *call + 1 == to);
        }
    }

    /// Makes sure that it has `rows` registers.
    pub fn reserve(&mut self, rows: u16) {
        if self.rows.len() < rows.into() {
            self.rows.resize(rows.into(), Row::ZERO);
        }
    }

    /// Whether the two would go on to do the same, given the same memory.
    pub fn is_like(&self, other: &Self) -> bool {
        self.pc == other.pc
            && self.scalars == other.scalars
            && self.rows == other.rows
            && self.stack == other.stack
    }
}

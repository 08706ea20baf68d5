//! Named ranges of bits in an encoding.

/// A range of bits, numbered as in AMD's manuals: the second word starts at bit 32.
#[derive(Clone, Copy)]
pub(super) struct Field {
    low: u32,
    width: u32,
}

impl Field {
    pub const fn new(high: u32, low: u32) -> Self {
        Self { low, width: high - low + 1 }
    }

    pub const fn bit(bit: u32) -> Self {
        Self::new(bit, bit)
    }
}

/// The first two words of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub u64);

impl Bits {
    pub fn get(self, field: Field) -> u32 {
        (self.0 >> field.low & ((1 << field.width) - 1)) as u32
    }

    /// A field of at most eight bits.
    pub fn byte(self, field: Field) -> u8 {
        self.get(field) as u8
    }

    pub fn signed(self, field: Field) -> i32 {
        (self.get(field) << (32 - field.width)) as i32 >> (32 - field.width)
    }

    pub fn has(self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// The second word, which is a constant where a one-word instruction asks for one.
    pub fn literal(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

//! The loop at the heart of the engine: a function of one lane, applied to rows.
//!
//! Rows are taken sixteen lanes at a time. The compiler turns each such chunk into vector instructions,
//! and a chunk with no active lane is skipped.

use wavesim_isa::program::{Compute, LANES, Operand};

use super::value::{Inputs, Kind, Output, Value};
use crate::exec::{Row, Wave};

const CHUNK: usize = 16;
type Chunk = [u32; CHUNK];

/// An operand whose scalar registers have been read.
#[derive(Clone, Copy)]
enum Source {
    Row(usize),
    Uniform(u64),
}

impl Source {
    #[inline(always)]
    fn new(wave: &Wave, operand: Operand, kind: Kind) -> Self {
        match (kind, operand) {
            (Kind::Absent, _) => Self::Uniform(0),
            (Kind::Word | Kind::Pair, Operand::Row(row)) => Self::Row(row.into()),
            (Kind::Word, _) => Self::Uniform(wave.lane_word(operand, 0).into()),
            (Kind::Pair | Kind::Flag, _) => Self::Uniform(wave.lane_pair(operand, 0)),
        }
    }

    /// The low and high words of a chunk.
    #[inline(always)]
    fn chunk(self, rows: &[Row], index: usize, kind: Kind) -> [Chunk; 2] {
        let of_row = |row: usize| rows[row].0.as_chunks().0[index];
        match (self, kind) {
            (Self::Row(row), Kind::Pair) => [of_row(row), of_row(row + 1)],
            (Self::Row(row), _) => [of_row(row), [0; CHUNK]],
            (Self::Uniform(mask), Kind::Flag) => [spread((mask >> (CHUNK * index)) as u32), [0; CHUNK]],
            (Self::Uniform(value), _) => [[value as u32; CHUNK], [(value >> 32) as u32; CHUNK]],
        }
    }
}

/// Each lane's bit of `mask`, in place.
#[inline(always)]
fn spread(mask: u32) -> Chunk {
    let mut bits = [0; CHUNK];
    for (lane, bit) in bits.iter_mut().enumerate() {
        *bit = mask & 1 << lane;
    }
    bits
}

#[inline(always)]
fn store(row: &mut Row, index: usize, values: Chunk, active: u32) {
    let chunk: &mut Chunk = &mut row.0.as_chunks_mut().0[index];
    if active == 0xffff {
        *chunk = values;
    } else {
        let (mut merged, is_active) = (*chunk, spread(active));
        for lane in 0..CHUNK {
            let taken = u32::from(is_active[lane] != 0).wrapping_neg();
            merged[lane] = merged[lane] & !taken | values[lane] & taken;
        }
        *chunk = merged;
    }
}

vectorised! {
    /// `function` also sees the values of inactive lanes, so it must accept anything.
    pub(super) fn apply<I: Inputs, O: Output, F: Fn(I) -> O>(wave: &mut Wave, compute: &Compute, function: F) {
        let mask = wave.pair(compute.mask);
        let a = Source::new(wave, compute.sources[0], I::KINDS[0]);
        let b = Source::new(wave, compute.sources[1], I::KINDS[1]);
        let c = Source::new(wave, compute.sources[2], I::KINDS[2]);
        let d = Source::new(wave, compute.sources[3], I::KINDS[3]);
        let (rows, result, mut flags) = (&mut wave.rows[..], usize::from(compute.result.unwrap_or(0)), 0);
        for index in 0..LANES / CHUNK {
            let active = (mask >> (CHUNK * index)) as u32 & 0xffff;
            if active == 0 {
                continue;
            }
            let sources = [
                a.chunk(rows, index, I::KINDS[0]),
                b.chunk(rows, index, I::KINDS[1]),
                c.chunk(rows, index, I::KINDS[2]),
                d.chunk(rows, index, I::KINDS[3]),
            ];
            let (mut low, mut high, mut set) = ([0; CHUNK], [0; CHUNK], 0);
            for lane in 0..CHUNK {
                let bits = |source: usize| u64::from(sources[source][0][lane]) | u64::from(sources[source][1][lane]) << 32;
                let (value, flag) = function(I::from_raw([bits(0), bits(1), bits(2), bits(3)])).split();
                (low[lane], high[lane]) = (value.raw() as u32, (value.raw() >> 32) as u32);
                set |= u32::from(flag) << lane;
            }
            flags |= u64::from(set & active) << (CHUNK * index);
            if O::Value::KIND != Kind::Absent {
                store(&mut rows[result], index, low, active);
            }
            if O::Value::KIND == Kind::Pair {
                store(&mut rows[result + 1], index, high, active);
            }
        }
        if let (Some(register), true) = (compute.flag, O::HAS_FLAG) {
            wave.set_pair(register, flags);
        }
    }
}

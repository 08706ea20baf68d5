//! Bank conflicts in a compute unit's cache, where the lanes of an access compete for banks of tags and of data.

use wavesim_engine::LaneAddresses;
use wavesim_gpu::UnitCache;
use wavesim_ir::Space;

use crate::coalesce::TouchedLine;
use crate::hash::hashed_index;
use crate::lds;

/// The most banks of tags that a GPU's file may give.
const MOST_TAG_BANKS: usize = 16;

/// The cycles that the banks need for an access of `bytes` a lane. `lines` are the distinct lines that the lanes touch.
#[inline(always)]
pub(crate) fn cycles<const N: usize>(
    cache: &UnitCache,
    lanes: &LaneAddresses<N>,
    bytes: u8,
    lines: &[TouchedLine],
) -> u64 {
    // A stack is interleaved so that a wave's words follow each other.
    let is_irregular = lanes.space != Space::Private && !lanes.is_dense && lanes.least != lanes.greatest;
    if cache.takes_quads && lanes.space != Space::Private {
        return match (is_irregular, bytes) {
            (true, _) => by_quads(cache, lanes, bytes),
            (false, ..=4) => 0,
            (false, _) => quads(lanes.mask).count() as u64,
        };
    }
    let tag_cycles = match lines {
        [_] => 1,
        _ => busiest_bank(lines.iter().map(|it| hashed_index(it.line, cache.tag_banks))),
    };
    let data_cycles =
        cache.data_banks.filter(|_| is_irregular).map(|banks| lds::bank_cycles(lanes, bytes, banks, false).0);
    tag_cycles.max(data_cycles.unwrap_or(0))
}

/// How often the most frequent of `banks` occurs.
fn busiest_bank(banks: impl Iterator<Item = usize>) -> u64 {
    let mut loads = [0u16; MOST_TAG_BANKS];
    banks.for_each(|bank| loads[bank] += 1);
    loads.into_iter().max().unwrap_or(0).into()
}

/// The first lane of each quad, or group of four lanes, in which any lane is active.
fn quads(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).step_by(4).filter(move |first| mask >> first & 0xf != 0)
}

/// CDNA takes one quad a cycle, or four if the lanes of each quad want one word or neighbouring words. The rules
/// for conflicts are inferred from measurements against stride.
fn by_quads<const N: usize>(cache: &UnitCache, lanes: &LaneAddresses<N>, bytes: u8) -> u64 {
    let (shift, tag_banks) = (cache.line_bytes.trailing_zeros(), cache.tag_banks);
    let quad = |first: usize| -> [u32; 4] {
        // An inactive lane takes the address of the first active lane of its quad.
        let first_active = first + (lanes.mask >> first).trailing_zeros() as usize;
        std::array::from_fn(|at| {
            lanes.low.0[if lanes.mask >> (first + at) & 1 != 0 { first + at } else { first_active }]
        })
    };
    let is_compact = |addresses: [u32; 4]| {
        addresses.iter().max().unwrap_or(&0) - addresses.iter().min().unwrap_or(&0) <= 3 * u32::from(bytes)
    };
    if bytes <= 4 && quads(lanes.mask).map(quad).all(is_compact) {
        let cycles_of_sixteen = |first: usize| {
            let starts = quads(lanes.mask & 0xffff << first).map(|first| quad(first)[0] >> shift);
            let mut lines = [0; 4];
            starts.enumerate().for_each(|(at, line)| lines[at..].fill(line));
            conflicts(lines, tag_banks)
        };
        return (0..N).step_by(16).map(cycles_of_sixteen).sum();
    }
    let cycles_of_quad = |addresses: [u32; 4]| {
        let lines = addresses.map(|address| address >> shift);
        match bytes {
            ..=4 => conflicts(addresses.map(|it| it / 4), 4)
                .max(1 + u64::from(lines.iter().any(|&it| it != lines[0]))),
            _ => {
                let width = u32::from(bytes).next_power_of_two();
                let banks = (cache.bytes_per_cycle / width).max(1);
                conflicts(addresses.map(|it| it / width), banks).max(conflicts(lines, tag_banks))
            }
        }
    };
    quads(lanes.mask).map(quad).map(cycles_of_quad).sum()
}

/// The most distinct `numbers` that fall in any one bank. The count of `banks` is a power of two.
#[inline]
fn conflicts(numbers: [u32; 4], banks: u32) -> u64 {
    let is_first = [0, 1, 2, 3].map(|at| !numbers[..at].contains(&numbers[at]));
    let load = |at: usize| {
        (0..4).filter(|&other| is_first[other] && (numbers[at] ^ numbers[other]) & (banks - 1) == 0).count()
    };
    load(0).max(load(1)).max(load(2)) as u64
}

#[cfg(test)]
mod tests {
    use wavesim_engine::Vreg;
    use wavesim_gpu::Gpu;

    use super::*;
    use crate::coalesce;

    fn strided<const N: usize>(gpu: &str, bytes: u8, stride: u32) -> u64 {
        let (cache, step) = (Gpu::load(gpu, &[]).unwrap().l1, stride * u32::from(bytes));
        let low = Vreg(std::array::from_fn(|lane| lane as u32 * step));
        let (mask, greatest) = (u64::MAX >> (64 - N), (N as u32 - 1) * step);
        let lanes: LaneAddresses<N> = LaneAddresses {
            low,
            space: Space::Global,
            base: 0,
            mask,
            least: 0,
            greatest,
            is_dense: stride == 1,
        };
        let mut lines = Vec::new();
        let shift = cache.line_bytes.ilog2();
        coalesce::lines(&lanes, bytes, coalesce::Shifts { line: shift, sector: shift }, 0, &mut lines);
        cycles(&cache, &lanes, bytes, &lines)
    }

    #[test]
    fn cdna_takes_quads_which_conflict_in_words_and_in_tags() {
        assert_eq!([1, 2, 4, 16].map(|stride| strided::<64>("mi210", 4, stride)), [0, 32, 64, 64]);
        assert_eq!(
            [1, 2, 4, 8, 9, 32].map(|stride| strided::<64>("mi210", 8, stride)),
            [16, 16, 32, 64, 16, 64]
        );
    }

    #[test]
    fn hopper_looks_up_four_lines_a_cycle_and_has_banks_like_lds() {
        assert_eq!([1, 2, 3, 4, 8].map(|stride| strided::<32>("h100", 4, stride)), [1, 2, 1, 4, 8]);
        assert!((8..16).contains(&strided::<32>("h100", 4, 33)));
    }
}

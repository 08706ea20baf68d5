//! The address hash that picks a set, a bank, a slice or a channel.

/// 2^64 over the golden ratio, the multiplier of Fibonacci hashing.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A division that is quick for a power of two.
#[inline(always)]
pub(crate) fn quotient(number: u64, divisor: u64) -> u64 {
    if divisor & (divisor - 1) == 0 { number >> divisor.trailing_zeros() } else { number / divisor }
}

#[inline(always)]
pub(crate) fn remainder(number: u64, divisor: u64) -> u64 {
    number - quotient(number, divisor) * divisor
}

/// Maps `block` to an index below `count`. Any `count` consecutive aligned blocks get one index each, while
/// power-of-two strides scatter, as they do under a GPU's address hashing.
#[inline(always)]
pub(crate) fn hashed_index(block: u64, count: u32) -> usize {
    if count == 1 {
        return 0;
    }
    let count = u64::from(count);
    let group = quotient(block, count);
    let offset = block - group * count + (((group.wrapping_mul(GOLDEN) >> 32) * count) >> 32);
    (if offset >= count { offset - count } else { offset }) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn power_of_two_strides_use_most_indices() {
        let indices: std::collections::BTreeSet<_> =
            (0..64).map(|index| hashed_index(index * 4096, 32)).collect();
        assert!(indices.len() > 24);
    }
}

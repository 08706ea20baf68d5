//! Racy accesses in inline assembly. The compiler assumes nothing about the memory that assembly touches, and the
//! processor defines what a race does. The instructions are those of plain accesses, and are as fast.
//!
//! Each function needs its pointers to be valid for the bytes that it accesses.

use std::arch::asm;
use std::arch::x86_64::{__m128i, __m256i};
use std::ffi::{c_int, c_void};

/// Loads the `N` bytes at `start + offset`, a sum that the instruction forms for free. `N` must be 1, 2, or a
/// multiple of 4.
#[inline(always)]
pub(crate) unsafe fn load<const N: usize>(start: *const u8, offset: usize) -> [u8; N] {
    const { assert!(N <= 2 || N.is_multiple_of(4)) };
    let mut bytes = [0; N];
    for (index, piece) in bytes.chunks_mut(8).enumerate() {
        let from = start.wrapping_add(8 * index);
        let value: u64;
        macro_rules! load {
            ($instruction:literal) => {
                asm!(
                    $instruction,
                    out(reg) value,
                    in(reg) from,
                    in(reg) offset,
                    options(nostack, preserves_flags, readonly),
                )
            };
        }
        // SAFETY: the instruction reads just this piece of the caller's bytes.
        unsafe {
            match piece.len() {
                1 => load!("movzx {:e}, byte ptr [{} + {}]"),
                2 => load!("movzx {:e}, word ptr [{} + {}]"),
                4 => load!("mov {:e}, [{} + {}]"),
                _ => load!("mov {}, [{} + {}]"),
            }
        }
        piece.copy_from_slice(&value.to_le_bytes()[..piece.len()]);
    }
    bytes
}

/// Stores `N` bytes at `start + offset`. `N` must be 1, 2, or a multiple of 4.
#[inline(always)]
pub(crate) unsafe fn store<const N: usize>(start: *mut u8, offset: usize, bytes: [u8; N]) {
    const { assert!(N <= 2 || N.is_multiple_of(4)) };
    for (index, piece) in bytes.chunks(8).enumerate() {
        let (to, mut value) = (start.wrapping_add(8 * index), [0; 8]);
        value[..piece.len()].copy_from_slice(piece);
        let value = u64::from_le_bytes(value);
        macro_rules! store {
            ($instruction:literal) => {
                asm!($instruction, in(reg) to, in(reg) offset, in(reg) value, options(nostack, preserves_flags))
            };
        }
        // SAFETY: the instruction writes just this piece of the caller's bytes.
        unsafe {
            match piece.len() {
                1 => store!("mov [{} + {}], {:l}"),
                2 => store!("mov [{} + {}], {:x}"),
                4 => store!("mov [{} + {}], {:e}"),
                _ => store!("mov [{} + {}], {}"),
            }
        }
    }
}

/// Defines a module that copies the bytes of a wave, which must be whole vectors, through registers of one width.
macro_rules! vector_copies {
    ($module:ident, $feature:literal, $vector:ty, $class:ident, $mov:literal) => {
        mod $module {
            use super::*;

            #[inline]
            #[target_feature(enable = $feature)]
            pub(crate) unsafe fn load<const N: usize, const LANES: usize>(from: *const u8, to: &mut [[u8; N]; LANES]) {
                for offset in (0..N * LANES).step_by(size_of::<$vector>()) {
                    let vector: $vector;
                    // SAFETY: the vector is within the caller's bytes, and within `to`.
                    unsafe {
                        asm!(
                            concat!($mov, " {}, [{}]"),
                            out($class) vector,
                            in(reg) from.add(offset),
                            options(nostack, preserves_flags, readonly),
                        );
                        to.as_mut_ptr().byte_add(offset).cast::<$vector>().write_unaligned(vector);
                    }
                }
            }

            #[inline]
            #[target_feature(enable = $feature)]
            pub(crate) unsafe fn store<const N: usize, const LANES: usize>(to: *mut u8, from: &[[u8; N]; LANES]) {
                for offset in (0..N * LANES).step_by(size_of::<$vector>()) {
                    // SAFETY: the vector is within the caller's bytes, and within `from`.
                    unsafe {
                        asm!(
                            concat!($mov, " [{}], {}"),
                            in(reg) to.add(offset),
                            in($class) from.as_ptr().byte_add(offset).cast::<$vector>().read_unaligned(),
                            options(nostack, preserves_flags),
                        );
                    }
                }
            }
        }
    };
}

vector_copies!(sse, "sse2", __m128i, xmm_reg, "movups");
vector_copies!(avx, "avx", __m256i, ymm_reg, "vmovups");

/// Calls a copy that uses the host's widest vectors. The engine is compiled for those too, so the copy can be inlined.
/// Narrower vectors would stall the host: SSE amid AVX does, and so does one wide load of two narrow stores.
macro_rules! with_widest_vectors {
    ($size:tt, $copy:ident $arguments:tt) => {{
        const { assert!($size.is_multiple_of(32)) };
        if is_x86_feature_detected!("avx") {
            avx::$copy $arguments
        } else {
            sse::$copy $arguments
        }
    }};
}

/// Loads `N` consecutive bytes for each lane of a wave.
#[inline(always)]
pub(crate) unsafe fn load_lanes<const N: usize, const LANES: usize>(
    from: *const u8,
    to: &mut [[u8; N]; LANES],
) {
    // SAFETY: the host has the instructions, the size is whole vectors, and the caller vouches for the bytes.
    unsafe { with_widest_vectors!((N * LANES), load(from, to)) }
}

/// Stores `N` consecutive bytes for each lane of a wave.
#[inline(always)]
pub(crate) unsafe fn store_lanes<const N: usize, const LANES: usize>(to: *mut u8, from: &[[u8; N]; LANES]) {
    // SAFETY: the host has the instructions, the size is whole vectors, and the caller vouches for the bytes.
    unsafe { with_widest_vectors!((N * LANES), store(to, from)) }
}

/// Copies `size` bytes, which may overlap. The C library's `memmove` is assembly itself, and calling it from assembly
/// keeps the compiler from taking it for a plain copy.
#[inline]
pub(crate) unsafe fn copy(to: *mut u8, from: *const u8, size: usize) {
    let memmove: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void = libc::memmove;
    // SAFETY: this is a call by the C convention, and the caller vouches for the bytes.
    unsafe {
        asm!("call {}", in(reg) memmove, in("rdi") to, in("rsi") from, in("rdx") size, clobber_abi("C"))
    }
}

/// Loads any number of bytes.
#[inline]
pub(crate) unsafe fn load_slice(from: *const u8, to: &mut [u8]) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { copy(to.as_mut_ptr(), from, to.len()) }
}

/// Stores any number of bytes.
#[inline]
pub(crate) unsafe fn store_slice(to: *mut u8, from: &[u8]) {
    // SAFETY: the caller vouches for the bytes.
    unsafe { copy(to, from.as_ptr(), from.len()) }
}

/// Sets `size` bytes to `byte`, by calling `memset` as [`copy`] calls `memmove`.
#[inline]
pub(crate) unsafe fn fill(to: *mut u8, byte: u8, size: usize) {
    let memset: unsafe extern "C" fn(*mut c_void, c_int, usize) -> *mut c_void = libc::memset;
    let byte = c_int::from(byte);
    // SAFETY: this is a call by the C convention, and the caller vouches for the bytes.
    unsafe { asm!("call {}", in(reg) memset, in("rdi") to, in("esi") byte, in("rdx") size, clobber_abi("C")) }
}

/// Writes `new` to 1, 2, 4 or 8 aligned bytes if they hold `expected`, and gives what they held. `expected` must fit
/// in `size` bytes.
#[inline(always)]
pub(crate) unsafe fn compare_exchange(place: *mut u8, size: usize, expected: u64, new: u64) -> u64 {
    let mut held = expected;
    macro_rules! exchange {
        ($instruction:literal) => {
            asm!($instruction, in(reg) place, in(reg) new, inout("rax") held, options(nostack))
        };
    }
    // SAFETY: the instruction accesses just the caller's bytes.
    unsafe {
        match size {
            1 => exchange!("lock cmpxchg [{}], {:l}"),
            2 => exchange!("lock cmpxchg [{}], {:x}"),
            4 => exchange!("lock cmpxchg [{}], {:e}"),
            _ => exchange!("lock cmpxchg [{}], {}"),
        }
    }
    held
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_of_vector_that_the_host_has_copies_a_wave() {
        type Wave = [[u8; 12]; 32];
        type Copies = (unsafe fn(*const u8, &mut Wave), unsafe fn(*mut u8, &Wave));
        let widths: [(bool, Copies); _] =
            [(true, (sse::load, sse::store)), (is_x86_feature_detected!("avx"), (avx::load, avx::store))];
        let wave: Wave = std::array::from_fn(|lane| std::array::from_fn(|byte| (lane * 12 + byte) as u8));
        for (_, (load, store)) in widths.into_iter().filter(|&(is_present, _)| is_present) {
            let (mut memory, mut loaded) = ([0; 12 * 32 + 2], Wave::default());
            // SAFETY: the host has the instructions, and the bytes are within the memory.
            unsafe {
                store(memory[1..].as_mut_ptr(), &wave);
                load(memory[1..].as_ptr(), &mut loaded);
            }
            assert_eq!((&memory[..], loaded), (&[&[0], wave.as_flattened(), &[0]].concat()[..], wave));
        }
    }
}

//! Untyped buffer instructions.

use crate::harness::{Case, GFX90A, STACK, check, name};
use crate::transfer::{Registers, vector_memory};

/// The scalar offset counts the bytes of all 64 lanes, as the stack pointer of compiled code does.
#[test]
fn the_stack_as_a_buffer() {
    let moves = vector_memory("buffer").into_iter().filter(|line| !line.1.is_atomic());
    check(moves.flat_map(|(stem, transfer, _)| {
        [("off", ""), ("v0", " offen")].map(|(address, modifier)| {
            let text = format!(
                "buffer_{stem} {}, {address}, s[40:43], s4{modifier} offset:8",
                name('v', 4, transfer.words())
            );
            let case = Case::new(text, move |before, after| {
                for lane in before.active() {
                    let offset =
                        before.s(4, 1) / 64 + 8 + if modifier.is_empty() { 0 } else { before.v(lane, 0, 1) };
                    let at = STACK + 64 * lane + offset as usize;
                    transfer.apply(before, after, Registers { to: 4, data: [4; 2] }, lane, |word| {
                        Some(at + word)
                    });
                }
            });
            case.with_memory().only(GFX90A).input(move |wave, random| {
                let offsets = transfer.offsets(random, 32, false);
                wave.set_s(4, 1, 256 * random.bits(2));
                wave.fill(0, 1, |lane| offsets[lane] as u128);
            })
        })
    }));
}

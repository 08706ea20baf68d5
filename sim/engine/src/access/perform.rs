//! Carries out an access on the bytes that its lanes address.

use wavesim_ir::{Access, Effect, Operand};
use wavesim_memory::{Span, View};

use super::address::LaneAddresses;
use super::bounds::{bad_access, check_global};
use super::{atomic, transfer};
use crate::{BadAccess, Wave, lanes_of};

/// Carries out a global access that one comparison could not show to be in bounds.
#[inline(never)]
pub(crate) fn perform_checked<const N: usize>(
    access: &Access,
    lanes: &LaneAddresses<N>,
    wave: &mut Wave,
    view: &mut View,
) -> Result<(), BadAccess> {
    check_global(access, lanes, wave, view);
    with_global_span(access, lanes, view, |span, lanes| perform(access, span, lanes, wave))
}

/// Calls `visit` once for all the lanes if one allocation holds their bytes, and otherwise once for each lane.
#[inline(always)]
pub(crate) fn with_global_span<const N: usize>(
    access: &Access,
    lanes: &LaneAddresses<N>,
    view: &mut View,
    mut visit: impl FnMut(&Span, &LaneAddresses<N>),
) -> Result<(), BadAccess> {
    let (range, writes) = (lanes.range(access.bytes), !matches!(access.effect, Effect::Load { .. }));
    match view.span(range.start, range.end - range.start, writes) {
        Some(span) => visit(&span, lanes),
        None => with_global_span_per_lane(access, lanes, view, &mut visit)?,
    }
    Ok(())
}

#[inline(never)]
fn with_global_span_per_lane<const N: usize>(
    access: &Access,
    lanes: &LaneAddresses<N>,
    view: &mut View,
    visit: &mut dyn FnMut(&Span, &LaneAddresses<N>),
) -> Result<(), BadAccess> {
    let writes = !matches!(access.effect, Effect::Load { .. });
    lanes_of(lanes.mask).try_for_each(|lane| {
        let span = view.span(lanes.address(lane), access.bytes.into(), writes);
        span.map(|span| visit(&span, &lanes.only(lane))).ok_or_else(|| bad_access(access, lanes, lane, false))
    })
}

/// Carries out an access now. `span` starts at the least of the lanes' addresses.
#[inline(always)]
pub(crate) fn perform<const N: usize>(
    access: &Access,
    span: &Span,
    lanes: &LaneAddresses<N>,
    wave: &mut Wave,
) {
    match access.effect {
        Effect::Load { to, signed, part } => {
            transfer::load(span, lanes, access.bytes, wave, to, (signed, part));
            if access.coherent {
                wave.note_poll();
            }
        }
        Effect::Store(Operand::Vreg(first)) => {
            transfer::store(span, lanes, access.bytes, wave.vregs.starting_at(first.into()));
            wave.note_write(true);
        }
        Effect::Store(uniform) if access.bytes <= 8 => {
            transfer::store(span, lanes, access.bytes, &[wave.vreg(uniform).0, wave.vreg(uniform.word(1)).0]);
            wave.note_write(true);
        }
        _ => {
            let mut data = [[0; N]; 4];
            let words =
                data.iter_mut().zip(data_words(access)).map(|(to, word)| *to = wave.vreg(word).0).count();
            write(access, span, lanes, &data[..words], wave);
            if let Effect::Store(_) = access.effect {
                wave.note_write(true);
            }
        }
    }
}

/// The words that a store or an atomic sends to memory, of which there are at most four. An atomic's operands follow one
/// another.
#[inline(always)]
pub(crate) fn data_words(access: &Access) -> impl Iterator<Item = Operand> {
    let operands = match &access.effect {
        Effect::Load { .. } => &[][..],
        Effect::Store(from) => std::slice::from_ref(from),
        Effect::Atomic(atomic) => &atomic.operands,
    };
    operands.iter().flat_map(|operand| (0..access.bytes.div_ceil(4)).map(|word| operand.word(word)))
}

/// Carries out a store or an atomic with the values of [`data_words`]. A store has still to be counted.
#[inline(always)]
pub(crate) fn write<const N: usize>(
    access: &Access,
    span: &Span,
    lanes: &LaneAddresses<N>,
    data: &[[u32; N]],
    wave: &mut Wave,
) {
    match access.effect {
        Effect::Atomic(atomic) => {
            let changed = atomic::execute(&atomic, span, lanes, access.bytes, data, wave);
            wave.note_write(changed);
        }
        _ => transfer::store(span, lanes, access.bytes, data),
    }
}

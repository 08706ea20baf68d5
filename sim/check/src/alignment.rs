//! The check for misaligned accesses, on GPUs that allow them.

use wavesim_engine::{BadAccess, lanes_of};
use wavesim_ir::Effect;
use wavesim_report::FindingKind;

use crate::describe::{access_finding, describe_address};
use crate::site::Author;
use crate::step::{AccessGroup, CurrentStep};

pub(crate) fn check(current: CurrentStep, group: &AccessGroup) {
    let Some(lane) = misaligned_lane(current, group) else { return };
    let space = group.lanes.space;
    let (address, bytes, writes) = (group.lanes.address(lane), group.access.bytes, group.writes());
    current.backtrace(lane).report(current.context, FindingKind::InvalidAccess, || {
        let note = "this GPU allows that, but the language does not, and an NVIDIA GPU faults; \
                    use `memcpy`, or align the data";
        let access = BadAccess { lane, space, address, bytes, writes, is_misaligned: true };
        access_finding(FindingKind::InvalidAccess, "misaligned", access)
            .with_note(note)
            .with_notes(describe_address(current.context, space, address))
    });
}

/// The first lane whose address lacks the alignment that the language promises. Compilers merge accesses to neighbouring
/// bytes into words wherever they lie, so the size of the instruction's access proves nothing.
fn misaligned_lane(current: CurrentStep, group: &AccessGroup) -> Option<usize> {
    let (lanes, alignment) = (group.lanes, group.site.alignment);
    let bits = lanes.low.0.iter().fold(0, |all, low| all | low);
    let is_misaligned = bits & (u32::from(alignment) - 1) != 0
        && group.site.author == Author::User
        && alignment <= group.access.bytes
        && !current.context.grid.target.needs_alignment
        && !matches!(group.access.effect, Effect::Atomic(_));
    is_misaligned
        .then(|| lanes_of(lanes.mask).find(|&lane| lanes.address(lane) % u64::from(alignment) != 0))?
}

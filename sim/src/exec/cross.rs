//! Moves between lanes, and between registers chosen at run time.

use wavesim_isa::program::{CrossLane, LANES, LaneSource, Operand};

use super::{Row, Wave, lanes_of};

pub(super) fn execute(wave: &mut Wave, operation: &CrossLane) {
    let mask = wave.mask();
    match *operation {
        CrossLane::LaneNumber { to } => {
            wave.write(Operand::Row(to), &Row(std::array::from_fn(|lane| lane as u32)), mask);
        }
        CrossLane::Read { to, from, lane } => {
            let lane = lane.map_or(mask.trailing_zeros(), |lane| wave.lane_word(lane, 0));
            wave.set_word(to, wave.lane_word(from, lane as usize % LANES));
        }
        CrossLane::Write { to, from, lane } => {
            let (value, lane) = (wave.lane_word(from, 0), wave.lane_word(lane, 0));
            wave.rows[usize::from(to)].0[lane as usize % LANES] = value;
        }
        CrossLane::Gather { to, from, ref lanes, found } => {
            let (values, mut gathered, mut hits) = (wave.row(from), Row::ZERO, 0);
            for lane in lanes_of(mask) {
                let source = match lanes {
                    LaneSource::Fixed(sources) => sources[lane].map(usize::from),
                    LaneSource::Row(row) => Some(wave.rows[usize::from(*row)].0[lane] as usize % LANES),
                };
                if let Some(source) = source.filter(|source| mask >> source & 1 != 0) {
                    gathered.0[lane] = values.0[source];
                    hits |= 1 << lane;
                }
            }
            wave.write(Operand::Row(to), &gathered, mask);
            found.into_iter().for_each(|found| wave.set_pair(found, hits));
        }
        CrossLane::Scatter { to, from, lanes } => {
            let (values, targets, mut received) = (wave.row(from), &wave.rows[usize::from(lanes)], Row::ZERO);
            lanes_of(mask).for_each(|lane| received.0[targets.0[lane] as usize % LANES] = values.0[lane]);
            wave.write(Operand::Row(to), &received, mask);
        }
        CrossLane::ReadIndexed { to, from, index } => {
            let values = indexed(wave, from, index).map_or(Row::ZERO, |from| wave.row(from));
            wave.write(to, &values, mask_for(to, mask));
        }
        CrossLane::WriteIndexed { to, from, index } => {
            if let Some(to) = indexed(wave, to, index) {
                wave.write(to, &wave.row(from), mask_for(to, mask));
            }
        }
    }
}

/// A scalar register is written whichever lanes are active.
fn mask_for(to: Operand, mask: u64) -> u64 {
    if let Operand::Scalar(_) = to { 1 } else { mask }
}

fn indexed(wave: &Wave, base: Operand, index: Operand) -> Option<Operand> {
    let index = wave.lane_word(index, 0);
    match base {
        Operand::Row(row) => {
            let row = row.checked_add(index.try_into().ok()?)?;
            (usize::from(row) < wave.rows.len()).then_some(Operand::Row(row))
        }
        Operand::Scalar(register) => Some(Operand::Scalar(register.checked_add(index.try_into().ok()?)?)),
        Operand::Constant(_) => Some(base),
    }
}

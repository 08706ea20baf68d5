//! A team: its waves, its LDS and its barrier.

use wavesim_isa::program::{LANES, MASK, Preset};

use super::{Status, Wave};
use crate::launch::Plan;

#[derive(Clone)]
pub(crate) struct Team {
    /// Its place in the grid, counting along x first.
    pub index: u64,
    pub waves: Vec<Wave>,
    pub lds: Vec<u8>,
}

impl Team {
    /// The team as it starts. `slot` differs between teams that run together.
    pub fn new(plan: &Plan, index: u64, slot: u32) -> Self {
        let (position, shape) = plan.geometry.team(index);
        let threads = shape.iter().product::<u32>() as usize;
        let count = threads.div_ceil(LANES) as u32;
        let waves = (0..count).map(|number| {
            let mut wave = Wave::new(plan.first_step, plan.rows, plan.stack_bytes);
            let first = number * LANES as u32;
            let lanes = LANES.min(threads - first as usize);
            wave.set_pair(MASK, u64::MAX >> (LANES - lanes));
            number_threads(&mut wave.rows[usize::from(plan.entry.position_row)].0[..lanes], first, shape);
            for &(register, preset) in &plan.entry.scalars {
                match preset {
                    Preset::Constant(word) => wave.set_word(register, word),
                    Preset::BlockAddress(offset) => {
                        wave.set_pair(register, plan.block_address + u64::from(offset))
                    }
                    Preset::BlockWord(offset) => wave.set_word(register, plan.block_word(offset)),
                    Preset::Team(axis) => wave.set_word(register, position[axis]),
                    Preset::Waves => wave.set_word(register, count | u32::from(number == 0) << 31),
                    Preset::StackBytes => wave.set_word(register, plan.stack_bytes),
                    Preset::WaveSlot => {
                        wave.set_word(register, slot.wrapping_mul(count).wrapping_add(number))
                    }
                }
            }
            wave
        });
        Self { index, waves: waves.collect(), lds: vec![0; plan.lds_bytes as usize] }
    }

    pub fn has(&self, status: Status) -> bool {
        self.waves.iter().any(|wave| wave.status == status)
    }

    /// Whether the two would go on to do the same, given the same memory.
    pub fn is_like(&self, other: &Self) -> bool {
        self.lds == other.lds
            && self.waves.iter().zip(&other.waves).all(|(ours, theirs)| ours.is_like(theirs))
    }

    /// Lets the waves at the barrier go on, if every other has exited. Says whether it did.
    pub fn open_barrier(&mut self) -> bool {
        let opens = !self.has(Status::Running) && self.has(Status::AtBarrier);
        for wave in self.waves.iter_mut().filter(|wave| opens && wave.status == Status::AtBarrier) {
            wave.status = Status::Running;
        }
        opens
    }
}

/// Packs the position of each thread from `first` on, ten bits an axis.
fn number_threads(lanes: &mut [u32], first: u32, [width, height, depth]: [u32; 3]) {
    for (word, thread) in lanes.iter_mut().zip(first..) {
        *word = match (height, depth) {
            (1, 1) => thread,
            _ => (thread % width) | (thread / width % height) << 10 | (thread / width / height) << 20,
        };
    }
}

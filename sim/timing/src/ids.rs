//! How a compute unit refers to its waves and to their instructions.

use wavesim_engine::{Team, Wave};

use crate::setup::LaunchId;

/// Which launch a resident team belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TeamId {
    pub launch: LaunchId,
    /// A number that differs between the launch's teams on one compute unit, and is below the most that it can have.
    pub number: u32,
}

/// Identifies a wave within its compute unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct WaveId {
    /// Which of the compute unit's team slots holds the wave's team.
    pub team_slot: usize,
    /// The wave's number in its team.
    pub number: usize,
}

impl WaveId {
    /// The wave's team, among the team slots of its compute unit.
    #[inline(always)]
    pub fn team(self, teams: &mut [Option<Team>]) -> &mut Team {
        let Some(team) = &mut teams[self.team_slot] else { unreachable!("a wave outlived its team") };
        team
    }
}

/// An instruction as one wave executes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Instruction {
    /// The index of the instruction's first step in the code.
    pub step: usize,
    /// The first vector register of the wave's register window.
    pub window: usize,
}

impl Instruction {
    /// The instruction that `wave` executes next.
    #[inline(always)]
    pub fn next_of(wave: &Wave) -> Self {
        Self { step: wave.pc, window: wave.vregs.window }
    }
}

//! Vector clocks, which say whether one access happens before another.
//!
//! A wave's time is counted in *epochs*, and a new one starts whenever the wave synchronises. A wave's vector clock
//! holds, for each wave of its team, the last epoch that happens before the present.
//!
//! An entry for every wave of a grid would not scale. So the addresses of atomics on global memory are hashed into a
//! few *sync objects*, whose releases are numbered in order. The rest of a vector clock holds, for each sync object,
//! the number of the last release that the wave has acquired. [`GridClocks`] records which epochs each release covered.
//!
//! Wherever this scheme is inexact it finds more order than there is, so it can miss a race but cannot make one up.

use std::collections::HashMap;

use parking_lot::Mutex;
use wavesim_engine::lanes_of;
use wavesim_ir::{BARRIERS, LANES};

/// How many sync objects stand for global memory.
const SYNC_OBJECTS: usize = 16;

/// A set of sync objects, with a bit for each.
pub(super) type SyncSet = u64;

/// The one sync object of all atomics on a team's LDS. It belongs to the team, and comes after the global ones.
pub(super) const LDS: SyncSet = 1 << SYNC_OBJECTS;

/// The sync object that `free` releases and `malloc` acquires.
pub(super) const HEAP: SyncSet = 1;

/// The sync object of the atomics on a global address.
pub(super) fn sync_object_of(address: u64) -> SyncSet {
    1 << ((address / 4).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SYNC_OBJECTS.ilog2()))
}

/// Raises each entry of `into` to the matching entry of `other`.
#[inline]
fn join(into: &mut [u32], other: &[u32]) {
    into.iter_mut().zip(other).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
}

#[derive(Clone, Copy)]
struct VectorClock {
    /// For each wave of the team, its last epoch that happens before this clock's time.
    epochs: [u32; LANES],
    /// For each global sync object, the number of its last release that happens before this clock's time.
    releases: [u32; SYNC_OBJECTS],
}

impl VectorClock {
    const ZERO: Self = Self { epochs: [0; LANES], releases: [0; SYNC_OBJECTS] };

    /// Joins the clocks of a team that has so many `waves`.
    #[inline]
    fn join(&mut self, other: &Self, waves: usize) {
        join(&mut self.epochs[..waves], &other.epochs);
        if other.releases != [0; SYNC_OBJECTS] {
            join(&mut self.releases, &other.releases);
        }
    }
}

/// One epoch of one wave of the grid.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub team: u64,
    pub wave: usize,
    pub number: u32,
}

/// Says that a wave's epochs up to `epoch` happen before a sync object's release with this `number`.
#[derive(Clone, Copy, Default)]
struct Release {
    epoch: u32,
    number: u32,
}

/// The releases of one sync object that have covered one wave's epochs.
#[derive(Clone, Copy, Default)]
struct WaveReleases {
    /// All but the latest, merged as if the first of them had covered all their epochs.
    earlier: Release,
    latest: Release,
}

#[derive(Default)]
struct SyncObjects {
    /// For each sync object, the `releases` that a vector clock gains by acquiring it.
    clocks: [[u32; SYNC_OBJECTS]; SYNC_OBJECTS],
    /// For each team, the sync objects that it has released, each with an entry for every wave of the team.
    releases: HashMap<u64, Vec<(usize, Vec<WaveReleases>)>>,
}

/// Happens-before between the teams of a launch, which comes from atomics on global memory.
#[derive(Default)]
pub(super) struct GridClocks(Mutex<SyncObjects>);

impl GridClocks {
    /// Releases global sync objects on behalf of a wave with `clock`, whose team has `waves` waves.
    fn release(&self, team: u64, waves: usize, clock: &VectorClock, objects: SyncSet) {
        let SyncObjects { clocks, releases } = &mut *self.0.lock();
        let of_team = releases.entry(team).or_default();
        for object in lanes_of(objects) {
            join(&mut clocks[object], &clock.releases);
            clocks[object][object] = clocks[object][object].saturating_add(1);
            let index = of_team.iter().position(|it| it.0 == object).unwrap_or_else(|| {
                of_team.push((object, vec![WaveReleases::default(); waves]));
                of_team.len() - 1
            });
            let number = clocks[object][object];
            for (WaveReleases { earlier, latest }, &epoch) in of_team[index].1.iter_mut().zip(&clock.epochs) {
                if epoch > latest.epoch {
                    let first = if earlier.number == 0 { number } else { earlier.number };
                    *earlier = Release { epoch: latest.epoch, number: first };
                    *latest = Release { epoch, number };
                }
            }
        }
    }

    fn acquire(&self, clock: &mut VectorClock, objects: SyncSet) {
        let clocks = &self.0.lock().clocks;
        lanes_of(objects).for_each(|object| join(&mut clock.releases, &clocks[object]));
    }

    /// Whether `clock` has acquired a release that covered `epoch`.
    fn happens_before(&self, epoch: Epoch, clock: &VectorClock) -> bool {
        let is_acquired = |(object, waves): &(usize, Vec<WaveReleases>)| {
            let WaveReleases { earlier, latest } = waves[epoch.wave];
            [earlier, latest]
                .iter()
                .any(|it| epoch.number <= it.epoch && it.number <= clock.releases[*object])
        };
        clock.releases != [0; SYNC_OBJECTS]
            && self.0.lock().releases.get(&epoch.team).is_some_and(|it| it.iter().any(is_acquired))
    }
}

/// The vector clocks of one team. Waves go by their number in the team.
pub(super) struct TeamClocks {
    team: u64,
    /// The largest epoch that a wave can reach.
    last_epoch: u32,
    /// For each wave, its clock and the barrier that it last arrived at.
    waves: Vec<(VectorClock, u8)>,
    /// For each barrier, the join of the clocks of all arrivals.
    barriers: Vec<VectorClock>,
    /// The clock of the [`LDS`] sync object.
    lds: VectorClock,
    /// The join of the clocks of the waves that have exited. An exit counts as an arrival at every later barrier.
    exited: VectorClock,
}

impl TeamClocks {
    pub fn new(team: u64, waves: usize, last_epoch: u32) -> Self {
        let zero = VectorClock::ZERO;
        let mut waves = vec![(zero, 0); waves];
        waves.iter_mut().enumerate().for_each(|(wave, (clock, _))| clock.epochs[wave] = 1);
        Self { team, last_epoch, waves, barriers: Vec::new(), lds: zero, exited: zero }
    }

    /// For each wave of the team, its last epoch that happens before `wave`'s present. The entry of `wave` itself is
    /// its present epoch.
    #[inline]
    pub fn epochs(&self, wave: usize) -> &[u32; LANES] {
        &self.waves[wave].0.epochs
    }

    /// Starts a wave's next epoch. A wave that has run out of epochs stays in the last, so whoever acquires that epoch
    /// counts as coming after all that the wave does later.
    pub fn tick(&mut self, wave: usize) {
        let epoch = &mut self.waves[wave].0.epochs[wave];
        *epoch = self.last_epoch.min(*epoch + 1);
    }

    /// Has a wave release sync objects, and start its next epoch.
    pub fn release(&mut self, grid: &GridClocks, wave: usize, objects: SyncSet) {
        let clock = &self.waves[wave].0;
        if objects & LDS != 0 {
            self.lds.join(clock, self.waves.len());
        }
        if objects & !LDS != 0 {
            grid.release(self.team, self.waves.len(), clock, objects & !LDS);
        }
        self.tick(wave);
    }

    /// Has a wave acquire sync objects, so that all their releases so far happen before its next step.
    pub fn acquire(&mut self, grid: &GridClocks, wave: usize, objects: SyncSet) {
        let (waves, clock) = (self.waves.len(), &mut self.waves[wave].0);
        if objects & LDS != 0 {
            clock.join(&self.lds, waves);
        }
        if objects & !LDS != 0 {
            grid.acquire(clock, objects & !LDS);
        }
    }

    /// Whether atomics on global memory make `epoch`, which may be of any team, happen before `wave`'s present.
    pub fn happens_before_by_atomics(&self, grid: &GridClocks, epoch: Epoch, wave: usize) -> bool {
        grid.happens_before(epoch, &self.waves[wave].0)
    }

    /// Records that a wave has reached `barrier`, or has exited if there is none, and that this releases the waves in
    /// the mask `released`.
    pub fn arrive(&mut self, wave: usize, barrier: Option<u8>, released: u64) {
        let waves = self.waves.len();
        match barrier.map(|barrier| usize::from(barrier) % BARRIERS) {
            Some(barrier) => {
                self.barriers.resize(self.barriers.len().max(barrier + 1), VectorClock::ZERO);
                self.barriers[barrier].join(&self.waves[wave].0, waves);
                self.waves[wave].1 = barrier as u8;
                self.tick(wave);
            }
            None => self.exited.join(&self.waves[wave].0, waves),
        }
        for wave in lanes_of(released) {
            let (clock, barrier) = &mut self.waves[wave];
            clock.join(&self.barriers[usize::from(*barrier)], waves);
            clock.join(&self.exited, waves);
        }
    }
}

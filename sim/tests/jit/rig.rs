//! Runs a generated program, and keeps all that can be seen of the run.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rand::prelude::*;
use wavesim_engine::{
    Code, Functional, Geometry, Grid, HaltedTeam, HostThreads, Inspector, NewInspector, NoDebugInfo, PauseAt,
    Stack,
};
use wavesim_gpu::Gpu;
use wavesim_ir::{Entry, MODE, Preset, Runtime};
use wavesim_memory::{Heap, Memory, Owner, Purpose, Request, Shadowing, View};
use wavesim_timing::{Fences, Setup, Shortcuts, TimedGpu};

use crate::inspector::{Lister, Seen};
use crate::program::*;
use crate::random;

/// The bytes of the input that its shadow has as unwritten.
const UNWRITTEN: Range<u64> = 301..303;

#[derive(Clone, Copy)]
pub enum Mode {
    Functional,
    /// Functional, under an inspector.
    Inspected,
    Timed(Shortcuts),
}

pub struct Outcome {
    /// The words of the buffer that is written at random, and then those of the record.
    words: Vec<u32>,
    /// The counts of instructions and lanes, and in timed mode all that is reported.
    counts: String,
    pub fault: Option<String>,
    pub seen: Seen,
}

impl Outcome {
    pub fn difference(&self, actual: &Self) -> Option<String> {
        if self.fault != actual.fault {
            return Some(format!("the fault is {:?}, not {:?}", actual.fault, self.fault));
        }
        if self.seen.accesses != actual.seen.accesses {
            let first = self.seen.accesses.iter().zip(&actual.seen.accesses).find(|(a, b)| a != b);
            return Some(format!("the inspector saw other accesses, first {first:x?}"));
        }
        let Some(index) = self.words.iter().zip(&actual.words).position(|(a, b)| a != b) else {
            return (self.counts != actual.counts)
                .then(|| format!("counted {}\nand not {}", actual.counts, self.counts));
        };
        let place = match (index as u32).checked_sub(BUFFER_BYTES / 4) {
            Some(word) => format!(
                "thread {} at offset {}",
                word % (TEAMS * THREADS),
                4 * (word - word % (TEAMS * THREADS))
            ),
            None => format!("word {index}"),
        };
        Some(format!("{place} has {:#x}, not {:#x}", actual.words[index], self.words[index]))
    }
}

fn gpu_for(style: Style) -> Arc<Gpu> {
    static GPUS: std::sync::LazyLock<[Arc<Gpu>; 2]> = std::sync::LazyLock::new(|| {
        ["mi250x", "h100"].map(|name| {
            Arc::new(Gpu::load(name, &["compute_units=2".into(), "l2.size_kib=256".into()]).unwrap())
        })
    });
    Arc::clone(&GPUS[style as usize])
}

/// A grid for a program, and the address and the size of each of its buffers: the one that it only reads, and those that
/// it writes.
fn grid(writer: &Writer, jit_threshold: Option<u16>) -> (Grid, [(u64, u64); 3]) {
    let (gpu, memory, mut random) =
        (gpu_for(writer.style), Arc::new(Memory::new()), StdRng::seed_from_u64(writer.seed));
    let sizes = [BUFFER_BYTES, BUFFER_BYTES, 4 * TEAMS * THREADS * writer.rows.max(1)].map(u64::from);
    let request = |size| Request {
        size,
        owner: Owner::Device(0),
        purpose: Purpose::Data,
        host_visible: false,
        capacity: u64::MAX,
    };
    let shadowing = [Shadowing::Bytes, Shadowing::None, Shadowing::None];
    let buffers =
        [0, 1, 2].map(|index| memory.allocate_shadowed(request(sizes[index]), shadowing[index]).unwrap());
    for written in [0..UNWRITTEN.start, UNWRITTEN.end..sizes[0]] {
        memory.write(buffers[0] + written.start, &vec![0; written.clone().count()]).unwrap();
    }
    for buffer in &buffers[..2] {
        let word = |index| {
            if index < BUFFER_BYTES / 8 {
                random::word(&mut random)
            } else {
                random::ordinary_word(&mut random)
            }
        };
        let (mut view, words) = (View::new(&memory, false), (0..BUFFER_BYTES / 4).map(word));
        let span = view.span(*buffer, BUFFER_BYTES.into(), true).unwrap();
        (0..).step_by(4).zip(words).for_each(|(offset, word)| span.write(offset, word.to_le_bytes()));
    }
    let mut scalars = vec![(0, Preset::Team(0)), (MODE, Preset::Constant(writer.mode))];
    for (register, address) in [INPUT, WORK, RECORD].into_iter().zip(buffers) {
        scalars.extend(
            [(register, address as u32), (register + 1, (address >> 32) as u32)]
                .map(|it| (it.0, Preset::Constant(it.1))),
        );
    }
    let target = gpu.architecture().target();
    let grid = Grid {
        code: Arc::new(Code::new(writer.program())),
        target,
        vregs: ALL_VREGS,
        entry: Entry { address: 0, scalars, position_vreg: 0, vregs: ALL_VREGS },
        first_step: 0,
        arguments: Vec::new(),
        arguments_address: 0,
        geometry: Geometry::linear(TEAMS, THREADS),
        teams: TEAMS.into(),
        threads_per_team: THREADS,
        lanes: target.lanes,
        lds_bytes: LDS_BYTES,
        exact_lds_bytes: LDS_BYTES,
        stack: Stack::new(target, &Runtime::default(), STACK_BYTES, &[]),
        compute_units: gpu.compute_units,
        teams_per_cu: 3,
        clock_mhz: gpu.clock_mhz,
        heap: Arc::new(Heap::new(Arc::clone(&memory), 0, gpu.memory_bytes())),
        memory,
        console: Arc::new(|_: &[u8]| {}),
        checks_bounds: false,
        jit_threshold,
        schedule_seed: None,
    };
    (grid, [0, 1, 2].map(|index| (buffers[index], sizes[index])))
}

fn describe(HaltedTeam { team, fault }: &HaltedTeam) -> String {
    format!(
        "team {}: {:?}",
        team.index,
        fault.as_ref().map(|(wave, fault)| (wave, team.waves[*wave].pc, fault))
    )
}

/// Runs a program on one host thread. Also returns how many segments were compiled.
pub fn run(writer: &Writer, mode: Mode, jit_threshold: Option<u16>) -> (Outcome, usize) {
    let (grid, buffers) = grid(writer, jit_threshold);
    let (grid, threads, interrupt) = (Arc::new(grid), HostThreads::new(1), AtomicBool::new(false));
    let never = PauseAt {
        instructions: u64::MAX,
        deadline: Instant::now() + Duration::from_secs(3600),
        interrupt: &interrupt,
    };
    let seen = Arc::<Mutex<Seen>>::default();
    let new_inspector = |team, _| -> Box<dyn Inspector> {
        let unwritten = buffers[0].0 + UNWRITTEN.start..buffers[0].0 + UNWRITTEN.end;
        Box::new(Lister { code: Arc::clone(&grid.code), team, unwritten, seen: Arc::clone(&seen) })
    };
    let counted = match mode {
        Mode::Functional | Mode::Inspected => {
            let mut launch = Functional::new(Arc::clone(&grid), Instant::now());
            let inspector = matches!(mode, Mode::Inspected).then_some(&new_inspector as &NewInspector);
            launch.advance(&threads, inspector, never, false).map(|()| format!("{:?}", launch.counts()))
        }
        Mode::Timed(shortcuts) => {
            let gpu = gpu_for(writer.style);
            let mut timed = TimedGpu::new(Arc::clone(&gpu));
            let (grid, debug_info, fences) = (Arc::clone(&grid), Arc::new(NoDebugInfo), Fences::default());
            let (vector_registers, scalar_registers) = (ALL_VREGS.into(), 48);
            timed.start(
                Setup {
                    id: 0,
                    grid,
                    vector_registers,
                    scalar_registers,
                    fences,
                    gpu,
                    debug_info,
                    recording: None,
                    shortcuts,
                    idealisation: Default::default(),
                    simd_flags: None,
                },
                0,
            );
            let outcome = timed.advance(&threads, |_| None, u64::MAX, never).map_err(|(_, team)| team);
            outcome.map(|()| format!("{:?} {:?}", timed.launch(0).counts(), timed.finish(0).0))
        }
    };
    let (mut view, mut words) = (View::new(&grid.memory, false), Vec::new());
    for &(address, size) in &buffers[1..] {
        let span = view.span(address, size, false).unwrap();
        words.extend((0..size as usize).step_by(4).map(|offset| u32::from_le_bytes(span.read(offset))));
    }
    let fault = counted.as_ref().err().map(|team| describe(team));
    let seen = std::mem::take(&mut *seen.lock().unwrap());
    (Outcome { words, counts: counted.unwrap_or_default(), fault, seen }, grid.code.compiled_segments())
}

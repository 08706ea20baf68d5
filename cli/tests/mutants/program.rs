//! Random programs that are correct by construction, from each of which one clause or directive can be left out.
//!
//! A program is a pipeline of stages, on the host or on the device. Each stage reads the array that the one before wrote,
//! and writes values that no array has held. The generator follows where the newest copy is, and adds what copies it.

use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;
use wavesim_report::FindingKind;

/// What a mutant lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Missing {
    Map,
    Update,
    Barrier,
    Fence,
}

/// A way to break a program.
#[derive(Clone, Debug)]
pub struct Mutation {
    pub missing: Missing,
    /// The index of the line that changes, and the words in it that are replaced.
    line: usize,
    replacement: (&'static str, &'static str),
    pub kind: FindingKind,
    /// The indices of the lines that the finding may be at: the read, or either access of a race.
    pub lines: Vec<usize>,
    /// The threads of a team, if the mutation removes their barrier.
    pub team: Option<u32>,
}

pub struct Program {
    lines: Vec<String>,
    pub mutations: Vec<Mutation>,
    /// The mutations whose finding is at the next read of the pipeline's data.
    awaiting_read: Vec<usize>,
    element: &'static str,
    /// The arrays are `blocks` blocks of `block` elements.
    blocks: u32,
    block: u32,
    /// Whether the arrays stay on the device throughout. Otherwise each kernel maps its own.
    is_resident: bool,
    stage: u32,
}

const WHOLE_LINE: (&str, &str) = ("#pragma", "// ");

impl Program {
    pub fn random(random: &mut impl Rng) -> Self {
        let mut program = Self {
            lines: Vec::new(),
            mutations: Vec::new(),
            awaiting_read: Vec::new(),
            element: ["int", "long", "float", "double"].choose(random).unwrap(),
            blocks: random.random_range(2..6),
            block: random.random_range(33..200),
            is_resident: random.random_bool(0.6),
            stage: 0,
        };
        program.declare(random);
        program.host_stage();
        let mut is_on_device = false;
        for _ in 0..random.random_range(2..4) {
            program.update(!is_on_device, "to");
            match random.random_range(0..5) {
                0 => program.plain_kernel(),
                1 | 2 => program.tiled_kernel(random),
                _ => program.ticket_kernel(random),
            }
            is_on_device = program.is_resident && random.random_bool(0.5);
            if !is_on_device {
                program.update(true, "from");
                program.host_stage();
            }
        }
        program.finish(is_on_device);
        program
    }

    /// The lines of the program's function, without its head.
    pub fn text(&self, mutation: Option<&Mutation>) -> Vec<String> {
        let mut lines = self.lines.clone();
        if let Some(&Mutation { line, replacement: (from, to), .. }) = mutation {
            lines[line] = lines[line].replacen(from, to, 1);
        }
        lines
    }

    /// Adds lines, in which words in capitals stand for the stage's arrays, its number, the type and the sizes. Gives their indices.
    fn add(&mut self, text: &str) -> Range<usize> {
        let (first, array) = (self.lines.len(), |stage: u32| format!("a{}", stage % 3));
        let text = text.replace("IN", &array(self.stage + 2)).replace("OUT", &array(self.stage));
        let text = text.replace("STAGE", &self.stage.to_string()).replace("TYPE", self.element);
        let text = text.replace("BLOCKS", &self.blocks.to_string()).replace("BLOCK", &self.block.to_string());
        self.lines
            .extend(text.replace("SIZE", &(self.blocks * self.block).to_string()).lines().map(String::from));
        first..self.lines.len()
    }

    /// Adds a line that reads the newest array.
    fn add_read(&mut self, text: &str) -> usize {
        let line = self.add(text).start;
        self.awaiting_read.drain(..).for_each(|index| self.mutations[index].lines.push(line));
        line
    }

    fn await_read(
        &mut self,
        missing: Missing,
        line: usize,
        replacement: (&'static str, &'static str),
        kind: FindingKind,
    ) {
        self.awaiting_read.push(self.mutations.len());
        self.mutations.push(Mutation { missing, line, replacement, kind, lines: Vec::new(), team: None });
    }

    fn guards(&mut self, missing: Missing, line: usize, accesses: [usize; 2], team: Option<u32>) {
        self.mutations.push(Mutation {
            missing,
            line,
            replacement: WHOLE_LINE,
            kind: FindingKind::DataRace,
            lines: accesses.into(),
            team,
        });
    }

    fn declare(&mut self, random: &mut impl Rng) {
        for name in ["a0", "a1", "a2"] {
            let forms = [
                "TYPE *NAME = calloc(SIZE, sizeof *NAME);",
                "TYPE NAME[SIZE] = {0};",
                "static TYPE NAME[SIZE];",
            ];
            self.add(&forms.choose(random).unwrap().replace("NAME", name));
        }
        if self.is_resident {
            self.add("#pragma omp target enter data map(to : a0[ : SIZE], a1[ : SIZE], a2[ : SIZE])");
        }
    }

    fn update(&mut self, is_needed: bool, direction: &str) {
        if is_needed && self.is_resident {
            let line = self.add(&format!("#pragma omp target update {direction}(IN[ : SIZE])")).start;
            self.await_read(Missing::Update, line, WHOLE_LINE, FindingKind::StaleData);
        }
    }

    fn host_stage(&mut self) {
        self.add("for (int i = 0; i < SIZE; i++)");
        self.add_read(if self.stage == 0 {
            "  OUT[i] = 1 + i % 900;"
        } else {
            "  OUT[i] = NEXT(IN[i], STAGE);"
        });
        self.stage += 1;
    }

    /// Adds a kernel, whose `body` must read its input once.
    fn kernel(&mut self, directive: &str, body: impl FnOnce(&mut Self)) {
        let line = self
            .add(&format!("#pragma omp target {directive} map(to : IN[ : SIZE]) map(from : OUT[ : SIZE])"))
            .start;
        if !self.is_resident {
            self.await_read(
                Missing::Map,
                line,
                ("map(to : a", "map(alloc : a"),
                FindingKind::UninitializedRead,
            );
        }
        body(self);
        if !self.is_resident {
            self.await_read(Missing::Map, line, ("map(from : a", "map(alloc : a"), FindingKind::StaleData);
        }
        self.stage += 1;
    }

    fn plain_kernel(&mut self) {
        self.kernel("teams distribute parallel for num_teams(BLOCKS)", |program| {
            program.add("for (int i = 0; i < SIZE; i++)");
            program.add_read("  OUT[i] = NEXT(IN[SIZE - 1 - i], STAGE);");
        });
    }

    /// Each team reverses a block, through an array of its own.
    fn tiled_kernel(&mut self, random: &mut impl Rng) {
        let threads = [32, 64, 128].choose(random).unwrap();
        self.kernel(&format!("teams distribute num_teams(BLOCKS) thread_limit({threads})"), |program| {
            program.add("for (int block = 0; block < BLOCKS; block++) {\n  TYPE tile[BLOCK];\n#pragma omp parallel\n  {");
            program.add("#pragma omp for\n    for (int i = 0; i < BLOCK; i++) tile[i] = -i;");
            program.add("#pragma omp for nowait\n    for (int i = 0; i < BLOCK; i++)");
            let write = program.add_read("      tile[i] += IN[block * BLOCK + i] + i;");
            let barrier = program.add("#pragma omp barrier\n#pragma omp for\n    for (int i = 0; i < BLOCK; i++)").start;
            let read = program.add("      OUT[block * BLOCK + i] = NEXT(tile[BLOCK - 1 - i], STAGE);\n  }\n}").start;
            program.guards(Missing::Barrier, barrier, [write, read], Some(*threads));
        });
    }

    /// Each team copies its share to a buffer, and the last to take a ticket goes on from there.
    fn ticket_kernel(&mut self, random: &mut impl Rng) {
        let threads = [1, 32, 128].choose(random).unwrap();
        self.add("TYPE partsSTAGE[SIZE] = {0};\nint doneSTAGE = 0;");
        let directive = format!("teams num_teams(BLOCKS) thread_limit({threads}) map(partsSTAGE, doneSTAGE)");
        self.kernel(&directive, |program| {
            program.add("#pragma omp parallel\nif (omp_get_thread_num() == 0) {\n  int ticket, teams = omp_get_num_teams();");
            program.add("  for (int i = omp_get_team_num(); i < SIZE; i += teams)");
            let write = program.add_read("    partsSTAGE[i] = IN[i] + 1;");
            let release = program.add("#pragma omp flush\n#pragma omp atomic capture\n  ticket = doneSTAGE++;").start;
            let acquire = program.add("#pragma omp flush\n  for (int i = 0; ticket == teams - 1 && i < SIZE; i++)").start;
            let read = program.add("    OUT[i] = NEXT(partsSTAGE[i], STAGE);\n}").start;
            [release, acquire].into_iter().for_each(|fence| program.guards(Missing::Fence, fence, [write, read], None));
        });
    }

    fn finish(&mut self, is_on_device: bool) {
        self.update(is_on_device, "from");
        self.add("double sum = 0;\nfor (int i = 0; i < SIZE; i++)");
        self.add_read("  sum += IN[i];");
        if self.is_resident {
            self.add("#pragma omp target exit data map(delete : a0[ : SIZE], a1[ : SIZE], a2[ : SIZE])");
        }
        self.add("printf(\"%.0f\\n\", sum);");
    }
}

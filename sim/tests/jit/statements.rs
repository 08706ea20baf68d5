//! Random statements: arithmetic on values of every shape, accesses, moves between lanes, branches and loops.

use std::sync::LazyLock;

use rand::prelude::*;
use wavesim_ir::{
    Compute, Function, IntType, MASK, ModeOverride, Number, Operand, Operation, Rounding, Width,
};

use crate::program::*;
use crate::random;

const MOST_NESTED: u8 = 3;

/// The functions that kernels mostly use, so that shapes last.
static COMMON: LazyLock<Vec<Function>> = LazyLock::new(|| {
    use wavesim_ir::IntOp::*;
    let is_common = |function: &Function| match *function {
        Function::Int(op, IntType::U32 | IntType::I32 | IntType::U64) => {
            matches!(
                op,
                Move | Select
                    | Add
                    | Sub
                    | AddOverflow
                    | AddCarry
                    | Mul
                    | MulHigh
                    | And
                    | Or
                    | Shl
                    | Shr
                    | Min
            )
        }
        Function::Compare(relation, Number::Int(_)) => matches!(relation.0, 1 | 2),
        _ => false,
    };
    ALL.iter().copied().filter(is_common).collect()
});

static ALL: LazyLock<Vec<Function>> = LazyLock::new(random::functions);

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    /// A register that has room for a value of so many `words`.
    fn vreg(&mut self, words: u16) -> u16 {
        self.random.random_range(VREGS.start..=VREGS.end - words)
    }

    fn scalar(&mut self) -> u8 {
        self.random.random_range(SCALARS.start..SCALARS.end - 1)
    }

    fn word(&mut self) -> u32 {
        random::word(&mut self.random)
    }

    /// Gives a vector register a new value: uniform, affine, or loaded. Each differs from team to team.
    fn initialise(&mut self, vreg: u16, is_ordinary: bool) {
        // The second half of the input has only ordinary numbers.
        let offset = 4 * self.random.random_range(0..1000) + if is_ordinary { BUFFER_BYTES / 2 } else { 0 };
        match self.random.random_range(0..4) {
            0 => self.write(&format!("v3 = vector shl.u32 s0, 2 | v{vreg} = load global s[2:3], v3 {{bytes=4 offset={offset}}}")),
            1 if !is_ordinary => {
                let (stride, base) = (self.pick(&[1, 1, 1, 2, 4, 8, 12, 1 << 16, 1 << 26, u32::MAX]), self.word());
                let base = base.wrapping_sub(stride.wrapping_mul(self.random.random_range(0..TEAMS * THREADS)));
                self.write(&format!("v{vreg} = vector mul_add.u32 v{GLOBAL_THREAD}, {stride}, {base}"));
            }
            _ => self.write(&format!(
                "v3 = vector shl.u32 v{GLOBAL_THREAD}, 2 | v{vreg} = load global s[2:3], v3 {{bytes=4 offset={offset}}}"
            )),
        }
    }

    fn initialise_all(&mut self, is_ordinary: bool) {
        VREGS.for_each(|vreg| self.initialise(vreg, is_ordinary));
        self.write("s8 = scalar shl.u32 s0, 6");
        let offset = 4 * self.random.random_range(0..1000);
        self.write(&format!("s[16:27] = load global s[2:3], s8 {{bytes=48 offset={offset} mask=1}}"));
    }

    fn source(&mut self, width: Width, is_scalar: bool) -> Operand {
        match (width, self.random.random_range(0..8)) {
            (Width::Absent, _) => Operand::ZERO,
            (Width::Flag, _) if self.style == Style::Masks => Operand::Scalar(self.pick(&[16, 18])),
            (_, 0) => Operand::Constant(u64::from(self.word()) | u64::from(self.word()) << 32),
            (Width::Word, 1) => {
                Operand::Constant(self.pick(&[0, 1, 2, 5, 31, 32, 0xffff, 0x0504_0100, 0x3210, 0x0c01_0c00]))
            }
            (_, 2) => Operand::Scalar(self.scalar()),
            _ if is_scalar => Operand::Scalar(self.scalar()),
            _ => Operand::Vreg(self.vreg(2)),
        }
    }

    fn compute(&mut self, function: Function, is_scalar: bool) -> Operation {
        let signature = function.signature();
        let sources = signature.sources.map(|width| self.source(width, is_scalar));
        let has_result = signature.result != Width::Absent || self.style == Style::Paths && !is_scalar;
        let result = has_result.then(|| if is_scalar { self.scalar().into() } else { self.vreg(2) });
        let flag =
            (is_scalar || signature.has_flag && self.style == Style::Masks).then(|| self.pick(&[16, 18]));
        let mode = match self.random.random_range(0..12) {
            0 => ModeOverride::FLUSH,
            1 => ModeOverride::NONE.rounding(Rounding::Up),
            _ => ModeOverride::NONE,
        };
        let compute = Compute { function, sources, result, flag, mask: MASK, mode };
        if is_scalar { Operation::Scalar(compute) } else { Operation::Vector(compute) }
    }

    /// A program that applies a function to operands of several kinds, and records its results.
    pub fn try_function(&mut self, function: Function) {
        for round in 0..4 {
            self.initialise_all(round == 3);
            let operation = self.compute(function, round == 2 && self.style == Style::Masks);
            self.push(vec![operation.clone()]);
            operation.visit_operands(|it| {
                if let wavesim_ir::OperandRole::Result(_) = it.role {
                    (0..it.words).for_each(|word| self.record(it.operand.word(word)));
                }
            });
        }
    }

    /// A program of random statements, which records about half its registers at the end. The others are dead.
    pub fn generate(&mut self) {
        self.initialise_all(false);
        self.reconverge(0);
        (0..3).for_each(|_| self.block(0));
        for register in VREGS.map(Operand::Vreg).chain(SCALARS.map(Operand::Scalar)) {
            if self.random.random() {
                self.record(register);
            }
        }
    }

    fn block(&mut self, depth: u8) {
        for _ in 0..self.random.random_range(1..14) {
            match self.random.random_range(0..40) {
                0..20 => {
                    let count = self.pick(&[1, 1, 1, 2]);
                    let is_scalar = self.style == Style::Masks && self.random.random_ratio(1, 5);
                    let functions = if self.random.random_ratio(1, 4) { &ALL } else { &COMMON };
                    let operations = (0..count).map(|_| {
                        let function = self.pick(functions);
                        self.compute(function, is_scalar)
                    });
                    let operations = operations.collect();
                    self.push(operations);
                }
                20..27 => self.access(),
                27..30 => self.cross_lanes(),
                30..33 => {
                    let vreg = self.vreg(1);
                    self.initialise(vreg, false);
                }
                33 => {
                    let vreg = self.vreg(1);
                    self.record(Operand::Vreg(vreg));
                }
                34 => self.other(depth),
                35..38 if depth < MOST_NESTED => self.conditional(depth),
                38.. if depth < MOST_NESTED => self.repeated(depth),
                _ => {}
            }
        }
    }

    fn other(&mut self, depth: u8) {
        match self.random.random_range(0..4) {
            0 if depth == 0 => self.write("barrier"),
            1 if self.style == Style::Masks => {
                let mode = self.pick(&[0x3f0, 0x100, 0x3f5, 0x2c0]);
                self.write(&format!("s128 = scalar move.u32 {mode}"));
            }
            _ => self.write("wait {vector=0 local=0}"),
        }
    }

    /// A load, a store or an atomic. It is aligned and in bounds, except now and then.
    fn access(&mut self) {
        let (space, size, aperture) = self.pick(&[
            ("global", BUFFER_BYTES, 0),
            ("global", BUFFER_BYTES, 0),
            ("shared", LDS_BYTES, 1 << 16),
            ("private", STACK_BYTES, 2 << 16),
        ]);
        let bytes: u32 = self.pick(&[1, 2, 4, 4, 4, 4, 8, 8, 16]);
        let index = match self.random.random_range(0..4) {
            0 => "s0".to_owned(),
            1 => format!("v{}", self.vreg(1)),
            _ => format!("v{}", self.pick(&[THREAD, GLOBAL_THREAD])),
        };
        // The last elements lie beyond the end, in the page's padding or further, or the address wraps to the start.
        let (offset, elements) = match self.random.random_range(0..150) {
            0 => (-(bytes as i32), size / bytes),
            1 => (self.pick(&[1, size as i32 - 64]), 1 << 10),
            _ => (self.pick(&[0, bytes as i32]), size / bytes / 2),
        };
        self.write(&format!(
            "v4 = vector and.u32 {index}, {} | v4 = vector mul.u32 v4, {bytes}",
            elements - 1
        ));
        let (space, address) = match (space, self.random.random_range(0..3)) {
            ("global", 0) => (space, format!("s[{WORK}:{}], v4", WORK + 1)),
            ("global", kind) => {
                self.write(&format!("v4, s[8:9] = vector add_overflow.u32 s{WORK}, v4"));
                self.write(&format!("v5, s[8:9] = vector add_carry.u32 s{}, 0, s[8:9]", WORK + 1));
                (if kind == 1 { space } else { "generic" }, "v[4:5], 0".to_owned())
            }
            (_, 0) => {
                self.write(&format!("v5 = vector move.u32 {aperture}"));
                ("generic", "v[4:5], 0".to_owned())
            }
            _ => (space, "v4, 0".to_owned()),
        };
        let (first, words) = (self.vreg(4), bytes.div_ceil(4) as u16);
        let data = if words == 1 { format!("v{first}") } else { format!("v[{first}:{}]", first + words - 1) };
        let settings = format!("bytes={bytes} offset={offset} {}", self.pick(&["", "", "", "coherent"]));
        let narrow = if bytes < 4 { self.pick(&["", "signed", "part=high", "signed part=low"]) } else { "" };
        match self.random.random_range(0..9) {
            0 if bytes == 4 => self.write(&format!("atomic add {space} {address}, {data}, 0 {{{settings}}}")),
            0..4 => self.write(&format!("store {space} {address}, {data} {{{settings}}}")),
            _ => self.write(&format!("{data} = load {space} {address} {{{settings} {narrow}}}")),
        }
    }

    fn cross_lanes(&mut self) {
        let (to, from, lanes, scalar, lane) =
            (self.vreg(1), self.vreg(1), self.vreg(1), self.scalar(), self.word() % 64);
        let kind = self.random.random_range(0..5);
        if self.random.random() {
            let (function, by) = (self.pick(&["add", "sub", "xor"]), self.pick(&[1, 3, 8, 12, 16]));
            self.write(&format!("v{lanes} = lane_number | v{lanes} = vector {function}.u32 v{lanes}, {by}"));
        }
        self.write(&match (self.style, kind) {
            (_, 0) => format!("v{to} = lane_number"),
            (Style::Masks, 1) => format!("s{scalar} = read_lane v{from}, {lane}"),
            (Style::Masks, 2) => format!("s{scalar} = read_lane v{from}, _"),
            (Style::Masks, 3) => format!("v{to} = write_lane s{scalar}, {lane}"),
            (Style::Masks, _) => format!("v{to} = gather v{from}, v{lanes}"),
            (Style::Paths, 1) => format!("v{to} = ballot v7, v{from}"),
            (Style::Paths, _) => format!("v{to} = shuffle v7, v{from}, v{lanes}"),
        });
    }

    /// A comparison that holds in all lanes, in none or in some, depending on the wave.
    fn comparison(&mut self) -> String {
        match self.random.random_range(0..3) {
            0 => format!("compare.lt.u32 v{THREAD}, {}", self.pick(&[1, 20, 64, 100])),
            1 => format!("compare.ge.u32 v{GLOBAL_THREAD}, {}", self.pick(&[30, 200, 511])),
            _ => format!("compare.lt.i32 v{}, v{}", self.vreg(1), self.vreg(1)),
        }
    }

    /// A block of a program with paths, in which `v7` names the members of collectives: each lane by itself.
    fn diverged_block(&mut self, depth: u8) {
        self.write("v7 = vector move.u32 0");
        self.block(depth + 1);
    }

    /// Has `v7` name all lanes again, once all have left the outermost block.
    fn reconverge(&mut self, depth: u8) {
        if depth == 0 && self.style == Style::Paths {
            self.write("v7 = vector move.u32 0xffffffff");
        }
    }

    fn conditional(&mut self, depth: u8) {
        let (comparison, saved) = (self.comparison(), NESTED_SCALARS + 4 * depth);
        let saved = format!("s[{saved}:{}]", saved + 1);
        if self.style == Style::Paths {
            self.write(&format!("v3 = vector {comparison}"));
            let (branch, when) = (self.here(), self.random.random::<bool>());
            self.write(&format!("branch_lanes_if {when} v3 {{target=0}}"));
            self.diverged_block(depth);
            self.bind(branch);
            return self.reconverge(depth);
        }
        self.write(&format!("{saved} = scalar move.u64 s[126:127]"));
        if self.random.random() {
            self.write(&format!("_, s[126:127] = vector {comparison}"));
        } else {
            self.write(&format!("_, s[8:9] = vector {comparison}"));
            self.write("s[126:127], s129 = scalar and.u64 s[8:9], s[126:127]");
        }
        // Without a branch, the block runs even if no lane is active.
        let (branch, has_branch) = (self.here(), self.random.random());
        self.write(if has_branch {
            "branch_if_pair false s[126:127] {target=0}"
        } else {
            "wait {vector=63 local=15}"
        });
        self.block(depth + 1);
        if has_branch {
            self.bind(branch);
        }
        if self.random.random() {
            self.write(&format!("s[126:127], s129 = scalar and_not.u64 {saved}, s[126:127]"));
            self.block(depth + 1);
        }
        self.write(&format!("s[126:127], s129 = scalar or.u64 s[126:127], {saved}"));
    }

    /// A loop of up to four passes, whose count may differ between lanes.
    fn repeated(&mut self, depth: u8) {
        let (counter, saved) = (NESTED_VREGS + u16::from(depth), NESTED_SCALARS + 4 * depth);
        let (saved, count) = (format!("s[{saved}:{}]", saved + 1), self.vreg(1));
        self.write(&format!("v{counter} = vector and.u32 v{count}, 3"));
        if self.style == Style::Masks {
            self.write(&format!("{saved} = scalar move.u64 s[126:127]"));
        }
        let start = self.here();
        if self.style == Style::Masks {
            self.block(depth + 1)
        } else {
            self.diverged_block(depth)
        }
        self.write(&format!("v{counter} = vector sub.u32 v{counter}, 1"));
        if self.style == Style::Paths {
            self.write(&format!("v3 = vector compare.ge.i32 v{counter}, 0"));
            self.write(&format!("branch_lanes_if true v3 {{target={start}}}"));
            return self.reconverge(depth);
        }
        self.write(&format!("_, s[8:9] = vector compare.lt.i32 v{counter}, 0"));
        self.write("s[126:127], s129 = scalar and_not.u64 s[126:127], s[8:9]");
        self.write(&format!("branch_if_pair true s[126:127] {{target={start}}}"));
        self.write(&format!("s[126:127], s129 = scalar or.u64 s[126:127], {saved}"));
    }
}

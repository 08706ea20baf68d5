//! A kernel's profile: the counts of its instructions over some launches, and their sums by line and by function.

use std::collections::BTreeMap;

use crate::{Detail, InstructionCounts, InstructionProfile};

/// A source file and a line, if they are known.
pub(crate) type Source<'a> = Option<&'a (String, u32)>;

/// The sums over the profiled launches of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How many launches were profiled.
    pub launches: u64,
    instructions: BTreeMap<u32, InstructionProfile>,
    /// For each function that was called, how often from each call stack.
    calls: BTreeMap<String, BTreeMap<Vec<String>, u64>>,
}

/// The wave cycles of the instructions that have one call stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stack {
    /// The functions, inlined or not, from the kernel on.
    pub functions: Vec<String>,
    /// Whether the instructions are the OpenMP runtime's.
    pub is_runtime: bool,
    /// The instructions' wave cycles.
    pub wave_cycles: u64,
}

/// The wave cycles of one function, inlined or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FunctionCycles {
    /// The function's name.
    pub function: String,
    /// Whether most of its own cycles are the OpenMP runtime's.
    pub is_runtime: bool,
    /// The cycles of the function's own instructions.
    pub self_cycles: u64,
    /// The cycles of those, and of all that the function calls.
    pub total_cycles: u64,
}

impl Profile {
    /// The name of the runtime's code, and the compiler's for a directive, that has no function of its own left.
    pub const INLINED_RUNTIME: &str = "inlined runtime code";

    /// Adds a launch, if it was profiled.
    pub fn add(&mut self, detail: &Detail) {
        self.launches += u64::from(!detail.instructions.is_empty());
        for instruction in &detail.instructions {
            let sum = self.instructions.entry(instruction.index);
            sum.and_modify(|it| it.tally += instruction.tally).or_insert_with(|| instruction.clone());
        }
        for call in &detail.calls {
            *self.calls.entry(call.function.clone()).or_default().entry(call.callers.clone()).or_default() +=
                call.count;
        }
    }

    /// The instructions that ran, in order of address.
    pub fn instructions(&self) -> impl Iterator<Item = &InstructionProfile> + Clone {
        self.instructions.values()
    }

    /// The instructions as a listing has them. The parts into which wavesim splits one, such as a division in PTX, are
    /// one instruction again, with the index of the first part.
    pub fn listed(&self) -> Vec<InstructionProfile> {
        let mut listed = Vec::from_iter(self.instructions().cloned());
        listed.dedup_by(|part, whole| {
            let (is_same, count) = (
                part.address == whole.address && part.text == whole.text,
                part.tally.count.max(whole.tally.count),
            );
            if is_same {
                whole.tally += part.tally;
                whole.tally.count = count;
            }
            is_same
        });
        listed
    }

    /// The sums for each source line in order, with the program's own instructions apart from the runtime's (`true`).
    pub(crate) fn lines(&self) -> BTreeMap<(Source<'_>, bool), InstructionCounts> {
        let mut lines = BTreeMap::<_, InstructionCounts>::new();
        self.instructions()
            .for_each(|it| *lines.entry((it.source.as_ref(), it.is_runtime)).or_default() += it.tally);
        lines
    }

    /// The wave cycles of each call stack, in order of the stacks. The cycles of a function that is not inlined go to its
    /// callers in proportion to their calls.
    pub fn stacks(&self) -> Vec<Stack> {
        let mut stacks = BTreeMap::<(Vec<String>, bool), u64>::new();
        let uncalled = BTreeMap::from([(Vec::new(), 1)]);
        for it in self.instructions() {
            let callers = it.functions.first().and_then(|name| self.calls.get(name)).unwrap_or(&uncalled);
            let (mut cycles_left, mut calls_left) = (it.tally.cycles.total(), callers.values().sum::<u64>());
            for (callers, &count) in callers {
                let cycles = (u128::from(cycles_left) * u128::from(count) / u128::from(calls_left)) as u64;
                (cycles_left, calls_left) = (cycles_left - cycles, calls_left - count);
                *stacks
                    .entry((shown(callers.iter().chain(&it.functions), it.is_runtime), it.is_runtime))
                    .or_default() += cycles;
            }
        }
        let stacks = stacks.into_iter().filter(|&(_, cycles)| cycles > 0);
        stacks
            .map(|((functions, is_runtime), wave_cycles)| Stack { functions, is_runtime, wave_cycles })
            .collect()
    }

    /// The wave cycles of each function, with the most cycles of its own first.
    pub fn functions(&self) -> Vec<FunctionCycles> {
        let (stacks, mut functions) = (self.stacks(), BTreeMap::<&str, (FunctionCycles, u64)>::new());
        for Stack { functions: names, is_runtime, wave_cycles } in &stacks {
            // A recursive function counts once, at its innermost call.
            for (depth, name) in
                names.iter().enumerate().filter(|&(depth, name)| !names[depth + 1..].contains(name))
            {
                let (sums, in_runtime) = functions.entry(name).or_default();
                let own = if depth + 1 == names.len() { *wave_cycles } else { 0 };
                (sums.self_cycles, sums.total_cycles) =
                    (sums.self_cycles + own, sums.total_cycles + wave_cycles);
                *in_runtime += own * u64::from(*is_runtime);
            }
        }
        let named = |(name, (sums, in_runtime)): (&str, (FunctionCycles, u64))| FunctionCycles {
            function: name.into(),
            is_runtime: 2 * in_runtime > sums.self_cycles,
            ..sums
        };
        let mut functions: Vec<_> = functions.into_iter().map(named).collect();
        functions.sort_by_key(|it| std::cmp::Reverse(it.self_cycles));
        functions
    }
}

/// A call stack with plain names for the functions that a compiler outlines from directives. The runtime's code within
/// one of those gets a frame of its own.
fn shown<'a>(functions: impl Iterator<Item = &'a String>, is_runtime: bool) -> Vec<String> {
    const OUTLINED: [&str; 2] = ["target region", "teams or parallel region"];
    let mut names: Vec<&str> = Vec::new();
    for name in functions {
        names.push(match name {
            // A combiner has the name of its region, with or without a suffix.
            _ if name.contains("_omp_outlined") && names.last().is_some_and(|it| it.contains("reduc")) => {
                "the reduction's combiner"
            }
            _ if name.contains("_omp_outlined") || name.contains("..omp_par") => OUTLINED[1],
            _ if name.starts_with("__omp_offloading_") => OUTLINED[0],
            _ if name.contains("$_omp_fn$") => {
                OUTLINED[usize::from(names.iter().any(|it| it.contains("arallel")))]
            }
            // Clang adds its context to the name of a function variant.
            _ => name.split("[device=").next().unwrap_or(name),
        });
    }
    names.dedup();
    let is_in_region = names.last().is_none_or(|name| OUTLINED.contains(name));
    names
        .into_iter()
        .chain((is_runtime && is_in_region).then_some(Profile::INLINED_RUNTIME))
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Call, StallCycles};

    #[test]
    fn a_function_is_shared_among_its_callers_and_the_runtime_stands_apart() {
        let names = |names: &[&str]| Vec::from_iter(names.iter().map(|&it| String::from(it)));
        let instruction = |index, functions: &[&str], is_runtime, issue| InstructionProfile {
            index,
            address: index.max(1).into(),
            text: String::new(),
            source: None,
            functions: names(functions),
            is_runtime,
            tally: InstructionCounts {
                cycles: StallCycles { issue, ..Default::default() },
                ..Default::default()
            },
        };
        let kernel = "__omp_offloading_1_main_l5";
        let call = |callers: &[&str], count| Call { function: "f".into(), callers: names(callers), count };
        let mut profile = Profile::default();
        profile.add(&Detail {
            instructions: vec![
                instruction(0, &[kernel], false, 5),
                instruction(1, &[kernel], true, 7),
                instruction(2, &["f"], false, 100),
            ],
            calls: vec![call(&[kernel], 1), call(&[kernel, "g"], 3)],
            ..Detail::default()
        });
        let stacks =
            profile.stacks().into_iter().map(|it| format!("{} {}", it.functions.join(";"), it.wave_cycles));
        assert_eq!(
            Vec::from_iter(stacks),
            [
                "target region 5",
                "target region;f 25",
                "target region;g;f 75",
                "target region;inlined runtime code 7"
            ]
        );
        let listed = profile.listed().into_iter().map(|it| (it.index, it.tally.cycles.issue));
        assert_eq!(Vec::from_iter(listed), [(0, 12), (2, 100)], "the first two have one address");
        let functions =
            profile.functions().into_iter().map(|it| (it.is_runtime, it.self_cycles, it.total_cycles));
        assert_eq!(
            Vec::from_iter(functions),
            [(false, 100, 100), (true, 7, 7), (false, 5, 112), (false, 0, 75)]
        );
    }
}

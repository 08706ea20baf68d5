//! Transfers that a program could have done without.

use std::cmp::Reverse;
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::Direction;
use crate::launch::file_name;
use crate::units::{counted, size, time};

/// How many entries the summary shows.
const MOST_IN_SUMMARY: usize = 6;

/// The needless copies of one variable, of one kind and in one direction, that one directive made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WastedTransfer {
    /// Why the copies were needless.
    pub kind: WasteKind,
    /// Which way they went.
    pub direction: Direction,
    /// The list item or the variable, if its name is known.
    pub variable: Option<String>,
    /// The source file of the directive, or of the call of `omp_target_memcpy`, if it is known.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// How many copies were needless.
    pub count: u64,
    /// How many bytes they moved in all.
    pub bytes: u64,
    /// How long they took in all.
    pub time_ns: u64,
    /// What was seen.
    pub message: String,
    /// What the simulator cannot see, and must also hold for the copies to be needless. Without one, they certainly were.
    pub condition: Option<String>,
    /// What to change in the program.
    pub remedy: String,
}

/// Why a transfer was needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WasteKind {
    /// The same bytes had already gone the same way.
    CopiedAgain,
    /// The bytes went back, unchanged, to where they had come from.
    RoundTrip,
    /// Nothing read the bytes on the device.
    NeverRead,
}

impl WastedTransfer {
    /// Adds these transfers to a run's list, which stays in order of time, with the costliest first. Where they join an
    /// entry, the words are those of the costlier part.
    pub fn join(mut self, list: &mut Vec<Self>) {
        if let Some(index) = list.iter().position(|it| it.key() == self.key()) {
            let mut other = list.remove(index);
            if other.time_ns >= self.time_ns {
                std::mem::swap(&mut self, &mut other);
            }
            self.count += other.count;
            self.bytes += other.bytes;
            self.time_ns += other.time_ns;
        }
        let rank = (Reverse(self.time_ns), self.key());
        let index = list.partition_point(|it| (Reverse(it.time_ns), it.key()) < rank);
        list.insert(index, self);
    }

    fn key(&self) -> (Option<&str>, Option<u32>, Option<&str>, WasteKind, u8, bool) {
        let (file, variable) = (self.file.as_deref(), self.variable.as_deref());
        (file, self.line, variable, self.kind, self.direction as u8, self.condition.is_some())
    }

    /// The directive, as `FILE:LINE` without the file's folder.
    pub fn place(&self) -> String {
        match self.file.as_deref().and_then(file_name).zip(self.line) {
            Some((file, line)) => format!("{file}:{line}"),
            None => "an unknown line".into(),
        }
    }

    /// The copies, such as ``9 copies of `a[0:n]` to the device (9.44 MB)``.
    pub fn copies(&self) -> String {
        let variable = self.variable.as_ref().map_or(String::new(), |name| format!(" of `{name}`"));
        let count = counted(self.count, "copy", "copies");
        format!("{count}{variable} {} ({})", self.direction.phrase(), size(self.bytes))
    }

    /// The remedy, with the condition on which it is safe.
    pub fn advice(&self) -> String {
        match &self.condition {
            Some(condition) => format!("if {condition}, which wavesim cannot see: {}", self.remedy),
            None => self.remedy.clone(),
        }
    }

    /// The time that a run's list certainly wasted, and the time that it may have wasted, in a line.
    pub fn headline(list: &[Self]) -> String {
        let part = |is_certain: bool| {
            let entries = list.iter().filter(|it| it.condition.is_none() == is_certain);
            let (count, ns) = entries.fold((0, 0), |(count, ns), it| (count + it.count, ns + it.time_ns));
            let verb = if is_certain { "wasted" } else { "may have wasted" };
            (count > 0).then(|| format!("{} {verb} {}", counted(count, "copy", "copies"), time(ns)))
        };
        Vec::from_iter([true, false].into_iter().filter_map(part)).join(", and ")
    }

    /// The lines that the summary has on a run's list.
    pub fn summary(list: &[Self]) -> String {
        if list.is_empty() {
            return String::new();
        }
        let mut text = format!("wavesim: {}\n", Self::headline(list));
        let (shown, rest) = list.split_at(list.len().min(MOST_IN_SUMMARY));
        for it in shown {
            let doubt = if it.condition.is_some() { "perhaps " } else { "" };
            _ = writeln!(text, "  {}: {doubt}{} in {}", it.place(), time(it.time_ns), it.copies());
            _ = writeln!(text, "    {}\n    {}", it.message, it.advice());
        }
        if !rest.is_empty() {
            let (count, ns) = (rest.len() as u64, rest.iter().map(|it| it.time_ns).sum());
            let entries = counted(count, "smaller case", "smaller cases");
            _ = writeln!(text, "  --json also lists {entries}, of {} in all", time(ns));
        }
        text
    }
}

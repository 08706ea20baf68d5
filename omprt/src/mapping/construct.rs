//! A construct that maps or copies data, in a form that is common to all OpenMP runtimes.

use std::ops::Range;
use std::sync::OnceLock;

use wavesim_loader::Location;
use wavesim_loader::variables::{Query, StackFrame, Variable};

use super::host_bounds;
use super::label::Description;
use crate::host_memory::stack::{self, Call, LoadedFile};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Directive {
    Target,
    /// `target data` or `target enter data`, which LLVM's runtime cannot tell apart.
    EnterData,
    /// `target exit data`, or the end of `target data`.
    ExitData,
    Update,
}

/// What a clause does with a list item.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Clause {
    pub to: bool,
    pub from: bool,
    /// Whether the compiler has added the clause, for a variable that the region uses.
    pub is_implicit: bool,
    pub is_firstprivate: bool,
}

/// A list item of a clause.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    /// The host's bytes. The range is empty for a pointer that the runtime only translates.
    pub host: Range<u64>,
    /// The address from which a section is counted, if the compiler gives it.
    pub base: Option<u64>,
    pub clause: Clause,
    /// The item as the compiler prints it, if it does.
    pub text: Option<String>,
}

impl Item {
    pub fn size(&self) -> u64 {
        self.host.end - self.host.start
    }
}

/// A construct that this thread is in.
pub(crate) struct Construct {
    pub directive: Directive,
    pub items: Vec<Item>,
    /// The directive's line, if the compiler tells the runtime.
    pub given: Option<Location>,
    /// The host's addresses of the pointers whose copies the runtime sets to point to the copies of items.
    pub attached: Vec<u64>,
    calls: OnceLock<Vec<Call>>,
}

impl Construct {
    pub fn new(directive: Directive, items: Vec<Item>) -> Self {
        Self { directive, items, given: None, attached: Vec::new(), calls: OnceLock::new() }
    }

    /// The calls that have led to the construct, innermost first.
    pub fn calls(&self) -> &[Call] {
        self.calls.get_or_init(stack::calls)
    }

    /// The call of the function that has the directive.
    pub fn caller(&self) -> Option<&Call> {
        self.calls().first()
    }

    /// The directive's line. Clang gives its call of the runtime no line, and flang names no file to the runtime.
    pub fn location(&self) -> Option<Location> {
        match (self.caller().and_then(|call| call.file.debug.locate(call.code())), &self.given) {
            (Some(at), Some(given)) => Some(Location { line: given.line, ..at }),
            (at, given) => at.or_else(|| given.clone()),
        }
    }

    pub fn is_fortran(&self) -> bool {
        self.caller().is_some_and(|call| call.file.debug.is_fortran(call.code()))
    }

    /// An item as the compiler prints it, or else the name of its variable.
    pub fn name(&self, item: &Item) -> Option<String> {
        item.text.clone().or_else(|| Description::of_item(self, item).variable_name())
    }

    /// The variable that an item is a part of, if the debug information tells.
    pub fn variable(&self, item: &Item) -> Option<Variable> {
        let (call, address) = (self.caller()?, item.host.start);
        let by_name = item.text.as_deref().and_then(|text| {
            let is_in_name = |it: char| it.is_alphanumeric() || it == '_';
            let text = text.trim_start_matches(['(', '*']);
            let (name, rest) = text.split_at(text.find(|it| !is_in_name(it)).unwrap_or(text.len()));
            let base =
                item.base.filter(|_| rest.is_empty() || rest.starts_with('[') && !rest.contains(['.', '>']));
            call.file.debug.variable(call, &Query { address, object_start: 0, name: Some(name), base })
        });
        let by_address = || {
            let object_start = host_bounds::object(self, item).map_or(address, |(bytes, _)| bytes.start);
            let query = Query { address, object_start, name: None, base: None };
            // An optimised function may have no record of a pointer that its callers still have.
            self.calls().iter().take(MOST_CALLERS).find_map(|call| call.file.debug.variable(call, &query))
        };
        by_name.or_else(by_address).or_else(|| global_variable(address))
    }
}

/// How many calls are searched for a variable.
const MOST_CALLERS: usize = 3;

/// The global or static variable that holds an address.
pub(super) fn global_variable(address: u64) -> Option<Variable> {
    let file = LoadedFile::at(address)?;
    file.debug.global_at(address, file.bias)
}

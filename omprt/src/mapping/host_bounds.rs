//! Finds a section that is longer than the host's object.

use std::ops::Range;

use wavesim_loader::variables::{StackFrame, source_name};
use wavesim_report::units::counted;
use wavesim_report::{Finding, FindingKind};

use super::construct::{Construct, Item};
use super::label::Description;
use crate::host_memory::heap;
use crate::host_memory::stack::{self, LoadedFile};

/// The bytes of the host's object in which an item starts, and the words for that object.
pub(super) fn object(construct: &Construct, item: &Item) -> Option<(Range<u64>, String)> {
    let address = item.host.start;
    if let Some(block) = heap::block_at(address) {
        return Some((block, "the block that the host allocated".into()));
    }
    if let Some(file) = LoadedFile::at(address) {
        let (bytes, symbol) = file.debug.symbol_at(address - file.bias)?;
        let name = source_name(symbol);
        return Some((
            bytes.start + file.bias..bytes.end + file.bias,
            format!("the host's variable `{name}`"),
        ));
    }
    let call = construct.calls().iter().find(|call| call.holds(address))?;
    let locals = call.file.debug.locals_at(call, address).into_iter();
    // Variables whose lifetimes do not overlap may share their bytes, so take the longest.
    let bounded = locals.filter_map(|it| Some((it.address..it.address + it.shape.bytes()?, it.name)));
    let (bytes, name) =
        bounded.filter(|(bytes, _)| bytes.end <= call.frame_address()).max_by_key(|(bytes, _)| bytes.end)?;
    Some((bytes, format!("the host's variable `{name}`")))
}

/// The finding for an item that runs past the end of its object, if it does.
pub(super) fn check(construct: &Construct, item: &Item) -> Option<Finding> {
    let (bytes, object) = object(construct, item).filter(|(bytes, _)| item.host.end > bytes.end)?;
    let description = Description::of_item(construct, item);
    let (file, line) = construct.location().map(|at| (at.file, at.line)).unzip();
    let in_bytes = |count| counted(count, "byte", "bytes");
    let excess = in_bytes(item.host.end - bytes.end);
    let offset = match item.host.start - bytes.start {
        0 => " from the start of".into(),
        offset => format!(" from byte {offset} of"),
    };
    let last = description.element(item.host.end - 1).zip(description.element(bytes.end - 1));
    let hint = match description.is_fortran() {
        true => "a section gives its first and last index, which must be within the array's bounds",
        false => "the second number of a section is a count of elements, not a last index or a size in bytes",
    };
    let finding = Finding::new(
        FindingKind::OutOfBounds,
        format!("out-of-bounds section: it ends {excess} past the host's data"),
    )
    .with_note(format!(
        "{} has {}{offset} {object}, which has {}",
        description.source(),
        in_bytes(item.size()),
        in_bytes(bytes.end - bytes.start)
    ))
    .with_notes(last.map(|((asked, _), (last, _))| {
        format!("the section ends with `{asked}`, and the data with `{last}`")
    }))
    .with_note(hint);
    Some(Finding {
        file,
        line,
        functions: stack::functions(construct.calls()),
        address: Some(bytes.end),
        ..finding
    })
}

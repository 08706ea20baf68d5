//! Overruns from one variable into the next, in LDS and among a module's global variables. No gap lies between those, so
//! the check relies on the compiler to say which variable an access is meant for.

use std::ops::Range;

use wavesim_engine::{BadAccess, lanes_of};
use wavesim_ir::{Access, Address, Effect, Operand, Operation, PointedVariable, Space};
use wavesim_report::{Finding, FindingKind};

use crate::context::Context;
use crate::describe::access_finding;
use crate::step::{AccessGroup, CurrentStep};

/// Reports an access that misses its variable.
#[inline]
pub(crate) fn check(current: CurrentStep, group: &AccessGroup) {
    let (lanes, bytes) = (group.lanes, group.access.bytes);
    let Some((_, start, end)) = group.site.variable.filter(|it| it.0 == lanes.space) else { return };
    let range = lanes.range(bytes);
    if range.start < start || range.end > end {
        check_lanes(current, group, start..end);
    }
}

/// A back end merges accesses to neighbouring variables into one instruction, which has the site of one of them. So a lane
/// overruns only if nothing that it accesses in the whole instruction is in the variable.
#[cold]
fn check_lanes(current: CurrentStep, group: &AccessGroup, variable: Range<u64>) {
    let (context, step, lanes) = (current.context, current.wave.pc, group.lanes);
    // The address of a global variable may come from the global offset table, by a load with the same site.
    if matches!(group.access.effect, Effect::Load { to: Operand::Scalar(_), .. })
        && context.variable_at(lanes.address(0)).is_none()
    {
        return;
    }
    let parts = parts_of_instruction(context, step, group.access);
    let misses = |&lane: &usize| {
        parts.iter().all(|&(distance, bytes)| {
            let address = lanes.address(lane).wrapping_add_signed(distance);
            address >= variable.end || address.saturating_add(bytes.into()) <= variable.start
        })
    };
    let Some(lane) = lanes_of(lanes.mask).find(misses) else { return };
    current.backtrace(lane).report(context, FindingKind::OutOfBounds, || {
        let (space, address, bytes) = (lanes.space, lanes.address(lane), group.access.bytes);
        let access = BadAccess { lane, space, address, bytes, writes: group.writes(), is_misaligned: false };
        // Every finding in LDS names its variable anyway.
        let own = variable_of(context, step).filter(|_| space != Space::Shared);
        let neighbour = context.variable_at(address).filter(|_| space != Space::Shared);
        access_finding(FindingKind::OutOfBounds, "out-of-bounds", access)
            .with_notes(own.map(|it| describe_element(context, step, &it, address)))
            .with_notes(neighbour.map(|it| {
                format!("the address is in the variable `{}`", context.debug_info.demangled(it.name))
            }))
    });
}

/// The distance from `access`, and the size, of each access of the instruction that `step` is part of.
fn parts_of_instruction(context: &Context, step: usize, access: &Access) -> Vec<(i64, u8)> {
    const MOST_STEPS: usize = 8;
    let code = &context.grid.code;
    let offset = |access: &Access| match access.address {
        Address::Sum { offset, .. } => i64::from(offset),
        Address::Buffer { immediate, .. } => immediate.into(),
    };
    let nearby = step.saturating_sub(MOST_STEPS)..code.steps.len().min(step + MOST_STEPS);
    let own = nearby.filter(|&other| code.address_of_step(other) == code.address_of_step(step));
    let part = |other| match context.operation(other) {
        Operation::Memory(part) => Some((offset(part) - offset(access), part.bytes)),
        _ => None,
    };
    own.filter_map(part).collect()
}

fn variable_of(context: &Context, step: usize) -> Option<PointedVariable> {
    context.site_info(step)?.variable
}

/// A note on the variable in LDS that a finding at `step` is about: for an overrun the one that the access is meant for,
/// and otherwise the one that holds the address.
pub(crate) fn describe_lds_variable(context: &Context, step: usize, finding: &Finding) -> Option<String> {
    let address = finding.address?;
    let is_overrun = finding.kind == FindingKind::OutOfBounds;
    let meant = variable_of(context, step)
        .filter(|it| it.space == Space::Shared && (is_overrun || it.addresses.contains(&address)));
    let is_in_lds = matches!(context.operation(step), Operation::Memory(Access { space: Space::Shared, .. }));
    let variable = meant.as_ref().or_else(|| context.lds_variable_at(address).filter(|_| is_in_lds))?;
    Some(describe_element(context, step, variable, address))
}

/// Says which element of a variable an address is, in units of the step's access.
fn describe_element(context: &Context, step: usize, variable: &PointedVariable, address: u64) -> String {
    let PointedVariable { name, space, addresses } = variable;
    // LLVM adds `_shared` to the name of a local variable that it moves to LDS, if it has kept that name.
    let name = name.split("_shared").next().unwrap_or_default();
    let variable = match (name, space) {
        ("", _) => "a variable of the team".into(),
        (_, Space::Shared) => format!("the team's variable `{}`", context.debug_info.demangled(name)),
        _ => format!("the variable `{}`", context.debug_info.demangled(name)),
    };
    let is_fortran = !name.starts_with("_Z") && context.debug_info.demangled(name) != name;
    let offset = address.wrapping_sub(addresses.start) as u32 as i32;
    let (size, element) = (addresses.end - addresses.start, context.site(step).alignment);
    let (index, count) = (offset / i32::from(element), size / u64::from(element));
    match offset % i32::from(element) {
        0 if is_fortran && count > 1 => {
            format!("that is element {} of {variable}, which has {count} elements", index + 1)
        }
        0 if (index, count) == (0, 1) => format!("that is {variable}"),
        0 if element > 1 && count > 1 => {
            format!("that is index {index} of {variable}, which has {count} elements of {element} bytes")
        }
        _ => format!("that is byte {offset} of {variable}, which has {size} bytes"),
    }
}

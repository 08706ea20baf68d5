//! Looks through the variables in scope, and through their members and pointers, for the one that holds an address.

use super::evaluate::{Evaluator, Storage, has_descriptor, is_pointer, is_structure};
use super::scope::{Entry, Scope};
use super::shape::{Dimension, Shape, Variable};
use super::{DebugFile, StackFrame};

/// How many members and pointers may lie between a variable and the data.
const MOST_DEPTH: u32 = 4;

/// How many objects one search looks at.
const MOST_OBJECTS: u32 = 4000;

/// What to look for.
pub struct Query<'a> {
    /// The address that the variable must account for.
    pub address: u64,
    /// The lowest address that is known to be in the same object. A pointer counts only if it points here or later.
    pub object_start: u64,
    /// The variable's name, if the compiler has given it.
    pub name: Option<&'a str>,
    /// The address from which that variable's section is counted. It stands in for a pointer that is optimised away.
    pub base: Option<u64>,
}

/// How poorly a variable accounts for the address: how far below it a pointer points, and then how deep the path is.
type Cost = (u64, u32);

struct Search<'a> {
    evaluator: Evaluator<'a>,
    query: &'a Query<'a>,
    objects: u32,
    best: Option<(Cost, Variable)>,
}

pub(super) fn best(
    file: &DebugFile,
    frame: &dyn StackFrame,
    scope: &Scope,
    query: &Query,
) -> Option<Variable> {
    let evaluator = Evaluator { frame, scope };
    let mut search = Search { evaluator, query, objects: 0, best: None };
    for (index, &id) in scope.locals.iter().chain(&scope.globals).enumerate() {
        // The directive most likely names a variable of its own function.
        if index == scope.locals.len() - scope.outer_locals && search.best.is_some() {
            break;
        }
        let variable = Entry { file, id };
        let is_wanted = |name: &String| query.name.map_or(!variable.is_artificial(), |wanted| wanted == name);
        let Some((name, of)) = variable.name().filter(is_wanted).zip(variable.plain_type()) else { continue };
        let given = query.base.filter(|_| query.name.is_some());
        let given = given.map(if is_pointer(of) { Storage::Value } else { Storage::Memory });
        if let Some(storage) = evaluator.storage(variable).or(given) {
            search.visit(&name, storage, of, 0);
        }
        if search.best.as_ref().is_some_and(|(cost, _)| *cost == (0, 0)) {
            break;
        }
    }
    search.best.map(|(_, variable)| variable)
}

pub(super) fn locals_at(
    file: &DebugFile,
    frame: &dyn StackFrame,
    scope: &Scope,
    address: u64,
) -> Vec<Variable> {
    let evaluator = Evaluator { frame, scope };
    let describe = |variable: Entry| {
        let of = variable
            .plain_type()
            .filter(|of| of.tag() == gimli::DW_TAG_array_type && !has_descriptor(*of))?;
        let Storage::Memory(start) = evaluator.storage(variable)? else { return None };
        let shape = evaluator.shape(of, None)?;
        let name =
            variable.name().filter(|_| address.checked_sub(start) < shape.bytes() && address >= start)?;
        Some(Variable { name, address: start, shape, is_fortran: scope.is_fortran })
    };
    let locals = scope.locals.iter().filter(|_| !scope.may_have_wrong_sizes).map(|&id| Entry { file, id });
    locals
        .filter(|it| it.tag() == gimli::DW_TAG_variable && !it.is_artificial())
        .filter_map(describe)
        .collect()
}

impl Search<'_> {
    /// Considers an object of type `of`, and what it points to.
    fn visit(&mut self, name: &str, storage: Storage, of: Entry, depth: u32) -> Option<()> {
        self.objects += 1;
        if depth > MOST_DEPTH || self.objects > MOST_OBJECTS {
            return None;
        }
        if is_pointer(of) {
            return self.visit_target(
                name,
                self.evaluator.load(storage, 8).filter(|&it| it != 0)?,
                of,
                depth,
            );
        }
        let Storage::Memory(address) = storage else { return None };
        if has_descriptor(of) {
            let data = self.evaluator.number(of, gimli::DW_AT_data_location, Some(address))? as u64;
            return self.consider(name, data, depth, |it| it.shape(of, Some(address)));
        }
        self.consider(name, address, depth, |it| it.shape(of, None));
        self.visit_members(name, if self.evaluator.scope.is_fortran { "%" } else { "." }, address, of, depth)
    }

    fn visit_target(&mut self, name: &str, address: u64, pointer: Entry, depth: u32) -> Option<()> {
        let of = pointer.plain_type();
        if self.evaluator.scope.is_fortran || pointer.tag() != gimli::DW_TAG_pointer_type {
            return self.visit(name, Storage::Memory(address), of?, depth + 1);
        }
        self.consider(name, address, depth, |evaluator| {
            let element = Box::new(of.map_or(Some(Shape::Scalar(1)), |of| evaluator.shape(of, None))?);
            let stride = element.bytes().filter(|&bytes| bytes > 0)?;
            Some(Shape::Array {
                dimensions: vec![Dimension { lower_bound: 0, extent: None, stride }],
                element,
            })
        });
        self.visit_members(name, "->", address, of?, depth)
    }

    fn visit_members(
        &mut self,
        name: &str,
        separator: &str,
        address: u64,
        of: Entry,
        depth: u32,
    ) -> Option<()> {
        for (member, offset, of) in self.evaluator.members(Some(of).filter(|&of| is_structure(of))?) {
            let address = address.wrapping_add(offset);
            if member.is_empty() && depth < MOST_DEPTH {
                self.visit_members(name, separator, address, of, depth + 1);
            } else if is_pointer(of) || is_structure(of) || has_descriptor(of) {
                self.visit(&format!("{name}{separator}{member}"), Storage::Memory(address), of, depth + 1);
            }
        }
        Some(())
    }

    /// Makes the object at `address` the best so far, if it is.
    fn consider(
        &mut self,
        name: &str,
        address: u64,
        depth: u32,
        shape: impl FnOnce(Evaluator) -> Option<Shape>,
    ) -> Option<()> {
        let offset = self.query.address.checked_sub(address)?;
        let shape = shape(self.evaluator)?;
        let cost = match shape.bytes() {
            Some(bytes) => (offset < bytes).then_some((0, depth))?,
            None => (address >= self.query.object_start).then_some((offset, depth))?,
        };
        if self.best.as_ref().is_none_or(|(best, _)| cost < *best) {
            let is_fortran = self.evaluator.scope.is_fortran;
            self.best = Some((cost, Variable { name: name.into(), address, shape, is_fortran }));
        }
        Some(())
    }
}

//! Orders the nodes of a segment into stages. A stage is scalar code, and then a loop over the lanes.
//!
//! A new stage is needed wherever scalar code uses a vector, or a lane reads another. Guards come as early as they can,
//! and all else as late, so that most segments have a single loop. Only the last loop writes registers. The stage after
//! it has no loop and no guard, and makes the other changes.

use super::graph::{Graph, Id, Node};
use super::segment::{Segment, Update};

/// One thing to do in a loop over the lanes.
#[derive(Clone, Copy)]
pub(super) enum LoopItem {
    Compute(Id),
    Write(u16, Id),
}

#[derive(Default)]
pub(super) struct Stage {
    pub scalars: Vec<Id>,
    pub lanewise: Vec<LoopItem>,
}

pub(super) struct Schedule {
    pub stages: Vec<Stage>,
    /// For each node, whether a later loop than its own uses it.
    pub outlives_loop: Vec<bool>,
}

/// The vector register that serves as a saved vector, since the segment leaves it alone.
pub(super) fn saved_in_place(graph: &Graph, segment: &Segment, id: Id) -> Option<u16> {
    let Node::Saved(vector) = graph.nodes[id] else { return None };
    let Node::Vreg(vreg) = graph.nodes[vector] else { return None };
    segment.vregs.iter().all(|written| written.0 != vreg).then_some(vreg)
}

/// Whether a node's value is in memory, or in the code, without anything being computed.
fn is_leaf(node: Node) -> bool {
    use Node::*;
    matches!(
        node,
        Constant(_) | Read(_) | ReadPointer(_) | Vreg(_) | LaneNumbers | Splat(_) | Gathered { .. }
    )
}

impl Update {
    pub fn value(self) -> Id {
        let (Self::SetWord(_, value) | Self::SetPair(_, value) | Self::Add(_, value)) = self;
        value
    }
}

pub(super) fn schedule(graph: &Graph, segment: &Segment) -> Schedule {
    let nodes = &graph.nodes;
    let is_in_place = |id| saved_in_place(graph, segment, id).is_some();
    // How many stages an operand must come before the node that uses it.
    let distance = |user: Id, operand: Id| {
        let crosses_lanes = !nodes[user].is_lanewise() || matches!(nodes[operand], Node::Saved(_));
        usize::from(nodes[operand].is_lanewise() && crosses_lanes && !is_in_place(operand))
    };
    let mut earliest = vec![0; nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        node.visit_operands(|operand| {
            earliest[id] = earliest[id].max(earliest[operand] + distance(id, operand))
        });
    }

    let conditions = segment.edges.iter().filter_map(|edge| edge.condition);
    let effects =
        segment.stores.iter().copied().chain(segment.updates.iter().map(|it| it.value())).chain(conditions);
    let vectors = || segment.vregs.iter().map(|written| written.1);
    let mut is_needed = vec![false; nodes.len()];
    effects
        .chain(vectors())
        .chain(graph.guards.iter().copied())
        .chain(segment.mask)
        .for_each(|id| is_needed[id] = true);
    for id in (0..nodes.len()).rev() {
        if is_needed[id] {
            nodes[id].visit_operands(|operand| is_needed[operand] = true);
        }
    }
    let needed = || (0..nodes.len()).filter(|&id| is_needed[id]);
    let is_guard = |id: Id| matches!(nodes[id], Node::Guard(..) | Node::Common(_));
    let last_loop = needed()
        .filter(|&id| nodes[id].is_lanewise() || is_guard(id))
        .map(|id| earliest[id])
        .max()
        .unwrap_or(0);

    let mut stage = Vec::from_iter(nodes.iter().map(|node| last_loop + usize::from(!node.is_lanewise())));
    segment.mask.into_iter().for_each(|id| stage[id] = 0);
    for id in needed().rev() {
        stage[id] = if is_guard(id) { earliest[id] } else { stage[id] };
        nodes[id]
            .visit_operands(|operand| stage[operand] = stage[operand].min(stage[id] - distance(id, operand)));
    }

    let mut outlives_loop = vec![false; nodes.len()];
    vectors().for_each(|id| outlives_loop[id] = stage[id] < last_loop);
    let computed = || needed().filter(|&id| !is_leaf(nodes[id]) && !is_in_place(id));
    for id in computed().filter(|&id| nodes[id].is_lanewise()) {
        nodes[id].visit_operands(|operand| outlives_loop[operand] |= stage[operand] < stage[id]);
    }

    // In a loop, each value is computed just before its first use, which keeps few values in registers.
    let mut stages = Vec::from_iter((0..last_loop + 2).map(|_| Stage::default()));
    let mut is_placed = Vec::from_iter(
        (0..nodes.len()).map(|id| is_leaf(nodes[id]) || !nodes[id].is_lanewise() || is_in_place(id)),
    );
    let mut writes = segment.vregs.iter().peekable();
    for id in computed() {
        match nodes[id] {
            node if !node.is_lanewise() => stages[stage[id]].scalars.push(id),
            Node::Signs(_) | Node::Saved(_) => place(graph, id, &stage, &mut is_placed, &mut stages),
            _ if outlives_loop[id] => place(graph, id, &stage, &mut is_placed, &mut stages),
            _ => {}
        }
        while let Some(&(vreg, value)) = writes.next_if(|written| written.1 <= id) {
            place(graph, value, &stage, &mut is_placed, &mut stages);
            stages[last_loop].lanewise.push(LoopItem::Write(vreg, value));
        }
    }
    for &(vreg, value) in writes {
        place(graph, value, &stage, &mut is_placed, &mut stages);
        stages[last_loop].lanewise.push(LoopItem::Write(vreg, value));
    }
    Schedule { stages, outlives_loop }
}

/// Adds a node to the loop of its stage, after its operands.
fn place(graph: &Graph, id: Id, stage: &[usize], is_placed: &mut [bool], stages: &mut [Stage]) {
    if !std::mem::replace(&mut is_placed[id], true) {
        graph.nodes[id].visit_operands(|operand| place(graph, operand, stage, is_placed, stages));
        stages[stage[id]].lanewise.push(LoopItem::Compute(id));
    }
}

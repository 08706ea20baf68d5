//! Removes what no back end would issue: copies of values that never change, and results that nothing reads.

use super::liveness::Liveness;
use super::{Exit, Function, Kind, Register, Value};

pub(super) fn simplify(function: &mut Function) {
    /// Each round finds what the last left dead in other blocks. Little is left after these.
    const ROUNDS: usize = 3;
    let liveness = Liveness::of(function);
    remove_dead(function, &liveness);
    propagate(function, &liveness.undefined);
    (0..ROUNDS).find(|_| !remove_dead(function, &Liveness::of(function)));
}

/// Says whether it removed anything that read a register.
fn remove_dead(function: &mut Function, liveness: &Liveness) -> bool {
    let (mut live_in, mut has_changed) = (vec![usize::MAX; function.registers.len()], false);
    for (index, block) in function.blocks.iter_mut().enumerate() {
        liveness.after[index]
            .iter()
            .copied()
            .chain(block.word_tested())
            .for_each(|word| live_in[word] = index);
        block.nodes.reverse();
        block.nodes.retain_mut(|node| {
            for result in &mut node.writes {
                result.take_if(|register| register.each_word().all(|word| live_in[word] != index));
            }
            let stays = node.has_effect() || node.writes != [None; 2];
            if stays {
                node.words_written().for_each(|word| live_in[word] = usize::MAX);
                node.words_read().for_each(|word| live_in[word] = index);
            }
            has_changed |= !stays && node.words_read().next().is_some();
            stays
        });
        block.nodes.reverse();
    }
    has_changed
}

/// Reads originals instead of copies. That is safe between words that are each written in one place, which
/// comes before all their reads.
fn propagate(function: &mut Function, undefined: &[usize]) {
    let mut writes = vec![0u32; function.registers.len()];
    undefined.iter().for_each(|&word| writes[word] = 2);
    function.nodes().flat_map(|node| node.words_written()).for_each(|word| writes[word] += 1);
    let mut originals = vec![None; writes.len()];
    for node in function.nodes().filter(|node| matches!(node.kind, Kind::Copy)) {
        if node.words_read().chain(node.words_written()).all(|word| writes[word] == 1) {
            node.words_written().for_each(|word| originals[word] = Some(node.reads[0]));
        }
    }
    let Function { blocks, registers } = function;
    for block in blocks {
        let tested = if let Exit::Branch(predicate, _) = &mut block.exit { Some(predicate) } else { None };
        for value in block.nodes.iter_mut().flat_map(|node| &mut node.reads).chain(tested) {
            if let Value::Register(register) = *value {
                *value = original(register, &originals, registers);
            }
        }
    }
}

/// Follows the copies of all its words back, and gives the earliest place where they lie side by side.
fn original(register: Register, originals: &[Option<Value>], registers: &[Register]) -> Value {
    /// A longer chain keeps some copies, rather than take quadratic time.
    const LONGEST_CHAIN: usize = 64;
    let mut best = Value::Register(register);
    let mut words: Vec<_> = (0..register.words).map(|word| best.word(word)).collect();
    for _ in 0..LONGEST_CHAIN {
        let mut has_moved = false;
        for word in &mut words {
            if let Some(earlier) = word.register().and_then(|word| originals[word.first as usize]) {
                (*word, has_moved) = (earlier, true);
            }
        }
        if !has_moved {
            break;
        }
        best = joined(&words, registers).unwrap_or(best);
    }
    best
}

fn joined(words: &[Value], registers: &[Register]) -> Option<Value> {
    let count = words.len() as u32;
    let whole = match *words {
        [word] => return Some(word),
        [Value::Constant(low), Value::Constant(high)] => return Some(Value::Constant(high << 32 | low)),
        [Value::Scalar(first), ..] if first.checked_add(count as u8).is_some() => Value::Scalar(first),
        [Value::Register(Register { first, .. }), ..] => {
            let around = registers[first as usize];
            (first + count <= around.first + around.words).then_some(Register { first, words: count })?.into()
        }
        _ => return None,
    };
    words.iter().zip(0..).all(|(&word, index)| word == whole.word(index)).then_some(whole)
}

//! Which words hold a value that is still to be read.

use super::Function;

pub(super) struct Liveness {
    /// For each block, the words that are live at its end.
    pub after: Vec<Vec<usize>>,
    /// The words that can be read before anything has written them.
    pub undefined: Vec<usize>,
}

impl Liveness {
    /// Walks back from each word's reads to its writes, so the work is that of the live ranges.
    pub fn of(function: &Function) -> Self {
        // Each word with the blocks that write it (`false`), and those that read it before that (`true`).
        let mut mentions = Vec::new();
        let (mut written_in, mut read_in) =
            (vec![usize::MAX; function.registers.len()], vec![usize::MAX; function.registers.len()]);
        for (index, block) in function.blocks.iter().enumerate() {
            let uses = block.nodes.iter().flat_map(|node| {
                node.words_read()
                    .map(|word| (word, true))
                    .chain(node.words_written().map(|word| (word, false)))
            });
            for (word, reads) in uses.chain(block.word_tested().map(|word| (word, true))) {
                if written_in[word] != index && !(reads && read_in[word] == index) {
                    (if reads { &mut read_in } else { &mut written_in })[word] = index;
                    mentions.push((word, reads, index));
                }
            }
        }
        mentions.sort_unstable();

        let (count, predecessors) = (function.blocks.len(), function.predecessors());
        let mut liveness = Self { after: vec![Vec::new(); count], undefined: Vec::new() };
        let (mut writes, mut pending) = (vec![usize::MAX; count], Vec::new());
        for (word, reads, block) in mentions {
            if reads {
                pending.push(block);
            } else {
                writes[block] = word;
            }
            while let Some(block) = pending.pop() {
                liveness.undefined.extend((block == 0).then_some(word));
                for &before in &predecessors[block] {
                    if liveness.after[before].last() != Some(&word) {
                        liveness.after[before].push(word);
                        pending.extend((writes[before] != word).then_some(before));
                    }
                }
            }
        }
        liveness
    }
}

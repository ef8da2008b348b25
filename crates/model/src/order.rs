//! Orders that depend on content and never on ids, so that equal profiles give equal bytes.

use crate::{FrameId, Grain, LabelValue, Profile, Rows, StackId, Tables};

/// The stacks of a profile as a tree whose callees are sorted by name.
#[derive(Clone, Debug)]
pub struct CallTree {
    /// The callees of stack `n` lie in `callees` between bounds `n` and `n + 1`.
    bounds: Vec<u32>,
    callees: Vec<StackId>,
}

impl CallTree {
    /// The tree of the stacks that the rows of `profile` reach.
    pub fn new(profile: &Profile) -> Self {
        let stacks = &profile.tables.stacks;
        let reached = stacks.reached_from(profile.rows.samples.iter().map(|sample| sample.stack));
        Self::of_members(&profile.tables, &reached)
    }

    /// The tree of the stacks for which `is_member`, by id, is true. It must be for their callers.
    pub fn of_members(tables: &Tables, is_member: &[bool]) -> Self {
        let stacks = &tables.stacks;
        let members = || stacks.ids().filter(|stack| is_member[stack.index()]);
        let mut bounds = vec![0u32; stacks.count() + 1];
        for stack in members() {
            bounds[stacks.caller(stack).index()] += 1;
        }
        for index in 1..bounds.len() {
            bounds[index] += bounds[index - 1];
        }
        let frame_ranks = frame_ranks(tables);
        let mut ranked = vec![(0, StackId::NONE); bounds[stacks.count()] as usize];
        for stack in members() {
            let bound = &mut bounds[stacks.caller(stack).index()];
            *bound -= 1;
            ranked[*bound as usize] = (frame_ranks[stacks.frame(stack).index()], stack);
        }
        for pair in bounds.windows(2).filter(|pair| pair[1] - pair[0] > 1) {
            ranked[pair[0] as usize..pair[1] as usize].sort_unstable_by_key(|callee| callee.0);
        }
        let callees = ranked.into_iter().map(|callee| callee.1).collect();
        Self { bounds, callees }
    }

    /// The stacks that `stack` calls, in order; for the empty stack, the roots.
    #[inline]
    pub fn callees(&self, stack: StackId) -> &[StackId] {
        &self.callees[self.bounds[stack.index()] as usize..self.bounds[stack.index() + 1] as usize]
    }

    /// Every stack with its depth (0 for a root), each before its callees.
    pub fn walk(&self) -> impl Iterator<Item = (StackId, usize)> + use<> {
        let order = self.preorder();
        // For each open caller, how many of its callees are still to come.
        let mut coming = vec![self.callees(StackId::NONE).len()];
        let depth = |&stack: &StackId| {
            while coming.pop_if(|count| *count == 0).is_some() {}
            if let Some(count) = coming.last_mut() {
                *count -= 1;
            }
            coming.push(self.callees(stack).len());
            coming.len() - 2
        };
        let depths: Vec<_> = order.iter().map(depth).collect();
        order.into_iter().zip(depths)
    }

    /// Every stack, each before its callees.
    pub fn preorder(&self) -> Vec<StackId> {
        // Following the tree would wait for memory at each step. Going by id, the waits overlap.
        let ids = (0..self.bounds.len() as u32 - 1).map(StackId);
        let mut sizes = vec![1u32; ids.len()];
        for stack in ids.clone().rev() {
            sizes[stack.index()] +=
                self.callees(stack).iter().map(|it| sizes[it.index()]).sum::<u32>();
        }
        // Once a stack is placed, its size gives way to the position of its first callee.
        let mut sizes_then_positions = sizes;
        sizes_then_positions[0] = 0;
        let mut order = vec![StackId::NONE; self.callees.len()];
        for stack in ids {
            let mut position = sizes_then_positions[stack.index()];
            for &callee in self.callees(stack) {
                order[position as usize] = callee;
                position +=
                    std::mem::replace(&mut sizes_then_positions[callee.index()], position + 1);
            }
        }
        order
    }

    /// Like [`Self::walk`], without the stacks that fail `keep` and all that they call.
    pub fn walk_where(
        &self,
        mut keep: impl FnMut(StackId) -> bool,
    ) -> impl Iterator<Item = (StackId, usize)> {
        let mut open = vec![self.callees(StackId::NONE).iter()];
        std::iter::from_fn(move || {
            loop {
                match open.last_mut()?.find(|&&stack| keep(stack)) {
                    Some(&stack) => {
                        open.push(self.callees(stack).iter());
                        return Some((stack, open.len() - 2));
                    }
                    None => drop(open.pop()),
                }
            }
        })
    }
}

impl Profile {
    /// Merges equal stacks and rows, and puts the rows in the order of [`Self::sorted_rows`]. Equal
    /// profiles then have equal rows.
    pub fn sort_rows(&mut self) -> crate::Result<()> {
        if self.tables.stacks.has_copies() {
            let with_copies = std::mem::take(&mut self.tables.stacks);
            let distinct = self.tables.stacks.graft(&with_copies);
            for sample in &mut self.rows.samples {
                sample.stack = distinct[sample.stack.index()];
            }
            self.rows.add_up(Grain::LABELLED)?;
        }
        let mut sorted = Rows::default();
        for row in self.sorted_rows() {
            sorted.push(self.rows.samples[row as usize], self.rows.values(row as usize));
        }
        self.rows = sorted;
        Ok(())
    }

    /// The numbers of the rows, ordered by stack as in a [`CallTree`], then by their labels and
    /// time.
    pub fn sorted_rows(&self) -> Vec<u32> {
        let tables = &self.tables;
        let text = |id| &tables.texts[id];
        let mut stacks = vec![0u32; tables.stacks.count()];
        for (rank, stack) in (1..).zip(CallTree::new(self).preorder()) {
            stacks[stack.index()] = rank;
        }
        let processes = ranks(tables.processes.values(), |process| {
            let parent = &tables.processes[process.parent];
            let parent = (parent.pid, parent.start, text(parent.name), text(parent.command_line));
            (
                text(process.name),
                process.pid,
                process.start,
                process.end,
                text(process.command_line),
                parent,
            )
        });
        let threads = ranks(tables.threads.values(), |thread| {
            (
                processes[thread.process.index()],
                thread.tid,
                thread.start,
                thread.end,
                text(thread.name),
            )
        });
        let labels = ranks(tables.labels.values(), |labels| {
            let spelled = labels.iter().map(|label| match label.value {
                LabelValue::Text(value) => (text(label.key), None, text(value)),
                LabelValue::Number(number, unit) => (text(label.key), Some(number), text(unit)),
            });
            spelled.collect::<Vec<_>>()
        });
        let samples = &self.rows.samples;
        let mut rows: Vec<_> =
            samples.iter().map(|sample| stacks[sample.stack.index()]).zip(0u32..).collect();
        rows.sort_unstable();
        for same_stack in rows.chunk_by_mut(|a, b| a.0 == b.0) {
            same_stack.sort_by_key(|&(_, row)| {
                let sample = &samples[row as usize];
                let task = (processes[sample.process.index()], threads[sample.thread.index()]);
                (task, sample.cpu, labels[sample.labels.index()], sample.time)
            });
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }

    /// One column's weight for each stack, by id: that of the rows with exactly this stack.
    pub fn self_weights(&self, column: usize) -> crate::Result<Vec<i64>> {
        let mut weights = vec![0i64; self.tables.stacks.count()];
        for (sample, values) in self.rows.iter() {
            let weight = &mut weights[sample.stack.index()];
            *weight = weight.checked_add(values[column]).ok_or(crate::Error::Overflow)?;
        }
        Ok(weights)
    }

    /// Like [`Self::self_weights`], with the weight of all callees added.
    pub fn total_weights(&self, column: usize) -> crate::Result<Vec<i64>> {
        let mut weights = self.self_weights(column)?;
        for stack in self.tables.stacks.ids().rev() {
            let caller = self.tables.stacks.caller(stack).index();
            weights[caller] = weights[caller]
                .checked_add(weights[stack.index()])
                .ok_or(crate::Error::Overflow)?;
        }
        Ok(weights)
    }

    /// The frames of all rows, each once, in order of id.
    pub fn used_frames(&self) -> Vec<FrameId> {
        let mut used = vec![false; self.tables.frames.values().len()];
        let stacks = self.rows.samples.iter().map(|sample| sample.stack);
        self.tables.stacks.visit_reached(stacks, |frame| used[frame.index()] = true);
        (0..).map(FrameId).zip(used).filter_map(|(frame, used)| used.then_some(frame)).collect()
    }
}

fn frame_ranks(tables: &Tables) -> Vec<u32> {
    let text = |id| &tables.texts[id];
    let modules = ranks(tables.modules.values(), |module| {
        let identity =
            (text(module.build_id), text(module.pdb_name), module.timestamp, module.size);
        (text(module.name), text(module.path), identity)
    });
    ranks(tables.frames.values(), |frame| {
        let flags = (frame.kind, frame.is_return, frame.verbatim, frame.inlined);
        (
            text(frame.function),
            modules[frame.module.index()],
            frame.address,
            text(frame.file),
            frame.line,
            flags,
        )
    })
}

/// The position of each of `values` when they are sorted by `key`.
fn ranks<'a, T, K: Ord>(values: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<u32> {
    let mut sorted: Vec<_> = values.iter().map(key).zip(0u32..).collect();
    sorted.sort_unstable();
    let mut ranks = vec![0; values.len()];
    for (rank, (_, index)) in (0..).zip(sorted) {
        ranks[index as usize] = rank;
    }
    ranks
}

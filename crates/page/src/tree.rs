//! The call tree of one view, as the page stores it.

use std::collections::BTreeSet;

use stackpipe_model::{CallTree, FrameKind, Profile, StackId, Tables};
use stackpipe_text::escape::printable;

/// What stands for the calls that a coarser page leaves out.
const SMALLER_CALLS: &str = "[smaller calls]";

/// A frame as the page shows it.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Name {
    pub(crate) text: String,
    /// `root` for a process or the like, which is no function.
    pub(crate) kind: &'static str,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    pub(crate) caller: u32,
    pub(crate) name: u32,
}

/// Each node is followed by all that it calls. Node 0 is the empty stack.
#[derive(Clone, Debug)]
pub(crate) struct Tree {
    pub(crate) nodes: Vec<Node>,
    pub(crate) names: Vec<Name>,
}

/// The stacks of all views of a page, from which each view takes its tree.
pub(crate) struct AllStacks<'a> {
    pub(crate) tables: &'a Tables,
    /// Callers before callees, and callees by name.
    order: Vec<StackId>,
    roots: &'a BTreeSet<String>,
}

impl<'a> AllStacks<'a> {
    /// Those of a `presented` profile, whose root frames have the names in `roots`.
    pub(crate) fn new(presented: &'a Profile, roots: &'a BTreeSet<String>) -> Self {
        let order = CallTree::new(presented).preorder();
        Self { tables: &presented.tables, order, roots }
    }

    /// The tree that holds `stacks`, and each stack's node by id.
    pub(crate) fn tree(&self, stacks: impl Iterator<Item = StackId>) -> (Tree, Vec<u32>) {
        let Tables { stacks: all, frames, texts, .. } = self.tables;
        let is_reached = all.reached_from(stacks);
        let mut tree = Tree::new();
        let mut node_of = vec![0; all.count()];
        // A function is one row of the table, even where its frames differ in kind.
        let mut name_of = vec![0; texts.count()];
        for &stack in self.order.iter().filter(|stack| is_reached[stack.index()]) {
            let frame = &frames[all.frame(stack)];
            let name = &mut name_of[frame.function.index()];
            if *name == 0 {
                *name = tree.add_name(self.name(&texts[frame.function], frame.kind));
            }
            node_of[stack.index()] = tree.add(node_of[all.caller(stack).index()], *name);
        }
        (tree, node_of)
    }

    fn name(&self, text: &str, kind: FrameKind) -> Name {
        let kind = match kind {
            FrameKind::Marker if self.roots.contains(text) => "root",
            FrameKind::Marker => "marker",
            FrameKind::Kernel => "kernel",
            FrameKind::Managed => "managed",
            FrameKind::Native | FrameKind::Unknown => "native",
        };
        Name { text: printable(text).into(), kind }
    }
}

impl Tree {
    pub(crate) fn new() -> Self {
        Self {
            nodes: vec![Node::default()],
            names: vec![Name { text: "all".into(), kind: "root" }],
        }
    }

    pub(crate) fn add_name(&mut self, name: Name) -> u32 {
        self.names.push(name);
        self.names.len() as u32 - 1
    }

    pub(crate) fn add(&mut self, caller: u32, name: u32) -> u32 {
        self.nodes.push(Node { caller, name });
        self.nodes.len() as u32 - 1
    }

    /// Keeps at most the `count` heaviest nodes, by the `weights` of their own. The callees that a
    /// node loses become one. Returns where each node has gone.
    pub(crate) fn prune(&mut self, count: usize, mut weights: Vec<u64>) -> Vec<u32> {
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            let caller = node.caller as usize;
            weights[caller] = weights[caller].saturating_add(weights[index]);
        }
        let mut ranked = weights.clone();
        let first_lost = count.min(ranked.len() - 1);
        let too_light = *ranked.select_nth_unstable_by(first_lost, |a, b| b.cmp(a)).1;
        // A function's caller is at least as heavy, so what is kept hangs together.
        let is_kept = |index: usize| {
            let is_earlier_stand_in =
                self.names[self.nodes[index].name as usize].text == SMALLER_CALLS;
            index == 0 || (weights[index] > too_light && !is_earlier_stand_in)
        };
        let mut loses_callees = vec![false; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            loses_callees[node.caller as usize] |= !is_kept(index);
        }

        let mut pruned = Self::new();
        let stand_in = pruned.add_name(Name { text: SMALLER_CALLS.into(), kind: "marker" });
        let mut name_of = vec![0; self.names.len()];
        let mut moved = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let caller = node.caller as usize;
            if !is_kept(index) {
                // A stand-in comes right after its caller.
                moved[index] = moved[caller] + u32::from(is_kept(caller));
                continue;
            }
            if index > 0 {
                let name = &mut name_of[node.name as usize];
                if *name == 0 {
                    *name = pruned.add_name(self.names[node.name as usize].clone());
                }
                moved[index] = pruned.add(moved[caller], *name);
            }
            if loses_callees[index] {
                pruned.add(moved[index], stand_in);
            }
        }
        *self = pruned;
        moved
    }
}

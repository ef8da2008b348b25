//! A call tree as a file gives it: numbered nodes that name their callers, in any order.

use hashbrown::HashMap;
use stackpipe_model::{FrameId, Place, Result, StackId, Stacks};

use crate::collect::{check_depth, check_entries};
use crate::limits::WHOLE_FILE_SAMPLES;

#[derive(Default)]
pub(crate) struct CallNodes {
    nodes: HashMap<i64, Node>,
    /// The nodes between the one asked for and its nearest caller with a stack.
    unresolved: Vec<i64>,
}

struct Node {
    /// None for a node that adds no frame.
    frame: FrameId,
    caller: Option<i64>,
    resolved: Option<Resolved>,
}

#[derive(Clone, Copy, Default)]
struct Resolved {
    stack: StackId,
    depth: u32,
}

impl CallNodes {
    /// Defines node number `id`.
    pub(crate) fn add(&mut self, id: i64, frame: FrameId, caller: Option<i64>) -> Result<()> {
        if self.nodes.insert(id, Node { frame, caller, resolved: None }).is_some() {
            return Err(
                Place::Whole.invalid(format!("node {id} of the call tree is defined twice"))
            );
        }
        check_entries(self.nodes.len(), WHOLE_FILE_SAMPLES)
    }

    pub(crate) fn has(&self, id: i64) -> bool {
        self.nodes.contains_key(&id)
    }

    /// The stack that ends in node number `id`, once all nodes are defined.
    pub(crate) fn stack(&mut self, stacks: &mut Stacks, id: i64) -> Result<StackId> {
        let invalid =
            |id, cause| Place::Whole.invalid(format!("node {id} of the call tree {cause}"));
        self.unresolved.clear();
        let mut resolved = Resolved::default();
        let mut next = Some(id);
        while let Some(id) = next {
            let node = self.nodes.get(&id).ok_or_else(|| invalid(id, "is used but not defined"))?;
            if let Some(known) = node.resolved {
                resolved = known;
                break;
            }
            if self.unresolved.len() == self.nodes.len() {
                return Err(invalid(id, "is its own caller"));
            }
            self.unresolved.push(id);
            next = node.caller;
        }
        check_depth(resolved.depth as usize + self.unresolved.len(), Place::Whole)?;
        for id in self.unresolved.iter().rev() {
            let Some(node) = self.nodes.get_mut(id) else { continue };
            if !node.frame.is_none() {
                let stack = stacks.push(resolved.stack, node.frame);
                resolved = Resolved { stack, depth: resolved.depth + 1 };
            }
            node.resolved = Some(resolved);
        }
        Ok(resolved.stack)
    }
}

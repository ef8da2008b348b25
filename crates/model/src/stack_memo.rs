//! Remembers a value for each stack that was visited.

use hashbrown::HashMap;

use crate::{FrameId, StackId, Stacks};

/// About the new frames of one stack, which have consecutive ids.
const PAGE_STACKS: u32 = 16;

/// Folds over stacks from the root, visiting a shared caller only once and without recursion.
#[derive(Clone, Debug)]
pub struct StackMemo<T> {
    /// In pages of consecutive ids. A page is made when it is first needed, so that a fold over a
    /// part of a large tree takes little memory.
    known: Vec<Option<T>>,
    /// By the number of a page, where it starts in `known`.
    pages: HashMap<u32, u32>,
    of_empty: T,
    /// The leaf of each, and its place in `known`.
    unvisited: Vec<(FrameId, u32)>,
}

impl<T: Copy + Default> Default for StackMemo<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Copy> StackMemo<T> {
    /// A fold in which the empty stack gives `of_empty`.
    pub fn new(of_empty: T) -> Self {
        Self { known: Vec::new(), pages: HashMap::new(), of_empty, unvisited: Vec::new() }
    }

    /// Forgets all results and starts a new fold.
    pub fn restart(&mut self, of_empty: T) {
        self.known.clear();
        // Clearing takes as long as the map is large, and the next fold may be small.
        let used = self.pages.len();
        self.pages.clear();
        self.pages.shrink_to(2 * used);
        self.of_empty = of_empty;
    }

    /// The result for `stack`; `step` makes a stack's result from its caller's and its leaf.
    #[inline]
    pub fn get(
        &mut self,
        stacks: &Stacks,
        stack: StackId,
        mut step: impl FnMut(T, FrameId) -> T,
    ) -> T {
        let mut value = self.of_empty;
        let mut last_page = None;
        let mut page_start = 0;
        for stack in stacks.ancestry(stack) {
            let page = stack.0 / PAGE_STACKS;
            if last_page != Some(page) {
                last_page = Some(page);
                page_start = self.start_of(page);
            }
            let place = page_start + stack.0 % PAGE_STACKS;
            if let Some(known) = self.known[place as usize] {
                value = known;
                break;
            }
            self.unvisited.push((stacks.frame(stack), place));
        }
        while let Some((frame, place)) = self.unvisited.pop() {
            value = step(value, frame);
            self.known[place as usize] = Some(value);
        }
        value
    }

    #[inline]
    fn start_of(&mut self, page: u32) -> u32 {
        *self.pages.entry(page).or_insert_with(|| {
            let start = self.known.len() as u32;
            self.known.extend([None; PAGE_STACKS as usize]);
            start
        })
    }
}

//! The kernel's stack cache: a key stands for a stack until another stack needs its slot.

/// The stack in a slot, and the time of the last reference to it.
#[derive(Clone, Default)]
struct Slot {
    frames: Vec<u64>,
    last_use: u64,
}

pub(super) struct Keys(Vec<Slot>);

impl Keys {
    pub fn new(count: usize) -> Self {
        Self(vec![Slot::default(); count])
    }

    /// The key for a reference that will be logged just after `now`, and the stack that it stood
    /// for until `now` if that was another. None if no slot can be had.
    pub fn assign(&mut self, frames: &[u64], now: u64) -> Option<(u64, Vec<u64>)> {
        let mix = |hash: u64, frame: &u64| {
            (hash ^ frame).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29)
        };
        let index = frames.iter().fold(0, mix).checked_rem(self.0.len() as u64)? as usize;
        let slot = &mut self.0[index];
        let evicted = match slot.frames == frames {
            true => Vec::new(),
            false if slot.last_use > now => return None,
            false => std::mem::replace(&mut slot.frames, frames.to_vec()),
        };
        slot.last_use = now + 1;
        Some((key(index), evicted))
    }

    /// Each key in use, with its stack.
    pub fn remaining(&self) -> impl Iterator<Item = (u64, &[u64])> {
        let slots = self.0.iter().enumerate().filter(|(_, slot)| !slot.frames.is_empty());
        slots.map(|(index, slot)| (key(index), slot.frames.as_slice()))
    }
}

fn key(index: usize) -> u64 {
    0xFFFF_C000_9000_0000 + 0x40 * index as u64
}

//! What a trace format provides.

use std::io;

use stackpipe_model::{EventType, Ledger, Platform, Recording};

use crate::collector::Collector;
use crate::counts::Problem;

/// A part of a file that can be read without its neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// Which of the recording's files.
    pub file: usize,
    /// Where it starts.
    pub offset: u64,
    /// Its bytes in the file.
    pub size: u64,
}

/// What a source makes of the first pass, once it has seen all of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    /// Nothing changes.
    Stands,
    /// The same events will have other details, so those that were kept are stale.
    EventsChanged,
    /// It will leave out some of what it gave, so the pass must be repeated.
    Repeat,
}

/// One recording in some format.
pub trait Source: Send + Sync + 'static {
    /// The system that recorded it, which judges its stacks.
    fn platform(&self) -> &'static dyn Platform;

    /// The bytes of all files.
    fn size(&self) -> u64;

    /// All blocks, in file order.
    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_>;

    /// Gives the records of `block` to `out`, the same ones each time unless [`Self::review`] says
    /// otherwise. `space` is the calling thread's scratch memory.
    fn read(&self, block: Block, space: &mut [Vec<u8>; 2], out: &mut Collector) -> io::Result<()>;

    /// Compares the blocks with each other. It is called once, after all of them were read.
    fn review(&mut self) -> io::Result<Review> {
        Ok(Review::Stands)
    }

    /// The event type of each of `keys`, as given to [`Collector::push`]. `schemas` are those of
    /// [`Definitions::schemas`](crate::Definitions::schemas).
    fn event_types(&self, keys: &[Vec<u8>], schemas: &[Vec<u8>]) -> Vec<EventType>;

    /// Adds what the file's header says to `recording`, and reports `count` problems, of which
    /// `first` are the earliest. It is called after all blocks were read once.
    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()>;
}

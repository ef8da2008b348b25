//! Hands work to another thread, through a queue of bounded length.
//!
//! A [`Consumer`] takes what this thread makes, and a [`Producer`] makes what this thread takes. A
//! panic of the other thread goes on in this one, so it never looks like the end of the work.

use std::io;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

/// A thread that takes items in order, and ends with an outcome.
pub struct Consumer<'scope, T, Outcome> {
    queue: SyncSender<T>,
    thread: ScopedJoinHandle<'scope, Outcome>,
}

impl<'scope, T: Send + 'scope, Outcome: Send + 'scope> Consumer<'scope, T, Outcome> {
    /// Starts `consume` on the items to come, of which up to `queue_length` can wait.
    pub fn spawn(
        scope: &'scope Scope<'scope, '_>,
        queue_length: usize,
        consume: impl FnOnce(mpsc::IntoIter<T>) -> Outcome + Send + 'scope,
    ) -> io::Result<Self> {
        let (queue, items) = mpsc::sync_channel(queue_length);
        let thread = Builder::new().spawn_scoped(scope, || consume(items.into_iter()))?;
        Ok(Self { queue, thread })
    }

    /// Hands `item` over. This fails only if the thread has ended early, and then its outcome says
    /// why: look at that first.
    pub fn send(&self, item: T) -> io::Result<()> {
        self.queue.send(item).map_err(|_| io::Error::other("a thread has ended early"))
    }

    /// Ends the items, and waits for the outcome.
    pub fn finish(self) -> Outcome {
        drop(self.queue);
        self.thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// An iterator that runs ahead on a thread of its own. That thread stops once this is dropped.
pub struct Producer<T> {
    queue: Receiver<T>,
    /// None once it has ended.
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Producer<T> {
    /// Starts on `items`, of which up to `queue_length` can wait.
    pub fn spawn(
        queue_length: usize,
        items: impl Iterator<Item = T> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, queue) = mpsc::sync_channel(queue_length);
        let thread = Builder::new().spawn(move || {
            for item in items {
                if sender.send(item).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { queue, thread: Some(thread) })
    }
}

impl<T> Iterator for Producer<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        if let Ok(item) = self.queue.recv() {
            return Some(item);
        }
        if let Err(panic) = self.thread.take()?.join() {
            resume_unwind(panic);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_that_ends_early_stops_its_sender() {
        std::thread::scope(|scope| {
            let consumer = Consumer::spawn(scope, 1, |items| items.take(3).sum::<u32>()).unwrap();
            assert!((1..100).any(|item| consumer.send(item).is_err()));
            assert_eq!(consumer.finish(), 6);
        });
    }

    #[test]
    fn a_producer_keeps_the_order() {
        assert!(Producer::spawn(2, 0..100).unwrap().eq(0..100));
    }

    #[test]
    #[should_panic = "no third item"]
    fn a_panic_is_not_the_end_of_the_items() {
        let items = (0..5).inspect(|&item| assert!(item < 2, "no third item"));
        Producer::spawn(1, items).unwrap().for_each(drop);
    }
}

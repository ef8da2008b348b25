//! Hands work to another thread, through a queue of bounded length.
//!
//! A [`Consumer`] takes what this thread makes, and a [`Producer`] makes what this thread takes, as
//! the many threads of [`map_in_order`] do. A panic of another thread goes on in this one, so it
//! never looks like the end of the work.

use std::io;
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, PoisonError};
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

/// Calls `make` with each of `items` on all cores, and `take` with each result on this thread, in
/// the order of the items. Each thread has one `S` for all its calls, and only a few results wait.
pub fn map_in_order<T: Send, S: Default, R: Send, E: From<io::Error>>(
    items: Vec<T>,
    make: impl Fn(&mut S, T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let count = items.len();
    let workers = rayon::current_num_threads().min(count);
    if workers <= 1 {
        let mut state = S::default();
        return items.into_iter().try_for_each(|item| take(make(&mut state, item)));
    }
    // Each item has a channel for its result, and the channels queue up in the order of the items.
    let (queue, results) = mpsc::sync_channel(workers);
    let items = Mutex::new(items.into_iter());
    let next_item = || {
        let mut items = items.lock().unwrap_or_else(PoisonError::into_inner);
        let item = items.next()?;
        let (sender, receiver) = mpsc::sync_channel(1);
        queue.send(receiver).ok()?;
        Some((item, sender))
    };
    let work = || {
        let mut state = S::default();
        while let Some((item, sender)) = next_item()
            && sender.send(make(&mut state, item)).is_ok()
        {}
    };
    // They are not rayon's threads, because this one can be, and it blocks.
    std::thread::scope(|scope| {
        let results = results.into_iter().take(count);
        for _ in 0..workers {
            Builder::new().spawn_scoped(scope, work)?;
        }
        results.map_while(|result: Receiver<R>| result.recv().ok()).try_for_each(take)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(_: &mut (), item: u64) -> u64 {
        assert!(item != 500, "no such item");
        item * item
    }

    #[test]
    fn results_come_in_order_until_one_is_refused() {
        let mut taken = Vec::new();
        let outcome = map_in_order(Vec::from_iter(0..400), square, |result| {
            taken.push(result);
            if result < 10_000 { Ok(()) } else { Err(io::Error::other("enough")) }
        });
        assert_eq!(outcome.unwrap_err().to_string(), "enough");
        assert_eq!(taken, Vec::from_iter((0..=100).map(|item| item * item)));
    }

    #[test]
    #[should_panic]
    fn a_panic_is_not_the_end_of_the_results() {
        map_in_order(Vec::from_iter(0..1000), square, |_| io::Result::Ok(())).unwrap();
    }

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

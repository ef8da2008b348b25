//! Weighs time as if CPUs 0 and 1, 2 and 3, and so on were the two halves of one core.

use std::collections::VecDeque;

use stackpipe_model::{ThreadId, entry};

use crate::stats::CpuTime;
use crate::{Span, State};

/// A queue longer than this is summed by thread. That loses only its order, which does not matter
/// while the other half is in a single span.
const LONG_QUEUE: usize = 4096;

/// The time of cores. A core is idle only while both halves are.
#[derive(Debug, Default)]
pub(crate) struct Cores {
    cores: Vec<Core>,
    time: CpuTime,
    /// For each thread, the running time that went to the other half.
    shared: Vec<i64>,
}

/// The result of [`Cores`].
pub(crate) struct CoreTimes {
    /// The time of all cores.
    pub(crate) time: CpuTime,
    /// For each thread, the running time that went to the other half of a core.
    pub(crate) shared: Vec<i64>,
}

#[derive(Debug, Default)]
struct Core {
    /// The time of one half that the other has yet to account for.
    queue: VecDeque<Stretch>,
    odd_is_ahead: bool,
    /// The length of the queue after it was last summed.
    summed: usize,
}

#[derive(Clone, Copy, Debug)]
struct Stretch {
    thread: ThreadId,
    state: State,
    length: i64,
}

impl Cores {
    /// Adds the next span of `cpu`.
    pub(crate) fn add(&mut self, cpu: u16, span: &Span) {
        let core = usize::from(cpu / 2);
        let is_odd = cpu % 2 == 1;
        let mut new =
            Stretch { thread: span.thread, state: span.state, length: span.window.duration() };
        while new.length > 0 {
            let core = entry(&mut self.cores, core);
            let is_behind = core.odd_is_ahead != is_odd;
            if !is_behind || core.queue.is_empty() {
                core.enqueue(new, is_odd);
                return;
            }
            let front = &mut core.queue[0];
            let other = *front;
            let length = front.length.min(new.length);
            new.length -= length;
            front.length -= length;
            if front.length == 0 {
                core.queue.pop_front();
            }
            self.share(if is_odd { [other, new] } else { [new, other] }, length);
        }
    }

    fn share(&mut self, [even, odd]: [Stretch; 2], length: i64) {
        let state = match (even.state, odd.state) {
            (State::Running, State::Running) => {
                *entry(&mut self.shared, even.thread.index()) += length - length / 2;
                *entry(&mut self.shared, odd.thread.index()) += length / 2;
                State::Running
            }
            (State::Running, _) | (_, State::Running) => State::Running,
            (State::CpuIdle, other) | (other, _) => other,
        };
        self.time.add(state, length);
    }

    /// An odd CPU out is a core by itself.
    pub(crate) fn finish(mut self) -> CoreTimes {
        for alone in self.cores.iter().flat_map(|core| &core.queue) {
            self.time.add(alone.state, alone.length);
        }
        CoreTimes { time: self.time, shared: self.shared }
    }
}

impl Core {
    fn enqueue(&mut self, stretch: Stretch, is_odd: bool) {
        if self.queue.is_empty() {
            self.odd_is_ahead = is_odd;
            self.summed = 0;
        }
        self.queue.push_back(stretch);
        if self.queue.len() < LONG_QUEUE + 2 * self.summed {
            return;
        }
        let mut places = hashbrown::HashMap::new();
        for stretch in std::mem::take(&mut self.queue) {
            let place = *places.entry((stretch.thread, stretch.state)).or_insert(self.queue.len());
            match self.queue.get_mut(place) {
                Some(sum) => sum.length += stretch.length,
                None => self.queue.push_back(stretch),
            }
        }
        self.summed = self.queue.len();
    }
}

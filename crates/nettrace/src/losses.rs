//! Counts the events that the runtime dropped.
//!
//! Each writing thread numbers its events from 1, dropped ones included, and a sequence point says
//! how far each has come.
//!
//! ```text
//! rows 1, 2, 5, and then a sequence point that says 9: events 3, 4 and 6 to 9 were lost
//! ```

use hashbrown::HashMap;

/// What some stretch of a file shows of its writing threads.
#[derive(Debug, Default)]
pub(crate) struct Sequences {
    writers: HashMap<u64, Writer>,
    /// The events that are missing between the numbers in this stretch.
    lost: u64,
    /// It ends with a sequence point after which all threads are new ones.
    pub(crate) forgets_writers: bool,
}

#[derive(Clone, Copy, Debug)]
struct Writer {
    /// How many events it had written when the stretch first shows it.
    before: u32,
    last: u32,
}

/// How far `number` lies after `last`. Numbers wrap, and fall back for a new thread with an old id.
fn gap(last: u32, number: u32) -> u32 {
    number.wrapping_sub(last).cast_signed().max(0).cast_unsigned()
}

impl Sequences {
    /// Notes the row `number` of `writer`, and says whether events were lost before it.
    pub(crate) fn row(&mut self, writer: u64, number: u32) -> bool {
        let follows_loss = self.reached(writer, number.wrapping_sub(1));
        self.set_last(writer, number);
        follows_loss
    }

    /// Notes that `writer` has written `count` events, and says whether that shows a loss.
    pub(crate) fn reached(&mut self, writer: u64, count: u32) -> bool {
        let writer = self.writers.entry(writer).or_insert(Writer { before: count, last: count });
        let lost = gap(writer.last, count);
        writer.last = writer.last.wrapping_add(lost);
        self.lost += u64::from(lost);
        lost > 0
    }

    /// Notes that the next row of `writer` is to follow `number`.
    pub(crate) fn set_last(&mut self, writer: u64, number: u32) {
        if let Some(writer) = self.writers.get_mut(&writer) {
            writer.last = number;
        }
    }

    /// The events lost in a file that is made of `stretches`.
    pub(crate) fn lost_in<'a>(stretches: impl Iterator<Item = &'a Self>) -> u64 {
        let mut last_numbers = HashMap::new();
        let mut lost = 0;
        for stretch in stretches {
            lost += stretch.lost;
            for (&id, writer) in &stretch.writers {
                let last = last_numbers.insert(id, writer.last).unwrap_or(0);
                lost += u64::from(gap(last, writer.before));
            }
            if stretch.forgets_writers {
                last_numbers = HashMap::new();
            }
        }
        lost
    }
}

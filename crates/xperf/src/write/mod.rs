//! Writes events as dumper text.
//!
//! The text has whole microseconds, and no flag for samples in a DPC or ISR. A column that the
//! trace does not fill holds 0.

mod cells;
mod frames;
mod lives;
mod rows;
mod writer;

use std::io::Write;

use stackpipe_model::{EventBatch, Events, Result, TextId};

use self::lives::life_rows;
use self::writer::DumpWriter;

const WRITTEN_BYTES: usize = 128 << 10;

/// Writes `events`, whose frames have been named already, and returns how many there were. The
/// header must list `counters`, the names of the counters that switches read.
pub fn write(events: &mut Events, counters: &[TextId], out: &mut dyn Write) -> Result<u64> {
    let mut batch = EventBatch::default();
    let mut writer = DumpWriter::new(events);
    writer.header(events, counters);
    let mut lives = life_rows(events).into_iter().peekable();
    let mut count = 0;
    while events.read(&mut batch)? {
        for event in &batch.events {
            while let Some(life) = lives.next_if(|life| life.precedes(event.time)) {
                writer.life(&events.tables, life);
            }
            writer.event(&events.tables, event, &batch);
            count += 1;
            if writer.text.len() >= WRITTEN_BYTES {
                out.write_all(writer.text.as_bytes())?;
                writer.text.clear();
            }
        }
    }
    for life in lives {
        writer.life(&events.tables, life);
    }
    out.write_all(writer.text.as_bytes())?;
    Ok(count)
}

//! The files of one recording, as a source of records.

use std::cmp::Reverse;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use stackpipe_data::Data;
use stackpipe_model::{
    Error, EventType, Ledger, Note, NoteKind, Place, Platform, Recording, Result, file_name, units,
};
use stackpipe_trace::{Block, Clock, Collector, Problem, Review, Source};

use crate::buffer::BufferWalk;
use crate::file::EtlFile;
use crate::{copies, types};

/// A file is looked for in this many others, so that the work does not grow as the square.
const FILES_SEARCHED: usize = 16;

/// The ETL files of one recording. Give them to [`stackpipe_trace::open`].
pub struct EtlFiles {
    files: Vec<EtlFile>,
    clock: Clock,
    /// What to say of each file that was left out because another has its records.
    copies: Vec<Note>,
}

impl EtlFiles {
    /// Reads the header of each file. The names are for messages, where there are several files.
    pub fn new(files: Vec<(String, Data)>) -> Result<Self> {
        let several = files.len() > 1;
        let open = |(name, data)| EtlFile::new(if several { name } else { String::new() }, data);
        let files = files.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        let first = files.iter().min_by_key(|file| file.header.start_ticks);
        let first = first.ok_or_else(|| Error::Refused("there is no ETL file".into()))?;
        let clock = Clock::new(first.header.start_ticks, first.header.ticks_per_second)
            .ok_or_else(|| {
                Place::Whole
                    .invalid("the header gives the clock no frequency, so no time can be known")
            })?;
        let has_other_clock =
            |file: &&EtlFile| !first.header.shares_clock_with(&file.header, clock);
        if let Some(other) = files.iter().find(has_other_clock) {
            return Err(Error::Refused(format!(
                "{}: its clock is not that of the other files, so they are not one recording; \
                 give them as separate inputs",
                other.name
            )));
        }
        Ok(Self { files, clock, copies: Vec::new() })
    }

    /// Removes each file whose records are in a larger or an earlier one.
    fn remove_copies(&mut self) -> io::Result<()> {
        let records = |file: &EtlFile| -> u64 {
            file.summaries.iter().map(|buffer| u64::from(buffer.times.count)).sum()
        };
        let mut largest_first: Vec<_> = (0..self.files.len()).collect();
        largest_first.sort_by_cached_key(|&index| Reverse(records(&self.files[index])));
        let mut originals: Vec<&EtlFile> = Vec::new();
        let mut is_copy = vec![false; self.files.len()];
        for index in largest_first {
            let file = &self.files[index];
            for original in originals.iter().take(FILES_SEARCHED) {
                if copies::is_part_of(file, original, self.clock)? {
                    // A note's text holds no path.
                    let name = file_name(&original.name);
                    let text =
                        format!("left out as a duplicate, because its records are also in {name}");
                    self.copies.push(file.note(NoteKind::Inconsistent, text));
                    is_copy[index] = true;
                    break;
                }
            }
            if !is_copy[index] {
                originals.push(file);
            }
        }
        let mut is_copy = is_copy.into_iter();
        self.files.retain(|_| is_copy.next() == Some(false));
        Ok(())
    }
}

impl Source for EtlFiles {
    fn platform(&self) -> &'static dyn Platform {
        &stackpipe_windows::Windows
    }

    fn size(&self) -> u64 {
        self.files.iter().map(|file| file.data.size()).sum()
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        Box::new(self.files.iter().enumerate().flat_map(|(index, file)| {
            let mut walk = BufferWalk::new(index, &file.data, file.header.buffer_size);
            file.buffers_found.store(0, Relaxed);
            std::iter::from_fn(move || walk.next().transpose()).inspect(|_| {
                file.buffers_found.fetch_add(1, Relaxed);
            })
        }))
    }

    fn read(&self, block: Block, space: &mut [Vec<u8>; 2], out: &mut Collector) -> io::Result<()> {
        self.files[block.file].read(block, self.clock, space, out)
    }

    fn review(&mut self) -> io::Result<Review> {
        let mut review = Review::Stands;
        for file in &mut self.files {
            let assumed_codes = file.state_codes.clone();
            file.examine(self.clock);
            if file.state_codes != assumed_codes {
                review = Review::EventsChanged;
            }
        }
        self.remove_copies()?;
        let has_verdicts = self.files.iter().any(|file| !file.findings.verdicts.is_empty());
        if has_verdicts || !self.copies.is_empty() {
            self.files.iter_mut().for_each(EtlFile::forget_observations);
            review = Review::Repeat;
        }
        Ok(review)
    }

    fn event_types(&self, keys: &[Vec<u8>], schemas: &[Vec<u8>]) -> Vec<EventType> {
        types::describe(keys, schemas)
    }

    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()> {
        let earliest = self.files.iter().map(|file| file.header.start_ticks).min();
        for file in &self.files {
            let header = &file.header;
            recording.cpus = recording.cpus.max(file.findings.true_cpus.unwrap_or(header.cpus));
            recording.lost_events += u64::from(header.lost_events);
            recording.lost_buffers += u64::from(header.lost_buffers);
            recording.never_closed |= !header.is_closed;
            if Some(header.start_ticks) == earliest {
                recording.os_version.clone_from(&header.os_version);
                let start = self.clock.time(header.start_ticks);
                recording.start_unix_ns = header.start_unix_ns.map(|it| it.saturating_sub(start));
                recording.utc_offset_minutes = header.utc_offset_minutes;
            }
            file.report(ledger);
        }
        ledger.warnings.extend(self.copies.iter().cloned());
        recording.damaged_buffers = count;
        for Problem { file, offset, cause } in first {
            let text = format!("{}{cause}", Place::Offset(*offset));
            ledger.unread.insert(self.files[*file].note(NoteKind::Damage, text));
        }
        if count > first.len() as u64 {
            ledger.unread(format!("{} buffers in all are damaged", units::count(count)));
        }
        Ok(())
    }
}

//! Opens a file of hardware counters.

use stackpipe_counters::{CounterFile, FileRow};
use stackpipe_data::Producer;
use stackpipe_formats::counters::{COUNTERS, CounterReader};
use stackpipe_model::{Error, Ledger, Result};

use crate::container::unpack;
use crate::{Input, Pipeline};

/// Rows are handed to the analysis once they hold this many cores together.
const BATCH_CORES: usize = 1024;
const BATCHES_AHEAD: usize = 2;

impl Pipeline {
    /// The rows of a file from Intel PCM or Harvester, which another thread reads a little ahead.
    pub fn counter_file(&self, input: &Input) -> Result<CounterFile> {
        let name = input.name();
        let open = || {
            let bytes = unpack(input.bytes()?)?.files.remove(0).1;
            CounterReader::open(bytes.into_reader(&self.progress), self.encoding)
        };
        let reader = open().map_err(|error| error.of_input(&name))?;
        let cpus = reader.cpus();
        let is_dated = reader.is_dated();
        let batches = RowBatches {
            reader,
            batch_rows: BATCH_CORES.div_ceil(cpus.len().max(1)),
            ledger: Ledger::default(),
            has_ended: false,
        };
        let mut items = Producer::spawn(BATCHES_AHEAD, batches)?.flatten();
        let read = Box::new(move |ledger: &mut Ledger| match items.next() {
            Some(FileItem::Row(row)) => Ok(Some(row)),
            Some(FileItem::End(own)) => {
                ledger.unread.extend(own.unread.into_iter().map(|it| it.of_input(&name)));
                ledger.warnings.extend(own.warnings.into_iter().map(|it| it.of_input(&name)));
                Ok(None)
            }
            Some(FileItem::Failure(error)) => Err(error.of_input(&name)),
            None => Ok(None),
        });
        Ok(CounterFile { name: input.name(), counters: &COUNTERS, cpus, is_dated, read })
    }
}

enum FileItem {
    Row(FileRow),
    End(Box<Ledger>),
    Failure(Error),
}

/// The rows of a file and then its end, several at a time, since each hand-over has a cost.
struct RowBatches {
    reader: CounterReader,
    batch_rows: usize,
    ledger: Ledger,
    has_ended: bool,
}

impl Iterator for RowBatches {
    type Item = Vec<FileItem>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let mut batch = Vec::new();
        while !self.has_ended && batch.len() < self.batch_rows {
            let item = match self.reader.read(&mut self.ledger) {
                Ok(Some(row)) => FileItem::Row(FileRow {
                    window: row.window,
                    values: row.cores.into_flattened(),
                }),
                Ok(None) => FileItem::End(Box::new(std::mem::take(&mut self.ledger))),
                Err(error) => FileItem::Failure(error),
            };
            self.has_ended = !matches!(item, FileItem::Row(_));
            batch.push(item);
        }
        Some(batch)
    }
}

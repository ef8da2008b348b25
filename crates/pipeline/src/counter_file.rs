//! Opens a file of hardware counters.

use std::sync::mpsc::{SyncSender, sync_channel};

use stackpipe_counters::CounterFile;
use stackpipe_formats::counters::{COUNTERS, CounterReader, Row};
use stackpipe_model::{Ledger, Result};

use crate::container::unpack;
use crate::{Input, Pipeline};

/// Rows are handed to the analysis once they hold this many cores together.
const BATCH_CORES: usize = 1024;

impl Pipeline {
    /// The rows of a file from Intel PCM or Harvester, which another thread reads a little ahead.
    pub fn counter_file(&self, input: &Input) -> Result<CounterFile> {
        let name = input.name();
        let open = || {
            let bytes = unpack(input.bytes()?)?.files.remove(0).1;
            CounterReader::open(bytes.into_reader(&self.progress), self.encoding)
        };
        let reader = open().map_err(|error| error.of_input(&name))?;
        let (cpus, is_dated) = (reader.cpus(), reader.is_dated());
        let (sender, batches) = sync_channel(2);
        std::thread::Builder::new().spawn(move || read_ahead(reader, &sender))?;
        let mut steps = batches.into_iter().flatten();
        let read = Box::new(move |ledger: &mut Ledger| match steps.next() {
            Some(Step::Row(row)) => Ok(Some((row.window, row.cores.into_flattened()))),
            Some(Step::End(end)) => {
                let own = end.map_err(|error| error.of_input(&name))?;
                ledger.unread.extend(own.unread.into_iter().map(|it| it.of_input(&name)));
                ledger.warnings.extend(own.warnings.into_iter().map(|it| it.of_input(&name)));
                Ok(None)
            }
            None => Ok(None),
        });
        Ok(CounterFile { name: input.name(), counters: &COUNTERS, cpus, is_dated, read })
    }
}

enum Step {
    Row(Row),
    End(Result<Box<Ledger>>),
}

/// It stops early if the receiver is dropped.
fn read_ahead(mut reader: CounterReader, sender: &SyncSender<Vec<Step>>) {
    let batch_rows = BATCH_CORES.div_ceil(reader.cpus().len().max(1));
    let (mut batch, mut ledger) = (Vec::new(), Box::default());
    let end = loop {
        match reader.read(&mut ledger) {
            Ok(Some(row)) => batch.push(Step::Row(row)),
            end => break end.map(|_| ledger),
        }
        if batch.len() == batch_rows && sender.send(std::mem::take(&mut batch)).is_err() {
            return;
        }
    };
    batch.push(Step::End(end));
    sender.send(batch).ok();
}

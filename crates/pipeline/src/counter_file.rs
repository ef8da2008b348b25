//! Opens a file of hardware counters.

use stackpipe_analysis::counters::CounterFile;
use stackpipe_formats::counters::{COUNTERS, CounterReader};
use stackpipe_model::{Ledger, Result};

use crate::bytes::Bytes;
use crate::container::unpack;
use crate::{Input, Pipeline};

impl Pipeline {
    /// The rows of a file from Intel PCM or Harvester, which are read as they are asked for.
    pub fn counter_file(&self, input: &Input) -> Result<CounterFile> {
        let name = input.name();
        let open = || {
            let bytes = unpack(Bytes::open(&input.path)?)?.files.remove(0).1;
            CounterReader::open(bytes.into_reader(&self.progress), self.encoding)
        };
        let mut reader = open().map_err(|error| error.of_input(&name))?;
        let (cpus, is_dated) = (reader.cpus(), reader.is_dated());
        let read = Box::new(move |ledger: &mut Ledger| {
            let mut own = Ledger::default();
            let row = reader.read(&mut own).map_err(|error| error.of_input(&name))?;
            own.unread.iter().for_each(|what| ledger.unread(format!("{name}: {what}")));
            own.warnings.iter().for_each(|what| ledger.warn(format!("{name}: {what}")));
            Ok(row.map(|row| (row.window, row.cores.into_flattened())))
        });
        Ok(CounterFile { name: input.name(), counters: &COUNTERS, cpus, is_dated, read })
    }
}

//! Opens ETL files and xperf text as events.

use std::path::Path;

use stackpipe_etl::EtlFiles;
use stackpipe_formats::{ReadOptions, text};
use stackpipe_model::{Events, Ledger, Needs, Result};
use stackpipe_trace::{Progress, Source};
use stackpipe_xperf::Dump;

use crate::bytes::Bytes;
use crate::container::{NO_HEADER, Unpacked, unpack};
use crate::detect::decoded_start;
use crate::{Input, Namer, input};

pub(crate) fn open_dump(
    mut bytes: Bytes,
    options: &ReadOptions,
    needs: Needs,
    progress: &Progress,
) -> Result<Events<'static>> {
    // A dump is read twice, so text that decoding changes is decoded once, into a copy.
    let head = bytes.head()?;
    if options.encoding.is_some() || !head.starts_with(&decoded_start(head, options)?) {
        bytes = Bytes::from_reader(text::decode(bytes.into_reader(progress), options.encoding))?;
    }
    let mut ledger = Ledger::default();
    let dump = Dump::new(bytes.into_data(|what| ledger.unread(what))?)?;
    open(dump, ledger, needs, progress)
}

/// Opens `first`, which is what `input` holds, with the other files of its recording.
pub(crate) fn open_etl(
    input: &Input,
    first: Unpacked,
    needs: Needs,
    namer: &mut Namer,
    progress: &Progress,
) -> Result<Events<'static>> {
    let (mut files, mut ledger) = (Vec::new(), Ledger::default());
    let mut damaged_files = 0;
    let mut add = |path: &Path, Unpacked { files: members, zip, damaged }| {
        for name in damaged {
            ledger.unread(format!("{name} in the zip {NO_HEADER}, and was left out"));
            damaged_files += 1;
        }
        namer.add_trace(path, zip);
        members.into_iter().try_for_each(|(name, bytes): (String, Bytes)| {
            let name = if name.is_empty() { input::name(path) } else { name };
            bytes.into_data(|what| ledger.unread(what)).map(|data| files.push((name, data)))
        })
    };
    add(&input.path, first)?;
    for path in &input.with {
        let added = Bytes::open(path).and_then(unpack).and_then(|unpacked| add(path, unpacked));
        added.map_err(|error| error.of_input(input::name(path)))?;
    }
    let mut events = open(EtlFiles::new(files)?, ledger, needs, progress)?;
    // Of each such file, at least the first buffer is damaged.
    events.recording.damaged_buffers += damaged_files;
    Ok(events)
}

fn open(
    source: impl Source,
    ledger: Ledger,
    needs: Needs,
    progress: &Progress,
) -> Result<Events<'static>> {
    let mut events = stackpipe_trace::open(source, needs, progress)?;
    events.ledger.merge(ledger);
    Ok(events)
}

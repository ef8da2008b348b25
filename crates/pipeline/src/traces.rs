//! Opens the formats that hold events.

use std::io::{BufReader, Read};

use stackpipe_data::Data;
use stackpipe_etl::EtlFiles;
use stackpipe_formats::ReadOptions;
use stackpipe_model::{Error, Events, Ledger, Needs, Result, file_name};
use stackpipe_nettrace::Nettrace;
use stackpipe_stream::{Segment, StreamReader};
use stackpipe_trace::{Progress, Source};
use stackpipe_xperf::Dump;

use crate::bytes::Bytes;
use crate::container::{NO_HEADER, Unpacked, unpack};
use crate::{Input, Namer};

/// The recordings or profiles in one input. Most inputs hold one.
pub(crate) type Segments = Box<dyn Iterator<Item = Result<Segment<'static>>>>;

/// A format that holds events.
#[derive(Debug)]
pub struct TraceFormat {
    /// What users call it.
    pub name: &'static str,
    pub(crate) recognises: fn(&mut Bytes, &ReadOptions) -> Result<bool>,
    pub(crate) open: fn(Unpacked, Opening) -> Result<Segments>,
}

/// What is known of an input that is being opened.
pub(crate) struct Opening<'a, 'b> {
    pub(crate) input: &'a Input,
    pub(crate) options: &'a ReadOptions,
    pub(crate) needs: Needs,
    pub(crate) progress: &'a Progress,
    pub(crate) namer: &'a mut Namer<'b>,
}

pub(crate) const ETL: TraceFormat = TraceFormat {
    name: "etl",
    recognises: |bytes, _| Ok(stackpipe_etl::is_etl(bytes.magic())),
    open: open_etl,
};

pub(crate) const NETTRACE: TraceFormat = TraceFormat {
    name: "nettrace",
    recognises: |bytes, _| Ok(stackpipe_nettrace::is_nettrace(bytes.magic())),
    open: open_nettrace,
};

pub(crate) const XPERF: TraceFormat = TraceFormat {
    name: "xperf-csv",
    recognises: |bytes, options| {
        Ok(stackpipe_xperf::is_dump(&decoded_start(bytes.head()?, options)?))
    },
    open: open_dump,
};

pub(crate) const STREAM: TraceFormat = TraceFormat {
    name: "stream",
    recognises: |bytes, _| Ok(stackpipe_stream::is_stream(bytes.magic())),
    open: open_stream,
};

impl Opening<'_, '_> {
    /// The one file of a format that cannot be joined with others.
    pub(crate) fn only_file(&self, mut unpacked: Unpacked) -> Result<Bytes> {
        if !self.input.with.is_empty() || unpacked.files.len() > 1 {
            return Err(Error::Refused("only ETL files can be joined into one recording".into()));
        }
        Ok(unpacked.files.remove(0).1)
    }

    /// The only segment of the input. It gets the input's name, as does what could not be read.
    pub(crate) fn only_segment(&self, mut segment: Segment<'static>) -> Segments {
        let (name, ledger) = match &mut segment {
            Segment::Events(events) => (&mut events.recording.input, &mut events.ledger),
            Segment::Samples(samples) => (&mut samples.schema.origin.input, &mut samples.ledger),
        };
        if !self.input.is_stdin() {
            *name = file_name(&self.input.name()).into();
        }
        let unread = std::mem::take(&mut ledger.unread).into_iter();
        ledger.unread.extend(unread.map(|note| note.of_input(self.input.name())));
        Box::new(std::iter::once(Ok(segment)))
    }

    fn events(&self, source: impl Source, ledger: Ledger) -> Result<Events<'static>> {
        let mut events = stackpipe_trace::open(source, self.needs, self.progress)?;
        events.ledger.merge(ledger);
        Ok(events)
    }
}

fn open_stream(unpacked: Unpacked, opening: Opening) -> Result<Segments> {
    let bytes = opening.only_file(unpacked)?;
    if bytes.magic().is_empty() {
        return Err(Error::Refused("it is empty; the tool that wrote it failed".into()));
    }
    let reader = StreamReader::new(BufReader::new(bytes.into_reader(opening.progress)));
    Ok(Box::new(reader.segments(opening.needs)))
}

fn open_nettrace(unpacked: Unpacked, opening: Opening) -> Result<Segments> {
    let mut ledger = Ledger::default();
    let file = Nettrace::new(opening.only_file(unpacked)?.into_data(&mut ledger)?)?;
    Ok(opening.only_segment(Segment::Events(opening.events(file, ledger)?)))
}

fn open_dump(unpacked: Unpacked, opening: Opening) -> Result<Segments> {
    let mut bytes = opening.only_file(unpacked)?;
    let encoding = opening.options.encoding;
    // A dump is read twice, so text that decoding changes is decoded once, into a copy.
    let head = bytes.head()?;
    if encoding.is_some() || !head.starts_with(&decoded_start(head, opening.options)?) {
        bytes = Bytes::from_reader(stackpipe_text::decode(
            bytes.into_reader(opening.progress),
            encoding,
        ))?;
    }
    let mut ledger = Ledger::default();
    let dump = Dump::new(bytes.into_data(&mut ledger)?)?;
    Ok(opening.only_segment(Segment::Events(opening.events(dump, ledger)?)))
}

/// The first lines of `head` in UTF-8.
fn decoded_start(head: &[u8], options: &ReadOptions) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    stackpipe_text::decode(head, options.encoding).take(16 << 10).read_to_end(&mut start)?;
    Ok(start)
}

/// Opens `first` with the other files of its recording.
fn open_etl(first: Unpacked, opening: Opening) -> Result<Segments> {
    let mut members = Members::default();
    members.add(opening.input, first, opening.namer)?;
    for other in opening.input.with.iter().map(Input::new) {
        let unpacked = other.bytes().and_then(unpack);
        let added = unpacked.and_then(|unpacked| members.add(&other, unpacked, opening.namer));
        added.map_err(|error| error.of_input(other.name()))?;
    }
    let mut events = opening.events(EtlFiles::new(members.files)?, members.ledger)?;
    // Of each such file, at least the first buffer is damaged.
    events.recording.damaged_buffers += members.damaged;
    Ok(opening.only_segment(Segment::Events(events)))
}

/// The ETL files of one recording.
#[derive(Default)]
struct Members {
    /// Each with its name.
    files: Vec<(String, Data)>,
    /// How many more have no header.
    damaged: u64,
    ledger: Ledger,
}

impl Members {
    fn add(&mut self, input: &Input, unpacked: Unpacked, namer: &mut Namer) -> Result<()> {
        let container = if unpacked.zip.is_some() { "zip" } else { ".diagsession" };
        for name in unpacked.damaged {
            self.ledger.unread(format!("{name} in the {container} {NO_HEADER}, and was left out"));
            self.damaged += 1;
        }
        namer.add_trace(input, unpacked.zip);
        for (name, bytes) in unpacked.files {
            // Notes name the files of a recording, and a note shows no folder.
            let name = if name.is_empty() { file_name(&input.name()).into() } else { name };
            self.files.push((name, bytes.into_data(&mut self.ledger)?));
        }
        Ok(())
    }
}

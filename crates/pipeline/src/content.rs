//! Tells what a file holds, before it is replaced.

use std::io::{BufReader, Cursor};
use std::path::Path;

use stackpipe_formats::ReadOptions;
use stackpipe_formats::counters::CounterReader;
use stackpipe_model::{Needs, Result};
use stackpipe_stream::{Segment, StreamReader};

use crate::InputFormat;
use crate::bytes::Bytes;
use crate::container::unpack;
use crate::traces::STREAM;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A trace in the format of this name. It cannot be recorded again.
    Trace(&'static str),
    /// A profile, or any other text.
    Output,
    /// Something that no tool here writes, such as a PDB, an archive or a file of counters.
    Foreign,
}

impl Content {
    /// What the file at `path` holds, packed or not.
    pub fn of(path: &Path) -> Result<Self> {
        let mut bytes = Bytes::open(path)?;
        let unknown = if is_text(bytes.head()?) { Self::Output } else { Self::Foreign };
        let Ok(mut unpacked) = unpack(bytes) else { return Ok(unknown) };
        let mut bytes = unpacked.files.remove(0).1;
        if bytes.head().is_ok_and(is_counter_file) {
            return Ok(Self::Foreign);
        }
        if unpacked.zip.is_none() && bytes.head().is_ok_and(stackpipe_formats::is_only_written) {
            return Ok(Self::Output);
        }
        Ok(match InputFormat::detect(&mut bytes, &ReadOptions::default()) {
            Ok(InputFormat::Trace(format)) if format.name != STREAM.name => {
                Self::Trace(format.name)
            }
            _ if unpacked.zip.is_some() => Self::Foreign,
            Ok(InputFormat::Trace(stream)) if has_events(bytes) => Self::Trace(stream.name),
            Ok(_) => Self::Output,
            Err(_) => unknown,
        })
    }
}

/// UTF-16 counts, since PowerShell saves redirected output in it.
fn is_text(head: &[u8]) -> bool {
    head.starts_with(&[0xFF, 0xFE]) || !head.contains(&0)
}

/// PCM and Harvester write text, but it is a recording all the same.
fn is_counter_file(head: &[u8]) -> bool {
    CounterReader::open(Cursor::new(head.to_vec()), None).is_ok()
}

fn has_events(stream: Bytes) -> bool {
    let stream = StreamReader::new(BufReader::new(stream.into_reader(&Default::default())));
    matches!(stream.segments(Needs::default()).next(), Some(Ok(Segment::Events(_))))
}

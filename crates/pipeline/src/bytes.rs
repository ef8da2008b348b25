//! The bytes of an input, whose start can be looked at before it is read.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use stackpipe_model::{Error, Result};
use stackpipe_trace::{Data, Progress};

use crate::input::is_stdin;

/// What formats are told apart by.
const HEAD_BYTES: u64 = 1 << 20;
/// Enough to tell the binary formats, without waiting for more from a pipe.
const MAGIC_BYTES: u64 = 80;
/// A pipe or compressed file that must be read twice goes to a temporary file beyond this size.
const IN_MEMORY_BYTES: u64 = 32 << 20;

pub(crate) struct Bytes {
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    /// All of the bytes, if they can be read at any offset.
    data: Option<Data>,
}

impl Bytes {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if is_stdin(path) {
            return Self::from_reader(io::stdin());
        }
        if path.is_dir() {
            return Err(Error::Refused("this is a folder; name the files in it".into()));
        }
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            Self::from_data(Data::from_file(file)?)
        } else {
            Self::from_reader(file)
        }
    }

    pub(crate) fn from_data(data: Data) -> Result<Self> {
        Ok(Self { data: Some(data.clone()), ..Self::from_reader(data.reader())? })
    }

    pub(crate) fn from_reader(reader: impl Read + Send + 'static) -> Result<Self> {
        let mut bytes = Self { head: Vec::new(), rest: Box::new(reader), data: None };
        bytes.rest.by_ref().take(MAGIC_BYTES).read_to_end(&mut bytes.head)?;
        Ok(bytes)
    }

    /// The first few bytes.
    pub(crate) fn magic(&self) -> &[u8] {
        &self.head
    }

    /// The first megabyte.
    pub(crate) fn head(&mut self) -> Result<&[u8]> {
        self.rest.by_ref().take(HEAD_BYTES - self.head.len() as u64).read_to_end(&mut self.head)?;
        Ok(&self.head)
    }

    /// All bytes from the start.
    pub(crate) fn into_reader(self, progress: &Progress) -> impl Read + Send + use<> {
        progress.expect(self.data.map_or(0, |data| data.size()));
        Counted { reader: io::Cursor::new(self.head).chain(self.rest), progress: progress.clone() }
    }

    /// All bytes, for reading at any offset. If compressed data turns out to be cut or damaged, what
    /// came before is kept, and `unread` is told.
    pub(crate) fn into_data(self, mut unread: impl FnMut(String)) -> Result<Data> {
        let Self { head: mut bytes, mut rest, data } = self;
        if let Some(data) = data {
            return Ok(data);
        }
        let mut spooled = None;
        loop {
            let limit = if spooled.is_none() { IN_MEMORY_BYTES } else { HEAD_BYTES };
            let is_last = match rest.by_ref().take(limit).read_to_end(&mut bytes) {
                Ok(size) => (size as u64) < limit,
                Err(error) if is_damage(&error) => {
                    unread(format!(
                        "the compressed data is cut or damaged ({error}); what came before was read"
                    ));
                    true
                }
                Err(error) => return Err(error.into()),
            };
            let mut file = match spooled.take() {
                None if is_last => return Ok(bytes.into()),
                None => tempfile::tempfile().map_err(cannot_spool)?,
                Some(file) => file,
            };
            file.write_all(&bytes).map_err(cannot_spool)?;
            bytes.clear();
            bytes.shrink_to(2 * HEAD_BYTES as usize);
            if is_last {
                return Ok(Data::from_file(file)?);
            }
            spooled = Some(file);
        }
    }
}

fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

fn cannot_spool(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    Error::Refused(format!(
        "cannot copy it to a temporary file in {} ({error}); make room, set TMPDIR (TMP on Windows), or give the unpacked file",
        folder.display()
    ))
}

struct Counted<R> {
    reader: R,
    progress: Progress,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        self.reader.read(space).inspect(|&size| self.progress.advance(size as u64))
    }
}

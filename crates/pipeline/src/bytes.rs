//! The bytes of an input, whose start can be looked at before it is read.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use stackpipe_data::Data;
use stackpipe_model::{Error, Ledger, Result};
use stackpipe_text::is_damaged_packing;
use stackpipe_trace::Progress;

/// What formats are told apart by.
const HEAD_BYTES: u64 = 1 << 20;
/// Enough to tell the binary formats, without waiting for more from a pipe.
pub(crate) const MAGIC_BYTES: u64 = 80;

pub(crate) struct Bytes {
    head: Vec<u8>,
    rest: UpToDamage<Box<dyn Read + Send>>,
    /// All of the bytes, if they can be read at any offset.
    data: Option<Data>,
}

impl Bytes {
    pub(crate) fn open(path: &Path) -> Result<Self> {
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
        let rest = UpToDamage { reader: Box::new(reader) as Box<dyn Read + Send>, damage: None };
        let mut bytes = Self { head: Vec::new(), rest, data: None };
        bytes.rest.by_ref().take(MAGIC_BYTES).read_to_end(&mut bytes.head)?;
        if let Some(damage) = &bytes.rest.damage
            && bytes.head.is_empty()
        {
            return Err(described(damage).into());
        }
        Ok(bytes)
    }

    /// What a `reader` that cannot be kept gives, and then its damage, if any.
    pub(crate) fn copy_of(reader: impl Read) -> Result<Self> {
        let mut intact = UpToDamage { reader, damage: None };
        let data = Data::spool(&mut intact)?;
        match intact.damage {
            None => Self::from_data(data),
            Some(damage) => Self::from_reader(data.reader().chain(Failing(damage))),
        }
    }

    /// The first few bytes.
    pub(crate) fn magic(&self) -> &[u8] {
        &self.head
    }

    /// The first megabyte.
    pub(crate) fn head(&mut self) -> Result<&[u8]> {
        let missing = HEAD_BYTES - self.head.len() as u64;
        self.head.reserve_exact(missing as usize);
        self.rest.by_ref().take(missing).read_to_end(&mut self.head)?;
        Ok(&self.head)
    }

    /// All bytes from the start, and then the error if compressed data is cut or damaged.
    pub(crate) fn into_reader(self, progress: &Progress) -> impl Read + Send + use<> {
        progress.expect(self.data.map_or(0, |data| data.size()));
        Counted {
            reader: io::Cursor::new(self.head).chain(ThenDamage(self.rest)),
            progress: progress.clone(),
        }
    }

    /// All bytes, for reading at any offset. If compressed data turns out to be cut or damaged,
    /// what came before is kept, and `ledger` is told.
    pub(crate) fn into_data(self, ledger: &mut Ledger) -> Result<Data> {
        if let Some(data) = self.data {
            return Ok(data);
        }
        let mut intact = self.rest;
        let data = Data::spool(self.head.chain(&mut intact))?;
        if let Some(error) = intact.damage {
            ledger.unread(format!("{}; what came before was read", described(&error)));
        }
        Ok(data)
    }
}

fn described(damage: &io::Error) -> io::Error {
    io::Error::new(damage.kind(), format!("the compressed data is cut or damaged ({damage})"))
}

/// Ends where its reader meets damage.
struct UpToDamage<R> {
    reader: R,
    damage: Option<io::Error>,
}

impl<R: Read> Read for UpToDamage<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        if self.damage.is_some() {
            return Ok(0);
        }
        match self.reader.read(space) {
            Err(error) if is_damaged_packing(&error) => {
                self.damage = Some(error);
                Ok(0)
            }
            read => read,
        }
    }
}

/// Fails where its reader has ended at damage.
struct ThenDamage<R>(UpToDamage<R>);

impl<R: Read> Read for ThenDamage<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let size = self.0.read(space)?;
        match &self.0.damage {
            Some(damage) => Err(described(damage)),
            None => Ok(size),
        }
    }
}

/// Fails on every read.
pub(crate) struct Failing(pub(crate) io::Error);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

struct Counted<R> {
    reader: R,
    progress: Progress,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let size = self.reader.read(space)?;
        self.progress.advance(size as u64);
        Ok(size)
    }
}

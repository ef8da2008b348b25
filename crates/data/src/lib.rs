//! The bytes of a trace or a symbol file, wherever they came from, and the threads that work ahead
//! of or behind their reader.

mod threads;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use positioned_io::{ReadAt, Size, SizeCursor};
use tempfile::{SpooledData, SpooledTempFile};
pub use threads::{Consumer, Producer, map_in_order};

/// What comes through a reader goes to a temporary file beyond this size.
const IN_MEMORY_BYTES: usize = 32 << 20;
const COPIED_BYTES: u64 = 256 << 10;

/// Bytes that several threads can read at any offset. A file is not mapped: positioned reads are
/// faster here, and keep it out of resident memory.
#[derive(Clone)]
pub struct Data {
    bytes: Arc<dyn ReadAt + Send + Sync>,
    size: u64,
}

impl Data {
    /// The content of the regular file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::from_file(File::open(path)?)
    }

    /// The content of a regular file.
    pub fn from_file(file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        // Windows would map a plain file for each read. On Linux, this wrapper turns off reading
        // ahead.
        #[cfg(windows)]
        let file = positioned_io::RandomAccessFile::try_new(file)?;
        Ok(Self { size, bytes: Arc::new(file) })
    }

    /// A copy of all that `reader` gives.
    pub fn spool(mut reader: impl Read) -> io::Result<Self> {
        let mut spool = SpooledTempFile::new(IN_MEMORY_BYTES);
        let mut part = Vec::new();
        while reader.by_ref().take(COPIED_BYTES).read_to_end(&mut part)? > 0 {
            spool.write_all(&part).map_err(cannot_spool)?;
            part.clear();
        }
        match spool.into_inner() {
            SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Self::from_file(file),
        }
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A reader that starts at the first byte.
    pub fn reader(&self) -> SizeCursor<Self> {
        SizeCursor::new(self.clone())
    }

    /// Up to `size` bytes from `offset`; fewer only at the end. They are put in `space`, which only
    /// grows so that it need not be cleared again.
    pub fn read<'a>(
        &self,
        offset: u64,
        size: usize,
        space: &'a mut Vec<u8>,
    ) -> io::Result<&'a [u8]> {
        let size = self.size.saturating_sub(offset).min(size as u64) as usize;
        space.resize(space.len().max(size), 0);
        self.bytes.read_exact_at(offset, &mut space[..size])?;
        Ok(&space[..size])
    }

    /// The first `count` bytes, or all if there are fewer; none if they cannot be read.
    pub fn head(&self, count: u64) -> Vec<u8> {
        let mut head = vec![0; count.min(self.size) as usize];
        self.read_exact_at(0, &mut head).map_or(Vec::new(), |()| head)
    }
}

fn cannot_spool(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot copy it to a temporary file in {} ({error}); make room, set TMPDIR (TMP on \
         Windows), or give the unpacked file",
        std::env::temp_dir().display()
    ))
}

impl From<Vec<u8>> for Data {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, bytes: Arc::new(bytes) }
    }
}

impl Size for Data {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.size))
    }
}

impl ReadAt for Data {
    fn read_at(&self, offset: u64, space: &mut [u8]) -> io::Result<usize> {
        self.bytes.read_at(offset, space)
    }
}

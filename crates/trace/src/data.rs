//! The bytes of an input, and how far the work on them has come.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use positioned_io::{RandomAccessFile, ReadAt, Size, SizeCursor};

/// Bytes that several threads can read at any offset. A file is not mapped: positioned reads are
/// faster here, and keep it out of resident memory.
#[derive(Clone)]
pub struct Data {
    bytes: Arc<dyn ReadAt + Send + Sync>,
    size: u64,
}

impl Data {
    /// The content of a regular file.
    pub fn from_file(file: File) -> io::Result<Self> {
        Ok(Self { size: file.metadata()?.len(), bytes: Arc::new(RandomAccessFile::try_new(file)?) })
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A reader that starts at the first byte.
    pub fn reader(&self) -> impl Read + Seek + Send + use<> {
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

/// Bytes to read and bytes read, shared between the readers and whoever shows them.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    /// Announces more work.
    pub fn expect(&self, bytes: u64) {
        self.0[1].fetch_add(bytes, Relaxed);
    }

    /// Notes finished work.
    pub fn advance(&self, bytes: u64) {
        self.0[0].fetch_add(bytes, Relaxed);
    }

    /// The work done and the work announced.
    pub fn state(&self) -> [u64; 2] {
        [self.0[0].load(Relaxed), self.0[1].load(Relaxed)]
    }
}

//! The bytes of a file, wherever they came from.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use positioned_io::{RandomAccessFile, ReadAt, Size, SizeCursor};
use stackpipe_model::limits;
use tempfile::{SpooledData, SpooledTempFile};

/// More than this goes to a temporary file.
const MEMORY_BYTES: usize = 32 << 20;

/// Bytes that several threads can read at any position.
#[derive(Clone)]
pub struct Content {
    bytes: Arc<dyn ReadAt + Send + Sync>,
    len: u64,
}

impl Content {
    /// The first `len` of `bytes`.
    pub fn new(bytes: impl ReadAt + Send + Sync + 'static, len: u64) -> Self {
        Self { bytes: Arc::new(bytes), len }
    }

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Self::of_file(File::open(path)?)
    }

    fn of_file(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::new(RandomAccessFile::try_new(file)?, len))
    }

    /// All of `reader`, unless that is more than `limit` bytes.
    pub(crate) fn spool(reader: impl Read, limit: u64) -> io::Result<Self> {
        let mut spool = io::BufWriter::with_capacity(1 << 16, SpooledTempFile::new(MEMORY_BYTES));
        let len = io::copy(&mut reader.take(limit.saturating_add(1)), &mut spool)?;
        if len > limit {
            let cause = format!("it has more than the limit of {limit} bytes");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        match spool.into_inner()?.into_inner() {
            SpooledData::InMemory(cursor) => Ok(Self::new(cursor.into_inner(), len)),
            SpooledData::OnDisk(file) => Self::of_file(file),
        }
    }

    /// The file inside, if this is a cabinet such as `app.pd_`; otherwise itself.
    pub(crate) fn expanded(self) -> io::Result<Self> {
        if self.head(4) != b"MSCF" {
            return Ok(self);
        }
        let mut cabinet = cab::Cabinet::new(io::BufReader::new(self.reader()))?;
        let first = cabinet.folder_entries().flat_map(|folder| folder.file_entries()).next();
        let name = first.ok_or(io::Error::other("the cabinet is empty"))?.name().to_owned();
        Self::spool(cabinet.read_file(&name)?, limits::expanded_bytes(self.len))
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// The first `count` bytes, or as many as can be read.
    pub(crate) fn head(&self, count: u64) -> Vec<u8> {
        let mut head = vec![0; count.min(self.len) as usize];
        self.read_exact_at(0, &mut head).map_or(Vec::new(), |()| head)
    }

    pub(crate) fn read_exact_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.bytes.read_exact_at(position, buffer)
    }

    pub(crate) fn reader(&self) -> impl Read + Seek + use<> {
        SizeCursor::new(self.clone())
    }
}

impl ReadAt for Content {
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read_at(position, buffer)
    }
}

impl Size for Content {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.len))
    }
}

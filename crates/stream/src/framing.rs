//! The magic, and the size and checksum around each chunk.

use std::io::{Read, Write};

use prost::Message;
use prost::bytes::{Buf, Bytes, BytesMut};
use stackpipe_model::{Error, Place, Result};

use crate::generated::Chunk;
use crate::generated::chunk::Body;

/// The high byte and both kinds of line end show whether a pipe has treated the stream as text.
const MAGIC: [u8; 8] = *b"\x89STK\r\n\x1a\n";
/// The newest version. A segment gets the oldest one whose readers cannot misread it.
const VERSION: u32 = 2;
/// The magic and the version.
const SEGMENT_START_BYTES: usize = MAGIC.len() + 4;
/// The size and the checksum.
const CHUNK_START_BYTES: usize = 8;
/// The most in one chunk. One of empty entries takes fifty times that once decoded.
const CHUNK_BYTES: usize = 16 << 20;
const CUT: &str = "the stream ends early: the tool that wrote it failed, or the file is cut";

/// Whether an input that starts with `head` is a stream, or the start of one.
pub fn is_stream(head: &[u8]) -> bool {
    !head.is_empty() && MAGIC.starts_with(&head[..head.len().min(MAGIC.len())])
}

/// Whether it was a stream before something, such as an old PowerShell, treated it as text.
pub fn is_reencoded_stream(head: &[u8]) -> bool {
    let is_kept = |byte: &u8| *byte == 0x1A || byte.is_ascii_alphanumeric();
    let kept: Vec<u8> = head.iter().take(32).copied().filter(is_kept).collect();
    !is_stream(head) && kept.windows(4).take(2).any(|bytes| bytes == b"STK\x1a")
}

pub(crate) struct ChunkWriter<W> {
    out: W,
    frame: Vec<u8>,
}

impl<W: Write> ChunkWriter<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, frame: Vec::new() }
    }

    pub(crate) fn begin_segment(&mut self, version: u32) -> Result<()> {
        Ok(self.out.write_all(&[&MAGIC[..], &version.to_le_bytes()].concat())?)
    }

    pub(crate) fn write(&mut self, body: Body) -> Result<()> {
        self.frame.clear();
        self.frame.resize(CHUNK_START_BYTES, 0);
        body.encode(&mut self.frame);
        let (head, chunk) = self.frame.split_at_mut(CHUNK_START_BYTES);
        if chunk.len() > CHUNK_BYTES {
            let cause = format!("a chunk would pass the limit of {CHUNK_BYTES} bytes");
            return Err(Error::PastLimit(cause));
        }
        head[..4].copy_from_slice(&(chunk.len() as u32).to_le_bytes());
        head[4..].copy_from_slice(&crc32fast::hash(chunk).to_le_bytes());
        Ok(self.out.write_all(&self.frame)?)
    }
}

pub(crate) struct ChunkReader<R> {
    input: R,
    offset: u64,
    /// Where the chunk that was last read begins.
    chunk_offset: u64,
    /// The last bytes read. Their memory is used again once nothing else refers to them.
    last: Bytes,
}

impl<R: Read> ChunkReader<R> {
    pub(crate) fn new(input: R) -> Self {
        Self { input, offset: 0, chunk_offset: 0, last: Bytes::new() }
    }

    /// The error for a fault in the chunk that was last read.
    pub(crate) fn invalid(&self, cause: &str) -> Error {
        Place::Offset(self.chunk_offset).invalid(format!("the stream is damaged: {cause}"))
    }

    /// Returns false at the end of the input.
    pub(crate) fn begin_segment(&mut self) -> Result<bool> {
        let place = Place::Offset(self.offset);
        let mut start = Vec::new();
        self.input.by_ref().take(SEGMENT_START_BYTES as u64).read_to_end(&mut start)?;
        self.offset += start.len() as u64;
        if start.is_empty() {
            return Ok(false);
        }
        if !is_stream(&start) {
            return Err(place.invalid("what stands here is not the start of a stream"));
        }
        if start.len() < SEGMENT_START_BYTES {
            return Err(place.invalid(CUT));
        }
        let version = (&start[MAGIC.len()..]).get_u32_le();
        if !(1..=VERSION).contains(&version) {
            return Err(place.invalid(format!(
                "the stream has format version {version}, and this release reads up to version \
                 {VERSION}; use a newer stackpipe"
            )));
        }
        Ok(true)
    }

    /// The next chunk of a kind that this release knows.
    pub(crate) fn read(&mut self) -> Result<Body> {
        loop {
            self.chunk_offset = self.offset;
            let mut head = self.bytes(CHUNK_START_BYTES)?;
            let size = head.get_u32_le() as usize;
            let checksum = head.get_u32_le();
            // This lets the chunk have the same memory.
            drop(head);
            if size > CHUNK_BYTES {
                let cause = format!("a chunk of {size} bytes passes the limit of {CHUNK_BYTES}");
                return Err(self.invalid(&cause));
            }
            let chunk = self.bytes(size)?;
            if size == 0 || crc32fast::hash(&chunk) != checksum {
                return Err(self.invalid("a chunk does not match its checksum"));
            }
            let chunk = Chunk::decode(chunk).map_err(|error| self.invalid(&error.to_string()))?;
            if let Some(body) = chunk.body {
                return Ok(body);
            }
        }
    }

    fn bytes(&mut self, size: usize) -> Result<Bytes> {
        let mut space = std::mem::take(&mut self.last).try_into_mut().unwrap_or_default();
        if space.len() < size {
            space = BytesMut::zeroed(size + size / 4);
        }
        self.input.read_exact(&mut space[..size]).map_err(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Place::Offset(self.chunk_offset).invalid(CUT),
            _ => error.into(),
        })?;
        self.offset += size as u64;
        self.last = space.freeze();
        Ok(self.last.slice(..size))
    }
}

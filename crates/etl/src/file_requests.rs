//! What the two loggers of file operations have in common.

use stackpipe_model::Class;
use stackpipe_trace::{
    BlobId, Decoded, FileEnd, FileLogger, FileOperation, FileRequest, Form, Presence, SpanRecord,
};

use crate::reader::BufferReader;
use crate::record::Record;

/// The fields that every start has.
pub(crate) struct Start {
    pub(crate) operation: FileOperation,
    pub(crate) logger: FileLogger,
    pub(crate) irp: u64,
    pub(crate) object: u64,
    /// The issuing thread; 0 for a request that has none.
    pub(crate) tid: u32,
}

impl Start {
    /// The event of a request that opens `path`.
    #[inline]
    pub(crate) fn opening(
        self,
        reader: &mut BufferReader,
        record: &Record,
        path: &[u8],
    ) -> Decoded {
        let is_kept = reader.out.keeps(Class::FileIo);
        let path = if is_kept { reader.out.blob(Form::Utf16, path) } else { BlobId::NONE };
        self.event(reader, record, FileRequest { path, ..self.request() })
    }

    /// The event of a request to read or write `bytes` of the file that has `key`.
    #[inline]
    pub(crate) fn moving(
        self,
        reader: &mut BufferReader,
        record: &Record,
        key: u64,
        bytes: u32,
    ) -> Decoded {
        self.event(reader, record, FileRequest { key, bytes, ..self.request() })
    }

    /// The event of any other request about the file that has `key`.
    #[inline]
    pub(crate) fn about(self, reader: &mut BufferReader, record: &Record, key: u64) -> Decoded {
        self.moving(reader, record, key, 0)
    }

    #[inline]
    fn request(&self) -> FileRequest {
        let Self { operation, logger, irp, object, .. } = *self;
        FileRequest { operation, logger, irp, object, key: 0, path: BlobId::NONE, bytes: 0 }
    }

    #[inline]
    fn event(&self, reader: &mut BufferReader, record: &Record, request: FileRequest) -> Decoded {
        if reader.out.wants(Class::FileIo) {
            let time = reader.time;
            reader.out.define(|definitions| definitions.file_records.add_start(time, &request));
        }
        let tid = if self.tid == 0 { record.tid } else { self.tid };
        record.event_of(tid, request.detail())
    }
}

/// Notes the end of the operation that `irp` serves. `information` and `status` are its
/// `IO_STATUS_BLOCK`.
#[inline]
pub(crate) fn end(reader: &mut BufferReader, irp: u64, information: u64, status: u32) -> Decoded {
    const FIRST_ERROR: u32 = 0xC000_0000;
    if reader.out.wants(Class::FileIo) {
        let bytes = u32::try_from(information).unwrap_or(u32::MAX);
        let end = FileEnd { time: reader.time, irp, bytes, has_failed: status >= FIRST_ERROR };
        reader.out.define(|definitions| definitions.file_records.add_end(end));
    }
    Decoded::Definition
}

/// Whether the paths of file keys are still to be collected.
#[inline]
pub(crate) fn wants_names(reader: &BufferReader) -> bool {
    reader.out.is_first_pass() && reader.out.wants(Class::Disk | Class::Fault | Class::FileIo)
}

/// Notes that `key` stands for `path`.
#[inline]
pub(crate) fn name(reader: &mut BufferReader, presence: Presence, key: u64, path: &[u8]) {
    let name = reader.out.blob(Form::Utf16, path);
    let file = SpanRecord { start: key, time: reader.time, presence, size: 1, name, tag: 0 };
    reader.out.define(|definitions| definitions.files.push(file));
}

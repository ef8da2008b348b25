//! Operations on files: pairs their starts with their ends, and names their files.
//!
//! The start has the file and the stack, and many recordings have no ends at all. So the start is
//! the event, and the first pass finds out how it ended. An IRP serves one operation at a time:
//!
//! ```text
//! 10: start of IRP 7      its end was not logged, so it takes no time
//! 20: start of IRP 7      it takes 5
//! 25: end of IRP 7
//! ```

use hashbrown::HashMap;
use rayon::prelude::*;
use stackpipe_model::{Class, Cost, Tables, TextId, variant};

use crate::code::Lookups;
use crate::spans::SpanMap;
use crate::{BlobId, RawDetail};

/// What a program asked of the file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is the request of that name in Windows")]
pub enum FileOperation {
    Create,
    Cleanup,
    Close,
    Read,
    Write,
    Flush,
    QueryInfo,
    SetInfo,
    Delete,
    Rename,
    DirEnum,
    DirNotify,
    FsControl,
    QuerySecurity,
    SetSecurity,
    QueryEa,
    SetEa,
}

impl FileOperation {
    const COUNT: usize = Self::SetEa as usize + 1;

    fn name(self) -> &'static str {
        match self {
            Self::Create => "Create",
            Self::Cleanup => "Cleanup",
            Self::Close => "Close",
            Self::Read => variant::READ,
            Self::Write => variant::WRITE,
            Self::Flush => variant::FLUSH,
            Self::QueryInfo => "QueryInfo",
            Self::SetInfo => "SetInfo",
            Self::Delete => "Delete",
            Self::Rename => "Rename",
            Self::DirEnum => "DirEnum",
            Self::DirNotify => "DirNotify",
            Self::FsControl => "FSControl",
            Self::QuerySecurity => "QuerySecurity",
            Self::SetSecurity => "SetSecurity",
            Self::QueryEa => "QueryEA",
            Self::SetEa => "SetEA",
        }
    }
}

/// Who logged an operation. Where both are on, each logs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileLogger {
    /// The kernel's FileIO group.
    Kernel,
    /// Microsoft-Windows-Kernel-File.
    Provider,
}

/// What the start of an operation says.
#[derive(Clone, Copy, Debug)]
pub struct FileRequest {
    /// What is asked.
    pub operation: FileOperation,
    /// Who logged it.
    pub logger: FileLogger,
    /// It leads to the end.
    pub irp: u64,
    /// One opening of the file.
    pub object: u64,
    /// A key of [`Definitions::files`](crate::Definitions::files); 0 in a `Create`.
    pub key: u64,
    /// What a `Create` opens.
    pub path: BlobId,
    /// What a read or write asks for.
    pub bytes: u32,
}

impl FileRequest {
    /// The detail of its event.
    #[inline]
    pub fn detail(self) -> RawDetail {
        let Self { operation, logger, irp, object, key, path, bytes } = self;
        match operation {
            FileOperation::Create => RawDetail::FileOpen { logger, irp, object, path },
            _ => RawDetail::FileUse { operation, logger, irp, object, key, bytes },
        }
    }

    /// Undoes [`Self::detail`].
    pub(crate) fn of(detail: RawDetail) -> Option<Self> {
        match detail {
            RawDetail::FileOpen { logger, irp, object, path } => {
                let operation = FileOperation::Create;
                Some(Self { operation, logger, irp, object, key: 0, path, bytes: 0 })
            }
            RawDetail::FileUse { operation, logger, irp, object, key, bytes } => {
                Some(Self { operation, logger, irp, object, key, path: BlobId::NONE, bytes })
            }
            _ => None,
        }
    }
}

/// What the end of an operation says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileEnd {
    /// When it was logged.
    pub time: i64,
    /// That of its start.
    pub irp: u64,
    /// What a read or write moved.
    pub bytes: u32,
    /// Its status is an error.
    pub has_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    NoEnd,
    Succeeded,
    Failed,
    /// It is the other logger's record of the same operation.
    Repeat,
}

#[derive(Clone, Copy, Debug)]
struct Started {
    time: i64,
    irp: u64,
    operation: FileOperation,
    logger: FileLogger,
    fate: Fate,
    moved_bytes: u32,
    duration_ns: u64,
}

/// The starts and ends that the first pass finds, in no order.
#[derive(Debug, Default)]
pub struct FileRecords {
    starts: Vec<Started>,
    ends: Vec<FileEnd>,
}

/// The operation that an IRP serves.
struct OpenOperation {
    index: usize,
    is_repeated: bool,
}

impl FileRecords {
    /// Notes that `request` was made at `time`.
    #[inline]
    pub fn add_start(&mut self, time: i64, request: &FileRequest) {
        let FileRequest { irp, operation, logger, .. } = *request;
        let fate = Fate::NoEnd;
        self.starts.push(Started {
            time,
            irp,
            operation,
            logger,
            fate,
            moved_bytes: 0,
            duration_ns: 0,
        });
    }

    /// Notes an end.
    #[inline]
    pub fn add_end(&mut self, end: FileEnd) {
        self.ends.push(end);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        crate::definitions::append(&mut self.starts, other.starts);
        crate::definitions::append(&mut self.ends, other.ends);
    }

    /// The starts in order, each with its fate.
    fn paired(mut self) -> Vec<Started> {
        // Each buffer is a sorted run, which a stable sort makes use of.
        self.starts.par_sort_by_key(Started::order);
        self.ends.par_sort();
        let mut pairing = Pairing { starts: self.starts, begun: 0, open: HashMap::new() };
        for ends in self.ends.chunk_by(|a, b| a.time == b.time) {
            // Within one tick, an end belongs to an earlier start if there is one.
            let time = ends[0].time;
            pairing.begin_before(time);
            let unpaired: Vec<_> = ends.iter().filter(|end| !pairing.end(end)).collect();
            for end in unpaired {
                pairing.begin_before(time + 1);
                pairing.end(end);
            }
        }
        pairing.begin_before(i64::MAX);
        pairing.starts
    }
}

impl Started {
    #[inline]
    fn order(&self) -> (i64, u64, FileOperation, FileLogger) {
        (self.time, self.irp, self.operation, self.logger)
    }
}

struct Pairing {
    starts: Vec<Started>,
    /// How many of them have begun.
    begun: usize,
    /// By IRP.
    open: HashMap<u64, OpenOperation>,
}

impl Pairing {
    fn begin_before(&mut self, time: i64) {
        while self.starts.get(self.begun).is_some_and(|start| start.time < time) {
            self.begin(self.begun);
            self.begun += 1;
        }
    }

    fn begin(&mut self, index: usize) {
        let Started { irp, operation, logger, .. } = self.starts[index];
        let Some(earlier) = self.open.insert(irp, OpenOperation { index, is_repeated: false })
        else {
            return;
        };
        let first = &self.starts[earlier.index];
        if earlier.is_repeated || first.logger == logger || first.operation != operation {
            return;
        }
        let [kept, repeat] = match logger {
            FileLogger::Kernel => [index, earlier.index],
            FileLogger::Provider => [earlier.index, index],
        };
        self.starts[repeat].fate = Fate::Repeat;
        self.open.insert(irp, OpenOperation { index: kept, is_repeated: true });
    }

    /// False if no operation of its IRP is open.
    fn end(&mut self, end: &FileEnd) -> bool {
        let Some(open) = self.open.remove(&end.irp) else { return false };
        let start = &mut self.starts[open.index];
        start.fate = if end.has_failed { Fate::Failed } else { Fate::Succeeded };
        start.moved_bytes = end.bytes;
        start.duration_ns = end.time.abs_diff(start.time);
        true
    }
}

/// A file object whose `Create` was logged.
struct OpenFile {
    name: TextId,
    /// As its first use gave it. Another key means that the object's `Close` was not logged.
    key: Option<u64>,
}

/// Turns requests, given in time order, into costs.
pub(crate) struct FileOperations {
    starts: Vec<Started>,
    /// How many of them lie before the last request.
    passed: usize,
    /// By file object.
    open_files: HashMap<u64, OpenFile>,
    names: FileNames,
    operation_names: [TextId; FileOperation::COUNT],
}

impl FileOperations {
    pub(crate) fn new(records: FileRecords) -> Self {
        Self {
            starts: records.paired(),
            passed: 0,
            open_files: HashMap::new(),
            names: FileNames::default(),
            operation_names: Default::default(),
        }
    }

    /// None for a record that repeats another. `files` has the paths of keys.
    pub(crate) fn cost(
        &mut self,
        lookups: Lookups,
        tables: &mut Tables,
        files: &SpanMap,
        request: &FileRequest,
        time: i64,
    ) -> Option<Cost> {
        let Started { fate, moved_bytes, duration_ns, .. } = self.start_of(request, time)?;
        let bytes = match fate {
            Fate::Repeat => return None,
            Fate::NoEnd => request.bytes,
            Fate::Succeeded => request.bytes.min(moved_bytes),
            Fate::Failed => 0,
        };
        let subject = if request.operation == FileOperation::Create {
            let name = self.names.of(lookups, tables, request.path);
            if fate == Fate::Failed {
                self.open_files.remove(&request.object);
            } else {
                self.open_files.insert(request.object, OpenFile { name, key: None });
            }
            name
        } else if let Some(name) = self.name_of_object(request) {
            name
        } else {
            let path = files.at(request.key, time).map_or(BlobId::NONE, |file| file.record.name);
            self.names.of(lookups, tables, path)
        };
        let variant = &mut self.operation_names[request.operation as usize];
        if variant.is_none() {
            *variant = tables.texts.intern(request.operation.name());
        }
        // This one ends when the folder next changes, and nothing waits for that.
        let is_watch = request.operation == FileOperation::DirNotify;
        Some(Cost {
            class: Class::FileIo,
            subject,
            variant: *variant,
            bytes: bytes.into(),
            duration_ns: if is_watch { 0 } else { duration_ns },
        })
    }

    fn start_of(&mut self, request: &FileRequest, time: i64) -> Option<Started> {
        /// More starts than this seldom share a tick.
        const NEAR: usize = 8;
        while self.starts.get(self.passed).is_some_and(|start| start.time < time) {
            self.passed += 1;
        }
        let order = (time, request.irp, request.operation, request.logger);
        let mut near = self.starts[self.passed..].iter().take(NEAR);
        if let Some(start) = near.find(|start| start.order() == order) {
            return Some(*start);
        }
        let index = self.starts.binary_search_by_key(&order, Started::order).ok()?;
        Some(self.starts[index])
    }

    fn name_of_object(&mut self, request: &FileRequest) -> Option<TextId> {
        let file = self.open_files.get_mut(&request.object)?;
        let name = file.name;
        let is_same_file = *file.key.get_or_insert(request.key) == request.key;
        if !is_same_file || request.operation == FileOperation::Close {
            self.open_files.remove(&request.object);
        }
        (is_same_file && !name.is_none()).then_some(name)
    }
}

/// Programs spell one path in many letter cases. The first spelling stands for all.
#[derive(Default)]
struct FileNames {
    by_blob: HashMap<BlobId, TextId>,
    by_lower_case: HashMap<String, TextId>,
}

impl FileNames {
    fn of(&mut self, lookups: Lookups, tables: &mut Tables, path: BlobId) -> TextId {
        *self.by_blob.entry(path).or_insert_with(|| {
            let path = lookups.volumes.path(lookups.blobs, path);
            let name = self.by_lower_case.entry(path.to_lowercase());
            *name.or_insert_with(|| tables.texts.intern(&path))
        })
    }
}

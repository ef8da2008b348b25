//! A nettrace file as a source of records.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stackpipe_data::Data;
use stackpipe_model::{
    EventType, Ledger, NoteKind, Place, Platform, Recording, Result, Sampler, units,
};
use stackpipe_trace::{Block, Collector, Problem, Source};

use crate::events::TypeKey;
use crate::header::Header;
use crate::index::Index;
use crate::losses::Sequences;
use crate::metadata::Role;
use crate::platform;
use crate::segment::SegmentReader;

/// How many problems are described one by one.
const PROBLEMS_LISTED: usize = 5;

/// One nettrace file. Give it to [`stackpipe_trace::open`].
pub struct Nettrace {
    data: Data,
    header: Header,
    index: Index,
    /// By the offset of each segment that was read.
    sequences: Mutex<BTreeMap<u64, Sequences>>,
}

impl Nettrace {
    /// Reads the header and the event types.
    pub fn new(data: Data) -> Result<Self> {
        let header = Header::read(&data)?;
        let index = Index::read(&data, &header)?;
        Ok(Self { data, header, index, sequences: Mutex::default() })
    }

    fn sampler(&self) -> Sampler {
        let mut roles = self.index.types.all.iter().map(|metadata| metadata.role);
        let is_of_machine = roles.any(|role| matches!(role, Role::Machine(_)));
        if is_of_machine { Sampler::Machine } else { Sampler::Runtime }
    }

    fn sequences(&self) -> MutexGuard<'_, BTreeMap<u64, Sequences>> {
        self.sequences.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Source for Nettrace {
    fn platform(&self) -> &'static dyn Platform {
        if self.sampler() == Sampler::Machine { &platform::Machine } else { &platform::Runtime }
    }

    fn size(&self) -> u64 {
        self.index.segments.iter().map(|segment| segment.size).sum()
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        Box::new(self.index.segments.iter().copied().map(Ok))
    }

    fn read(&self, block: Block, space: &mut [Vec<u8>; 2], out: &mut Collector) -> io::Result<()> {
        let bytes = self.data.read(block.offset, block.size as usize, &mut space[0])?;
        let is_cut = self.index.is_cut && block.offset + block.size == self.data.size();
        let sequences =
            SegmentReader::new(&self.header, &self.index, out).read(block, bytes, is_cut);
        if out.is_first_pass() {
            self.sequences().insert(block.offset, sequences);
        }
        Ok(())
    }

    fn event_types(&self, keys: &[Vec<u8>], _: &[Vec<u8>]) -> Vec<EventType> {
        let describe = |key: &[u8]| {
            let TypeKey { index, opcode, version } = TypeKey::parse(key)?;
            let metadata = self.index.types.all.get(index as usize)?;
            Some(metadata.event_type(opcode, version, self.header.width.bytes()))
        };
        keys.iter().map(|key| describe(key).unwrap_or_default()).collect()
    }

    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()> {
        recording.cpus = recording.cpus.max(self.header.cpus);
        recording.start_unix_ns = self.header.start_unix_ns;
        recording.sampler = self.sampler();
        recording.never_closed = self.index.is_cut;
        recording.damaged_buffers = count + self.index.problems.len() as u64;
        // In a damaged file, a gap in the numbers need not be the runtime's doing.
        if recording.damaged_buffers == 0 {
            recording.lost_events = Sequences::lost_in(self.sequences().values());
        }
        let mut problems: Vec<_> = first.iter().chain(&self.index.problems).collect();
        problems.sort_unstable();
        for Problem { offset, cause, .. } in problems.into_iter().take(PROBLEMS_LISTED) {
            ledger.unread(format!("{}{cause}", Place::Offset(*offset)));
        }
        if recording.damaged_buffers > PROBLEMS_LISTED as u64 {
            let count = units::count(recording.damaged_buffers);
            ledger.unread(format!("{count} blocks in all are damaged"));
        }
        if self.index.is_cut {
            ledger.unread.insert(NoteKind::Damage.note(
                "the file is cut, as when its process is killed or still runs; the last events are \
                 missing, and so may be the names of methods, which are written at the end",
            ));
        }
        Ok(())
    }
}

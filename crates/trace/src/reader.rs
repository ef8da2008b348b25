//! Runs both passes over a source, and gives its events.

use std::io;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use stackpipe_data::Producer;
use stackpipe_model::{
    Class, Classes, EventBatch, EventSource, EventTypeId, Events, Ledger, Needs, NoteKind,
    Platform, Recording, Result, Sampler, Tables, units,
};

use crate::blobs::{BlobId, Blobs};
use crate::code::{Code, Lookups};
use crate::definitions::Interval;
use crate::details::Details;
use crate::merge::Merge;
use crate::missing_tids::MissingTids;
use crate::ordered::{OrderedEvents, RawBatch};
use crate::progress::Progress;
use crate::resolver::EventResolver;
use crate::scan::{Scan, scan};
use crate::shards::resolve_wanted;
use crate::source::Source;
use crate::stack_join::{Joined, StackCursors};
use crate::stacks::StackResolver;
use crate::tasks::Tasks;
use crate::volumes::Volumes;
use crate::walks::{WalkResolver, WalkRules};

/// The batches that are ordered ahead of their reader.
const WAITING_BATCHES: usize = 4;

/// Reads the definitions of `source`, and returns its events.
pub fn open(mut source: impl Source, needs: Needs, progress: &Progress) -> Result<Events<'static>> {
    let platform = source.platform();
    let blobs = Arc::new(Blobs::new());
    let raw_needs = raw_needs(needs);
    let scan = scan(&mut source, raw_needs, &blobs, progress)?;

    let mut tables = Tables::default();
    let mut ledger = Ledger::default();
    let mut recording = describe(&source, &scan, &blobs, &mut ledger)?;
    let Scan { blocks, mut definitions, stack_logs, raw_stacks, type_keys, .. } = scan;
    let event_types = event_types(&source, &type_keys, &definitions.schemas, &blobs, &mut tables);
    // Its threads read ahead while the lookups are built.
    let merge = Merge::new(Arc::new(source), blocks, raw_needs, &blobs, progress)?;

    let tasks = Tasks::new(&mut definitions, platform, &blobs, &mut tables);
    let switch_chains = std::mem::take(&mut definitions.switch_chains);
    let switch_span = recording.switch_span.unwrap_or_default();
    recording.missing_switches = switch_chains.into_missing(switch_span, tasks.recorded_tids());
    let code_records = std::mem::take(&mut definitions.code);
    let stack_keys = std::mem::take(&mut definitions.keys);
    let (code, mut joined) = rayon::join(
        || Arc::new(Code::new(code_records, &tasks, platform)),
        || Joined::new(stack_logs, stack_keys, &tasks),
    );
    let rules = WalkRules {
        code,
        raw_stacks: Arc::new(raw_stacks),
        platform,
        keys_are_unreliable: joined.keys_are_unreliable,
    };
    let volumes = Volumes::new(&definitions.volumes, &blobs);
    let lookups = Lookups { blobs: &blobs, tasks: &tasks, volumes: &volumes };
    let stacks = StackResolver { walks: WalkResolver::new(&rules, &mut tables) };
    let missing_tids = MissingTids::new(&mut definitions);
    resolve_wanted(&mut joined, &rules, lookups, &mut tables)?;
    let ordered = OrderedEvents {
        merge,
        missing_tids,
        stack_cursors: StackCursors::new(joined),
        stacks: needs.stacks,
        scratch: RawBatch::default(),
    };
    let ordered = Producer::spawn(WAITING_BATCHES, ordered)?;
    let details = Details::new(definitions);
    let mut resolver = EventResolver { needs, event_types, volumes, stacks, details, blobs, tasks };
    if needs.start_routines {
        recording.start_routines = resolver.start_routines(&mut tables);
    }
    Ok(Events { recording, tables, ledger, source: Box::new(TraceReader { ordered, resolver }) })
}

/// The first of a pair of records, and a repeated one, are read in their class but end as `Other`.
/// The records of collections depend on each other, so they are read together.
fn raw_needs(needs: Needs) -> Needs {
    let widen = |mut classes: Classes| {
        if classes.contains(Class::Other) {
            classes |= Class::all_that(Class::is_paired);
        }
        if !classes.is_disjoint(Class::GcPause | Class::GcEnd) {
            classes |= Class::Gc | Class::GcPause | Class::GcEnd;
        }
        classes
    };
    Needs { classes: widen(needs.classes), stacks: widen(needs.stacks & needs.classes), ..needs }
}

/// What the first pass and the file's header tell of the recording.
fn describe(
    source: &dyn Source,
    scan: &Scan,
    blobs: &Blobs,
    ledger: &mut Ledger,
) -> Result<Recording> {
    let Scan { counts, definitions, .. } = scan;
    let mut recording = Recording {
        machine: blobs.text(definitions.machine),
        timer_was_on: definitions.intervals.iter().any(|it| it.source == Interval::TIMER),
        ..counts.to_recording()
    };
    source.describe(&mut recording, &counts.first_problems, counts.problem_count, ledger)?;
    warn_of_losses(&recording, source.platform(), ledger);
    Ok(recording)
}

fn warn_of_losses(recording: &Recording, platform: &dyn Platform, ledger: &mut Ledger) {
    if recording.lost_events > 0 || recording.lost_buffers > 0 {
        let mut lost = format!("{} events", units::count(recording.lost_events));
        if recording.sampler == Sampler::Timer {
            lost += &format!(" and {} buffers", units::count(recording.lost_buffers));
        }
        ledger.warn(NoteKind::LostRecords.note(format!(
            "{} lost {lost} while recording, so totals are too low",
            platform.name(),
        )));
    }
}

/// Enters all types in `tables`, in an order that depends only on their content.
fn event_types(
    source: &dyn Source,
    keys: &HashSet<BlobId>,
    schemas: &HashSet<BlobId>,
    blobs: &Blobs,
    tables: &mut Tables,
) -> HashMap<BlobId, EventTypeId> {
    let mut schemas: Vec<_> = schemas.iter().map(|&schema| blobs.bytes(schema)).collect();
    schemas.sort_unstable();
    let key_ids: Vec<_> = keys.iter().copied().collect();
    let key_bytes: Vec<_> = key_ids.iter().map(|&key| blobs.bytes(key)).collect();
    let types = source.event_types(&key_bytes, &schemas);
    let mut types_and_keys: Vec<_> = types.into_iter().zip(key_ids).collect();
    types_and_keys.sort_unstable();
    let mut ids = HashMap::new();
    for (event_type, key) in types_and_keys {
        ids.insert(key, tables.event_types.intern(event_type));
    }
    ids
}

struct TraceReader {
    ordered: Producer<io::Result<RawBatch>>,
    resolver: EventResolver,
}

impl EventSource for TraceReader {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        let Some(ordered) = self.ordered.next().transpose()? else {
            self.resolver.details.book_assumptions(ledger);
            return Ok(false);
        };
        self.resolver.fill(tables, ordered, batch);
        Ok(true)
    }
}

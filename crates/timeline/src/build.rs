//! Makes the timeline of a recording in one pass over its events.
//!
//! Slices, marks and counters go to the sink as they are settled, so memory does not grow with
//! them. Samples are held to the end, since their frames get names only then.

use stackpipe_model::{
    Class, Classes, EventBatch, Events, FrameId, Grain, Ledger, Needs, NoteKind, Profile,
    Recording, Result, Tables,
};
use stackpipe_scheduling::why_empty;
use stackpipe_stacks::present::{Presentation, present};
use stackpipe_views::{ViewOptions, view};

use crate::marks::Marks;
use crate::memory::CommittedMemory;
use crate::model::TimelineSink;
use crate::samples::add_samples;
use crate::schedule::Schedule;
use crate::tracks::{Declared, Tracks};

/// What a timeline shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// The states of threads and CPUs, and wake-ups.
    Schedule,
    /// Also samples, marks and counters: as much of all this as the input carries.
    Everything,
}

impl Contents {
    /// The events that [`build`] reads.
    pub fn needs(self) -> Needs {
        let schedule = Schedule::needs().with_unselected();
        match self {
            Self::Schedule => schedule,
            Self::Everything => {
                let all =
                    schedule.and(sample_needs()).and(Marks::needs()).and(CommittedMemory::needs());
                // Each part stands by itself, so a stream that lacks one is still of use.
                Needs { required: Classes::empty(), ..all }
            }
        }
    }
}

fn sample_needs() -> Needs {
    Needs::with_stacks(Class::Sample)
}

/// What became of one recording.
#[derive(Debug)]
pub struct Built {
    /// The recording's ledger.
    pub ledger: Ledger,
    /// Nothing was put on its timeline.
    pub is_empty: bool,
}

/// Gives `sink` the timeline of `events`, which must have been opened with [`Contents::needs`].
/// `symbolize` finds names for the frames of samples, which are then shown as `how` says.
pub fn build(
    mut events: Events,
    contents: Contents,
    how: &Presentation,
    symbolize: impl FnOnce(&mut Tables, &[FrameId], &mut Ledger),
    sink: &mut dyn TimelineSink,
) -> Result<Built> {
    sink.begin(&events.recording)?;
    let mut declared = Declared::default();
    let mut tracks = Tracks::new(sink, &mut declared);
    let mut parts = Parts::new(&mut events, contents);
    if parts.schedule.is_some() || contents == Contents::Schedule {
        let why = why_empty(&events);
        events.ledger.explain_empty(why);
    }

    let has_samples = parts.has_samples;
    let events = events.edited(|tables, batch| parts.read(batch, tables, &mut tracks));
    // Reading the samples draws all events through the other parts.
    let mut profile = read_samples(events, has_samples)?;
    parts.finish(&profile.tables, &mut profile.ledger, &mut tracks)?;
    if !profile.rows.is_empty() {
        let frames = profile.used_frames();
        symbolize(&mut profile.tables, &frames, &mut profile.ledger);
        profile = present(profile, how, Grain::EXACT)?;
        add_samples(&profile, &mut tracks)?;
    }
    Ok(Built { ledger: profile.ledger, is_empty: tracks.is_empty() })
}

/// Reads `events` to their end. The profile has no rows unless samples are `wanted`.
fn read_samples(mut events: Events, wanted: bool) -> Result<Profile> {
    if wanted {
        return view(events, &ViewOptions::default())?.into_profile(Grain::EXACT);
    }
    let mut batch = EventBatch::default();
    while events.read(&mut batch)? {}
    Ok(Profile { tables: events.tables, ledger: events.ledger, ..Profile::default() })
}

/// The parts that one recording's timeline has.
struct Parts {
    schedule: Option<Schedule>,
    marks: Option<Marks>,
    memory: Option<CommittedMemory>,
    has_samples: bool,
    recording_end: i64,
}

impl Parts {
    /// Leaves out, with a warning, each part whose events an earlier tool cut. State that is built
    /// from only some of them would be wrong.
    fn new(events: &mut Events, contents: Contents) -> Self {
        let Events { recording, tables, ledger, .. } = events;
        let mut parts = Self {
            schedule: None,
            marks: None,
            memory: None,
            has_samples: false,
            recording_end: recording.span.end,
        };
        let mut missing = Vec::new();
        if is_cut(recording, Schedule::needs()) {
            missing.push("thread states");
        } else if recording.switch_span.is_some() {
            parts.schedule = Some(Schedule::new(recording));
        }
        if contents == Contents::Everything {
            if is_cut(recording, sample_needs()) {
                missing.push("samples");
            } else {
                // With no schedule either, the view says why the timeline is empty.
                parts.has_samples =
                    recording.census.count(Class::Sample) > 0 || parts.schedule.is_none();
            }
            if is_cut(recording, CommittedMemory::needs()) {
                missing.push("committed memory");
            } else if recording.census.count(Class::Virtual) > 0 {
                parts.memory = Some(CommittedMemory::new(recording));
            }
            // A mark needs no other, so those that are left are shown.
            if is_cut(recording, Marks::needs()) {
                missing.push("some marks");
            }
            parts.marks = Some(Marks::new(recording, tables));
        }
        if !missing.is_empty() {
            ledger.warn(NoteKind::NotRecorded.note(format!(
                "an earlier tool cut this stream, so the timeline lacks {}",
                missing.join(", ")
            )));
        }
        parts
    }

    fn read(&mut self, batch: &EventBatch, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        if let Some(schedule) = &mut self.schedule {
            schedule.read(batch, tables, tracks)?;
        }
        if let Some(marks) = &mut self.marks {
            marks.read(batch, tables, tracks)?;
        }
        if let Some(memory) = &mut self.memory {
            memory.read(batch, tables, tracks)?;
        }
        Ok(())
    }

    fn finish(self, tables: &Tables, ledger: &mut Ledger, tracks: &mut Tracks) -> Result<()> {
        if let Some(schedule) = self.schedule {
            schedule.finish(tables, ledger, tracks)?;
        }
        if let Some(marks) = self.marks {
            marks.finish(tables, tracks)?;
        }
        if let Some(memory) = self.memory {
            memory.finish(self.recording_end, tables, ledger, tracks)?;
        }
        Ok(())
    }
}

pub(crate) fn is_cut(recording: &Recording, needs: Needs) -> bool {
    recording.cut.lacks(needs, recording.census.present())
}

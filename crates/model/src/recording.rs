//! What is known of a recording before its first event.

use crate::{
    Class, Classes, Cut, FrameId, MissingSwitches, Note, NoteKind, Origin, Selected, Selection,
    ThreadId, Window,
};

/// The machine and the extent of one recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recording {
    /// The name of the file that it was read from, without the folder; may be empty.
    pub input: String,
    /// The computer's name, if recorded.
    pub machine: String,
    /// Such as `10.0.22621`, if recorded.
    pub os_version: String,
    /// Logical CPUs: the larger of what the header says and what the events show.
    pub cpus: u32,
    /// Time 0 in nanoseconds since the Unix epoch, if recorded.
    pub start_unix_ns: Option<i64>,
    /// Minutes that the machine's local time was ahead of UTC, daylight saving included.
    pub utc_offset_minutes: Option<i32>,
    /// From the first record to the last.
    pub span: Window,
    /// From the first context switch to the last.
    pub switch_span: Option<Window>,
    /// The trace says that the profiling timer was started, whether or not it has samples.
    pub timer_was_on: bool,
    /// Who took its samples.
    pub sampler: Sampler,
    /// Every record in the input, whether or not it is an event of its own.
    pub records: u64,
    /// Records that are no events, because they only gave events their stacks and names: name and
    /// count.
    pub consumed_records: Vec<(String, u64)>,
    /// Events that the recorder failed to log.
    pub lost_events: u64,
    /// Buffers that Windows failed to log.
    pub lost_buffers: u64,
    /// Buffers of the file that could not be read in full.
    pub damaged_buffers: u64,
    /// Logging was not stopped in order, so the last events and the closing rundown are missing.
    pub never_closed: bool,
    /// The events of each class, asked for or not. One that stands for 50 samples counts 50.
    pub census: Census,
    /// Where threads began, if [`Needs`](crate::Needs) asked.
    pub start_routines: Vec<(ThreadId, FrameId)>,
    /// What earlier tools cut from it. The census and the other counts are those of the trace.
    pub cut: Cut,
    /// What this tool and earlier ones in the pipe were asked to keep. Events outside it arrive
    /// only where [`Needs::unselected`](crate::Needs::unselected) asks for them.
    pub selections: Vec<Selection>,
    /// The context switches that it lacks, if [`Needs`](crate::Needs) asked for switches.
    pub missing_switches: MissingSwitches,
}

/// Who took the samples of a recording. The numbers are those of the stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sampler {
    /// A timer on each CPU, which meets only running threads.
    #[default]
    Timer = 0,
    /// The .NET runtime, which samples its threads whether they run or wait.
    Runtime = 1,
    /// A recorder of a whole machine, which gives the time on and off CPU with each sample.
    Machine = 2,
}

impl Recording {
    /// Its name and its selections, for a title.
    pub fn origin(&self) -> Origin {
        let mut origin = Origin { input: self.input.clone(), ..Origin::default() };
        for selection in &self.selections {
            origin.narrow(selection);
        }
        origin
    }

    /// The judge of its selections.
    pub fn selected(&self) -> Selected {
        Selected::new(&self.selections)
    }

    /// The warning for a recording with .NET collections and none of their pauses.
    pub fn lack_of_gc_pauses(&self) -> Option<Note> {
        if self.census.count(Class::Gc) == 0 || self.census.count(Class::GcPause) > 0 {
            return None;
        }
        Some(NoteKind::NotRecorded.note(
            "the input has the starts of .NET collections, but not their pauses and sizes; if it \
             is a stream of an older version, decode the trace again",
        ))
    }
}

/// A count per [`Class`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census([u64; Classes::variant_count() as usize]);

impl Census {
    /// Counts `count` more of `class`.
    #[inline]
    pub fn add(&mut self, class: Class, count: u64) {
        self.0[class as usize] = self.0[class as usize].saturating_add(count);
    }

    /// How many there are of `class`.
    pub fn count(&self, class: Class) -> u64 {
        self.0[class as usize]
    }

    /// The classes that occur.
    pub fn present(&self) -> Classes {
        Classes::all().iter().filter(|&class| self.count(class) > 0).collect()
    }
}

//! The parts of a timeline. They know no format. Times are nanoseconds on the recording's clock.

use std::borrow::Cow;

use stackpipe_model::{Ledger, Locations, Recording, Result, StackId, Tables, Window};

/// Takes the timelines of any number of recordings, one after the other.
///
/// A group comes before its tracks, and a track before anything on it. The slices of one track
/// come in time order and do not overlap. Nothing is promised about the order of different tracks.
pub trait TimelineSink {
    /// What the frames of samples should keep besides their names.
    fn locations(&self) -> Locations {
        Locations::Dropped
    }

    /// Begins a recording. The ids of groups and tracks count from 0 again.
    fn begin(&mut self, recording: &Recording) -> Result<()>;

    /// Declares the next group.
    fn group(&mut self, group: &Group) -> Result<()>;

    /// Declares the next track.
    fn track(&mut self, track: &Track) -> Result<()>;

    /// Adds a slice.
    fn slice(&mut self, slice: &Slice) -> Result<()>;

    /// Adds a wake-up. It comes right after the slice that it leads to.
    fn arrow(&mut self, arrow: &Arrow) -> Result<()>;

    /// Adds a mark.
    fn mark(&mut self, mark: &Mark) -> Result<()>;

    /// Adds a new value of a counter.
    fn counter(&mut self, counter: &Counter) -> Result<()>;

    /// Adds all samples of the recording, after everything else. `tables` holds their stacks, and
    /// is presented: the `function` of a frame is its whole name.
    fn samples(&mut self, tracks: &[SampleTrack], tables: &Tables) -> Result<()>;

    /// Ends the output, after the last recording, and notes in `ledger` what it could not hold.
    fn finish(&mut self, ledger: &mut Ledger) -> Result<()>;
}

/// The position of a [`Group`] among those of its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupId(pub usize);

/// The position of a [`Track`] among those of its recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TrackId(pub usize);

/// Tracks that belong together.
#[derive(Clone, Debug)]
pub enum Group {
    /// The machine's CPUs.
    Cpus,
    /// The threads of one life of a process.
    Process {
        /// Its id, which another life may have too.
        pid: Option<u32>,
        /// Such as `app.exe (40)`.
        name: String,
    },
}

/// One row of a timeline.
#[derive(Clone, Debug)]
pub struct Track {
    /// Its group.
    pub group: GroupId,
    /// Such as `CPU 2` or `Thread (44)`.
    pub name: String,
    /// What it shows.
    pub owner: TrackOwner,
}

/// What a [`Track`] shows.
#[derive(Clone, Copy, Debug)]
pub enum TrackOwner {
    /// The CPU with this number.
    Cpu(u16),
    /// One life of the thread with this id.
    Thread(Option<u32>),
}

/// A stretch of a track in one state. It is never empty.
#[derive(Clone, Debug)]
pub struct Slice<'a> {
    /// Where.
    pub track: TrackId,
    /// When.
    pub window: Window,
    /// The state.
    pub doing: Doing<'a>,
}

/// What a thread or CPU does in a [`Slice`]. An idle CPU has no slice.
#[derive(Clone, Copy, Debug)]
pub enum Doing<'a> {
    /// The thread runs on this CPU.
    Running(u16),
    /// The thread lacks only a CPU.
    Ready,
    /// The thread waits.
    Waiting {
        /// Why, such as `WrQueue`.
        reason: &'a str,
        /// Who ended the wait, if that was recorded.
        waker: Option<&'a str>,
    },
    /// The CPU runs the thread of this track.
    Thread(TrackId),
    /// Records are missing.
    Unknown,
}

/// A time on a track.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// Where.
    pub track: TrackId,
    /// When.
    pub time: i64,
}

/// One thread woke another.
#[derive(Clone, Copy, Debug)]
pub struct Arrow {
    /// The wake-up, on the waker's track.
    pub from: Moment,
    /// The start of the run that followed.
    pub to: Moment,
}

/// Something that a thread did or asked for. The marks of a track can overlap.
#[derive(Clone, Debug)]
pub struct Mark<'a> {
    /// Where.
    pub track: TrackId,
    /// When; empty for an instant.
    pub window: Window,
    /// Its sort.
    pub kind: MarkKind,
    /// Such as `GC Gen 2` or `Disk Read`.
    pub name: String,
    /// What else is known of it.
    pub facts: Vec<Fact<'a>>,
}

/// The sorts of [`Mark`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// A pause for a .NET garbage collection.
    Collection,
    /// The compilation of a .NET method.
    Jit,
    /// A .NET exception.
    Exception,
    /// An executable or DLL was loaded.
    ImageLoad,
    /// A disk operation.
    Disk,
    /// A page was read from disk.
    HardFault,
    /// The work between a start and a stop event that a program logged.
    Request,
    /// An event that a program logged.
    Event,
}

impl MarkKind {
    /// What outputs call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Collection => "gc",
            Self::Jit => "jit",
            Self::Exception => "exception",
            Self::ImageLoad => "image-load",
            Self::Disk => "disk",
            Self::HardFault => "hard-fault",
            Self::Request => "request",
            Self::Event => "event",
        }
    }
}

/// One named value of a [`Mark`].
#[derive(Clone, Debug)]
pub struct Fact<'a> {
    /// Such as `file` or `bytes`.
    pub name: &'a str,
    /// The value.
    pub value: FactValue<'a>,
}

/// The value of a [`Fact`].
#[derive(Clone, Debug)]
pub enum FactValue<'a> {
    /// A whole number.
    Number(i128),
    /// Anything else.
    Text(Cow<'a, str>),
}

/// A quantity of a process from some time on. The values of one counter come in time order.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// The process.
    pub group: GroupId,
    /// Such as `Committed memory`.
    pub name: &'static str,
    /// Such as `bytes`.
    pub unit: &'static str,
    /// From when.
    pub time: i64,
    /// How much.
    pub value: i64,
}

/// The CPU samples of one track, in time order.
#[derive(Clone, Debug)]
pub struct SampleTrack {
    /// A thread's track, or for interrupts of the idle thread a CPU's.
    pub track: TrackId,
    /// The samples.
    pub samples: Vec<TimedSample>,
}

/// One CPU sample.
#[derive(Clone, Copy, Debug)]
pub struct TimedSample {
    /// When it was taken.
    pub time: i64,
    /// The ticks of the timer that it stands for; normally 1.
    pub count: i64,
    /// The CPU time that it stands for. The timer is not exact, so this can reach past the next.
    pub cpu_time: i64,
    /// Where it was taken.
    pub cpu: Option<u16>,
    /// Its stack.
    pub stack: StackId,
}

//! The sorts of event that a consumer can ask for.

use enumset::{EnumSet, EnumSetType};

use crate::{Context, Detail};

/// The sorts of events that a consumer can ask for. The numbers are those of the stream.
#[derive(Debug, EnumSetType, Hash, PartialOrd, Ord)]
pub enum Class {
    /// [`Detail::Other`].
    Other = 0,
    /// [`Detail::Sample`], unless idle.
    Sample = 1,
    /// [`Detail::Sample`] of the idle thread outside any DPC or ISR.
    IdleSample = 2,
    /// [`Detail::CounterSample`].
    CounterSample = 3,
    /// [`Detail::Switch`].
    Switch = 4,
    /// [`Detail::Counter`].
    Counter = 5,
    /// [`Detail::Ready`].
    Ready = 6,
    /// [`Detail::Interrupt`].
    Interrupt = 7,
    /// [`Detail::Virtual`].
    Virtual = 8,
    /// [`Detail::Heap`].
    Heap = 9,
    /// A [`Cost`]: a .NET allocation tick.
    GcAlloc = 10,
    /// A [`Cost`]: a .NET garbage collection.
    Gc = 11,
    /// A [`Cost`]: a .NET exception.
    Exception = 12,
    /// A [`Cost`]: a wait for a .NET lock.
    Contention = 13,
    /// A [`Cost`]: a disk operation.
    Disk = 14,
    /// A [`Cost`]: a page fault.
    Fault = 15,
    /// A [`Cost`]: an image load.
    ImageLoad = 16,
    /// A [`Cost`]: data sent or received over TCP or UDP.
    Network = 17,
    /// [`Detail::ExternalSample`].
    ExternalSample = 18,
    /// [`Detail::Activity`].
    Activity = 19,
    /// [`RuntimeWork::GcPause`].
    GcPause = 20,
    /// [`RuntimeWork::GcEnd`].
    GcEnd = 21,
    /// [`RuntimeWork::Jit`].
    Jit = 22,
    /// A [`Cost`]: an operation on a file. Unlike the others, it has the time of its start.
    FileIo = 23,
}

/// A set of [`Class`]es, built with `|`.
pub type Classes = EnumSet<Class>;

/// How the events of a class relate to each other and to time.
#[derive(Clone, Copy)]
struct Traits {
    is_state: bool,
    is_paired: bool,
    is_timed: bool,
}

impl Class {
    /// The classes that pass `test`, such as [`Self::is_state`].
    pub fn all_that(test: fn(Self) -> bool) -> Classes {
        Classes::all().iter().filter(|&class| test(class)).collect()
    }

    /// Whether an event changes a state that later ones rely on, so that a result from only some
    /// of the events is wrong, and not just smaller.
    #[inline]
    pub fn is_state(self) -> bool {
        self.traits().is_state
    }

    /// Whether two records can describe one event. The record that is not the event is read in
    /// this class, and ends as [`Class::Other`].
    #[inline]
    pub fn is_paired(self) -> bool {
        self.traits().is_paired
    }

    /// Whether an event is a wait, which weighs on all the time up to its end. One that ends after
    /// a window can so still count in it.
    #[inline]
    pub fn is_timed(self) -> bool {
        self.traits().is_timed
    }

    #[inline]
    fn traits(self) -> Traits {
        let plain = Traits { is_state: false, is_paired: false, is_timed: false };
        match self {
            Self::Switch | Self::Counter | Self::Ready | Self::Virtual | Self::Heap => {
                Traits { is_state: true, ..plain }
            }
            Self::Gc | Self::GcEnd | Self::Disk | Self::Fault | Self::FileIo => {
                Traits { is_paired: true, ..plain }
            }
            Self::Contention | Self::GcPause | Self::Jit => {
                Traits { is_paired: true, is_timed: true, ..plain }
            }
            Self::Other
            | Self::Sample
            | Self::IdleSample
            | Self::ExternalSample
            | Self::Activity
            | Self::CounterSample
            | Self::Interrupt
            | Self::GcAlloc
            | Self::Exception
            | Self::ImageLoad
            | Self::Network => plain,
        }
    }
}

impl Detail {
    /// The class of an event with this detail, on the idle thread or another.
    #[inline]
    pub fn class(&self, on_idle_thread: bool) -> Class {
        match self {
            Self::Other => Class::Other,
            Self::Sample { context: Context::Thread, .. } if on_idle_thread => Class::IdleSample,
            Self::Sample { .. } => Class::Sample,
            Self::ExternalSample { .. } => Class::ExternalSample,
            Self::Activity { .. } => Class::Activity,
            Self::CounterSample { .. } => Class::CounterSample,
            Self::Switch { .. } => Class::Switch,
            Self::Counter { .. } => Class::Counter,
            Self::Ready { .. } => Class::Ready,
            Self::Interrupt { .. } => Class::Interrupt,
            Self::Virtual { .. } => Class::Virtual,
            Self::Heap { .. } => Class::Heap,
            Self::Cost(cost) => cost.class,
            Self::Runtime(work) => work.class(),
        }
    }
}

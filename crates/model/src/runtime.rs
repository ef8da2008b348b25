//! What the .NET runtime does for a program: it collects garbage and compiles methods.

use crate::{Class, TextId};

/// Work of the .NET runtime. Each is put together from several records, and is logged at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeWork {
    /// The program's threads were stopped. It has the thread and stack of the collection's start.
    /// A background collection has several pauses, and any other has one.
    GcPause {
        /// What they were stopped for.
        collection: Collection,
        /// For how long.
        duration_ns: u64,
    },
    /// A collection finished.
    GcEnd {
        /// Which.
        collection: Collection,
        /// The size of all generations, with the free space in them.
        heap_bytes: u64,
        /// What survived in the generations that were collected.
        promoted_bytes: u64,
    },
    /// A method was compiled. It has the stack of the compilation's start.
    Jit(Compilation),
}

impl RuntimeWork {
    /// The class of its event.
    #[inline]
    pub fn class(&self) -> Class {
        match self {
            Self::GcPause { .. } => Class::GcPause,
            Self::GcEnd { .. } => Class::GcEnd,
            Self::Jit(_) => Class::Jit,
        }
    }

    /// The time that it took, up to its event.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        match *self {
            Self::GcPause { duration_ns, .. } | Self::Jit(Compilation { duration_ns, .. }) => {
                duration_ns
            }
            Self::GcEnd { .. } => 0,
        }
    }
}

/// One garbage collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    /// A process numbers its collections from 1.
    pub number: u32,
    /// The oldest generation that it collects, from 0 to [`Self::OLDEST_GENERATION`].
    pub generation: u8,
    /// Why it began.
    pub reason: GcReason,
    /// How it shares time with the program.
    pub kind: GcKind,
}

impl Collection {
    /// A collection of this generation is a full one.
    pub const OLDEST_GENERATION: u8 = 2;

    /// Such as `Gen 2`.
    pub fn generation_name(self) -> String {
        format!("Gen {}", self.generation)
    }
}

/// Why a collection began, by the runtime's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GcReason(pub u8);

impl GcReason {
    /// A full collection that follows another within one pause, as memory is short.
    pub const PROVISIONAL_FULL: Self = Self(12);

    /// Microsoft's name for each number.
    #[rustfmt::skip]
    pub const NAMES: [&str; 14] = [
        "AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH",
        "OutOfSpaceLOH", "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting",
        "LowMemoryHost", "PMFullGC", "LowMemoryHostBlocking",
    ];

    /// Whether the program asked for it.
    pub fn is_induced(self) -> bool {
        matches!(self.name(), "Induced" | "InducedNotForced" | "InducedCompacting")
    }

    /// Microsoft's name for it.
    pub fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).unwrap_or(&"Unknown")
    }
}

/// How a collection shares time with the program. The numbers are the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GcKind {
    /// The program is stopped throughout.
    Blocking,
    /// The program runs during most of it.
    Background,
    /// A blocking collection during a background one.
    Foreground,
}

impl GcKind {
    /// Every kind, in order of its number.
    pub const ALL: [Self; 3] = [Self::Blocking, Self::Background, Self::Foreground];

    /// The kind in a word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blocking => "blocking",
            Self::Background => "background",
            Self::Foreground => "foreground",
        }
    }
}

/// One compilation of a method. A hot method has one for each tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compilation {
    /// Its type and name, if recorded.
    pub method: TextId,
    /// The path of its assembly, if recorded.
    pub assembly: TextId,
    /// How well it was optimized.
    pub tier: JitTier,
    /// The size of its IL; 0 if the start of the compilation was not recorded.
    pub il_bytes: u32,
    /// The size of the machine code.
    pub native_bytes: u32,
    /// Elapsed time; 0 if the start of the compilation was not recorded.
    pub duration_ns: u64,
}

/// How well a method was optimized, by the runtime's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JitTier(pub u8);

impl JitTier {
    #[rustfmt::skip]
    const NAMES: [&str; 7] = [
        "MinOpts", "Optimized", "Tier0", "Tier1", "Tier1-OSR", "Tier0-Instrumented",
        "Tier1-Instrumented",
    ];

    /// Its name; none for runtimes that have no tiers.
    pub fn name(self) -> Option<&'static str> {
        Self::NAMES.get(usize::from(self.0).checked_sub(1)?).copied()
    }
}

//! The stacks that hold committed memory at one moment.

use std::str::FromStr;

use stackpipe_model::{
    Class, Column, Event, Events, Interner, Needs, ProcessId, Profile, Result, Rows, Sample,
    Schema, StackId, Tables, ThreadId, Window, entry, units,
};

use crate::peak::{Peak, Share};
use crate::replay::{ChangeObserver, Effect, Replay};
use crate::space::{Call, Holder, Spaces, has_exited};
use crate::{AddressRange, Change};

/// When to look at the memory of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryMoment {
    /// At the end of the selected time, or just before its exit.
    #[default]
    End,
    /// When it had the most committed within the selected time.
    Peak,
    /// Just after this time.
    At(i64),
}

impl FromStr for MemoryMoment {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "end" => Ok(Self::End),
            "peak" => Ok(Self::Peak),
            _ => units::parse_duration(text)
                .map(Self::At)
                .map_err(|error| format!("{error}, or `peak` or `end`")),
        }
    }
}

/// The events that [`holders`] reads.
pub fn holders_needs() -> Needs {
    Needs::with_stacks(Class::Virtual).with_unselected().minding_holes()
}

/// The committed bytes at `moment`, by the stack and thread that committed them. `events` must have
/// been opened with [`holders_needs`]. The profile takes their tables, and they keep the ledger.
pub fn holders(
    events: &mut Events,
    moment: MemoryMoment,
    addresses: &[AddressRange],
) -> Result<Profile> {
    let window = events.recording.selected().window();
    // Calls count up to its end, and a process counts if it lives at its start.
    let looked_at = match moment {
        MemoryMoment::End | MemoryMoment::Peak => window,
        MemoryMoment::At(time) => Window { start: time, end: time.saturating_add(1) },
    };
    let mut held = HeldByCommitter { start: window.start, ..HeldByCommitter::default() };
    let replay = Replay { end: looked_at.end, uses_stacks: true, keeps_exited: false };
    replay.run(events, &mut Spaces::new(addresses), &mut held)?;

    let HeldByCommitter { committers, shares, peaks, .. } = held;
    let tables = std::mem::take(&mut events.tables);
    let mut rows = Rows::default();
    for (&Committer { process, thread, stack }, share) in committers.values().iter().zip(&shares) {
        let bytes = match (moment, peaks.get(process.index())) {
            (MemoryMoment::Peak, Some(peak)) => peak.value_of(share),
            _ => share.now,
        };
        if bytes > 0 && !has_exited(&tables, process, looked_at.start) {
            rows.push(Sample { stack, process, thread, ..Sample::default() }, &[bytes]);
        }
    }
    let schema = Schema {
        title: format!("Committed memory at {}", moment.describe()),
        start_unix_ns: events.recording.start_unix_ns,
        duration_ns: events.recording.span.duration(),
        origin: events.recording.origin(),
        ..Schema::new(vec![Column::new("live", Column::BYTES)])
    };
    Ok(Profile { schema, tables, rows, ..Profile::default() })
}

/// The code that committed some pages.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Committer {
    process: ProcessId,
    thread: ThreadId,
    stack: StackId,
}

/// What each stack of each thread holds.
#[derive(Default)]
struct HeldByCommitter {
    /// A peak counts from this time.
    start: i64,
    committers: Interner<u32, Committer>,
    /// By committer.
    shares: Vec<Share>,
    /// By process.
    peaks: Vec<Peak>,
}

impl ChangeObserver for HeldByCommitter {
    fn holder(&mut self, _: &mut Tables, call: &Call, event: &Event) -> Holder {
        if !call.commits() {
            return Holder::UNSELECTED;
        }
        let committer = self.committers.intern(Committer {
            process: call.process,
            thread: event.thread,
            stack: event.stack,
        });
        entry(&mut self.shares, committer as usize);
        entry(&mut self.peaks, call.process.index());
        Holder::new(committer as usize)
    }

    fn change(&mut self, effect: &Effect) {
        let bytes = match effect.change {
            Change::Committed => effect.bytes,
            Change::Decommitted => -effect.bytes,
            _ => return,
        };
        let peak = &mut self.peaks[effect.process.index()];
        peak.add(&mut self.shares[effect.holder], bytes);
        if effect.time < self.start {
            peak.restart();
        }
    }
}

impl MemoryMoment {
    fn describe(self) -> String {
        match self {
            Self::End => "the end".into(),
            Self::Peak => "the peak".into(),
            Self::At(time) => units::duration(time),
        }
    }
}

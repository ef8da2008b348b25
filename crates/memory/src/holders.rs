//! The stacks that hold committed memory at one moment.

use std::str::FromStr;

use stackpipe_model::{
    Class, Column, Event, Events, Interner, Needs, ProcessId, Profile, Result, Rows, Sample,
    Schema, StackId, Tables, ThreadId, units,
};

use crate::calls::{Books, Effect, Replay, selected_window};
use crate::peak::{Peak, Share};
use crate::space::{Call, Holder, Spaces, has_exited};
use crate::{AddressRange, Change};

/// When to look at the memory of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Moment {
    /// At the end of the selected time, or just before its exit.
    #[default]
    End,
    /// When it had the most committed within the selected time.
    Peak,
    /// Just after this time.
    At(i64),
}

impl FromStr for Moment {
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
    Needs::with_stacks(Class::Virtual).with_unselected()
}

/// The committed bytes at `moment`, by the stack and thread that committed them. `events` must have
/// been opened with [`holders_needs`]. The profile takes their tables, and they keep the ledger.
pub fn holders(events: &mut Events, moment: Moment, addresses: &[AddressRange]) -> Result<Profile> {
    let window = selected_window(events);
    let (alive_at, end) = match moment {
        Moment::End | Moment::Peak => (window.start, window.end),
        Moment::At(time) => (time, time.saturating_add(1)),
    };
    let mut books = Origins { start: window.start, ..Origins::default() };
    let replay = Replay { end, uses_stacks: true, keeps_exited: false };
    replay.run(events, &mut Spaces::new(addresses), &mut books)?;

    let Origins { origins, shares, peaks, .. } = books;
    let (recording, tables) = (&events.recording, std::mem::take(&mut events.tables));
    let mut rows = Rows::default();
    for (&(process, thread, stack), share) in origins.values().iter().zip(&shares) {
        let bytes = match (moment, peaks.get(process.index())) {
            (Moment::Peak, Some(peak)) => peak.value_of(share),
            _ => share.now,
        };
        if bytes > 0 && !has_exited(&tables, process, alive_at) {
            rows.push(Sample { stack, process, thread, ..Sample::default() }, &[bytes]);
        }
    }
    let schema = Schema {
        title: format!("Committed memory at {}", moment.describe()),
        start_unix_ns: recording.start_unix_ns,
        duration_ns: recording.span.duration(),
        ..Schema::new(vec![Column::new("live", Column::BYTES)])
    };
    Ok(Profile { schema, tables, rows, ..Profile::default() })
}

/// What each stack of each thread holds.
#[derive(Default)]
struct Origins {
    /// A peak counts from this time.
    start: i64,
    origins: Interner<u32, (ProcessId, ThreadId, StackId)>,
    /// By origin.
    shares: Vec<Share>,
    /// By process.
    peaks: Vec<Peak>,
}

impl Books for Origins {
    fn holder(&mut self, _: &mut Tables, call: &Call, event: &Event) -> Holder {
        if !call.commits() {
            return Holder::UNSELECTED;
        }
        let origin = self.origins.intern((call.process, event.thread, event.stack));
        self.shares.resize_with(self.origins.values().len(), Share::default);
        self.peaks.resize_with(self.peaks.len().max(call.process.index() + 1), Peak::default);
        Holder::new(origin as usize)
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

impl Moment {
    fn describe(self) -> String {
        match self {
            Self::End => "the end".into(),
            Self::Peak => "the peak".into(),
            Self::At(time) => units::duration(time),
        }
    }
}

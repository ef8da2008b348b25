//! The stacks that hold committed memory at one moment.

use std::str::FromStr;

use stackpipe_model::{
    Column, Events, Interner, ProcessId, Profile, Result, Rows, Sample, Schema, StackId, ThreadId,
    units,
};

use super::calls::{SelectedCall, read_calls, selected_window};
use super::peak::{Peak, Share};
use super::space::{Holder, Spaces, has_exited};
use super::{AddressRange, Change};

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

/// The committed bytes at `moment`, by the stack and thread that committed them. `events` must have
/// [`Class::Virtual`](stackpipe_model::Class::Virtual) with stacks.
pub fn holders(mut events: Events, moment: Moment, addresses: &[AddressRange]) -> Result<Profile> {
    let window = selected_window(&events);
    let (alive_at, end) = match moment {
        Moment::End | Moment::Peak => (window.start, window.end),
        Moment::At(time) => (time, time.saturating_add(1)),
    };
    let mut spaces = Spaces::new(addresses);
    let mut origins = Interner::<u32, (ProcessId, ThreadId, StackId)>::default();
    let (mut shares, mut peaks) = (Vec::<Share>::new(), Vec::<Peak>::new());
    read_calls(&mut events, end, true, |_, SelectedCall { call, event, by_selected_thread }| {
        let mut caller = Holder::UNSELECTED;
        if by_selected_thread && call.commits() {
            caller =
                Holder::new(origins.intern((call.process, event.thread, event.stack)) as usize);
            shares.resize_with(origins.values().len(), Share::default);
        }
        peaks.resize_with(peaks.len().max(call.process.index() + 1), Peak::default);
        let peak = &mut peaks[call.process.index()];
        spaces.apply(&call, caller, |change, holder, bytes| match change {
            Change::Committed => peak.add(&mut shares[holder], bytes),
            Change::Decommitted => peak.add(&mut shares[holder], -bytes),
            _ => {}
        });
        if event.time < window.start {
            peak.restart();
        }
    })?;

    let Events { recording, tables, ledger, .. } = events;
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
    Ok(Profile { schema, tables, rows, ledger })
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

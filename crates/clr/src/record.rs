//! What a source says of a record, and what it is told in return.

use stackpipe_fields::{Guid, Malformed};
use stackpipe_model::Class;
use stackpipe_trace::{Collector, Decoded, Form, Piece, RawDetail, StackRecord, Width};

/// A provider of the runtime. One event id means different things in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// What happens while logging.
    Runtime,
    /// What exists when logging begins or ends.
    Rundown,
    /// The runtime's inner workings.
    Private,
    /// The task library, which tells where work goes on after an `await`.
    Tasks,
}

impl Provider {
    /// The provider that has `guid`.
    #[inline]
    pub fn with_guid(guid: Guid) -> Option<Self> {
        const RUNTIME: Guid = Guid::from_number(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4);
        const RUNDOWN: Guid = Guid::from_number(0xa669021c_c450_4609_a035_5af59af4df18);
        const PRIVATE: Guid = Guid::from_number(0x763fd754_7086_4dfe_95eb_c01a46faf4ca);
        const TASKS: Guid = Guid::from_number(0x2e5dba47_a3d2_4d16_8ee0_6671ffdcd7b5);
        if guid == RUNTIME {
            Some(Self::Runtime)
        } else if guid == RUNDOWN {
            Some(Self::Rundown)
        } else if guid == PRIVATE {
            Some(Self::Private)
        } else if guid == TASKS {
            Some(Self::Tasks)
        } else {
            None
        }
    }

    /// The provider that has `name`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Runtime, Self::Rundown, Self::Private, Self::Tasks];
        all.into_iter().find(|provider| provider.name().eq_ignore_ascii_case(name))
    }

    /// Its name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Runtime => "Microsoft-Windows-DotNETRuntime",
            Self::Rundown => "Microsoft-Windows-DotNETRuntimeRundown",
            Self::Private => "Microsoft-Windows-DotNETRuntimePrivate",
            Self::Tasks => "System.Threading.Tasks.TplEventSource",
        }
    }
}

/// All that a record has besides its payload.
#[derive(Clone, Copy, Debug)]
pub struct RecordHeader {
    /// Who logged it.
    pub provider: Provider,
    /// The event's id.
    pub id: u16,
    /// Nanoseconds since the trace began.
    pub time: i64,
    /// Its CPU, or [`RawEvent::NO_CPU`](stackpipe_trace::RawEvent::NO_CPU).
    pub cpu: u16,
    /// Its thread.
    pub tid: u32,
    /// Its process.
    pub pid: u32,
    /// How its addresses are stored.
    pub width: Width,
}

impl RecordHeader {
    pub(crate) fn event(&self, detail: RawDetail) -> Decoded {
        Decoded::Event { tid: self.tid, pid: self.pid, detail }
    }

    #[inline]
    pub(crate) fn log_stack(&self, out: &mut Collector, piece: Piece, frames: &[u8]) {
        let stack = StackRecord { order: self.time, owner_time: self.time, piece, key: 0 };
        out.stack(self.tid, self.cpu, stack, Form::Addresses(self.width), frames);
    }
}

/// What a record turned out to be.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// Its class, if it is an event.
    pub class: Class,
    /// `provider/name`.
    pub name: &'static str,
    /// What its decoder returned.
    pub decoded: Result<Decoded, Malformed>,
}

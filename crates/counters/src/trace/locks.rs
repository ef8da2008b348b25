//! The events with which a program tells of its locks.

use stackpipe_fields::{self as fields, Cursor, Value};
use stackpipe_model::{Event, Ledger, NoteKind, Setting, Tables};
use stackpipe_select::event_names::EventTypes;

use crate::{CounterOptions, Measure};

#[derive(Default)]
pub(super) struct Locks {
    success: EventTypes,
    failure: EventTypes,
}

impl Locks {
    /// A run may well have no failures, so a name that picks nothing is no error.
    pub(super) fn new(options: &CounterOptions, tables: &Tables, ledger: &mut Ledger) -> Self {
        let success = EventTypes::pick(tables, &options.lock_success);
        let failure = EventTypes::pick(tables, &options.lock_failure);
        if let (Err(why), Err(_)) = (&success, &failure) {
            let purpose = "to name the program's own lock events";
            let note = NoteKind::Empty
                .note(why.to_note().text)
                .advise(Setting::LockSuccess.advice())
                .advise(Setting::LockFailure.advice().so(purpose));
            ledger.if_empty.insert(note);
        }
        Self { success: success.unwrap_or_default(), failure: failure.unwrap_or_default() }
    }

    pub(super) fn measure(&self, event: &Event) -> Option<Measure> {
        if self.failure.contains(event.event_type) {
            Some(Measure::LOCK_FAILURES)
        } else if self.success.contains(event.event_type) {
            Some(Measure::LOCK_SUCCESSES)
        } else {
            None
        }
    }

    /// The first number among the fields or, where none are known, the start of the payload.
    pub(super) fn address(event: &Event, payload: &[u8], tables: &Tables) -> Option<u64> {
        let layout = &tables.event_types[event.event_type].fields;
        if layout.is_empty() {
            return Cursor(payload).u64().or(Cursor(payload).u32().map(u64::from));
        }
        let mut values = Vec::new();
        fields::decode(layout, payload, &mut values);
        // In xperf text, the event's own fields follow those that say who logged it.
        let is_header = |name: &str| matches!(name, "ThreadID" | "CPU") || name.starts_with("etw:");
        let own =
            layout.iter().rposition(|field| is_header(&field.name)).map_or(0, |last| last + 1);
        values.iter().skip(own).find_map(|value| match value {
            Value::Signed(number) => Some(*number as u64),
            Value::Text(text) => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            },
            other => other.as_u64(),
        })
    }
}

//! The events with which a program tells of its locks.

use stackpipe_fields::{self as fields, Cursor, Value};
use stackpipe_model::{Event, Ledger, Tables};

use crate::{Measure, Options};
use stackpipe_select::event_names::EventTypes;

#[derive(Default)]
pub(crate) struct Locks {
    success: EventTypes,
    failure: EventTypes,
}

impl Locks {
    /// A run may well have no failures, so a name that picks nothing is no error.
    pub(crate) fn new(options: &Options, tables: &Tables, ledger: &mut Ledger) -> Self {
        let [success, failure] =
            [&options.lock_success, &options.lock_failure].map(|it| EventTypes::pick(tables, it));
        if let (Err(why), Err(_)) = (&success, &failure) {
            ledger.explain_empty(format!(
                "{why}; --lock-success and --lock-failure name the program's own lock events"
            ));
        }
        Self { success: success.unwrap_or_default(), failure: failure.unwrap_or_default() }
    }

    pub(crate) fn measure(&self, event: &Event) -> Option<Measure> {
        match event.event_type {
            it if self.failure.contains(it) => Some(Measure::LOCK_FAILURES),
            it if self.success.contains(it) => Some(Measure::LOCK_SUCCESSES),
            _ => None,
        }
    }

    /// The first number among the fields or, where none are known, the start of the payload.
    pub(crate) fn address(event: &Event, payload: &[u8], tables: &Tables) -> Option<u64> {
        let (layout, mut values) = (&tables.event_types[event.event_type].fields, Vec::new());
        if layout.is_empty() {
            return Cursor(payload).u64().or(Cursor(payload).u32().map(u64::from));
        }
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

//! The fields that rows can show: those of the payload, and those that the trace adds to it.

use std::borrow::Cow;

use stackpipe_fields::{self as fields, Value};
use stackpipe_model::{Class, Detail, Error, Event, EventType, Result, Tables, nearest};

/// Where the value of a field comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FieldSource {
    /// The field of the payload that has this index.
    Payload(usize),
    /// The path of the file. The record has only a key, which means nothing outside the trace.
    FileName,
    /// The time that an operation on a file or disk took.
    Duration,
}

/// One field of an event type.
#[derive(Clone, Copy, Debug)]
pub(super) struct NamedField<'a> {
    pub(super) name: &'a str,
    pub(super) source: FieldSource,
}

/// All fields of `event_type`, those of the payload first.
pub(super) fn fields_of(event_type: &EventType) -> Vec<NamedField<'_>> {
    let own = event_type.fields.iter().enumerate();
    let mut all: Vec<_> = own
        .map(|(at, field)| NamedField { name: &field.name, source: FieldSource::Payload(at) })
        .collect();
    let has = |name: &str| event_type.fields.iter().any(|field| field.name == name);
    if has("FileKey") || has("FileObject") {
        let added = [
            NamedField { name: "FileName", source: FieldSource::FileName },
            NamedField { name: "DurationNs", source: FieldSource::Duration },
        ];
        all.extend(added.into_iter().filter(|field| !has(field.name)));
    }
    all
}

/// The field that a user means by `name`, which may be in another letter case.
pub(super) fn field_called<'a>(event_type: &'a EventType, name: &str) -> Option<NamedField<'a>> {
    let all = fields_of(event_type);
    let exact = all.iter().find(|field| field.name == name);
    exact.or_else(|| all.iter().find(|field| field.name.eq_ignore_ascii_case(name))).copied()
}

/// Refuses a field `name` that none of the `chosen` types has.
pub fn require_field(chosen: &[&EventType], name: &str) -> Result<()> {
    if chosen.iter().any(|event_type| field_called(event_type, name).is_some()) {
        return Ok(());
    }
    let all = chosen.iter().flat_map(|event_type| fields_of(event_type));
    let near = nearest(name, all.map(|field| field.name));
    let hint = if near.is_empty() {
        "the trace does not describe their fields".into()
    } else {
        format!("the nearest are {}", near.join(", "))
    };
    Err(Error::Refused(format!("no chosen event has a field called `{name}`; {hint}")))
}

/// The values of one event at a time.
#[derive(Default)]
pub(super) struct EventValues<'a> {
    payload: Vec<Value<'a>>,
    file_name: Option<Value<'a>>,
    duration: Option<Value<'a>>,
    /// The bytes after the last field.
    pub(super) rest: &'a [u8],
}

impl<'a> EventValues<'a> {
    /// Replaces the values with those of `event`.
    #[inline]
    pub(super) fn decode(&mut self, tables: &'a Tables, event: &Event, payload: &'a [u8]) {
        let layout = &tables.event_types[event.event_type].fields;
        self.rest = fields::decode(layout, payload, &mut self.payload);
        self.file_name = None;
        self.duration = None;
        if let Detail::Cost(cost) = event.detail
            && matches!(cost.class, Class::Disk | Class::Fault | Class::FileIo)
            && !self.payload.is_empty()
        {
            if !cost.subject.is_none() {
                self.file_name = Some(Value::Text(Cow::Borrowed(&tables.texts[cost.subject])));
            }
            if cost.duration_ns > 0 {
                self.duration = Some(Value::Unsigned(cost.duration_ns));
            }
        }
    }

    /// None where the payload ends before the field, or the trace does not tell.
    #[inline]
    pub(super) fn get(&self, source: FieldSource) -> Option<&Value<'a>> {
        match source {
            FieldSource::Payload(at) => self.payload.get(at),
            FieldSource::FileName => self.file_name.as_ref(),
            FieldSource::Duration => self.duration.as_ref(),
        }
    }
}

//! The two columns that hold the activity ids of a batch of events.

use prost::encoding::{decode_varint, encode_varint};
use stackpipe_fields::{Cursor, Guid};
use stackpipe_model::{Activities, Activity, ActivityIndex, EventBatch};

use crate::checked::Checked;
use crate::columns::{EventColumns, UNEVEN};

/// Sets the columns. The ids of events that were removed from `batch` are not written.
pub(crate) fn encode(batch: &EventBatch, columns: &mut EventColumns) {
    if batch.events.iter().all(|event| event.activity == ActivityIndex::UNKNOWN) {
        return;
    }
    let mut used = Activities::default();
    let mut indexes = Vec::with_capacity(batch.events.len());
    for event in &batch.events {
        encode_varint(used.add_from(&batch.activities, event.activity).0.into(), &mut indexes);
    }
    let ids: Vec<_> = used.0.iter().map(|activity| [activity.id.0, activity.related.0]).collect();
    columns.activities = indexes.into();
    columns.activity_ids = ids.into_flattened().into_flattened().into();
}

/// Gives the activity of each event in turn.
#[derive(Default)]
pub(crate) struct ActivityColumn<'a> {
    /// None if there is no such column.
    indexes: Option<&'a [u8]>,
    pub(crate) activities: Activities,
}

impl<'a> ActivityColumn<'a> {
    pub(crate) fn new(columns: &'a EventColumns) -> Self {
        let mut ids = Cursor(&columns.activity_ids);
        let next = || Some(Activity { id: Guid(ids.array()?), related: Guid(ids.array()?) });
        Self {
            indexes: (!columns.activities.is_empty()).then_some(&columns.activities),
            activities: Activities(std::iter::from_fn(next).collect()),
        }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Checked<ActivityIndex> {
        let Some(indexes) = &mut self.indexes else { return Ok(ActivityIndex::UNKNOWN) };
        let index = decode_varint(indexes).map_err(|_| UNEVEN)?;
        let index = ActivityIndex(index.try_into().unwrap_or(u32::MAX));
        if index.has_ids() && self.activities.get(index).is_none() {
            return Err("an event's activity is not listed");
        }
        Ok(index)
    }
}

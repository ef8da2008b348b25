//! JSON lists of a limited length.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::collect::check_entries;
use crate::limits::{WHOLE_FILE_ENTRIES, WHOLE_FILE_SAMPLES};

/// Reads a list of weights or events, and fails as soon as it has too many.
pub(super) fn of_samples<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_seq(List(WHOLE_FILE_SAMPLES, PhantomData))
}

/// Like [`of_samples`], for frames and profiles.
pub(super) fn table<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_seq(List(WHOLE_FILE_ENTRIES, PhantomData))
}

/// It holds the most entries that are allowed.
struct List<T>(usize, PhantomData<T>);

impl<'a, T: Deserialize<'a>> Visitor<'a> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut input: A) -> Result<Vec<T>, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = input.next_element()? {
            entries.push(entry);
            check_entries(entries.len(), self.0).map_err(A::Error::custom)?;
        }
        Ok(entries)
    }
}

//! What the readers of JSON share: strings as JavaScript writes them, and lists of a limited length.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::collect::check_entries;
use crate::limits::{WHOLE_FILE_ENTRIES, WHOLE_FILE_SAMPLES};

/// A JSON string. JavaScript can cut one between the halves of a surrogate pair; the half that is
/// left becomes U+FFFD.
#[derive(Default)]
pub(crate) struct Text<'a>(pub(crate) Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only as bytes does serde_json give a string with a lone surrogate.
        deserializer.deserialize_bytes(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Text(String::from_utf8_lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        const SURROGATE_LEAD: u8 = 0xED;
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text += chunk.valid();
            if chunk.invalid().starts_with(&[SURROGATE_LEAD]) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(Text(text.into()))
    }
}

/// Reads a list of weights or events, and fails as soon as it has too many.
pub(crate) fn of_samples<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_seq(List(WHOLE_FILE_SAMPLES, PhantomData))
}

/// Like [`of_samples`], for frames and profiles.
pub(crate) fn table<'a, T: Deserialize<'a>, D: Deserializer<'a>>(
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

/// Calls `each` with every entry of the list `json`, without keeping them.
pub(crate) fn each_entry<'a, T: Deserialize<'a>>(
    json: &'a str,
    each: impl FnMut(T) -> stackpipe_model::Result<()>,
) -> serde_json::Result<()> {
    let mut input = serde_json::Deserializer::from_str(json);
    input.deserialize_seq(EachEntry(each, PhantomData))?;
    input.end()
}

struct EachEntry<T, F>(F, PhantomData<T>);

impl<'a, T, F> Visitor<'a> for EachEntry<T, F>
where
    T: Deserialize<'a>,
    F: FnMut(T) -> stackpipe_model::Result<()>,
{
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut input: A) -> Result<(), A::Error> {
        while let Some(entry) = input.next_element()? {
            (self.0)(entry).map_err(A::Error::custom)?;
        }
        Ok(())
    }
}

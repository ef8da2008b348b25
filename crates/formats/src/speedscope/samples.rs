//! The `samples` of a profile: lists of frame indexes, which are most of a file.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};

use crate::collect::check_entries;

/// All lists end to end, which spares each its own allocation.
#[derive(Default)]
pub(super) struct Samples {
    /// A number that is no index is kept as one that no frame has.
    indexes: Vec<u32>,
    ends: Vec<usize>,
}

impl Samples {
    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    /// Each sample's indexes, root first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u32]> {
        let starts = [&0].into_iter().chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.indexes[start..end])
    }
}

impl<'de> Deserialize<'de> for Samples {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Samples {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of samples")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut samples: A) -> Result<Self, A::Error> {
        while samples.next_element_seed(Append(&mut self.indexes))?.is_some() {
            self.ends.push(self.indexes.len());
            check_entries(self.ends.len()).map_err(A::Error::custom)?;
        }
        Ok(self)
    }
}

/// Reads one sample onto the end of the others.
struct Append<'a>(&'a mut Vec<u32>);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of frames")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut frames: A) -> Result<(), A::Error> {
        // JSON may spell the index 2 as `2.0`.
        while let Some(number) = frames.next_element::<f64>()? {
            let index = number as u32;
            self.0.push(if f64::from(index) == number { index } else { u32::MAX });
        }
        Ok(())
    }
}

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
        while let Some(Index(index)) = frames.next_element()? {
            self.0.push(index);
        }
        Ok(())
    }
}

#[derive(Default)]
struct Index(u32);

impl<'de> Deserialize<'de> for Index {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_u64(Self::default())
    }
}

impl Visitor<'_> for Index {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the index of a frame")
    }

    #[inline]
    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self(number.try_into().unwrap_or(u32::MAX)))
    }

    fn visit_i64<E>(self, _negative: i64) -> Result<Self, E> {
        Ok(Self(u32::MAX))
    }

    /// JSON may spell the index 2 as `2.0`.
    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(if f64::from(number as u32) == number { number as u32 } else { u32::MAX }))
    }
}

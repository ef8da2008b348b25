//! The `samples` of a profile: lists of frame indexes, which are most of a file.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};
use stackpipe_model::Place;

use crate::collect::{check_depth, check_entries};
use crate::limits::WHOLE_FILE_SAMPLES;

/// A sample tends to start like the one before, so only the rest of each is kept, end to end.
#[derive(Default)]
pub(super) struct SampleList {
    /// A number that is no index is kept as one that no frame has.
    indexes: Vec<u32>,
    /// For each sample, how many frames it shares with the one before, and how many follow.
    lengths: Vec<(u32, u32)>,
}

impl SampleList {
    pub(super) fn count(&self) -> usize {
        self.lengths.len()
    }

    /// Each sample's number of shared frames, and the indexes after those, root first.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &[u32])> {
        let mut rest = self.indexes.as_slice();
        let next = move |&(shared, own)| Some((shared as usize, rest.split_off(..own as usize)?));
        self.lengths.iter().map_while(next)
    }
}

impl<'de> Deserialize<'de> for SampleList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for SampleList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of samples")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut samples: A) -> Result<Self, A::Error> {
        let mut last = Vec::new();
        let mut next = Vec::new();
        while samples.next_element_seed(FrameIndexes(&mut next))?.is_some() {
            let shared = last.iter().zip(&next).take_while(|(a, b)| a == b).count();
            self.indexes.extend_from_slice(&next[shared..]);
            self.lengths.push((shared as u32, (next.len() - shared) as u32));
            check_entries(self.count(), WHOLE_FILE_SAMPLES).map_err(A::Error::custom)?;
            std::mem::swap(&mut last, &mut next);
        }
        Ok(self)
    }
}

/// Reads one sample in place of an earlier one.
struct FrameIndexes<'a>(&'a mut Vec<u32>);

impl<'de> DeserializeSeed<'de> for FrameIndexes<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for FrameIndexes<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of frames")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut frames: A) -> Result<(), A::Error> {
        self.0.clear();
        while let Some(Index(index)) = frames.next_element()? {
            self.0.push(index);
            check_depth(self.0.len(), Place::Whole).map_err(A::Error::custom)?;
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

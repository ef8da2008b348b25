//! Tables that keep each value once.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use rayon::prelude::*;

use crate::{PARALLEL_ITEMS, TextId};

/// An id with part of the hash of its value, so that growing the index reads no value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    short_hash: u32,
    pub(crate) id: u32,
}

impl Slot {
    #[inline]
    pub(crate) fn new(hash: u64, id: u32) -> Self {
        Self { short_hash: hash as u32, id }
    }

    /// The index uses both ends of a hash.
    #[inline]
    pub(crate) fn hash(&self) -> u64 {
        u64::from(self.short_hash) << 32 | u64::from(self.short_hash)
    }

    /// An id in `index` that has this hash.
    #[inline]
    pub(crate) fn likely_id(self, index: &HashTable<Self>) -> Option<u32> {
        index.find(self.hash(), |other| other.short_hash == self.short_hash).map(|slot| slot.id)
    }

    /// The id in `index` that has this hash and passes `is_wanted`. If there is none, this is added.
    #[inline]
    pub(crate) fn find_or_add(
        self,
        index: &mut HashTable<Self>,
        is_wanted: impl Fn(u32) -> bool,
    ) -> u32 {
        let is_match = |other: &Self| other.short_hash == self.short_hash && is_wanted(other.id);
        index.entry(self.hash(), is_match, Self::hash).or_insert(self).get().id
    }
}

/// Distinct values with dense ids, in order of arrival. Id 0 is the default value.
#[derive(Clone, Debug)]
pub struct Interner<I, T> {
    values: Vec<T>,
    lookup: HashTable<Slot>,
    hasher: RandomState,
    id: PhantomData<I>,
}

impl<I: From<u32>, T: Default + Hash + Eq> Default for Interner<I, T> {
    fn default() -> Self {
        let mut interner = Self {
            values: Vec::new(),
            lookup: HashTable::new(),
            hasher: RandomState::default(),
            id: PhantomData,
        };
        interner.intern(T::default());
        interner
    }
}

impl<I: From<u32>, T: Hash + Eq> Interner<I, T> {
    /// The id of `value`, which is added if new.
    #[inline]
    pub fn intern(&mut self, value: T) -> I {
        let Self { values, lookup, hasher, .. } = self;
        let new = Slot::new(hasher.hash_one(&value), values.len() as u32);
        let id = new.find_or_add(lookup, |id| values[id as usize] == value);
        if id == new.id {
            values.push(value);
        }
        id.into()
    }

    /// The id of each of `values`, as [`Self::intern`] gives it. The known ones are found on all
    /// cores.
    pub fn intern_all(&mut self, values: &[T]) -> Vec<I>
    where
        I: Send + Sync,
        T: Copy + Sync,
    {
        let find = |value| self.find(value);
        let known: Vec<_> = values.par_iter().with_min_len(PARALLEL_ITEMS).map(find).collect();
        let id = |(known, &value): (Option<I>, _)| known.unwrap_or_else(|| self.intern(value));
        known.into_iter().zip(values).map(id).collect()
    }

    /// Adds `value` under the next id, even if it is known. [`Self::intern`] does not find it.
    pub fn push(&mut self, value: T) {
        self.values.push(value);
    }

    /// Lets `id` stand for `value` from now on. [`Self::intern`] does not find it.
    pub fn replace(&mut self, id: I, value: T)
    where
        I: Into<u32>,
    {
        self.values[id.into() as usize] = value;
    }

    /// Lets `edit` change each value but the default one. Every id stays valid; of values that
    /// become equal, [`Self::intern`] finds the first.
    pub fn edit(&mut self, mut edit: impl FnMut(&mut T)) {
        let values = std::mem::take(&mut self.values);
        self.lookup.clear();
        for (id, mut value) in values.into_iter().enumerate() {
            if id > 0 {
                edit(&mut value);
            }
            match self.find(&value) {
                Some(_) => self.push(value),
                None => drop(self.intern(value)),
            }
        }
    }

    /// The id of `value`, if it is known.
    #[inline]
    pub fn find(&self, value: &T) -> Option<I> {
        let wanted = Slot::new(self.hasher.hash_one(value), 0);
        let is_match = |slot: &Slot| {
            slot.short_hash == wanted.short_hash && self.values[slot.id as usize] == *value
        };
        let found = self.lookup.find(wanted.hash(), is_match);
        found.map(|slot| slot.id.into())
    }

    /// Every value by id, the default one first.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Like [`Self::values`].
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// Every id and value but the default one.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        (0u32..).map(I::from).zip(&self.values).skip(1)
    }
}

impl<I: Into<u32>, T> Index<I> for Interner<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.into() as usize]
    }
}

/// Distinct strings in one allocation.
#[derive(Clone, Debug)]
pub struct Texts {
    joined: String,
    /// String `n` lies between bounds `n` and `n + 1`.
    bounds: Vec<usize>,
    /// The hash is kept beside the id, so that growing the table reads no text.
    lookup: HashTable<(u64, TextId)>,
    hasher: RandomState,
}

impl Default for Texts {
    fn default() -> Self {
        Self {
            joined: String::new(),
            bounds: vec![0, 0],
            lookup: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

impl Texts {
    /// The id of `text`, which is added if new.
    #[inline]
    pub fn intern(&mut self, text: &str) -> TextId {
        let hash = self.hasher.hash_one(text);
        self.find_hashed(hash, text).unwrap_or_else(|| {
            let id = TextId(self.count() as u32);
            self.joined.push_str(text);
            self.bounds.push(self.joined.len());
            self.lookup.insert_unique(hash, (hash, id), |&(hash, _)| hash);
            id
        })
    }

    /// Adds `text` under the next id, even if it is known. [`Self::find`] gives the first.
    pub fn push(&mut self, text: &str) {
        if self.find(text).is_none() {
            self.intern(text);
            return;
        }
        self.joined.push_str(text);
        self.bounds.push(self.joined.len());
    }

    /// The id of `text`, if it is known.
    pub fn find(&self, text: &str) -> Option<TextId> {
        self.find_hashed(self.hasher.hash_one(text), text)
    }

    #[inline]
    fn find_hashed(&self, hash: u64, text: &str) -> Option<TextId> {
        if text.is_empty() {
            return Some(TextId::NONE);
        }
        let found = self.lookup.find(hash, |&(other, id)| other == hash && &self[id] == text);
        found.map(|&(_, id)| id)
    }

    /// The number of ids, the empty string's included.
    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }
}

impl Index<TextId> for Texts {
    type Output = str;

    #[inline]
    fn index(&self, id: TextId) -> &str {
        &self.joined[self.bounds[id.index()]..self.bounds[id.index() + 1]]
    }
}

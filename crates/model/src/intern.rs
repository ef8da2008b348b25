//! Tables that keep each value once.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::TextId;

/// Distinct values with dense ids, in order of arrival. Id 0 is the default value.
#[derive(Clone, Debug)]
pub struct Interner<I, T> {
    values: Vec<T>,
    lookup: HashTable<u32>,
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
        let hash = hasher.hash_one(&value);
        if let Some(&id) = lookup.find(hash, |&id| values[id as usize] == value) {
            return id.into();
        }
        let id = values.len() as u32;
        values.push(value);
        lookup.insert_unique(hash, id, |&id| hasher.hash_one(&values[id as usize]));
        id.into()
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
    pub fn find(&self, value: &T) -> Option<I> {
        let found =
            self.lookup.find(self.hasher.hash_one(value), |&id| self.values[id as usize] == *value);
        found.map(|&id| id.into())
    }

    /// Every value by id, the default one first.
    pub fn values(&self) -> &[T] {
        &self.values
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

//! Remembers something about a value without keeping the value.
//!
//! Comparing a value with its stored copy waits for memory a second time. Two hashes with random
//! seeds stand in for it: among a billion values, the chance that any two are confused is 10^-11.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// 96 bits that stand for a value. They differ from run to run.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    /// The first 64 bits, which are a hash like any other.
    pub hash: u64,
    check: u32,
}

/// Makes fingerprints. Only those of one maker and one method can be compared.
#[derive(Clone, Debug, Default)]
pub struct Fingerprinter([RandomState; 2]);

impl Fingerprinter {
    /// The fingerprint of `value`.
    #[inline]
    pub fn of(&self, value: impl Hash) -> Fingerprint {
        Fingerprint { hash: self.0[0].hash_one(&value), check: self.0[1].hash_one(&value) as u32 }
    }

    /// The fingerprint of the first of `steps`, of the first two, and so on. `N` is a multiple of
    /// 16.
    #[inline]
    pub fn of_prefixes<const N: usize>(
        &self,
        steps: &[[u8; N]],
    ) -> impl Iterator<Item = Fingerprint> {
        let [mut first, mut second] = self.0.each_ref().map(RandomState::build_hasher);
        steps.iter().map(move |step| {
            for &part in step.as_chunks().0 {
                first.write_u128(u128::from_le_bytes(part));
                second.write_u128(u128::from_le_bytes(part));
            }
            Fingerprint { hash: first.finish(), check: second.finish() as u32 }
        })
    }
}

/// A value for each of some fingerprints.
#[derive(Clone, Debug)]
pub struct FingerprintMap<V> {
    entries: HashTable<(u64, u32, V)>,
    most: usize,
}

impl<V: Copy> FingerprintMap<V> {
    /// A map that forgets everything each time it has `most` entries.
    pub fn new(most: usize) -> Self {
        Self { entries: HashTable::new(), most }
    }

    /// The value for `key`, if it is remembered.
    #[inline]
    pub fn get(&self, key: Fingerprint) -> Option<V> {
        let found =
            self.entries.find(key.hash, |entry| (entry.0, entry.1) == (key.hash, key.check));
        found.map(|entry| entry.2)
    }

    /// Remembers `value` for a `key` that has none, and returns it.
    #[inline]
    pub fn add(&mut self, key: Fingerprint, value: V) -> V {
        if self.entries.len() == self.most {
            self.entries.clear();
        }
        self.entries.insert_unique(key.hash, (key.hash, key.check, value), |entry| entry.0);
        value
    }
}

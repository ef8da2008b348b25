//! Remembers something about a byte string without keeping the string.
//!
//! Comparing a string with its stored copy waits for memory a second time, so a hash stands in for
//! it: XXH3-128 with a random secret. 96 of its bits are kept, which lets an entry with an id fit 16
//! bytes. Among a billion strings there are 5e17 pairs, so the chance that any pair shares those
//! bits is 5e17 / 2^96, under 1e-11. XXH3 is not cryptographic: these are the odds of an accident.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use twox_hash::XxHash3_128;
use twox_hash::xxhash3_128::SECRET_MINIMUM_LENGTH;

/// The bytes that each prefix in [`Fingerprinter::of_prefixes`] may add.
const LONGEST_STEP: usize = 112;
const SECRET_BYTES: usize = 192;
/// The entries of [`RecentFingerprints`]. More would not fit the cache of one core.
const RECENT: usize = 1 << 15;

/// 96 bits that stand for a byte string. They differ from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// The first 64 bits, which are a hash like any other.
    pub hash: u64,
    check: u32,
}

impl Fingerprint {
    #[inline]
    fn from_hash(hash: u128) -> Self {
        Self { hash: hash as u64, check: (hash >> 64) as u32 }
    }
}

/// Makes fingerprints. Only those of one maker and one method can be compared.
#[derive(Clone, Debug)]
pub struct Fingerprinter {
    /// XXH3 would derive this from a seed anew for each long string.
    secret: [u8; SECRET_BYTES],
}

impl Default for Fingerprinter {
    fn default() -> Self {
        let random = RandomState::new();
        Self { secret: std::array::from_fn(|at| random.hash_one(at) as u8) }
    }
}

impl Fingerprinter {
    /// The fingerprint of `bytes`.
    #[inline]
    pub fn of(&self, bytes: impl AsRef<[u8]>) -> Fingerprint {
        Fingerprint::from_hash(self.hash(bytes.as_ref()))
    }

    #[inline]
    fn hash(&self, bytes: &[u8]) -> u128 {
        const { assert!(SECRET_BYTES >= SECRET_MINIMUM_LENGTH) };
        XxHash3_128::oneshot_with_secret(&self.secret, bytes).unwrap_or_default()
    }

    /// The fingerprint of the first of `steps`, of the first two, and so on. Each step is hashed
    /// together with all 128 bits of the hash before it.
    #[inline]
    pub fn of_prefixes<const N: usize>(
        &self,
        steps: &[[u8; N]],
    ) -> impl Iterator<Item = Fingerprint> {
        const { assert!(N <= LONGEST_STEP) };
        const HASH_BYTES: usize = size_of::<u128>();
        let mut hash = 0u128;
        steps.iter().map(move |step| {
            let mut input = [0; LONGEST_STEP + HASH_BYTES];
            let input = &mut input[..N + HASH_BYTES];
            input[..N].copy_from_slice(step);
            input[N..].copy_from_slice(&hash.to_le_bytes());
            hash = self.hash(input);
            Fingerprint::from_hash(hash)
        })
    }
}

/// A value for each of some fingerprints.
#[derive(Clone, Debug)]
pub struct FingerprintMap<V> {
    entries: HashTable<Entry<V>>,
    most: usize,
}

/// The fields of the fingerprint stand by themselves, so that the value can fill its padding.
#[derive(Clone, Copy, Debug)]
struct Entry<V> {
    hash: u64,
    check: u32,
    value: V,
}

impl<V> Entry<V> {
    #[inline]
    fn has(&self, key: Fingerprint) -> bool {
        self.hash == key.hash && self.check == key.check
    }
}

impl<V: Copy> FingerprintMap<V> {
    /// A map that forgets everything each time it has `most` entries.
    pub fn new(most: usize) -> Self {
        Self { entries: HashTable::new(), most }
    }

    /// The value for `key`, if it is remembered.
    #[inline]
    pub fn get(&self, key: Fingerprint) -> Option<V> {
        self.entries.find(key.hash, |entry| entry.has(key)).map(|entry| entry.value)
    }

    /// Remembers `value` for a `key` that has none, and returns it.
    #[inline]
    pub fn add(&mut self, key: Fingerprint, value: V) -> V {
        if self.entries.len() == self.most {
            self.entries.clear();
        }
        let entry = Entry { hash: key.hash, check: key.check, value };
        self.entries.insert_unique(key.hash, entry, |entry| entry.hash);
        value
    }
}

/// A value for each of the fingerprints met lately. A new one displaces the one in its slot.
#[derive(Clone, Debug, Default)]
pub struct RecentFingerprints<V> {
    slots: Vec<Entry<V>>,
}

impl<V: Copy> RecentFingerprints<V> {
    /// The value for `key`, if it is remembered.
    #[inline]
    pub fn get(&self, key: Fingerprint) -> Option<V> {
        let entry = self.slots.get(key.hash as usize % RECENT)?;
        entry.has(key).then_some(entry.value)
    }

    /// Remembers `value` for `key`.
    #[inline]
    pub fn set(&mut self, key: Fingerprint, value: V) {
        let entry = Entry { hash: key.hash, check: key.check, value };
        // The first entry fills all slots. No key that leads to another slot equals it.
        self.slots.resize(RECENT, entry);
        self.slots[key.hash as usize % RECENT] = entry;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_changes_its_own_prefix_and_every_longer_one() {
        let fingerprinter = Fingerprinter::default();
        let steps = [[7u8; 64]; 4];
        let before: Vec<_> = fingerprinter.of_prefixes(&steps).collect();
        for at in 0..4 * 64 {
            let mut changed = steps;
            changed[at / 64][at % 64] ^= 1;
            for (step, after) in fingerprinter.of_prefixes(&changed).enumerate() {
                assert_eq!(after == before[step], step < at / 64, "byte {at}, step {step}");
            }
        }
    }

    #[test]
    fn a_map_compares_all_bits_of_a_fingerprint() {
        let mut map = FingerprintMap::new(10);
        map.add(Fingerprint { hash: 1, check: 2 }, 'a');
        assert_eq!(map.get(Fingerprint { hash: 1, check: 2 }), Some('a'));
        assert_eq!(map.get(Fingerprint { hash: 1, check: 3 }), None);
    }
}

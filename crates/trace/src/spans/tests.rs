use super::*;
use crate::blobs::BlobId;
use crate::testing::for_each_seed;

const END: i64 = 60;

/// A range as it really was.
struct Loaded {
    addresses: Range<u64>,
    /// Its unload is the last moment inside.
    alive: Window,
    name: BlobId,
}

impl Loaded {
    fn record(&self, time: i64, presence: Presence) -> SpanRecord {
        let size = (self.addresses.end - self.addresses.start) as u32;
        SpanRecord { start: self.addresses.start, time, presence, size, name: self.name, tag: 0 }
    }
}

/// Ranges that overlap and reuse addresses. No two are loaded at one time.
fn random_history(random: &mut fastrand::Rng) -> Vec<Loaded> {
    let mut history: Vec<Loaded> = Vec::new();
    for time in 0..END {
        let start = 4 * random.u64(0..6);
        let is_taken =
            history.iter().any(|it| it.addresses.start == start && it.alive.contains(time));
        if !is_taken && random.bool() {
            let end = if random.u8(0..8) == 0 { i64::MAX } else { time + random.i64(2..15) };
            history.push(Loaded {
                addresses: start..start + random.u64(1..10),
                alive: Window { start: time, end },
                name: BlobId(time as u32 + 1),
            });
        }
    }
    history
}

#[test]
fn a_lookup_gives_the_newest_range_and_stands_for_as_long_as_it_says() {
    for_each_seed(|random| {
        let history = random_history(random);
        let mut records = Vec::new();
        for range in &history {
            records.push(range.record(range.alive.start, Presence::Begins));
            records.push(match range.alive.end {
                i64::MAX => range.record(2 * END, Presence::Remains),
                end => range.record(end - 1, Presence::Ends),
            });
        }
        random.shuffle(&mut records);
        let map = SpanMap::new(&mut records);
        let expected = |address, time| {
            let holds = |it: &&Loaded| it.addresses.contains(&address) && it.alive.contains(time);
            history.iter().rfind(holds).map(|range| range.name)
        };
        for _ in 0..20 {
            let address = random.u64(0..32);
            let time = random.i64(-1..END);
            let mut valid = Window::ALWAYS;
            let found = map.find(address, time, &mut valid).map(|at| map.spans()[at].record.name);
            assert!(valid.contains(time));
            for other_time in (-1..2 * END).filter(|&time| valid.contains(time)) {
                assert_eq!(found, expected(address, other_time), "{address} at {other_time}");
            }
        }
    });
}

#[test]
fn a_range_without_a_load_reaches_back_to_the_one_before() {
    let record =
        |time, presence, name| SpanRecord { start: 8, time, presence, size: 4, name, tag: 0 };
    let unloaded = record(10, Presence::Ends, BlobId(1));
    let listed = record(90, Presence::Remains, BlobId(2));
    let map = SpanMap::new(&mut [listed, unloaded]);
    let names = [-5, 10, 11, 200].map(|time| map.at(9, time).unwrap().record.name.0);
    assert_eq!(names, [1, 1, 2, 2]);
}

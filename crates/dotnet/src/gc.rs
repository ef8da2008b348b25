//! The collections of one process.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use stackpipe_model::{Collection, GcKind, Latencies, LatencySummary, Window};

/// The collections of one process, and what it allocated.
#[derive(Clone, Debug, Default)]
pub struct GcStats {
    /// In the order in which they began.
    pub collections: Vec<CollectionStats>,
    /// When the program was stopped, in order of time.
    pub pauses: Vec<Pause>,
    /// The sum of the allocation ticks; none if there are no ticks.
    pub allocated_bytes: Option<i64>,
    /// What was allocated since the last collection began.
    uncollected_bytes: i64,
    /// The index of the last background collection.
    background: Option<usize>,
}

/// One time that the program was stopped.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    /// What for.
    pub collection: Collection,
    /// When.
    pub window: Window,
}

/// One collection.
#[derive(Clone, Copy, Debug)]
pub struct CollectionStats {
    /// Which it is.
    pub collection: Collection,
    /// From the start of its first pause to its end.
    pub window: Window,
    /// The sum of its pauses.
    pub pause_ns: i64,
    /// What was allocated since the one before.
    pub allocated_bytes: i64,
    /// The size of the heap after it, unless its end was not recorded or not selected.
    pub heap_bytes: Option<i64>,
    /// What survived it, likewise.
    pub promoted_bytes: Option<i64>,
}

/// The figures of some collections.
#[derive(Clone, Copy, Debug, Default)]
pub struct GcTotals {
    /// How many there are.
    pub count: u64,
    /// The sum of their pauses.
    pub pause_ns: i64,
    /// How long one of them paused the program; none without collections.
    pub pauses: Option<LatencySummary>,
}

impl GcTotals {
    fn of<'a>(collections: impl IntoIterator<Item = &'a CollectionStats>) -> Self {
        let mut totals = Self::default();
        let mut pauses = Latencies::default();
        for stats in collections {
            totals.count += 1;
            totals.pause_ns = totals.pause_ns.saturating_add(stats.pause_ns);
            pauses.add(stats.pause_ns);
        }
        Self { pauses: pauses.summary(), ..totals }
    }

    /// The mean pause of a collection.
    pub fn mean_pause_ns(&self) -> Option<i64> {
        self.pause_ns.checked_div(self.count as i64)
    }
}

impl GcStats {
    /// The figures of all collections.
    pub fn totals(&self) -> GcTotals {
        GcTotals::of(&self.collections)
    }

    /// The figures of generations 0, 1 and 2. A collection counts for its oldest generation alone.
    pub fn by_generation(&self) -> Vec<GcTotals> {
        let of_generation = |generation| {
            GcTotals::of(
                self.collections.iter().filter(|it| it.collection.generation == generation),
            )
        };
        (0..=Collection::OLDEST_GENERATION).map(of_generation).collect()
    }

    /// The figures of each reason, the longest total pause first.
    pub fn by_reason(&self) -> Vec<(&'static str, GcTotals)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for stats in &self.collections {
            groups.entry(stats.collection.reason.name()).or_default().push(stats);
        }
        let mut reasons: Vec<_> =
            groups.into_iter().map(|(reason, group)| (reason, GcTotals::of(group))).collect();
        reasons.sort_by_key(|(_, totals)| Reverse(totals.pause_ns));
        reasons
    }

    /// The end of each collection and the size of the heap then, in order of time.
    pub fn heap_sizes(&self) -> Vec<HeapSize> {
        let size = |stats: &CollectionStats| {
            let is_full = stats.collection.generation == Collection::OLDEST_GENERATION;
            Some(HeapSize { time: stats.window.end, bytes: stats.heap_bytes?, is_full })
        };
        let mut sizes: Vec<_> = self.collections.iter().filter_map(size).collect();
        sizes.sort_by_key(|size| size.time);
        sizes
    }

    #[inline]
    pub(crate) fn allocate(&mut self, bytes: i64) {
        self.allocated_bytes = Some(self.allocated_bytes.unwrap_or(0).saturating_add(bytes));
        self.uncollected_bytes = self.uncollected_bytes.saturating_add(bytes);
    }

    pub(crate) fn pause(&mut self, collection: Collection, pause: Window) {
        let stats = self.stats_of(collection, pause);
        stats.pause_ns = stats.pause_ns.saturating_add(pause.duration());
        self.pauses.push(Pause { collection, window: pause });
    }

    pub(crate) fn end(&mut self, collection: Collection, time: i64, heap: i64, promoted: i64) {
        let stats = self.stats_of(collection, Window { start: time, end: time });
        stats.heap_bytes = Some(heap);
        stats.promoted_bytes = Some(promoted);
    }

    /// A background collection that shares its first pause with another is met after that one.
    pub(crate) fn finish(&mut self) {
        self.collections.sort_by_key(|stats| stats.collection.number);
    }

    /// The entry of `collection`, which is made to cover `window`.
    fn stats_of(&mut self, collection: Collection, window: Window) -> &mut CollectionStats {
        let is_background = collection.kind == GcKind::Background;
        let last =
            if is_background { self.background } else { self.collections.len().checked_sub(1) };
        let index = match last {
            Some(index) if self.collections[index].collection == collection => index,
            _ => self.add(collection, window),
        };
        if is_background {
            self.background = Some(index);
        }
        let stats = &mut self.collections[index];
        stats.window.start = stats.window.start.min(window.start);
        stats.window.end = stats.window.end.max(window.end);
        stats
    }

    fn add(&mut self, collection: Collection, window: Window) -> usize {
        self.collections.push(CollectionStats {
            collection,
            window,
            pause_ns: 0,
            allocated_bytes: std::mem::take(&mut self.uncollected_bytes),
            heap_bytes: None,
            promoted_bytes: None,
        });
        self.collections.len() - 1
    }
}

/// The size of the heap at the end of a collection.
#[derive(Clone, Copy, Debug)]
pub struct HeapSize {
    /// When.
    pub time: i64,
    /// The size.
    pub bytes: i64,
    /// All generations were collected, so little of it is garbage.
    pub is_full: bool,
}

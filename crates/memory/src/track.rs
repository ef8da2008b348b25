//! Follows the virtual memory of a recording and sums it up.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Event, Events, Needs, NoteKind, ProcessId, Result, Selected, Setting, Stretches, Tables,
    TextId, TimeGrid, Window,
};

use crate::account::CallTime;
use crate::layers::LayersBuilder;
use crate::owner::Owners;
use crate::peak::{Peak, Share};
use crate::replay::{ChangeObserver, Effect, Replay};
use crate::space::{Call, Holder, Spaces, has_exited};
use crate::{AddressRange, Change, Grouping, Layers, MemoryAccount, UserClass};

/// What [`track`] is to find out.
#[derive(Clone, Debug, Default)]
pub struct MemoryOptions {
    /// What memory is charged to.
    pub by: Grouping,
    /// Classes that go before the built-in ones.
    pub classes: Vec<UserClass>,
    /// The only addresses to follow; with none, all.
    pub addresses: Vec<AddressRange>,
    /// The length of [`MemoryAccount::intervals`], which are counted from time 0.
    pub every: Option<i64>,
    /// The number of [`MemoryAccount::columns`] in the window, for each process.
    pub columns: Option<usize>,
    /// List the live ranges.
    pub ranges: bool,
    /// Make [`MemoryReport::layers`].
    pub layers: bool,
}

impl MemoryOptions {
    /// The events that [`track`] reads.
    pub fn needs(&self) -> Needs {
        let needs = match self.by {
            Grouping::Process => Needs::only(Class::Virtual),
            Grouping::Class | Grouping::Module => Needs::with_stacks(Class::Virtual),
        };
        needs.with_unselected().minding_holes()
    }
}

/// The virtual memory of one recording.
#[derive(Clone, Debug, Default)]
pub struct MemoryReport {
    /// The selected part of the recording.
    pub window: Window,
    /// The processes that changed or held memory in it, the highest peak first.
    pub processes: Vec<ProcessMemory>,
    /// Bytes over time, if asked for.
    pub layers: Layers,
}

/// The memory of one life of a process.
#[derive(Clone, Debug, Default)]
pub struct ProcessMemory {
    /// Such as `app.exe`.
    pub name: String,
    /// Such as `app.exe (40)`.
    pub title: String,
    /// Its id.
    pub pid: Option<u32>,
    /// When it started, if the trace shows that.
    pub start: Option<i64>,
    /// When it exited, if that was before the end of the window.
    pub exit: Option<i64>,
    /// Its figures.
    pub account: MemoryAccount,
    /// Its classes or modules, if asked for: the most committed at the end first.
    pub owners: Vec<OwnerMemory>,
    /// What is reserved at the end, if asked for.
    pub reserved_ranges: Vec<Range<u64>>,
    /// What is committed at the end, if asked for.
    pub committed_ranges: Vec<Range<u64>>,
}

/// The memory of one class or module in a process. A free counts for the owner of the pages.
#[derive(Clone, Debug, Default)]
pub struct OwnerMemory {
    /// The class or module.
    pub name: String,
    /// Its figures.
    pub account: MemoryAccount,
    /// What it had committed at the peak of the process.
    pub at_process_peak: i64,
}

/// Reads `events`, which must have been opened with [`MemoryOptions::needs`].
pub fn track(events: &mut Events, options: &MemoryOptions) -> Result<MemoryReport> {
    let selection = events.recording.selected();
    let selected = selection.window();
    let window = events.recording.span.overlap(selected);
    let mut tracker = MemoryTracker::new(options, &selection, window, &mut events.tables);
    let uses_stacks = options.by != Grouping::Process;
    let replay = Replay { end: selected.end, uses_stacks, keeps_exited: options.ranges };
    let mut spaces = Spaces::new(&options.addresses);
    replay.run(events, &mut spaces, &mut tracker)?;

    let mut report = tracker.finish(&events.tables, &spaces);
    if selected.start > events.recording.span.end {
        report.processes.clear();
        let note = NoteKind::Empty.note("is after the end of the trace").about(Setting::Start);
        events.ledger.if_empty = [note].into();
    }
    Ok(report)
}

struct MemoryTracker<'a> {
    options: &'a MemoryOptions,
    /// Earlier calls only build state.
    start: i64,
    time: Stretches,
    window: Window,
    intervals: Option<CurrentSlice>,
    columns: Option<CurrentSlice>,
    owners: Owners<'a>,
    /// By id.
    processes: Vec<TrackedProcess>,
    /// By the number of their [`Holder`].
    holdings: Vec<Holding>,
    layers: Option<LayersBuilder>,
}

/// The slice of the latest change. The next is nearly always in it too, which saves a division.
struct CurrentSlice {
    grid: TimeGrid,
    slice: Window,
}

impl CurrentSlice {
    fn new(grid: TimeGrid) -> Self {
        Self { grid, slice: grid.slice(0) }
    }

    /// The slice that holds `time`, or the nearest one.
    #[inline]
    fn around(&mut self, time: i64) -> Window {
        if !self.slice.contains(time) {
            self.slice = self.grid.slice(self.grid.index(time));
        }
        self.slice
    }
}

#[derive(Default)]
struct TrackedProcess {
    account: MemoryAccount,
    peak: Peak,
    holdings: HashMap<TextId, usize>,
    exit: Option<i64>,
}

/// What one owner has in one process.
struct Holding {
    account: MemoryAccount,
    committed: Share,
    layer: usize,
}

impl<'a> MemoryTracker<'a> {
    fn new(
        options: &'a MemoryOptions,
        selected: &Selected,
        window: Window,
        tables: &mut Tables,
    ) -> Self {
        Self {
            options,
            start: selected.window().start,
            time: selected.time().clone(),
            window,
            intervals: options
                .every
                .map(|length| CurrentSlice::new(TimeGrid::every(length, window))),
            columns: options
                .columns
                .map(|count| CurrentSlice::new(TimeGrid::at_most(count, window))),
            owners: Owners::new(options.by, &options.classes, tables),
            processes: Vec::new(),
            holdings: Vec::new(),
            layers: options.layers.then(|| LayersBuilder::new(window)),
        }
    }

    fn finish(mut self, tables: &Tables, spaces: &Spaces) -> MemoryReport {
        let mut processes = Vec::new();
        for (id, process) in (0..).map(ProcessId).zip(std::mem::take(&mut self.processes)) {
            if process.account.total.is_empty() || has_exited(tables, id, self.start) {
                continue;
            }
            let mut memory = ProcessMemory {
                name: tables.process_name(id),
                title: tables.process_title(id),
                pid: tables.processes[id].pid,
                start: tables.processes[id].start,
                exit: process.exit,
                owners: self.owners_of(&process, tables),
                account: process.account,
                ..ProcessMemory::default()
            };
            if self.options.ranges {
                memory.reserved_ranges = spaces.reserved_ranges(id);
                memory.committed_ranges = spaces.committed_ranges(id);
            }
            processes.push(memory);
        }
        processes.sort_by_cached_key(|process| {
            let total = &process.account.total;
            (
                Reverse((total.committed.peak, total.reserved.peak)),
                process.title.clone(),
                process.start,
            )
        });
        MemoryReport {
            window: self.window,
            processes,
            layers: self.layers.map(LayersBuilder::finish).unwrap_or_default(),
        }
    }

    fn owners_of(&mut self, process: &TrackedProcess, tables: &Tables) -> Vec<OwnerMemory> {
        let named = process.holdings.iter().filter(|(name, _)| !name.is_none());
        let owners = named.map(|(&name, &holding)| OwnerMemory {
            name: tables.texts[name].into(),
            account: std::mem::take(&mut self.holdings[holding].account),
            at_process_peak: process.peak.value_of(&self.holdings[holding].committed),
        });
        let mut owners: Vec<_> = owners.filter(|owner| !owner.account.total.is_empty()).collect();
        owners.sort_by_cached_key(|owner| {
            let committed = owner.account.total.committed;
            (Reverse((committed.live, committed.peak)), owner.name.clone())
        });
        owners
    }
}

impl ChangeObserver for MemoryTracker<'_> {
    #[inline]
    fn holder(&mut self, tables: &mut Tables, call: &Call, event: &Event) -> Holder {
        while self.processes.len() <= call.process.index() {
            self.processes.push(TrackedProcess {
                account: MemoryAccount::new(self.window),
                ..TrackedProcess::default()
            });
        }
        let owner = self.owners.of(tables, event.stack);
        let holdings = &mut self.processes[call.process.index()].holdings;
        let holding = *holdings.entry(owner).or_insert_with(|| {
            let layer = match &mut self.layers {
                Some(layers) if owner.is_none() => {
                    layers.layer(&tables.process_title(call.process))
                }
                Some(layers) => layers.layer(&tables.texts[owner]),
                None => 0,
            };
            let account = MemoryAccount::new(self.window);
            self.holdings.push(Holding { account, committed: Share::default(), layer });
            self.holdings.len() - 1
        });
        Holder::new(holding)
    }

    #[inline]
    fn change(&mut self, &Effect { call, time, process, change, holder, bytes }: &Effect) {
        let now = CallTime {
            call,
            time,
            is_early: time < self.start,
            is_in_hole: self.time.has_holes() && !self.time.contains(time),
            interval: self.intervals.as_mut().map(|slices| slices.around(time)),
            column: self.columns.as_mut().map(|slices| slices.around(time)),
        };
        let process = &mut self.processes[process.index()];
        process.account.record(&now, change, bytes);
        if self.options.by != Grouping::Process || self.layers.is_some() {
            let holding = &mut self.holdings[holder];
            holding.record(&CallTime { column: None, ..now }, &mut process.peak, change, bytes);
            if let Some(layers) = &mut self.layers {
                layers.record(time, holding.layer, change, bytes);
            }
        }
    }

    fn exit(&mut self, process: ProcessId, time: i64) {
        let Some(process) = self.processes.get_mut(process.index()) else { return };
        process.exit = Some(time);
        let Some(layers) = &mut self.layers else { return };
        for &holding in process.holdings.values() {
            let Holding { account, layer, .. } = &self.holdings[holding];
            layers.record(time, *layer, Change::Released, account.total.reserved.live);
            layers.record(time, *layer, Change::Decommitted, account.total.committed.live);
        }
    }
}

impl Holding {
    #[inline]
    fn record(&mut self, now: &CallTime, peak: &mut Peak, change: Change, bytes: i64) {
        self.account.record(now, change, bytes);
        let growth = self.account.total.committed.live.saturating_sub(self.committed.now);
        peak.add(&mut self.committed, growth);
        if now.is_early {
            peak.restart();
        }
    }
}

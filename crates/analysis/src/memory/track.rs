//! Follows the virtual memory of a recording and sums it up.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Error, Events, Ledger, Needs, ProcessId, Result, Tables, TextId, Window, limits,
};

use super::account::{Now, Slices};
use super::calls::{SelectedCall, read_calls, selected_window};
use super::layers::LayersBuilder;
use super::owner::Owners;
use super::peak::{Peak, Share};
use super::space::{Holder, Spaces, has_exited};
use super::{Account, AddressRange, Change, Grouping, Layers, UserClass};

/// What [`track`] is to find out.
#[derive(Clone, Debug, Default)]
pub struct MemoryOptions {
    /// What memory is charged to.
    pub by: Grouping,
    /// Classes that go before the built-in ones.
    pub classes: Vec<UserClass>,
    /// The only addresses to follow; with none, all.
    pub addresses: Vec<AddressRange>,
    /// The length of [`Account::intervals`], which are counted from time 0.
    pub every: Option<i64>,
    /// The number of [`Account::columns`] in the window, for each process.
    pub columns: Option<usize>,
    /// List the live ranges.
    pub ranges: bool,
    /// Make [`MemoryReport::layers`].
    pub layers: bool,
}

impl MemoryOptions {
    /// The events that [`track`] reads.
    pub fn needs(&self) -> Needs {
        match self.by {
            Grouping::Process => Needs::only(Class::Virtual),
            Grouping::Class | Grouping::Module => Needs::with_stacks(Class::Virtual),
        }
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
    /// What was lost on the way.
    pub ledger: Ledger,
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
    /// When it exited, if that was before the end of the window.
    pub exit: Option<i64>,
    /// Its figures.
    pub account: Account,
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
    pub account: Account,
    /// What it had committed at the peak of the process.
    pub at_process_peak: i64,
}

/// Reads `events`, which must have been opened with [`MemoryOptions::needs`].
pub fn track(mut events: Events, options: &MemoryOptions) -> Result<MemoryReport> {
    let selected = selected_window(&events);
    let window = events.recording.span.overlap(selected);
    if options
        .every
        .is_some_and(|every| (window.duration() / every.max(1)) as u64 > limits::TIME_SLICES)
    {
        return Err(Error::Refused("--every cuts too many slices; give a longer one".into()));
    }
    let mut tracker = Tracker::new(options, selected.start, window, &mut events.tables);
    let uses_stacks = options.by != Grouping::Process;
    read_calls(&mut events, selected.end, uses_stacks, |tables, call| tracker.call(tables, call))?;
    tracker.pass_exits(selected.end.saturating_sub(1));

    let mut report = tracker.finish(&events.tables, selected.end);
    if selected.start > events.recording.span.end {
        report.processes.clear();
        events.ledger.if_empty = ["--start is after the end of the trace".into()].into();
    }
    Ok(MemoryReport { ledger: events.ledger, ..report })
}

struct Tracker<'a> {
    options: &'a MemoryOptions,
    start: i64,
    window: Window,
    intervals: Option<Slices>,
    columns: Option<Slices>,
    calls: u64,
    spaces: Spaces,
    owners: Owners<'a>,
    /// By id.
    processes: Vec<Process>,
    /// By the number of their [`Holder`].
    holdings: Vec<Holding>,
    /// Those still to come, the latest first.
    exits: Vec<(i64, ProcessId)>,
    layers: Option<LayersBuilder>,
}

struct Process {
    account: Account,
    peak: Peak,
    holdings: HashMap<TextId, usize>,
}

/// What one owner has in one process.
struct Holding {
    account: Account,
    committed: Share,
    layer: usize,
}

impl<'a> Tracker<'a> {
    fn new(options: &'a MemoryOptions, start: i64, window: Window, tables: &mut Tables) -> Self {
        let mut exits: Vec<_> =
            tables.processes.iter().filter_map(|(id, process)| Some((process.end?, id))).collect();
        exits.sort_by_key(|&exit| Reverse(exit));
        Self {
            options,
            start,
            window,
            intervals: options.every.map(|length| Slices::every(length, window)),
            columns: options.columns.map(|count| Slices::at_most(count, window)),
            calls: 0,
            spaces: Spaces::new(&options.addresses),
            owners: Owners::new(options.by, &options.classes, tables),
            processes: Vec::new(),
            holdings: Vec::new(),
            exits,
            layers: options.layers.then(|| LayersBuilder::new(window)),
        }
    }

    #[inline]
    fn call(&mut self, tables: &mut Tables, selected: SelectedCall) {
        let SelectedCall { call, event, by_selected_thread } = selected;
        self.pass_exits(event.time);
        self.calls += 1;
        let now = Now {
            call: self.calls,
            time: event.time,
            is_early: event.time < self.start,
            interval: self.intervals.as_mut().map(|slices| slices.around(event.time)),
            column: self.columns.as_mut().map(|slices| slices.around(event.time)),
        };
        let owner = self.owners.of(tables, event.stack);
        let caller = Holder::new(self.holding(tables, call.process, owner));
        let caller = if by_selected_thread { caller } else { Holder::UNSELECTED };

        let process = &mut self.processes[call.process.index()];
        let follows_holdings = self.layers.is_some() || !owner.is_none();
        self.spaces.apply(&call, caller, |change, holder, bytes| {
            process.account.record(&now, change, bytes);
            if follows_holdings {
                let holding = &mut self.holdings[holder];
                holding.record(&Now { column: None, ..now }, &mut process.peak, change, bytes);
                if let Some(layers) = &mut self.layers {
                    layers.record(now.time, holding.layer, change, bytes);
                }
            }
        });
    }

    /// The number of the holding of `owner` in `process`.
    #[inline]
    fn holding(&mut self, tables: &Tables, process: ProcessId, owner: TextId) -> usize {
        while self.processes.len() <= process.index() {
            let account = Account::new(self.window);
            self.processes.push(Process {
                account,
                peak: Peak::default(),
                holdings: HashMap::new(),
            });
        }
        *self.processes[process.index()].holdings.entry(owner).or_insert_with(|| {
            let layer = self.layers.as_mut().map_or(0, |layers| match &tables.texts[owner] {
                "" => layers.layer(&tables.process_title(process)),
                name => layers.layer(name),
            });
            let account = Account::new(self.window);
            self.holdings.push(Holding { account, committed: Share::default(), layer });
            self.holdings.len() - 1
        })
    }

    /// Takes the processes that have exited by `time` out of the layers.
    #[inline]
    fn pass_exits(&mut self, time: i64) {
        while let Some((exit, id)) = self.exits.pop_if(|exit| exit.0 <= time) {
            if !self.options.ranges {
                self.spaces.forget(id);
            }
            let (Some(layers), Some(process)) = (&mut self.layers, self.processes.get(id.index()))
            else {
                continue;
            };
            for &holding in process.holdings.values() {
                let Holding { account, layer, .. } = &self.holdings[holding];
                layers.record(exit, *layer, Change::Released, account.total.reserved.live);
                layers.record(exit, *layer, Change::Decommitted, account.total.committed.live);
            }
        }
    }

    fn finish(mut self, tables: &Tables, end: i64) -> MemoryReport {
        let mut processes = Vec::new();
        for (id, process) in (0..).map(ProcessId).zip(std::mem::take(&mut self.processes)) {
            if process.account.total.is_empty() || has_exited(tables, id, self.start) {
                continue;
            }
            let [reserved_ranges, committed_ranges] =
                if self.options.ranges { self.spaces.ranges(id) } else { Default::default() };
            let memory = ProcessMemory {
                name: tables.process_name(id),
                title: tables.process_title(id),
                pid: tables.processes[id].pid,
                exit: tables.processes[id].end.filter(|&exit| exit < end),
                owners: self.owners_of(&process, tables),
                account: process.account,
                reserved_ranges,
                committed_ranges,
            };
            processes.push((memory, tables.processes[id].start));
        }
        processes.sort_by_cached_key(|(process, start)| {
            let total = &process.account.total;
            (Reverse((total.committed.peak, total.reserved.peak)), process.title.clone(), *start)
        });
        MemoryReport {
            window: self.window,
            processes: processes.into_iter().map(|(process, _)| process).collect(),
            layers: self.layers.map(LayersBuilder::finish).unwrap_or_default(),
            ledger: Ledger::default(),
        }
    }

    fn owners_of(&mut self, process: &Process, tables: &Tables) -> Vec<OwnerMemory> {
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

impl Holding {
    #[inline]
    fn record(&mut self, now: &Now, peak: &mut Peak, change: Change, bytes: i64) {
        self.account.record(now, change, bytes);
        let growth = self.account.total.committed.live.saturating_sub(self.committed.now);
        peak.add(&mut self.committed, growth);
        if now.is_early {
            peak.restart();
        }
    }
}

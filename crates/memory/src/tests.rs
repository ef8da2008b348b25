//! Tests on events that are written by hand.

use std::collections::BTreeMap;

use stackpipe_model::MemoryFlags;

use crate::Change::{Committed, Decommitted, Released, Reserved, Unmatched};
use crate::script_for_tests::{COMMIT, DECOMMIT, RELEASE, RESERVE, Script, lines};
use crate::*;

const PAGE: i64 = 4096;

impl Script {
    fn track(&self, options: MemoryOptions) -> MemoryReport {
        track(&mut self.events(), &options).unwrap()
    }

    fn total(&self) -> Figures {
        self.track(MemoryOptions::default()).processes.remove(0).account.total
    }

    fn holders(&self, moment: MemoryMoment) -> Vec<String> {
        lines(holders(&mut self.events(), moment, &[]).unwrap().into(), Vec::new())
    }
}

fn tallies(figures: &Figures) -> [(i64, i64); 5] {
    [Reserved, Committed, Decommitted, Released, Unmatched]
        .map(|change| (figures.changed(change).bytes / PAGE, figures.changed(change).count as i64))
}

#[test]
fn only_bytes_that_change_state_count() {
    let mut script = Script::new();
    script.call(1, "", RESERVE, 0x10..0x50);
    script.call(2, "", COMMIT, 0x10..0x30);
    script.call(3, "", COMMIT | 0x10_0000, 0x20..0x40);
    script.call(4, "", COMMIT, 0x20..0x40);
    script.call(5, "", MemoryFlags::RESET.0, 0x10..0x50);
    script.call(6, "", DECOMMIT, 0x18..0x20);
    script.call(7, "", DECOMMIT, 0x48..0x50);
    let process =
        script.track(MemoryOptions { ranges: true, ..Default::default() }).processes.remove(0);
    let total = process.account.total;
    assert_eq!(tallies(&total), [(64, 1), (48, 2), (8, 1), (0, 0), (0, 0)]);
    assert_eq!(
        total.committed,
        ByteLevel { first: 0, live: 163_840, low: 0, peak: 196_608, peak_time: 3 }
    );
    assert_eq!(process.committed_ranges, [0x10000..0x18000, 0x20000..0x40000]);
}

#[test]
fn a_huge_block_is_freed_whole_and_an_impossible_one_is_reported() {
    let mut script = Script::new();
    script.call(1, "", RESERVE | COMMIT, 0..1 << 24);
    script.call(2, "", RELEASE, 0..1 << 24);
    script.call(3, "", COMMIT, 0..1 << 50);
    let committed = script.total().committed;
    assert_eq!((committed.live, committed.peak), (0, 64 << 30));
    let mut events = script.events();
    track(&mut events, &MemoryOptions::default()).unwrap();
    assert_eq!(events.ledger.unread.len(), 1);
}

#[test]
fn frees_of_memory_from_before_the_trace_count_once_and_apart() {
    let mut script = Script::new();
    script.call(1, "", DECOMMIT, 0..4);
    script.call(2, "", DECOMMIT, 0..4);
    script.call(3, "", COMMIT, 8..9);
    script.call(4, "", RELEASE, 0..16);
    assert_eq!(tallies(&script.total()), [(0, 0), (1, 1), (1, 1), (0, 0), (15, 2)]);
}

#[test]
fn state_builds_from_before_the_window() {
    let mut script = Script::new();
    script.call(1, "early", COMMIT, 0..90);
    script.call(2, "", DECOMMIT, 10..90);
    script.call(200, "", DECOMMIT, 0..4);
    script.call(300, "late", COMMIT, 100..200);
    script.selection.start = Some(100);
    script.selection.end = Some(300);
    let total = script.total();
    assert_eq!(tallies(&total), [(0, 0), (0, 0), (4, 1), (0, 0), (0, 0)]);
    let level = ByteLevel {
        first: 10 * PAGE,
        live: 6 * PAGE,
        low: 6 * PAGE,
        peak: 10 * PAGE,
        peak_time: 100,
    };
    assert_eq!(total.committed, level);
    assert_eq!(script.holders(MemoryMoment::End), ["early [24576]"]);
    assert_eq!(script.holders(MemoryMoment::Peak), ["early [40960]"]);
}

#[test]
fn a_process_ends_just_before_its_exit_and_its_successor_starts_empty() {
    let mut script = Script::default();
    script.process("first.exe", Some(500));
    script.call(1, "leak", RESERVE | COMMIT, 0..3);
    script.call(500, "", RELEASE, 0..3);
    script.process("second.exe", None);
    script.call(600, "next", COMMIT, 0..1);
    assert_eq!(script.holders(MemoryMoment::End), ["leak [12288]", "next [4096]"]);
    assert_eq!(script.holders(MemoryMoment::At(499)), ["leak [12288]"]);
    assert_eq!(script.holders(MemoryMoment::At(600)), ["next [4096]"]);

    let report = script.track(MemoryOptions { layers: true, ..Default::default() });
    let ends = report.processes.iter().map(|it| (it.exit, it.account.total.committed.live));
    assert_eq!(Vec::from_iter(ends), [(Some(500), 3 * PAGE), (None, PAGE)]);
    let bytes = &report.layers.committed[0].bytes;
    assert_eq!([bytes[200], bytes[260], bytes[499]], [3 * PAGE, 0, 0]);
}

#[test]
fn events_after_a_quiet_spell_are_in_their_own_interval() {
    let mut script = Script::new();
    script.call(10, "", COMMIT, 0..2);
    script.call(950, "", COMMIT, 2..3);
    let mut report = script.track(MemoryOptions { every: Some(300), ..Default::default() });
    let intervals = report.processes.remove(0).account.intervals;
    let summary = intervals.iter().map(|it| (it.window.start..it.window.end, it.committed.live));
    assert_eq!(Vec::from_iter(summary), [(0..300, 2 * PAGE), (900..1000, 3 * PAGE)]);
}

#[test]
fn filters_keep_only_their_pages() {
    let mut script = Script::new();
    script.call(1, "", COMMIT, 0..8);
    script.thread(48);
    script.call(2, "", COMMIT, 4..10);
    script.call(3, "", DECOMMIT, 0..1);
    let addresses = ["0x0-0x2000", "1000-3000", "0`9000-A000"].map(|text| text.parse().unwrap());
    let report = script.track(MemoryOptions { addresses: addresses.into(), ..Default::default() });
    assert_eq!(tallies(&report.processes[0].account.total)[1..3], [(4, 2), (1, 1)]);
    assert!(["1000", "2000-1000", "x-y"].iter().all(|text| text.parse::<AddressRange>().is_err()));

    script.selection.threads = vec![48];
    assert_eq!(tallies(&script.total())[1..3], [(2, 1), (0, 0)]);
}

#[test]
fn the_owner_is_the_first_caller_past_the_allocator() {
    for (modules, class, module) in [
        ("ntdll app clr kernelbase ntdll ntkrnlmp", "CLR", "clr"),
        ("ntdll wow64 app d3d11 ucrtbase ntdll wow64cpu wow64 ntdll ntkrnlmp", "Graphics", "d3d11"),
        ("app system.private.corelib kernelbase", ".NET library", "system.private.corelib"),
        ("app shop.ni kernelbase", "Managed", "shop.ni"),
        ("ntdll app ntkrnlmp dxgkrnl ntkrnlmp", "Native", "app"),
        ("app fmod64 mymalloc ntdll", "Audio", "fmod64"),
        ("ntdll kernel32 ntdll ntkrnlmp", "OS", "ntdll"),
        ("ntkrnlmp dxgkrnl ntkrnlmp", "Driver", "dxgkrnl"),
        ("BROKEN ntdll ntkrnlmp", "Unknown", "Unknown"),
        ("", "Unknown", "Unknown"),
    ] {
        let mut script = Script::new();
        script.call(1, modules, COMMIT, 0..1);
        let classes = ["Audio=FMOD*.dll", "os=mymalloc"].map(|text| text.parse().unwrap());
        let owner = |by| {
            let options = MemoryOptions { by, classes: classes.to_vec(), ..Default::default() };
            script.track(options).processes[0].owners[0].name.clone()
        };
        assert_eq!([owner(Grouping::Class), owner(Grouping::Module)], [class, module], "{modules}");
    }
}

#[test]
fn committing_again_leaves_pages_with_their_owner() {
    let mut script = Script::new();
    script.call(1, "clr", COMMIT, 0..4);
    script.call(2, "d2d1", COMMIT, 0..6);
    script.call(3, "chakra", DECOMMIT, 0..5);
    let options = MemoryOptions { by: Grouping::Class, layers: true, ..Default::default() };
    let report = script.track(options);
    let owners = report.processes[0].owners.iter();
    let owners = owners.map(|it| (&*it.name, it.account.total.committed.live, it.at_process_peak));
    assert_eq!(Vec::from_iter(owners), [("Graphics", PAGE, 2 * PAGE), ("CLR", 0, 4 * PAGE)]);
    let layers = report.layers.committed.iter().map(|it| (&*it.name, it.bytes[1], it.bytes[2]));
    assert_eq!(Vec::from_iter(layers), [("CLR", 4 * PAGE, 0), ("Graphics", 2 * PAGE, PAGE)]);
}

/// The plain model: one entry for every page that was ever seen.
#[derive(Default)]
struct PageByPage {
    /// Whether it is reserved, and the stack that committed it.
    pages: BTreeMap<u64, (bool, Option<&'static str>)>,
    tallies: [(i64, i64); 5],
    at_peak: BTreeMap<&'static str, i64>,
}

impl PageByPage {
    fn call(&mut self, stack: &'static str, flags: u32, pages: std::ops::Range<u64>) {
        let mut changed = [0; 5];
        for page in pages {
            let is_unseen = !self.pages.contains_key(&page);
            let (reserved, committed) = self.pages.entry(page).or_default();
            if flags & RESERVE != 0 && !std::mem::replace(reserved, true) {
                changed[Reserved as usize] += 1;
            }
            if flags & COMMIT != 0 && committed.is_none() {
                *committed = Some(stack);
                changed[Committed as usize] += 1;
            }
            if flags & (DECOMMIT | RELEASE) != 0 {
                changed[Decommitted as usize] += i64::from(committed.take().is_some());
                changed[Unmatched as usize] += i64::from(is_unseen);
            }
            if flags & RELEASE != 0 {
                changed[Released as usize] += i64::from(*reserved);
                self.pages.remove(&page);
            }
        }
        for (tally, pages) in self.tallies.iter_mut().zip(changed) {
            *tally = (tally.0 + pages, tally.1 + i64::from(pages > 0));
        }
        if self.tallies[1].0 - self.tallies[2].0 > self.at_peak.values().sum::<i64>() / PAGE {
            self.at_peak = self.held();
        }
    }

    fn held(&self) -> BTreeMap<&'static str, i64> {
        let mut held = BTreeMap::new();
        let stacks = self.pages.values().filter_map(|page| page.1);
        stacks.for_each(|stack| *held.entry(stack).or_default() += PAGE);
        held
    }
}

#[test]
fn ranges_agree_with_a_page_by_page_model() {
    const FLAGS: [u32; 6] = [RESERVE, COMMIT, COMMIT, RESERVE | COMMIT, DECOMMIT, RELEASE];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = Script::new();
        let mut model = PageByPage::default();
        for time in 0..1000 {
            let start = random.u64(0..20 + 50 * seed);
            let longest = if random.u8(..50) == 0 { 600 } else { 6 };
            let pages = start..start + random.u64(0..longest);
            let stack = ["a", "b", "c"][random.usize(..3)];
            let flags = FLAGS[random.usize(..6)];
            script.call(time, stack, flags, pages.clone());
            model.call(stack, flags, pages);
        }
        let options = MemoryOptions { by: Grouping::Module, ranges: true, ..Default::default() };
        let process = script.track(options).processes.remove(0);
        assert_eq!(tallies(&process.account.total), model.tallies, "seed {seed}");

        let pages =
            process.committed_ranges.into_iter().flat_map(|it| it.start >> 12..it.end >> 12);
        assert!(pages.eq(model.pages.iter().filter(|it| it.1.1.is_some()).map(|it| *it.0)));
        for (moment, held) in
            [(MemoryMoment::End, model.held()), (MemoryMoment::Peak, model.at_peak)]
        {
            let lines = held.iter().map(|(stack, bytes)| format!("{stack} [{bytes}]"));
            assert_eq!(script.holders(moment), Vec::from_iter(lines), "seed {seed}");
        }
    }
}

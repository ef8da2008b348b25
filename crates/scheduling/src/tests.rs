//! What must hold for any events at all, however they contradict each other.

use std::collections::BTreeMap;

use fastrand::Rng;
use stackpipe_model::{
    Class, Context, Detail, Event, EventBatch, Events, Grain, Ledger, NameStyle, Process,
    Recording, SwitchGap, Tables, Thread, ThreadId, Window, thread_state,
};
use stackpipe_views::{ViewOptions, view};

use crate::stats::{Stats, StatsOptions};
use crate::{Scheduler, Span, State, StatsBuilder};

const CPUS: u16 = 3;
const THREADS: u32 = 5;
const IDLE: ThreadId = ThreadId(1);

fn switch(time: i64, cpu: u16, outgoing: ThreadId, incoming: ThreadId, state: u8) -> Event {
    let detail = Detail::Switch { outgoing, state, reason: 6 };
    Event { time, cpu: Some(cpu), thread: incoming, detail, ..Event::default() }
}

/// Thread id `n + 1` has tid `n`, and lives throughout.
fn recording(events: Vec<Event>) -> Events<'static> {
    let mut tables = Tables::default();
    let process = tables.processes.intern(Process { pid: Some(40), ..Process::default() });
    for tid in 0..=THREADS {
        tables.threads.intern(Thread { tid: Some(tid), process, ..Thread::default() });
    }
    let mut recording = Recording { cpus: CPUS.into(), ..Recording::default() };
    for event in &events {
        let class = event.detail.class(false);
        recording.census.add(class, 1);
        if class == Class::Switch {
            let start = recording.switch_span.map_or(event.time, |span| span.start);
            recording.switch_span = Some(Window { start, end: event.time });
        }
    }
    let source = Box::new(EventBatch { events, ..EventBatch::default() });
    Events { recording, tables, ledger: Ledger::default(), source }
}

/// Mostly unbroken chains of switches, among threads that are in several places at once.
fn disorder(seed: u64) -> Events<'static> {
    let mut rng = Rng::with_seed(seed);
    let (mut time, mut on_cpu) = (-20, [IDLE; CPUS as usize]);
    let events = (0..rng.usize(2..200)).map(|_| {
        time += rng.i64(0..3) * rng.i64(0..50);
        let [thread, other] = [(); 2].map(|()| ThreadId(rng.u32(..THREADS + 2)));
        let cpu = rng.u16(..CPUS);
        let detail = match rng.u8(..4) {
            0 => Detail::Ready { readied: other, from_dpc: rng.u8(..8) == 0 },
            1 => Detail::Sample { count: rng.u32(..3), period_ns: 10, context: Context::Thread },
            _ => {
                let outgoing = std::mem::replace(&mut on_cpu[usize::from(cpu)], thread);
                let outgoing = if rng.u8(..10) == 0 { other } else { outgoing };
                let state = [1, 3, 5, 5, 5, 9][rng.usize(..6)];
                Detail::Switch { outgoing, state, reason: rng.u8(..) }
            }
        };
        Event { time, cpu: Some(cpu), thread, detail, ..Event::default() }
    });
    let mut events = recording(events.collect());
    if let Some(span) = events.recording.switch_span.filter(|_| rng.bool()) {
        let missing = &mut events.recording.missing_switches;
        for _ in 0..rng.usize(..4) {
            let [start, end] = [(); 2].map(|()| rng.i64(span.start..=span.end));
            missing.gaps.push(SwitchGap { cpu: rng.u16(..CPUS), window: Window { start, end } });
        }
        missing.kept_tids = (1..=rng.u32(..3)).collect();
        events.recording.lost_events = rng.u64(..2);
    }
    events
}

fn spans(mut events: Events) -> Vec<Span> {
    let mut scheduler = Scheduler::new(&events.recording);
    let (mut spans, mut batch) = (Vec::new(), EventBatch::default());
    while events.read(&mut batch).unwrap() {
        for event in &batch.events {
            scheduler.event(event, &events.tables, &mut |span| spans.push(span));
        }
    }
    scheduler.finish(&events.tables, &mut events.ledger, &mut |span| spans.push(span));
    spans
}

fn stats(mut events: Events, options: &StatsOptions) -> Stats {
    StatsBuilder::read(&mut events, options)
        .unwrap()
        .into_stats(&events.tables, NameStyle::default())
}

fn weight(events: Events, name: &str) -> i64 {
    let options = ViewOptions { view: Some(name.into()), ..ViewOptions::default() };
    view(events, &options).unwrap().into_profile(Grain::COARSE).unwrap().rows.total(0).unwrap()
}

fn window_of(seed: u64) -> Option<Window> {
    disorder(seed).recording.switch_span.filter(|window| window.duration() > 0)
}

#[test]
fn spans_cover_each_thread_and_cpu_exactly_once() {
    for (seed, window) in (0..1000).filter_map(|seed| Some((seed, window_of(seed)?))) {
        let mut reached = BTreeMap::new();
        for span in spans(disorder(seed)) {
            let is_cpus = matches!(span.state, State::Running | State::CpuIdle | State::CpuUnknown);
            let thread = (!span.thread.is_none()).then_some(("thread", span.thread.0));
            let cpu = span.cpu.filter(|_| is_cpus).map(|cpu| ("cpu", cpu.into()));
            for owner in thread.into_iter().chain(cpu) {
                let so_far = reached.insert(owner, span.window.end).unwrap_or(window.start);
                assert_eq!(span.window.start, so_far, "seed {seed}: {span:?}");
                assert!(span.window.end >= so_far, "seed {seed}: {span:?}");
            }
        }
        let ends: Vec<_> = reached.into_values().collect();
        assert_eq!(ends, [window.end; CPUS as usize + THREADS as usize], "seed {seed}");
    }
}

#[test]
fn views_and_figures_agree() {
    for (seed, window) in (0..200).filter_map(|seed| Some((seed, window_of(seed)?))) {
        let length = window.duration();
        let plain = stats(disorder(seed), &StatsOptions::default());
        let total = plain.total();
        assert_eq!(plain.time().all(), length * i64::from(CPUS));
        assert_eq!(plain.time().busy, total.running);
        assert_eq!(weight(disorder(seed), "blocked"), total.waiting);
        assert_eq!(weight(disorder(seed), "ready"), total.ready);
        assert_eq!(weight(disorder(seed), "thread-time"), length * i64::from(THREADS));
        assert_eq!(weight(disorder(seed), "critical-path:2"), length, "seed {seed}");

        let cores = stats(disorder(seed), &StatsOptions { smt: true, ..StatsOptions::default() });
        assert_eq!(cores.time().all(), length * i64::from(CPUS.div_ceil(2)));
        assert_eq!(cores.time().busy, cores.total().running);
        assert_eq!(cores.total().running + cores.total().shared, total.running);
    }
}

#[test]
fn a_long_run_shares_its_core_with_many_short_ones() {
    let [long, short] = [ThreadId(2), ThreadId(3)];
    let mut events = vec![switch(0, 0, IDLE, long, thread_state::RUNNING)];
    for start in (0..100_000).step_by(10) {
        events.push(switch(start, 1, IDLE, short, thread_state::RUNNING));
        events.push(switch(start + 4, 1, short, IDLE, thread_state::WAITING));
    }
    events.push(switch(100_000, 0, long, IDLE, thread_state::WAITING));
    let stats = stats(recording(events), &StatsOptions { smt: true, ..StatsOptions::default() });
    let running: Vec<_> = stats.rows.values().map(|row| row.running).take(2).collect();
    assert_eq!(running, [80_000, 20_000]);
}

#[test]
fn a_switch_that_names_no_incoming_thread_is_completed_by_the_next() {
    let events = vec![
        switch(0, 0, IDLE, ThreadId::NONE, thread_state::RUNNING),
        switch(10, 0, ThreadId(2), ThreadId::NONE, thread_state::STANDBY),
        switch(30, 0, IDLE, ThreadId::NONE, thread_state::RUNNING),
        switch(70, 0, ThreadId(2), ThreadId::NONE, thread_state::TERMINATED),
    ];
    let mut spans = spans(recording(events));
    spans.retain(|span| span.thread == ThreadId(2) && span.window.duration() > 0);
    let states: Vec<_> = spans.iter().map(|span| (span.state, span.window.end)).collect();
    assert_eq!(states, [(State::Running, 10), (State::Standby, 30), (State::Running, 70)]);
}

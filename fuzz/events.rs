//! What the tools do with events.

use std::io::sink;

use fastrand::Rng;
use stackpipe_views::inventory::Inventory;
use stackpipe_memory::{self as memory, Grouping, MemoryOptions, Moment};
use stackpipe_scheduling::stats::{Options, Order, Stats, Tally};
use stackpipe_views::{VIEWS, ViewOptions, view};
use stackpipe_formats::events::EventRows;
use stackpipe_model::{Class, Events, NameStyle, Needs, Result};
use stackpipe_memory::report::{Memory, PLOT_COLUMNS};
use stackpipe_scheduling::report::{LANE_COLUMNS, Report};
use stackpipe_timeline::Timeline;
use stackpipe_stream::StreamWriter;

use crate::{counters, pick, profiles};

pub enum Job {
    View(ViewOptions),
    Schedule,
    Timeline,
    Memory(MemoryOptions),
    Holders,
    Counters(stackpipe_counters::Options),
    Info,
    Rows,
    Stream,
    Dump,
}

impl Job {
    pub fn pick(rng: &mut Rng) -> Self {
        match rng.u8(..23) {
            0..3 => Self::Schedule,
            3 => Self::Timeline,
            4..6 => Self::Memory(MemoryOptions {
                by: pick(rng, &[Grouping::Process, Grouping::Class, Grouping::Module]),
                columns: Some(PLOT_COLUMNS),
                ranges: rng.bool(),
                layers: rng.u8(..4) == 0,
                ..MemoryOptions::default()
            }),
            6 => Self::Holders,
            7 => Self::Info,
            8 => Self::Rows,
            9 => Self::Stream,
            10 => Self::Dump,
            11..14 => Self::Counters(counters::options(rng)),
            _ => {
                let entry = &VIEWS[rng.usize(..VIEWS.len())];
                let argument = entry.argument.map(|_| pick(rng, &[":*", ":CacheMisses"]));
                let view = Some(format!("{}{}", entry.name, argument.unwrap_or_default()));
                let request = "ReadyThread,CSwitch".parse().ok().filter(|_| rng.u8(..8) == 0);
                Self::View(ViewOptions { view, idle: rng.bool(), request })
            }
        }
    }

    pub fn needs(&self) -> Result<Needs> {
        Ok(match self {
            Self::View(options) => options.needs()?,
            Self::Schedule => Stats::needs(),
            Self::Timeline => Timeline::needs(),
            Self::Memory(options) => options.needs(),
            Self::Counters(options) => options.needs(),
            Self::Holders => Needs::with_stacks(Class::Virtual),
            Self::Info | Self::Rows | Self::Stream | Self::Dump => Needs::everything(),
        })
    }

    pub fn run(&self, mut events: Events, rng: &mut Rng) -> Result<()> {
        let out = &mut sink();
        match self {
            Self::View(options) => profiles::run(view(events, options)?, rng),
            Self::Schedule => schedule(events, rng),
            Self::Timeline => Timeline::new(out).add_schedule(&mut events),
            Self::Memory(options) => {
                let report = Memory { reports: &[memory::track(events, options)?], options };
                if options.layers {
                    return report.write_svg(out);
                }
                report.write_text(out, Some(80))?;
                report.write_json(out)
            }
            Self::Holders => {
                let moment = pick(rng, &[Moment::End, Moment::Peak]);
                profiles::run(memory::holders(events, moment, &[])?.into(), rng)
            }
            Self::Counters(options) => counters::run(Some(events), None, options, rng),
            Self::Info => {
                let mut inventory = Inventory::default();
                inventory.add(events, true, |_, _, _| {})?;
                stackpipe_views::inventory::report::write_text(&inventory, out, Some(80))?;
                stackpipe_views::inventory::report::write_json(&inventory, out)
            }
            Self::Rows => {
                let stacks = Some(NameStyle::default());
                let rows = EventRows { csv: rng.bool(), stacks, no_inlines: false };
                rows.write(&mut events, out).map(drop)
            }
            Self::Stream => {
                let mut stream = StreamWriter::new(out);
                let written = stream.events(events)?;
                stream.end_segment(written)
            }
            Self::Dump => stackpipe_xperf::write(&mut events, &[], out).map(drop),
        }
    }
}

fn schedule(mut events: Events, rng: &mut Rng) -> Result<()> {
    let options = Options {
        by_process: rng.bool(),
        smt: rng.bool(),
        delays: rng.bool().then_some(1000),
        lane_columns: (rng.u8(..8) == 0).then_some(LANE_COLUMNS),
        ..Options::default()
    };
    let tally = Tally::read(&mut events, &options)?;
    let mut stats = Stats::default();
    stats.merge(tally.into_stats(&events.tables, NameStyle::default()));
    let order = pick(rng, &[Order::Running, Order::Latency]);
    let report = Report { stats: &stats, options: &options, order, top: 30, reasons: true };
    match options.lane_columns {
        Some(_) => report.write_svg(&mut sink()),
        None if rng.bool() => report.write_text(&mut sink()),
        None => report.write_json(&mut sink()),
    }
}

//! Events of one .NET process, which can be written as a nettrace in any layout, and as ETL.

mod writer;

use std::io::Cursor;

pub use writer::Layout;

use crate::etl::tracelogging::{self, Value};
use crate::etl::{Guid, Header, Life, Log, Record, Width, Writer, dotnet};

/// The id of the process.
pub const PID: u32 = 70;
/// The size of its pointers.
pub const WIDTH: Width = Width::Bits64;
/// The thread that writes the samples.
const SAMPLER: u32 = 7;
const TASKS: Guid = Guid(0x2e5dba47_a3d2_4d16_8ee0_6671ffdcd7b5);
const RUNDOWN: Guid = Guid(0xa669021c_c450_4609_a035_5af59af4df18);
const METHOD_BYTES: u32 = 0x100;

/// One event.
#[derive(Clone, Debug)]
pub struct Row {
    /// Microseconds since the start.
    pub time: u64,
    /// Its thread, ids and payload.
    pub record: Record,
    /// What a nettrace declares of it.
    pub metadata: Metadata,
    /// The activity that its own lies in.
    pub related: Guid,
    /// Its addresses, leaf first.
    pub stack: Vec<u64>,
    /// The thread that writes it.
    pub writer: u32,
    /// It is numbered, but not written.
    pub is_lost: bool,
}

/// The type of an event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// The provider's name.
    pub provider: String,
    /// The event's id.
    pub id: u16,
    /// Its name, which the runtime's own events lack.
    pub name: String,
    /// Its version.
    pub version: u8,
    /// Its opcode.
    pub opcode: u8,
    /// The name and type code of each field.
    pub fields: Vec<(String, u8)>,
}

impl Row {
    fn new(provider: &str, record: Record) -> Self {
        let Header::Event(_, id) = record.header else { panic!("a nettrace has no kernel events") };
        let Record { version, opcode, .. } = record;
        Self {
            time: 0,
            record,
            metadata: Metadata {
                provider: provider.into(),
                id,
                version,
                opcode,
                ..Metadata::default()
            },
            related: Guid(0),
            stack: Vec::new(),
            writer: 0,
            is_lost: false,
        }
    }

    /// A record of [`dotnet`].
    pub fn runtime(record: Record) -> Self {
        match record.header {
            Header::Event(RUNDOWN, _) => {
                Self::new("Microsoft-Windows-DotNETRuntimeRundown", record)
            }
            _ => Self::new("Microsoft-Windows-DotNETRuntime", record),
        }
    }

    /// A sample of a thread that is in managed code, or else outside it.
    pub fn sample(is_managed: bool) -> Self {
        let record =
            Record::new(WIDTH, Header::Event(Guid(1), 0), 0).u32(1 + u32::from(is_managed));
        Self { writer: SAMPLER, ..Self::new("Microsoft-DotNETCore-SampleProfiler", record) }
    }

    /// The event that gives the command line.
    pub fn process(command_line: &str) -> Self {
        let record = Record::new(WIDTH, Header::Event(Guid(2), 1), 1).wide(command_line);
        let mut row = Self::new("Microsoft-DotNETCore-EventPipe", record);
        row.metadata.name = "ProcessInfo".into();
        row.metadata.fields = vec![("CommandLine".into(), 18)];
        row
    }

    /// An event of the task library, all of whose fields are numbers.
    pub fn task(id: u16, fields: &[u32]) -> Self {
        let record = Record::new(WIDTH, Header::Event(TASKS, id), 1);
        Self::new(
            "System.Threading.Tasks.TplEventSource",
            fields.iter().copied().fold(record, Record::u32),
        )
    }

    /// The event `Task/Start` or `Task/Stop` of the provider `Cafe`, with one text.
    pub fn edge(name: &str, text: &str) -> Self {
        let fields = [("item".into(), Value::Text(text.into()))];
        let mut record = tracelogging::event(WIDTH, "Cafe", name, &fields);
        record.opcode = if name.ends_with("Start") { 1 } else { 2 };
        let mut row = Self::new("Cafe", record);
        row.metadata.name = name.replace('/', "");
        row.metadata.fields = vec![("item".into(), 18)];
        row
    }

    /// Sets its time in microseconds and its thread.
    pub fn at(self, time: u64, tid: u32) -> Self {
        let writer = if self.writer == SAMPLER { SAMPLER } else { tid };
        Self { time, writer, record: self.record.by(PID, tid), ..self }
    }

    /// Sets its activity.
    pub fn within(mut self, activity: Guid) -> Self {
        self.record.activity = activity;
        self
    }

    /// Sets its stack to these methods of [`rundown`], root first.
    pub fn stack(self, methods: &[usize]) -> Self {
        Self { stack: methods.iter().rev().map(|&method| start_of(method) + 8).collect(), ..self }
    }
}

fn start_of(method: usize) -> u64 {
    0x7000_0000 + method as u64 * u64::from(METHOD_BYTES)
}

/// The rows that name the process `cafe`, its module and its `methods`, at `time`.
pub fn rundown(time: u64, methods: &[&str]) -> Vec<Row> {
    let method = |(index, name): (usize, &&str)| {
        dotnet::method(WIDTH, Life::DcEnd, 5, start_of(index), METHOD_BYTES, name)
    };
    let module = dotnet::module(WIDTH, Life::DcEnd, 5, "/srv/Cafe.dll");
    let records = methods.iter().enumerate().map(method).chain([module]);
    let rows = records.map(Row::runtime).chain([Row::process("/srv/cafe --open")]);
    rows.map(|row| row.at(time, 1)).collect()
}

/// An activity id as .NET makes them, with its checksum.
pub fn activity(number: u32) -> Guid {
    let checksum = number.wrapping_add(0x599D_99AD) ^ PID;
    Guid(u128::from(number) << 96 | u128::from(checksum.swap_bytes()))
}

/// `rows` as an ETL file, without their stacks.
pub fn to_etl(rows: &[Row]) -> Vec<u8> {
    const RELATED_ACTIVITY: u16 = 1;
    let log = Log::default();
    let mut writer = Writer::new(Cursor::new(Vec::new()), &log).expect("memory takes it");
    for row in rows {
        let mut record = row.record.clone();
        if row.related != Guid(0) {
            record.items.push((RELATED_ACTIVITY, row.related.to_bytes().into()));
        }
        writer.write(0, log.ticks_at(row.time), &record).expect("memory takes it");
    }
    writer.finish().expect("memory takes it").into_inner()
}

/// Two orders that move between three threads, with samples, allocations and a rundown.
pub fn cafe() -> Vec<Row> {
    const BLOCKING: u32 = 1;
    const AWAITED: u32 = 2;
    let [tea, pie, grinding] = [1, 2, 3].map(activity);
    let tick = |bytes| Row::runtime(dotnet::allocation_tick(WIDTH, "Cup", bytes, false));
    let wait = |task, behavior| Row::task(10, &[1, 0, task, behavior, 0]);
    let step = |id, task| Row::task(id, &[1, 0, task, 0]);
    let mut rows = vec![
        Row::edge("Order/Start", "tea").at(100, 11).within(tea),
        tick(1).at(110, 11).within(tea),
        wait(50, AWAITED).at(120, 11).within(tea),
        // The caller goes on, outside the order.
        tick(2).at(130, 11),
        Row::edge("Order/Start", "pie").at(200, 11).within(pie),
        step(7, 60).at(210, 11).within(pie),
        wait(60, BLOCKING).at(220, 11).within(pie),
        step(8, 60).at(300, 12),
        // Thread 13 still has the id of other work when the tea goes on there.
        step(11, 50).at(310, 13).within(pie),
        Row::sample(false).at(1000, 11).stack(&[0, 3]),
        Row::sample(true).at(1001, 12).stack(&[2]),
        Row::sample(true).at(1002, 13).stack(&[1]),
        Row { related: tea, ..Row::edge("Grind/Start", "fine").at(1100, 13).within(grinding) },
        tick(4).at(1110, 13).within(grinding).stack(&[1]),
        Row::edge("Grind/Stop", "").at(1120, 13).within(grinding),
        tick(8).at(1200, 12).within(pie).stack(&[2]),
        step(9, 60).at(1300, 12),
        step(11, 60).at(1310, 11).within(pie),
        Row::edge("Order/Stop", "").at(1400, 13).within(tea),
        tick(16).at(1410, 13).within(tea),
        Row::task(13, &[50]).at(1420, 13),
        Row::sample(true).at(4000, 11).stack(&[0]),
        Row::sample(false).at(4001, 12).stack(&[3]),
        Row::sample(false).at(4002, 13).stack(&[3]),
        Row::edge("Order/Stop", "").at(4100, 11).within(pie),
        Row::sample(true).at(6000, 11).stack(&[0]),
        Row::sample(false).at(6001, 12).stack(&[3]),
        Row::sample(false).at(6002, 13).stack(&[3]),
    ];
    rows.extend(rundown(7000, &["Cafe.Main", "Cafe.Brew", "Cafe.Bake", "Pool.Wait"]));
    rows
}

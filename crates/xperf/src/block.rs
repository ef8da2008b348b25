//! Reads the lines of one block, and hands each row to the reader of stacks or of events.

use stackpipe_trace::Collector;

use crate::bounds::Bounds;
use crate::cut::CUT_SHORT;
use crate::events::EventReader;
use crate::header::{Header, RowKind};
use crate::names::NameReader;
use crate::row::{DumpRow, Pieces, number, unquoted};
use crate::stacks::StackReader;

/// Bytes in the row of one event. Windows itself allows an event 64 KiB.
pub const EVENT_ROW_BYTES: usize = 1 << 20;
const SECOND_DUMP: &str =
    "a second dump begins, whose times and columns are its own; give each as an input";

/// What the start of a dump says about all of its rows.
#[derive(Default)]
pub(crate) struct Preamble {
    pub(crate) header: Header,
    /// The offset of the last line that opens or closes the header.
    pub(crate) header_end: u64,
    pub(crate) bounds: Bounds,
    pub(crate) pointer_size: Option<u64>,
}

/// The state of reading one block.
pub(crate) struct BlockReader<'a> {
    preamble: &'a Preamble,
    events: EventReader<'a>,
    stacks: StackReader,
}

impl<'a> BlockReader<'a> {
    pub(crate) fn new(preamble: &'a Preamble, out: &'a mut Collector) -> Self {
        let events = EventReader::new(NameReader::new(preamble.pointer_size), out);
        Self { preamble, events, stacks: StackReader::default() }
    }

    pub(crate) fn out(&mut self) -> &mut Collector {
        self.events.out
    }

    /// Whether some name so far was no UTF-8.
    pub(crate) fn met_undecodable(&self) -> bool {
        self.events.names.met_undecodable
    }

    /// Reads the line at `offset`, with `fields` as scratch space. Fails with the cause if it looks
    /// like data but cannot be read.
    pub(crate) fn add_line<'l>(
        &mut self,
        line: &'l [u8],
        offset: u64,
        fields: &mut Vec<&'l [u8]>,
    ) -> Result<(), &'static str> {
        let Preamble { header, header_end, bounds, .. } = self.preamble;
        let mut pieces = Pieces::new(line, b',');
        let Some(name) = pieces.next().map(unquoted) else { return Ok(()) };
        let time_field = pieces.next().map(unquoted).unwrap_or_default();
        let layout = header.layout(name, || pieces.count());
        let Some(microseconds) = number(time_field) else {
            if name == b"BeginHeader" && offset > *header_end && self.events.out.is_first_pass() {
                return Err(SECOND_DUMP);
            }
            let is_data = layout.is_some() && !time_field.eq_ignore_ascii_case(b"TimeStamp");
            return if is_data { Err("its time stamp is no whole number") } else { Ok(()) };
        };
        let layout = layout.unwrap_or(header.unknown());
        if layout.kind == RowKind::Remark {
            return Ok(());
        }
        let time = bounds.time_ns(microseconds as i64)?;
        self.events.out.record(time);
        if layout.kind == RowKind::Stack {
            return self.stacks.add_row(time, pieces, &mut self.events.names, self.events.out);
        }
        self.stacks.close(self.events.out);
        if line.len() > EVENT_ROW_BYTES {
            return Err("the row of an event is longer than 1 MiB");
        }
        let row = DumpRow::split(name, layout, pieces, fields);
        bounds.check(&row)?;
        let tid = self.events.add_row(&row, time).ok_or(CUT_SHORT)?;
        self.stacks.add_event(time, tid);
        Ok(())
    }

    /// Notes a line that could not be read.
    pub(crate) fn lose_line(&mut self) {
        self.stacks.lose_row(self.events.out);
    }

    pub(crate) fn finish(mut self) {
        self.stacks.close(self.events.out);
    }
}

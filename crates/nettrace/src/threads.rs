//! The threads that a file of version 6 lists, which its rows name by index.

use stackpipe_fields::Cursor;
use stackpipe_trace::{NO_ID, ThreadIds};

use crate::wire::Wire;

#[derive(Clone, Debug)]
pub(crate) struct ListedThread {
    pub(crate) index: u64,
    pub(crate) ids: ThreadIds,
    pub(crate) name: String,
}

impl ListedThread {
    /// Gives `add` the threads in the `body` of a block. One that names no process is in `pid`.
    pub(crate) fn read_block(body: &[u8], pid: u32, mut add: impl FnMut(Self)) -> Option<()> {
        let mut rest = Cursor(body);
        while !rest.0.is_empty() {
            let mut row = Cursor(rest.sized()?);
            let ids = ThreadIds { tid: NO_ID, pid };
            let mut thread = Self { index: row.varint()?, ids, name: String::new() };
            while thread.read_item(&mut row).is_some() {}
            add(thread);
        }
        Some(())
    }

    /// None at the end, and at an item whose length is not known.
    fn read_item(&mut self, row: &mut Cursor) -> Option<()> {
        const NAME: u8 = 1;
        const PID: u8 = 2;
        const TID: u8 = 3;
        const KEY_AND_VALUE: u8 = 4;
        match row.u8()? {
            NAME => self.name = row.utf8()?,
            PID => self.ids.pid = row.varint()? as u32,
            TID => self.ids.tid = row.varint()? as u32,
            KEY_AND_VALUE => _ = [row.utf8()?, row.utf8()?],
            _ => return None,
        }
        Some(())
    }
}

//! The kernel's events. Each module has a table of events and their decoders. Fields have
//! Microsoft's names.

mod compact;
mod disk;
mod files;
mod layouts;
mod memory;
mod network;
mod profiling;
mod tasks;

use stackpipe_fields::layout::Layout;
use stackpipe_model::Class;

use crate::logfile;
use crate::providers::{DISK, Group};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

/// Joins the tables of these modules. They are searched in order, so frequent events come first.
macro_rules! join_tables {
    ($($module:ident),+) => {
        /// Runs the decoder of `record`; none if it has none.
        #[inline(always)]
        pub(crate) fn decode(
            reader: &mut BufferReader,
            record: &Record,
            group: Group,
        ) -> Option<Listing> {
            let payload = record.payload();
            $(if let Some(listing) = $module::decode(reader, record, group, record.id, payload) {
                return Some(listing);
            })+
            None
        }

        #[inline(always)]
        fn class_of(group: Group, opcode: u16) -> Option<Class> {
            $(if let Some(class) = $module::class_of(group, opcode) {
                return Some(class);
            })+
            None
        }

        /// The layouts of all kernel events that we know.
        pub(crate) fn layouts() -> impl Iterator<Item = &'static Layout<Group>> {
            [$($module::LAYOUTS,)+ layouts::LAYOUTS, logfile::LAYOUTS].into_iter().flatten()
        }
    };
}
join_tables!(profiling, memory, disk, compact, tasks, files, network);

/// Whether the event is known to be logged only as it happens, while the log is open. The times of
/// others are checked less strictly.
#[inline(always)]
pub(crate) fn is_activity(group: Group, opcode: u16) -> bool {
    use Class::{CounterSample, Fault, Interrupt, Ready, Sample, Switch, Virtual};
    let class = class_of(group, opcode);
    matches!(class, Some(Sample | CounterSample | Interrupt | Switch | Ready | Virtual | Fault))
        || group == DISK
}

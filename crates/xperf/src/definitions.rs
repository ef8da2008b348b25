//! The rows that explain other rows: processes, threads, images, files, intervals and counters.

use stackpipe_model::Class;
use stackpipe_trace::{
    BlobId, Definitions, Interval, NO_ID, Presence, RawDetail, RawEvent, SpanRecord, TaskRecord,
};

use crate::events::{BlockReader, Meaning, OTHER};
use crate::header::{Kind, Role};
use crate::row::{self, Row, number, unquoted};

impl BlockReader<'_> {
    pub(crate) fn image(&mut self, row: &Row, pid: u32) -> Meaning {
        let start = self.address(row.raw(Role::Address)?)?;
        let size = row.number(Role::EndAddress)?.checked_sub(row.number(Role::Address)?)?;
        let (name, tag) =
            (self.blob(row.text(Role::File)?), row.number(Role::Timestamp).unwrap_or(0));
        let presence = presence(row.name);
        if self.out.wants_code() {
            let image = SpanRecord {
                start,
                time: self.time,
                presence,
                size: size.try_into().ok()?,
                name,
                tag,
            };
            self.out.definitions()?.code(Definitions::code_owner(start, pid)).images.push(image);
        }
        if presence == Presence::Begins {
            Some((Class::ImageLoad, RawDetail::ImageLoad { path: name, size }))
        } else {
            OTHER
        }
    }

    /// Reads a row that explains other rows.
    pub(crate) fn definition(&mut self, row: &Row, event: &RawEvent) -> Option<()> {
        let task = |id, owner| TaskRecord::new(event.time, id, owner, presence(row.name));
        match row.layout.kind {
            Kind::Counters => {
                let totals = row
                    .fields
                    .get(1..)?
                    .iter()
                    .map(|total| number(total))
                    .collect::<Option<_>>()?;
                self.counters.retain(|counters| counters.0 == event.time);
                self.counters.push((event.time, event.tid, totals));
                if self
                    .out
                    .definitions()
                    .is_some_and(|definitions| definitions.counter_names.is_empty())
                {
                    let names = row
                        .layout
                        .columns
                        .iter()
                        .skip(1)
                        .map(|name| self.blob(name.as_bytes()))
                        .collect();
                    self.define(|definitions| definitions.counter_names.push((i64::MIN, names)));
                }
            }
            Kind::Process => {
                let name = self.blob(row::process(row.raw(Role::Process)?)?.0);
                let text = self.blob(row.raw(Role::CommandLine).unwrap_or_default());
                let process = TaskRecord {
                    name,
                    text,
                    ..task(event.pid, row.number_or(Role::Parent, NO_ID.into())? as u32)
                };
                self.define(|definitions| definitions.processes.push(process));
            }
            Kind::Thread | Kind::ThreadName => {
                // Newer rows add a name that their header does not list.
                let name =
                    row.raw(Role::ThreadName).or(row.fields.get(row.layout.columns.len()).copied());
                let name = self.blob(
                    name.map(unquoted).filter(|name| *name != b"Unknown").unwrap_or_default(),
                );
                let routine = row
                    .raw(Role::Symbol)
                    .or(row.raw(Role::StartSymbol))
                    .filter(|symbol| symbol.contains(&b'!'));
                let text =
                    routine.and_then(|symbol| self.one_frame(None, symbol)).unwrap_or_default();
                let thread = TaskRecord { name, text, ..task(event.tid, event.pid) };
                self.define(|definitions| definitions.threads.push(thread));
            }
            Kind::Interval => {
                let source = row
                    .text(Role::Source)
                    .map_or(Some(0), |source| number(source).or((source == b"Timer").then_some(0)));
                let after = row.number(Role::NewInterval)?.try_into().ok()?;
                let old = row
                    .number(Role::OldInterval)
                    .filter(|&old| old != 0 && row.name.ends_with(b"SetInterval"));
                let (source, before) = (
                    source.map_or(NO_ID, |source| source as u32),
                    old.map_or(after, |old| old as u32),
                );
                let interval =
                    Interval { source, time: event.time, after, before, name: BlobId::NONE };
                self.define(|definitions| definitions.intervals.push(interval));
            }
            _ => {}
        }
        Some(())
    }

    pub(crate) fn define(&mut self, add: impl FnOnce(&mut Definitions)) {
        self.out.definitions().map(add);
    }

    /// Rows name their file, so the name's id serves as the file's key.
    pub(crate) fn file(&mut self, row: &Row) -> u64 {
        let name = self.blob(row.text(Role::File).unwrap_or_default());
        if self.known_files.insert(name) {
            let file = SpanRecord {
                start: name.into(),
                time: 0,
                presence: Presence::Remains,
                size: 1,
                name,
                tag: 0,
            };
            self.define(|definitions| definitions.files.push(file));
        }
        name.into()
    }
}

fn presence(row_name: &[u8]) -> Presence {
    match row_name.get(2..) {
        Some(b"Start") => Presence::Begins,
        Some(b"End") => Presence::Ends,
        Some(b"DCStart") => Presence::Present,
        _ => Presence::Remains,
    }
}

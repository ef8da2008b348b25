//! Processes, threads, images and the machine.

use stackpipe_fields::Cursor;
use stackpipe_model::Class;
use stackpipe_trace::{Definitions, Form, NO_ID, Presence, RawDetail, SpanRecord, TaskRecord};

use super::{IMAGE_LOAD, presence};
use crate::dispatch::Dispatch;
use crate::record::Record;

impl Dispatch<'_> {
    pub(super) fn process(&mut self, record: &Record) -> Option<()> {
        (self.out.is_first_pass() && record.version > 0).then_some(())?;
        let (pointer, mut fields) = (self.width(record).bytes(), record.payload());
        fields.bytes(pointer.into())?;
        let mut process =
            TaskRecord::new(self.time, fields.u32()?, fields.u32()?, presence(record.id));
        // The session and exit status; later versions insert a directory table, and then flags.
        let inserted = [0, 0, 0, pointer, pointer + 4][usize::from(record.version.min(4))];
        fields.bytes(8 + usize::from(inserted))?;
        fields.sid(2 * pointer)?;
        process.name = self.out.blob(Form::Ansi, fields.narrow()?);
        process.text = self
            .out
            .blob(Form::Utf16, fields.wide().filter(|_| record.version > 1).unwrap_or_default());
        self.out.definitions()?.processes.push(process);
        None
    }

    pub(super) fn thread(&mut self, record: &Record) -> Option<()> {
        self.out.is_first_pass().then_some(())?;
        let (width, mut fields) = (self.width(record), record.payload());
        let (first, second) = (fields.u32()?, fields.u32()?);
        let (pid, tid) = if record.version == 0 { (second, first) } else { (first, second) };
        let mut thread = TaskRecord::new(self.time, tid, pid, presence(record.id));
        if thread.presence == Presence::Ends {
            self.evidence.thread_ends(tid, self.time);
        }
        let pointers = |count| count * usize::from(width.bytes());
        let from = |at| Cursor(fields.0.get(at..).unwrap_or_default());
        thread.start_address = width.address(&mut from(pointers(5))).unwrap_or(0);
        if record.version >= 3 {
            thread.name =
                self.out.blob(Form::Utf16, from(pointers(7) + 8).wide().unwrap_or_default());
        }
        self.out.definitions()?.threads.push(thread);
        None
    }

    pub(super) fn thread_name(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (pid, tid, name) =
            (fields.u32()?, fields.u32()?, self.out.blob(Form::Utf16, fields.wide()?));
        let thread = TaskRecord { name, ..TaskRecord::new(self.time, tid, pid, Presence::Remains) };
        self.out.definitions()?.threads.push(thread);
        None
    }

    pub(super) fn image(&mut self, record: &Record) -> Option<()> {
        (self.out.is_first_pass() || record.id == IMAGE_LOAD).then_some(())?;
        let (width, mut fields) = (self.width(record), record.payload());
        let start = width.address(&mut fields)?;
        let (size, pid) = match record.version {
            0 => (fields.u32()?.into(), record.pid),
            _ => (fields.unsigned(width.bytes())?, fields.u32()?),
        };
        let mut timestamp = 0;
        if record.version >= 2 {
            (_, timestamp) = (fields.u32()?, fields.u32()?);
            fields.bytes(20 + usize::from(width.bytes()))?;
        }
        let name = self.out.blob(Form::Utf16, fields.wide()?);
        if self.out.is_first_pass() {
            let (time, presence, size) =
                (self.time, presence(record.id), u32::try_from(size).unwrap_or(u32::MAX));
            let image = SpanRecord { start, time, presence, size, name, tag: timestamp.into() };
            self.out.definitions()?.code(Definitions::code_owner(start, pid)).images.push(image);
        }
        (record.id == IMAGE_LOAD).then_some(())?;
        self.event(record, Class::ImageLoad, record.tid, |_| RawDetail::ImageLoad {
            path: name,
            size,
        })
    }

    /// The code that calls the hypervisor lies in a page that no image covers.
    pub(super) fn hypercall_page(&mut self, record: &Record) -> Option<()> {
        let start =
            self.width(record).address(&mut record.payload()).filter(|&start| start != 0)?;
        let name = self.out.blob(Form::Utf8, b"hypercall");
        let page = SpanRecord {
            start,
            time: self.time,
            presence: Presence::Present,
            size: 4096,
            name,
            tag: 0,
        };
        let name = self.out.blob(Form::Utf8, b"HypercallPage");
        let code = self.out.definitions()?.code(Definitions::code_owner(start, 0));
        code.images.push(page);
        code.methods.push(SpanRecord { name, tag: SpanRecord::RUNTIME_HELPER, ..page });
        None
    }

    /// Traffic is logged on whichever thread happens to run. The payload names the socket's process.
    pub(super) fn network(&mut self, record: &Record) -> Option<()> {
        let pid = record.payload().u32().filter(|_| record.version > 0)?;
        let tid = if pid == record.pid { record.tid } else { NO_ID };
        self.event_of_process(record, Class::Other, tid, pid, |_| RawDetail::Other)
    }

    pub(super) fn machine(&mut self, record: &Record) -> Option<()> {
        self.summary.machine_cpus = Cursor(record.payload().0.get(4..)?).u32();
        let name = self.out.blob(Form::Utf16, Cursor(record.payload().0.get(20..532)?).wide()?);
        self.out.definitions()?.machine = name;
        None
    }
}

//! Processes, threads, images and the machine.

use stackpipe_fields::Cursor;
use stackpipe_model::Class;
use stackpipe_trace::Presence::{self, Begins, Ends, Present, Remains};
use stackpipe_trace::{
    Decoded, Decoding, Definitions, Form, NO_ID, RawDetail, SpanRecord, TaskRecord,
};

use crate::providers::{CONFIG, Group, IMAGE, PROCESS, THREAD};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    Process(Presence): Class::Other => process
        PROCESS [1 "Start" = Begins, 2 "Stop" = Ends, 3 "DCStart" = Present, 4 "DCStop" = Remains,
            39 "Defunct" = Remains]
        since 4 {
            UniqueProcessKey: pointer, ProcessID: u32, ParentID: u32, SessionID: i32,
            ExitStatus: i32, PageDirectoryBase: pointer, Flags: x32, UserSID: sid,
            ImageFileName: ansi, CommandLine: utf16, PackageFullName: utf16, ApplicationID: utf16,
            ExitTime: filetime,
        }
        since 3 {
            UniqueProcessKey: pointer, ProcessID: u32, ParentID: u32, SessionID: i32,
            ExitStatus: i32, PageDirectoryBase: pointer, UserSID: sid, ImageFileName: ansi,
            CommandLine: utf16,
        }
        since 2 {
            UniqueProcessKey: pointer, ProcessID: u32, ParentID: u32, SessionID: i32,
            ExitStatus: i32, UserSID: sid, ImageFileName: ansi, CommandLine: utf16,
        }
        since 1 {
            PageDirectoryBase: pointer, ProcessID: u32, ParentID: u32, SessionID: i32,
            ExitStatus: i32, UserSID: sid, ImageFileName: ansi,
        };

    Thread(Presence): Class::Other => thread
        THREAD [1 "Start" = Begins, 2 "Stop" = Ends, 3 "DCStart" = Present, 4 "DCStop" = Remains]
        since 3 {
            ProcessID: u32, ThreadID: u32, StackBase: pointer, StackLimit: pointer,
            UserStackBase: pointer, UserStackLimit: pointer, Affinity: pointer,
            Win32StartAddr: pointer, TebBase: pointer, SubProcessTag: u32, BasePriority: u8,
            PagePriority: u8, IoPriority: u8, ThreadFlags: u8, ThreadName: utf16,
        }
        since 2 {
            ProcessID: u32, ThreadID: u32, StackBase: pointer, StackLimit: pointer,
            UserStackBase: pointer, UserStackLimit: pointer, StartAddr: pointer,
            Win32StartAddr: pointer, TebBase: pointer, SubProcessTag: u32,
        }
        since 1 {
            ProcessID: u32, ThreadID: u32, StackBase: pointer, StackLimit: pointer,
            UserStackBase: pointer, UserStackLimit: pointer, StartAddr: pointer,
            Win32StartAddr: pointer, WaitMode: i8,
        }
        since 0 { ThreadID: u32, ProcessID: u32 };

    ThreadName: Class::Other => thread_name
        THREAD [72 "SetName"]
        since 0 { ProcessID: u32, ThreadID: u32, ThreadName: utf16 };

    // Windows files an image's load under the process group, unlike its other records.
    Image(Presence): Class::ImageLoad => image
        PROCESS [10 "Load" = Begins],
        IMAGE [10 "Load" = Begins, 2 "Unload" = Ends, 3 "DCStart" = Present, 4 "DCStop" = Remains]
        since 3 {
            ImageBase: pointer, ImageSize: size, ProcessID: u32, ImageChecksum: u32,
            TimeDateStamp: u32, SignatureLevel: u8, SignatureType: u8, Reserved0: u16,
            DefaultBase: pointer, Reserved: x8[16], FileName: utf16,
        }
        since 2 {
            ImageBase: pointer, ImageSize: size, ProcessID: u32, ImageChecksum: u32,
            TimeDateStamp: u32, Reserved0: u32, DefaultBase: pointer, Reserved: x8[16],
            FileName: utf16,
        }
        since 1 { ImageBase: pointer, ImageSize: size, ProcessID: u32, FileName: utf16 }
        since 0 { ImageBase: pointer, ImageSize: u32, FileName: utf16 };

    HypercallPage: Class::Other => hypercall_page
        IMAGE [34 "HypercallPage"]
        since 0 { ImageBase: pointer };

    Machine: Class::Other => machine
        CONFIG [10 "CPU"]
        since 0 {
            MHz: u32, NumberOfProcessors: u32, MemSize: u32, PageSize: u32,
            AllocationGranularity: u32, ComputerName: char16[256], DomainName: char16[134],
        };
}

const PAGE_BYTES: u32 = 4096;

fn process(reader: &mut BufferReader, _: &Record, fields: Process) -> Decoding {
    if reader.out.is_first_pass() {
        let process = TaskRecord {
            name: reader.out.blob(Form::Ansi, fields.ImageFileName()?),
            text: reader.out.blob(Form::Utf16, fields.CommandLine().unwrap_or_default()),
            exit_code: fields
                .ExitStatus()
                .ok()
                .filter(|_| fields.kind == Ends)
                .map(i32::cast_unsigned),
            ..TaskRecord::new(reader.time, fields.ProcessID()?, fields.ParentID()?, fields.kind)
        };
        reader.out.define(|definitions| definitions.processes.push(process));
    }
    Ok(Decoded::Definition)
}

fn thread(reader: &mut BufferReader, record: &Record, fields: Thread) -> Decoding {
    if reader.out.is_first_pass() {
        let thread = TaskRecord {
            name: reader.out.blob(Form::Utf16, fields.ThreadName().unwrap_or_default()),
            start_address: reader.address(record, fields.Win32StartAddr().unwrap_or(0)),
            ..TaskRecord::new(reader.time, fields.ThreadID()?, fields.ProcessID()?, fields.kind)
        };
        if thread.presence == Ends {
            reader.evidence.thread_ends(thread.id, reader.time);
        }
        reader.out.define(|definitions| definitions.threads.push(thread));
    }
    Ok(Decoded::Definition)
}

fn thread_name(reader: &mut BufferReader, _: &Record, fields: ThreadName) -> Decoding {
    let thread = TaskRecord {
        name: reader.out.blob(Form::Utf16, fields.ThreadName()?),
        ..TaskRecord::new(reader.time, fields.ThreadID()?, fields.ProcessID()?, Remains)
    };
    reader.out.define(|definitions| definitions.threads.push(thread));
    Ok(Decoded::Definition)
}

fn image(reader: &mut BufferReader, record: &Record, fields: Image) -> Decoding {
    let is_load = fields.kind == Begins;
    if !is_load && !reader.out.is_first_pass() {
        return Ok(Decoded::Definition);
    }
    let size = fields.ImageSize()?;
    let image = SpanRecord {
        start: reader.address(record, fields.ImageBase()?),
        time: reader.time,
        presence: fields.kind,
        size: u32::try_from(size).unwrap_or(u32::MAX),
        name: reader.out.blob(Form::Utf16, fields.FileName()?),
        tag: fields.TimeDateStamp().unwrap_or(0).into(),
    };
    let owner = Definitions::code_owner(image.start, fields.ProcessID().unwrap_or(record.pid));
    reader.out.define(|definitions| definitions.code(owner).images.push(image));
    if !is_load {
        return Ok(Decoded::Definition);
    }
    let detail = RawDetail::ImageLoad { path: image.name, size };
    // A thread of one process can map an image into another.
    if owner != record.pid && owner == fields.ProcessID().unwrap_or(record.pid) {
        return Ok(Decoded::Event { tid: NO_ID, pid: owner, detail });
    }
    Ok(record.event(detail))
}

/// The code that calls the hypervisor lies in a page that no image covers.
fn hypercall_page(reader: &mut BufferReader, record: &Record, fields: HypercallPage) -> Decoding {
    let start = reader.address(record, fields.ImageBase()?);
    if start != 0 {
        let page = SpanRecord {
            start,
            time: reader.time,
            presence: Present,
            size: PAGE_BYTES,
            name: reader.out.blob(Form::Utf8, b"hypercall"),
            tag: 0,
        };
        let name = reader.out.blob(Form::Utf8, b"HypercallPage");
        reader.out.define(|definitions| {
            let code = definitions.code(Definitions::code_owner(start, 0));
            code.images.push(page);
            code.methods.push(SpanRecord { name, tag: SpanRecord::RUNTIME_HELPER, ..page });
        });
    }
    Ok(Decoded::Definition)
}

fn machine(reader: &mut BufferReader, _: &Record, fields: Machine) -> Decoding {
    reader.summary.machine_cpus = Some(fields.NumberOfProcessors()?);
    let name = Cursor(fields.ComputerName()?).wide().unwrap_or_default();
    let name = reader.out.blob(Form::Utf16, name);
    reader.out.define(|definitions| definitions.machine = name);
    Ok(Decoded::Definition)
}

//! The events of the .NET runtime, JScript and V8.

use enumset::enum_set;
use stackpipe_fields::Cursor;
use stackpipe_model::{Class, Classes};
use stackpipe_trace::{Form, Piece, Presence, RawDetail, SpanRecord};

use crate::dispatch::Dispatch;
use crate::providers::{DOTNET, DOTNET_RUNDOWN, JSCRIPT};
use crate::record::Record;

/// The classes that events with a modern header can have.
pub(crate) const CLASSES: Classes =
    enum_set!(Class::Other | Class::GcAlloc | Class::Gc | Class::Exception | Class::Contention);

const STACK_WALK: u16 = 82;
/// The flag of a method record that describes one of the runtime's own stubs.
const HELPER_FLAG: u32 = 0x10;
/// What the runtime logs as the type of such a stub, in UTF-16.
const NO_TYPE: &[u8] = b"N\0U\0L\0L\0\0\0";

impl Dispatch<'_> {
    #[inline]
    pub(crate) fn managed(&mut self, record: &Record) -> Option<()> {
        let guid = record.guid();
        if guid == DOTNET && record.id != STACK_WALK && self.out.wants_stacks(CLASSES) {
            self.own_stack(record, Piece::ManagedEvent, 0, self.width(record), &[]);
        }
        match (guid, record.id) {
            (DOTNET, STACK_WALK) => self.managed_stack(record),
            (DOTNET, 10) => self.allocation_tick(record),
            (DOTNET, 1) => self.collection(record),
            (DOTNET, 80) => {
                self.event(record, Class::Exception, record.tid, |out| RawDetail::Exception {
                    type_name: out.blob(Form::Utf16, record.payload().wide().unwrap_or_default()),
                })
            }
            (DOTNET, 81) => {
                self.event(record, Class::Contention, record.tid, |_| RawDetail::ContentionStart)
            }
            (DOTNET, 91) => self.contention_stop(record),
            (DOTNET_RUNDOWN, 143 | 144 | 149 | 150) => self.method_rundown(record),
            _ if !self.out.wants_code() => None,
            (DOTNET, 143) => self.method(record, Presence::Begins),
            (DOTNET, 144) => self.method(record, Presence::Ends),
            // A module's unload is ignored: methods run after it, and a later load replaces it.
            (DOTNET, 152) => self.assembly(record, 24, Presence::Begins),
            (DOTNET, 153) | (DOTNET_RUNDOWN, 153 | 154) => {
                self.assembly(record, 24, Presence::Remains)
            }
            (JSCRIPT, 9) => self.script_method(record, Presence::Begins),
            (JSCRIPT, 10) => self.script_method(record, Presence::Ends),
            (JSCRIPT, 5 | 6) => self.script_method(record, Presence::Remains),
            (JSCRIPT, 39..=42) => {
                self.assembly(record, 12 + self.width(record).bytes(), Presence::Remains)
            }
            _ => None,
        }
    }

    fn method_rundown(&mut self, record: &Record) -> Option<()> {
        let name = match record.id {
            143 => "Microsoft-Windows-DotNETRuntimeRundown/Method/DCStartVerbose",
            144 => "Microsoft-Windows-DotNETRuntimeRundown/Method/DCStopVerbose",
            149 => "Microsoft-Windows-DotNETRuntimeRundown/Method/ILToNativeMapDCStart",
            _ => "Microsoft-Windows-DotNETRuntimeRundown/Method/ILToNativeMapDCStop",
        };
        if record.id <= 144 && self.out.wants_code() {
            self.method(record, Presence::Remains);
        }
        (!self.out.wants_method_rundown()).then(|| self.out.count_consumed(name))
    }

    fn managed_stack(&mut self, record: &Record) -> Option<()> {
        let (width, mut fields) = (self.width(record), record.payload());
        let (_instance, count) = (fields.u32()?, fields.u32()? as usize);
        self.out.count_consumed("Microsoft-Windows-DotNETRuntime/ClrStack/Walk");
        if self.out.wants_stacks(CLASSES) {
            let frames =
                fields.bytes(count.saturating_mul(width.bytes().into())).unwrap_or(fields.0);
            self.own_stack(record, Piece::Managed, 0, width, frames);
        }
        Some(())
    }

    fn allocation_tick(&mut self, record: &Record) -> Option<()> {
        let (pointer, mut fields) = (self.width(record).bytes(), record.payload());
        let (short_amount, large) = (fields.u32()? as i32, fields.u32()? == 1);
        let (_instance, amount) = (fields.u16(), fields.u64().map(|amount| amount as i64));
        if amount.is_some_and(|amount| amounts_disagree(short_amount, amount)) {
            return self.leave_out();
        }
        self.event(record, Class::GcAlloc, record.tid, |out| {
            let name = fields.unsigned(pointer).and_then(|_type_id| fields.wide());
            let (bytes, name) = amount.zip(name).unwrap_or((short_amount.into(), &[]));
            RawDetail::GcAlloc { bytes, large, type_name: out.blob(Form::Utf16, name) }
        })
    }

    fn collection(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (number, generation, reason) = (fields.u32()?, fields.u32()?, fields.u32()?);
        self.event(record, Class::Gc, record.tid, |_| RawDetail::Gc { number, generation, reason })
    }

    fn contention_stop(&mut self, record: &Record) -> Option<()> {
        let duration = record
            .payload()
            .0
            .get(3..)
            .filter(|_| record.version >= 1)
            .and_then(|rest| Cursor(rest).u64());
        let duration_ns = duration
            .map(|bits| f64::from_bits(bits).round() as u64)
            .filter(|&duration| duration > 0);
        self.event(record, Class::Contention, record.tid, |_| RawDetail::ContentionStop {
            duration_ns,
        })
    }

    fn method(&mut self, record: &Record, presence: Presence) -> Option<()> {
        let mut fields = record.payload();
        let (_id, tag, start, size) = (fields.u64()?, fields.u64()?, fields.u64()?, fields.u32()?);
        let (_token, flags, names) = (fields.u32()?, fields.u32()?, fields.0);
        let tag = if flags & HELPER_FLAG == 0 { tag } else { SpanRecord::RUNTIME_HELPER };
        let names = names.get(..fields.wide()?.len() + 2 + fields.wide()?.len())?;
        let names = names.strip_prefix(NO_TYPE).unwrap_or(names);
        let method = SpanRecord {
            start,
            time: self.time,
            presence,
            size,
            name: self.out.blob(Form::Utf16, names),
            tag,
        };
        self.out.definitions()?.code(record.pid).methods.push(method);
        None
    }

    fn script_method(&mut self, record: &Record, presence: Presence) -> Option<()> {
        let (width, mut fields) = (self.width(record), record.payload());
        let (_context, start, size) =
            (width.address(&mut fields)?, width.address(&mut fields)?, fields.u64()?);
        let (_ids_and_flags, tag, _line_and_column) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let name = self.out.blob(Form::Utf16, fields.wide()?);
        let method =
            SpanRecord { start, time: self.time, presence, size: size.try_into().ok()?, name, tag };
        self.out.definitions()?.code(record.pid).methods.push(method);
        None
    }

    /// An assembly or script, whose id comes first and whose path lies at `path_at`.
    fn assembly(&mut self, record: &Record, path_at: u8, presence: Presence) -> Option<()> {
        let (start, path) =
            (record.payload().u64()?, Cursor(record.payload().0.get(path_at.into()..)?).wide()?);
        let assembly = SpanRecord {
            start,
            time: self.time,
            presence,
            size: 1,
            name: self.out.blob(Form::Utf16, path),
            tag: 0,
        };
        self.out.definitions()?.code(record.pid).assemblies.push(assembly);
        None
    }
}

/// An allocation tick gives its amount in 32 and in 64 bits. The first overflows on a huge object,
/// and old runtimes log negative amounts; neither is damage.
fn amounts_disagree(short: i32, long: i64) -> bool {
    const LARGEST_OBJECT: i64 = 1 << 40;
    let both_fit = short > 0 && i32::try_from(long).is_ok_and(|long| long >= 0);
    (both_fit && long != i64::from(short)) || long >= LARGEST_OBJECT
}

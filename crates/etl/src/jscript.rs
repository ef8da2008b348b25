//! The methods and scripts of JScript and V8.

use stackpipe_model::Class;
use stackpipe_trace::Presence::{self, Begins, Ends, Remains};
use stackpipe_trace::{Decoded, Decoding, Form, SpanRecord};

use crate::providers::Provider::{self, JScript};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Provider) -> Listing => BufferReader::take;

    Method(Presence): Class::Other => method
        JScript [9 "MethodLoad" = Begins, 10 "MethodUnload" = Ends, 5 "MethodDCStart" = Remains,
            6 "MethodDCStop" = Remains]
        since 0 {
            ScriptContextID: pointer, MethodStartAddress: pointer, MethodSize: u64, MethodID: u32,
            MethodFlags: x16, MethodAddressRangeID: u16, SourceID: u64, Line: u32, Column: u32,
            MethodName: utf16,
        };

    Script: Class::Other => script
        JScript [41 "SourceLoad", 42 "SourceUnload", 39 "SourceDCStart", 40 "SourceDCStop"]
        since 0 { SourceID: u64, ScriptContextID: pointer, SourceFlags: x32, Url: utf16 };
}

fn method(reader: &mut BufferReader, record: &Record, fields: Method) -> Decoding {
    if reader.out.wants_code()
        && let Ok(size) = u32::try_from(fields.MethodSize()?)
    {
        let method = SpanRecord {
            start: reader.address(record, fields.MethodStartAddress()?),
            time: reader.time,
            presence: fields.kind,
            size,
            name: reader.out.blob(Form::Utf16, fields.MethodName()?),
            tag: fields.SourceID()?,
        };
        reader.out.define(|definitions| definitions.code(record.pid).methods.push(method));
    }
    Ok(Decoded::Definition)
}

fn script(reader: &mut BufferReader, record: &Record, fields: Script) -> Decoding {
    if reader.out.wants_code() {
        let script = SpanRecord {
            start: fields.SourceID()?,
            time: reader.time,
            presence: Remains,
            size: 1,
            name: reader.out.blob(Form::Utf16, fields.Url()?),
            tag: 0,
        };
        reader.out.define(|definitions| definitions.code(record.pid).assemblies.push(script));
    }
    Ok(Decoded::Definition)
}

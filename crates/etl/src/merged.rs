//! The records that merging adds to a file: image identities, drive letters and event schemas.

use stackpipe_model::Class;
use stackpipe_trace::{Decoded, Decoding, Definitions, Form, Identity, IdentityRecord};

use crate::providers::Provider::{self, ImageId, Machine, Schemas};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Provider) -> Listing => BufferReader::take;

    ImageStamp: Class::Other => image_stamp
        ImageId [0 "ImageID"]
        since 0 {
            ImageBase: pointer, ImageSize: size, ProcessID: u32, TimeDateStamp: u32,
            OriginalFileName: utf16,
        };

    Pdb(Code): Class::Other => pdb
        ImageId [36 "DbgID_RSDS" = Code::Native, 37 "DbgID_ILRSDS" = Code::Il]
        since 0 { ImageBase: pointer, ProcessID: u32, GuidSig: guid, Age: u32, PDBFileName: ansi };

    Volume: Class::Other => volume
        Machine [35 "VolumeMapping"]
        since 0 { NtPath: utf16, DosPath: utf16 };

    Schema: Class::Other => schema
        Schemas [32 "EventInfo"]
        since 0 { TraceEventInfo: x8[..] };
}

stackpipe_fields::layouts! {
    pub(crate) const SHOWN_LAYOUTS: Provider;

    ImageId [32 "None", 40 "DbgID_Deterministic"]
        since 0 { ImageBase: pointer, ProcessID: u32 };
    ImageId [38 "DbgID_PPDB"]
        since 0 {
            ImageBase: pointer, ProcessID: u32, TimeDateStamp: u32, MajorVersion: u16,
            MinorVersion: u16,
        };
    ImageId [64 "FileVersion"]
        since 0 {
            ImageSize: u32, TimeDateStamp: u32, OrigFileName: utf16, FileDescription: utf16,
            FileVersion: utf16, BinFileVersion: utf16, VerLanguage: utf16, ProductName: utf16,
            CompanyName: utf16, ProductVersion: utf16, FileId: utf16, ProgramId: utf16,
        };
    Machine [33 "SystemPaths"]
        since 0 { SystemDirectory: utf16, SystemWindowsDirectory: utf16 };
    Machine [32 "BuildInfo", 34 "UnknownVolume"];
    Schemas [33 "EventMapInfo"];
}

/// What a PDB describes. A precompiled .NET image has one of each.
#[derive(Clone, Copy)]
enum Code {
    Native,
    Il,
}

fn image_stamp(reader: &mut BufferReader, record: &Record, fields: ImageStamp) -> Decoding {
    if reader.out.wants_code() {
        let identity = Identity::Timestamp(fields.TimeDateStamp()?);
        identify(reader, record, fields.ProcessID()?, fields.ImageBase()?, identity);
    }
    Ok(Decoded::Definition)
}

fn pdb(reader: &mut BufferReader, record: &Record, fields: Pdb) -> Decoding {
    if reader.out.wants_code() {
        let identity = match fields.kind {
            Code::Native => {
                let pdb = fields.payload.span(fields.GuidSig()?, fields.PDBFileName()?);
                Identity::Pdb(reader.out.blob(Form::Utf8, pdb))
            }
            Code::Il => Identity::Managed,
        };
        identify(reader, record, fields.ProcessID()?, fields.ImageBase()?, identity);
    }
    Ok(Decoded::Definition)
}

fn identify(reader: &mut BufferReader, record: &Record, pid: u32, base: u64, identity: Identity) {
    let base = reader.address(record, base);
    let owner = Definitions::code_owner(base, pid);
    let identity = IdentityRecord { base, time: reader.time, identity };
    reader.out.define(|definitions| definitions.code(owner).identities.push(identity));
}

fn volume(reader: &mut BufferReader, _: &Record, fields: Volume) -> Decoding {
    let nt_path = reader.out.blob(Form::Utf16, fields.NtPath()?);
    let drive = reader.out.blob(Form::Utf16, fields.DosPath()?);
    reader.out.define(|definitions| definitions.volumes.extend([(nt_path, drive)]));
    Ok(Decoded::Definition)
}

fn schema(reader: &mut BufferReader, _: &Record, fields: Schema) -> Decoding {
    if reader.out.wants_names() {
        let schema = reader.out.blob(Form::Utf8, fields.TraceEventInfo()?);
        reader.out.define(|definitions| definitions.schemas.extend([schema]));
    }
    Ok(Decoded::Definition)
}

//! Microsoft-Windows-Kernel-File, which logs what the kernel's FileIO group does, in any session.

use stackpipe_model::Class;
use stackpipe_trace::FileOperation::{
    self, Cleanup, Close, Create, Delete, DirEnum, DirNotify, Flush, FsControl, QueryEa, QueryInfo,
    QuerySecurity, Read, Rename, SetEa, SetInfo, SetSecurity, Write,
};
use stackpipe_trace::Presence::{self, Begins, Ends};
use stackpipe_trace::{Decoded, Decoding, FileLogger};

use crate::file_requests::{self, Start};
use crate::providers::Provider::{self, KernelFile};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

// Version 0 calls the issuing thread `ThreadId`.
stackpipe_fields::events! {
    fn decode(BufferReader, Record, Provider) -> Listing => BufferReader::take;

    Open: Class::FileIo => open
        KernelFile [12 "Create"]
        since 1 {
            Irp: pointer, FileObject: pointer, IssuingThreadId: u32, CreateOptions: x32,
            CreateAttributes: x32, ShareAccess: x32, FileName: utf16,
        }
        since 0 {
            Irp: pointer, IssuingThreadId: size, FileObject: pointer, CreateOptions: x32,
            CreateAttributes: x32, ShareAccess: x32, FileName: utf16,
        };

    Transfer(FileOperation): Class::FileIo => transfer
        KernelFile [15 "Read" = Read, 16 "Write" = Write]
        since 1 {
            ByteOffset: u64, Irp: pointer, FileObject: pointer, FileKey: pointer,
            IssuingThreadId: u32, IOSize: u32, IOFlags: x32, ExtraFlags: x32,
        }
        since 0 {
            ByteOffset: u64, Irp: pointer, IssuingThreadId: size, FileObject: pointer,
            FileKey: pointer, IOSize: u32, IOFlags: x32,
        };

    Simple(FileOperation): Class::FileIo => simple
        KernelFile [13 "Cleanup" = Cleanup, 14 "Close" = Close, 21 "Flush" = Flush]
        since 1 { Irp: pointer, FileObject: pointer, FileKey: pointer, IssuingThreadId: u32 }
        since 0 { Irp: pointer, IssuingThreadId: size, FileObject: pointer, FileKey: pointer };

    Information(FileOperation): Class::FileIo => information
        KernelFile [17 "SetInformation" = SetInfo, 18 "SetDelete" = Delete, 19 "Rename" = Rename,
            22 "QueryInformation" = QueryInfo, 23 "FSCTL" = FsControl, 29 "Rename" = Rename,
            31 "SetSecurity" = SetSecurity, 32 "QuerySecurity" = QuerySecurity,
            33 "SetEA" = SetEa, 34 "QueryEA" = QueryEa]
        since 1 {
            Irp: pointer, FileObject: pointer, FileKey: pointer, ExtraInformation: size,
            IssuingThreadId: u32, InfoClass: u32,
        }
        since 0 {
            Irp: pointer, IssuingThreadId: size, FileObject: pointer, FileKey: pointer,
            ExtraInformation: size, InfoClass: u32,
        };

    Folder(FileOperation): Class::FileIo => folder
        KernelFile [20 "DirEnum" = DirEnum, 25 "DirNotify" = DirNotify]
        since 1 {
            Irp: pointer, FileObject: pointer, FileKey: pointer, IssuingThreadId: u32, Length: u32,
            InfoClass: u32, FileIndex: u32, FileName: utf16,
        }
        since 0 {
            Irp: pointer, IssuingThreadId: size, FileObject: pointer, FileKey: pointer, Length: u32,
            InfoClass: u32, FileIndex: u32, FileName: utf16,
        };

    End: Class::Other => end
        KernelFile [24 "OperationEnd"]
        since 0 { Irp: pointer, ExtraInformation: size, Status: x32 };

    Name(Presence): Class::Other => name
        KernelFile [10 "NameCreate" = Begins, 11 "NameDelete" = Ends]
        since 0 { FileKey: pointer, FileName: utf16 };
}

// These say more of an operation above, and are none themselves.
stackpipe_fields::layouts! {
    pub(crate) const SHOWN_LAYOUTS: Provider;

    KernelFile [26 "DeletePath", 27 "RenamePath", 28 "SetLinkPath"]
        since 1 {
            Irp: pointer, FileObject: pointer, FileKey: pointer, ExtraInformation: size,
            IssuingThreadId: u32, InfoClass: u32, FilePath: utf16,
        }
        since 0 {
            Irp: pointer, IssuingThreadId: size, FileObject: pointer, FileKey: pointer,
            ExtraInformation: size, InfoClass: u32, FilePath: utf16,
        };
    KernelFile [30 "CreateNewFile"]
        since 1 {
            Irp: pointer, FileObject: pointer, IssuingThreadId: u32, CreateOptions: x32,
            CreateAttributes: x32, ShareAccess: x32, FileName: utf16,
        }
        since 0 {
            Irp: pointer, IssuingThreadId: size, FileObject: pointer, CreateOptions: x32,
            CreateAttributes: x32, ShareAccess: x32, FileName: utf16,
        };
}

#[inline]
fn start(operation: FileOperation, irp: u64, object: u64, tid: u32) -> Start {
    Start { operation, logger: FileLogger::Provider, irp, object, tid }
}

#[inline]
fn open(reader: &mut BufferReader, record: &Record, fields: Open) -> Decoding {
    let start = start(Create, fields.Irp()?, fields.FileObject()?, fields.IssuingThreadId()?);
    Ok(start.opening(reader, record, fields.FileName()?))
}

#[inline]
fn transfer(reader: &mut BufferReader, record: &Record, fields: Transfer) -> Decoding {
    let start = start(fields.kind, fields.Irp()?, fields.FileObject()?, fields.IssuingThreadId()?);
    Ok(start.moving(reader, record, fields.FileKey()?, fields.IOSize()?))
}

#[inline]
fn simple(reader: &mut BufferReader, record: &Record, fields: Simple) -> Decoding {
    let start = start(fields.kind, fields.Irp()?, fields.FileObject()?, fields.IssuingThreadId()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn information(reader: &mut BufferReader, record: &Record, fields: Information) -> Decoding {
    let start = start(fields.kind, fields.Irp()?, fields.FileObject()?, fields.IssuingThreadId()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn folder(reader: &mut BufferReader, record: &Record, fields: Folder) -> Decoding {
    let start = start(fields.kind, fields.Irp()?, fields.FileObject()?, fields.IssuingThreadId()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn end(reader: &mut BufferReader, _: &Record, fields: End) -> Decoding {
    Ok(file_requests::end(reader, fields.Irp()?, fields.ExtraInformation()?, fields.Status()?))
}

#[inline]
fn name(reader: &mut BufferReader, _: &Record, fields: Name) -> Decoding {
    if file_requests::wants_names(reader) {
        file_requests::name(reader, fields.kind, fields.FileKey()?, fields.FileName()?);
    }
    Ok(Decoded::Definition)
}

//! Operations on files, and the names of file keys.

use stackpipe_model::Class;
use stackpipe_trace::FileOperation::{
    self, Cleanup, Close, Create, Delete, DirEnum, DirNotify, Flush, FsControl, QueryInfo, Read,
    Rename, SetInfo, Write,
};
use stackpipe_trace::Presence::{self, Begins, Ends, Remains};
use stackpipe_trace::{Decoded, Decoding, FileLogger};

use crate::file_requests::{self, Start};
use crate::providers::{FILE, Group};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    Open: Class::FileIo => open
        FILE [64 "Create"]
        since 3 {
            IrpPtr: pointer, FileObject: pointer, TTID: u32, CreateOptions: x32,
            FileAttributes: x32, ShareAccess: x32, OpenPath: utf16,
        }
        since 2 {
            IrpPtr: pointer, TTID: size, FileObject: pointer, CreateOptions: x32,
            FileAttributes: x32, ShareAccess: x32, OpenPath: utf16,
        };

    Transfer(FileOperation): Class::FileIo => transfer
        FILE [67 "Read" = Read, 68 "Write" = Write]
        since 3 {
            Offset: u64, IrpPtr: pointer, FileObject: pointer, FileKey: pointer, TTID: u32,
            IoSize: u32, IoFlags: x32,
        }
        since 2 {
            Offset: u64, IrpPtr: pointer, TTID: size, FileObject: pointer, FileKey: pointer,
            IoSize: u32, IoFlags: x32,
        };

    Simple(FileOperation): Class::FileIo => simple
        FILE [65 "Cleanup" = Cleanup, 66 "Close" = Close, 73 "Flush" = Flush]
        since 3 { IrpPtr: pointer, FileObject: pointer, FileKey: pointer, TTID: u32 }
        since 2 { IrpPtr: pointer, TTID: size, FileObject: pointer, FileKey: pointer };

    Information(FileOperation): Class::FileIo => information
        FILE [69 "SetInfo" = SetInfo, 70 "Delete" = Delete, 71 "Rename" = Rename,
            74 "QueryInfo" = QueryInfo, 75 "FSControl" = FsControl]
        since 3 {
            IrpPtr: pointer, FileObject: pointer, FileKey: pointer, ExtraInfo: size, TTID: u32,
            InfoClass: u32,
        }
        since 2 {
            IrpPtr: pointer, TTID: size, FileObject: pointer, FileKey: pointer, ExtraInfo: size,
            InfoClass: u32,
        };

    Folder(FileOperation): Class::FileIo => folder
        FILE [72 "DirEnum" = DirEnum, 77 "DirNotify" = DirNotify]
        since 3 {
            IrpPtr: pointer, FileObject: pointer, FileKey: pointer, TTID: u32, Length: u32,
            InfoClass: u32, FileIndex: u32, FileName: utf16,
        }
        since 2 {
            IrpPtr: pointer, TTID: size, FileObject: pointer, FileKey: pointer, Length: u32,
            InfoClass: u32, FileIndex: u32, FileName: utf16,
        };

    End: Class::Other => end
        FILE [76 "OperationEnd"]
        since 2 { IrpPtr: pointer, ExtraInfo: size, NtStatus: x32 };

    Name(Presence): Class::Other => name
        FILE [0 "Name" = Begins, 32 "FileCreate" = Begins, 35 "FileDelete" = Ends,
            36 "FileRundown" = Remains]
        since 0 { FileKey: pointer, FileName: utf16 };
}

#[inline]
fn start(operation: FileOperation, irp: u64, object: u64, tid: u32) -> Start {
    Start { operation, logger: FileLogger::Kernel, irp, object, tid }
}

#[inline]
fn open(reader: &mut BufferReader, record: &Record, fields: Open) -> Decoding {
    let start = start(Create, fields.IrpPtr()?, fields.FileObject()?, fields.TTID()?);
    Ok(start.opening(reader, record, fields.OpenPath()?))
}

#[inline]
fn transfer(reader: &mut BufferReader, record: &Record, fields: Transfer) -> Decoding {
    let start = start(fields.kind, fields.IrpPtr()?, fields.FileObject()?, fields.TTID()?);
    Ok(start.moving(reader, record, fields.FileKey()?, fields.IoSize()?))
}

#[inline]
fn simple(reader: &mut BufferReader, record: &Record, fields: Simple) -> Decoding {
    let start = start(fields.kind, fields.IrpPtr()?, fields.FileObject()?, fields.TTID()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn information(reader: &mut BufferReader, record: &Record, fields: Information) -> Decoding {
    let start = start(fields.kind, fields.IrpPtr()?, fields.FileObject()?, fields.TTID()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn folder(reader: &mut BufferReader, record: &Record, fields: Folder) -> Decoding {
    let start = start(fields.kind, fields.IrpPtr()?, fields.FileObject()?, fields.TTID()?);
    Ok(start.about(reader, record, fields.FileKey()?))
}

#[inline]
fn end(reader: &mut BufferReader, _: &Record, fields: End) -> Decoding {
    Ok(file_requests::end(reader, fields.IrpPtr()?, fields.ExtraInfo()?, fields.NtStatus()?))
}

#[inline]
fn name(reader: &mut BufferReader, _: &Record, fields: Name) -> Decoding {
    if file_requests::wants_names(reader) {
        file_requests::name(reader, fields.kind, fields.FileKey()?, fields.FileName()?);
    }
    Ok(Decoded::Definition)
}

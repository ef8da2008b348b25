//! The names of the enumerations and flags in the events of Windows and .NET.

use std::fmt::Write;

use stackpipe_model::{EventType, GcReason, thread_state};

use self::ValueNames::{Codes, Flags, List, Packed};

type Named = &'static [(u32, &'static str)];

/// What the numbers of a field are called.
#[derive(Clone, Copy, Debug)]
pub(super) enum ValueNames {
    /// Those from 0 on.
    List(&'static [&'static str]),
    /// Some numbers.
    Codes(Named),
    /// Bits, which combine.
    Flags(Named),
    /// One of a list in the top byte, and bits below it.
    Packed(&'static [&'static str], Named),
}

const KERNEL_FILE: &str = "Microsoft-Windows-Kernel-File";
const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";

/// How the provider's name begins, how the event's name begins, the field, and its names. The first
/// row that fits wins.
#[rustfmt::skip]
const FIELDS: &[(&str, &str, &str, ValueNames)] = &[
    ("Thread", "", "OldThreadState", List(thread_state::STATES)),
    ("Thread", "", "OldThreadWaitReason", List(thread_state::REASONS)),
    ("Thread", "", "AdjustReason", List(&["None", "Unwait", "Boost"])),
    ("Thread", "ReadyThread", "Flags", Flags(&[(1, "FromDpc"), (2, "StackSwapped"), (4, "ProcessSwapped")])),
    ("Thread", "", "IoPriority", List(&["VeryLow", "Low", "Normal", "High", "Critical"])),
    ("Process", "", "Flags", Flags(&[(1, "Packaged"), (2, "Wow64"), (4, "Protected")])),
    ("Process", "", "ExitStatus", Codes(&[(0x103, "StillActive")])),
    ("Memory", "Virtual", "Flags", Flags(MEMORY_FLAGS)),
    ("PerfInfo", "", "SysCallNtStatus", Codes(STATUSES)),
    ("DiskIO", "", "IrpFlags", Flags(IRP_FLAGS)),
    ("Registry", "", "Status", Codes(STATUSES)),
    ("FileIO", "", "CreateOptions", Packed(DISPOSITIONS, CREATE_OPTIONS)),
    ("FileIO", "", "FileAttributes", Flags(FILE_ATTRIBUTES)),
    ("FileIO", "", "ShareAccess", Flags(SHARE_ACCESS)),
    ("FileIO", "", "IoFlags", Flags(IRP_FLAGS)),
    ("FileIO", "", "NtStatus", Codes(STATUSES)),
    ("FileIO", "", "Status", Codes(STATUSES)),
    ("FileIO", "FSControl", "InfoClass", Codes(CONTROL_CODES)),
    ("FileIO", "DirNotify", "InfoClass", Flags(WATCHED_CHANGES)),
    ("FileIO", "", "InfoClass", Codes(INFORMATION_CLASSES)),
    (KERNEL_FILE, "", "CreateOptions", Packed(DISPOSITIONS, CREATE_OPTIONS)),
    (KERNEL_FILE, "", "CreateAttributes", Flags(FILE_ATTRIBUTES)),
    (KERNEL_FILE, "", "ShareAccess", Flags(SHARE_ACCESS)),
    (KERNEL_FILE, "", "IOFlags", Flags(IRP_FLAGS)),
    (KERNEL_FILE, "", "Status", Codes(STATUSES)),
    (KERNEL_FILE, "FSCTL", "InfoClass", Codes(CONTROL_CODES)),
    (KERNEL_FILE, "DirNotify", "InfoClass", Flags(WATCHED_CHANGES)),
    (KERNEL_FILE, "", "InfoClass", Codes(INFORMATION_CLASSES)),
    (RUNTIME, "GC/Start", "Reason", List(&GcReason::NAMES)),
    (RUNTIME, "GC/Triggered", "Reason", List(&GcReason::NAMES)),
    (RUNTIME, "GC/Start", "Type", List(&["Blocking", "Background", "Foreground"])),
    (RUNTIME, "GC/SuspendEEStart", "Reason", List(SUSPEND_REASONS)),
    (RUNTIME, "GC/CreateSegment", "Type", List(&["Small", "Large", "ReadOnly", "Pinned"])),
    (RUNTIME, "", "AllocationKind", List(&["Small", "Large", "Pinned"])),
    (RUNTIME, "", "ContentionFlags", List(&["Managed", "Native"])),
    (RUNTIME, "", "ExceptionFlags", Flags(EXCEPTION_FLAGS)),
    (RUNTIME, "", "MethodFlags", Flags(METHOD_FLAGS)),
    (RUNTIME, "", "ModuleFlags", Flags(&[(1, "DomainNeutral"), (2, "Native"), (4, "Dynamic"), (8, "Manifest"), (0x10, "IbcOptimized"), (0x20, "ReadyToRun")])),
    (RUNTIME, "", "AssemblyFlags", Flags(&[(1, "DomainNeutral"), (2, "Dynamic"), (4, "Native"), (8, "Collectible"), (0x10, "ReadyToRun")])),
    (RUNTIME, "", "AppDomainFlags", Flags(&[(1, "Default"), (2, "Executable"), (4, "Shared")])),
];

#[rustfmt::skip]
const MEMORY_FLAGS: Named = &[
    (0x1000, "Commit"), (0x2000, "Reserve"), (0x4000, "Decommit"), (0x8000, "Release"),
    (0x8_0000, "Reset"), (0x10_0000, "TopDown"), (0x20_0000, "WriteWatch"), (0x40_0000, "Physical"),
    (0x100_0000, "ResetUndo"), (0x2000_0000, "LargePages"),
];

#[rustfmt::skip]
const STATUSES: Named = &[
    (0, "Success"), (0x103, "Pending"), (0x104, "Reparse"), (0x10B, "NotifyCleanup"),
    (0x10C, "NotifyEnumDir"), (0x8000_0005, "BufferOverflow"), (0x8000_0006, "NoMoreFiles"),
    (0x8000_001A, "NoMoreEntries"), (0xC000_0001, "Unsuccessful"), (0xC000_0005, "AccessViolation"),
    (0xC000_0008, "InvalidHandle"), (0xC000_000D, "InvalidParameter"), (0xC000_000F, "NoSuchFile"),
    (0xC000_0010, "InvalidDeviceRequest"), (0xC000_0011, "EndOfFile"), (0xC000_0022, "AccessDenied"),
    (0xC000_0023, "BufferTooSmall"), (0xC000_0033, "ObjectNameInvalid"),
    (0xC000_0034, "ObjectNameNotFound"), (0xC000_0035, "ObjectNameCollision"),
    (0xC000_003A, "ObjectPathNotFound"), (0xC000_0043, "SharingViolation"),
    (0xC000_0054, "FileLockConflict"), (0xC000_0056, "DeletePending"), (0xC000_007F, "DiskFull"),
    (0xC000_00BA, "FileIsADirectory"), (0xC000_00BB, "NotSupported"),
    (0xC000_0101, "DirectoryNotEmpty"), (0xC000_0103, "NotADirectory"), (0xC000_0120, "Cancelled"),
    (0xC000_0121, "CannotDelete"), (0xC000_0225, "NotFound"), (0xC000_0275, "NotAReparsePoint"),
    (0xC01C_0004, "DisallowFastIo"),
];

/// In a paging request, 0x40 says that it is synchronous; in others, that it brings input.
#[rustfmt::skip]
const IRP_FLAGS: Named = &[
    (0x1, "NoCache"), (0x42, "SynchronousPaging"), (0x2, "Paging"), (0x4, "Synchronous"),
    (0x8, "Associated"), (0x10, "Buffered"), (0x20, "DeallocateBuffer"), (0x40, "Input"),
    (0x80, "Create"), (0x100, "Read"), (0x200, "Write"), (0x400, "Close"),
    (0x800, "DeferCompletion"),
];

const DISPOSITIONS: &[&str] =
    &["Supersede", "Open", "Create", "OpenIf", "Overwrite", "OverwriteIf"];

#[rustfmt::skip]
const CREATE_OPTIONS: Named = &[
    (0x1, "Directory"), (0x2, "WriteThrough"), (0x4, "Sequential"), (0x8, "NoBuffering"),
    (0x10, "SynchronousAlert"), (0x20, "Synchronous"), (0x40, "NonDirectory"),
    (0x80, "TreeConnection"), (0x100, "CompleteIfOplocked"), (0x200, "NoEaKnowledge"),
    (0x800, "RandomAccess"), (0x1000, "DeleteOnClose"), (0x2000, "ByFileId"), (0x4000, "Backup"),
    (0x8000, "NoCompression"), (0x1_0000, "RequiringOplock"), (0x2_0000, "DisallowExclusive"),
    (0x10_0000, "ReserveOpfilter"), (0x20_0000, "ReparsePoint"), (0x40_0000, "NoRecall"),
    (0x80_0000, "FreeSpaceQuery"),
];

#[rustfmt::skip]
const FILE_ATTRIBUTES: Named = &[
    (0x1, "ReadOnly"), (0x2, "Hidden"), (0x4, "System"), (0x10, "Directory"), (0x20, "Archive"),
    (0x80, "Normal"), (0x100, "Temporary"), (0x200, "Sparse"), (0x400, "ReparsePoint"),
    (0x800, "Compressed"), (0x1000, "Offline"), (0x2000, "NotIndexed"), (0x4000, "Encrypted"),
];

const SHARE_ACCESS: Named = &[(1, "Read"), (2, "Write"), (4, "Delete")];

#[rustfmt::skip]
const WATCHED_CHANGES: Named = &[
    (0x1, "FileName"), (0x2, "DirName"), (0x4, "Attributes"), (0x8, "Size"), (0x10, "LastWrite"),
    (0x20, "LastAccess"), (0x40, "Creation"), (0x80, "Ea"), (0x100, "Security"),
];

#[rustfmt::skip]
const INFORMATION_CLASSES: Named = &[
    (1, "Directory"), (2, "FullDirectory"), (3, "BothDirectory"), (4, "Basic"), (5, "Standard"),
    (6, "Internal"), (7, "Ea"), (8, "Access"), (9, "Name"), (10, "Rename"), (11, "Link"),
    (12, "Names"), (13, "Disposition"), (14, "Position"), (15, "FullEa"), (16, "Mode"),
    (17, "Alignment"), (18, "All"), (19, "Allocation"), (20, "EndOfFile"), (21, "AlternateName"),
    (22, "Stream"), (28, "Compression"), (34, "NetworkOpen"), (35, "AttributeTag"),
    (37, "IdBothDirectory"), (38, "IdFullDirectory"), (39, "ValidDataLength"), (40, "ShortName"),
    (48, "NormalizedName"), (55, "RemoteProtocol"), (59, "Id"), (64, "DispositionEx"),
    (65, "RenameEx"), (68, "Stat"),
];

#[rustfmt::skip]
const CONTROL_CODES: Named = &[
    (0x9_0028, "IsVolumeMounted"), (0x9_0073, "GetRetrievalPointers"), (0x9_009C, "GetObjectId"),
    (0x9_00A4, "SetReparsePoint"), (0x9_00A8, "GetReparsePoint"), (0x9_00BB, "ReadUsnJournal"),
    (0x9_00C0, "CreateOrGetObjectId"), (0x9_00C4, "SetSparse"), (0x9_00EB, "ReadFileUsnData"),
    (0x9_00EF, "WriteUsnCloseRecord"), (0x9_00F4, "QueryUsnJournal"), (0x9_0120, "FilePrefetch"),
    (0x9_0240, "RequestOplock"),
];

#[rustfmt::skip]
const SUSPEND_REASONS: &[&str] = &[
    "Other", "GC", "AppDomainShutdown", "CodePitching", "Shutdown", "Debugger", "GCPrep",
    "DebuggerSweep",
];

const EXCEPTION_FLAGS: Named = &[
    (1, "HasInner"),
    (2, "Nested"),
    (4, "Rethrown"),
    (8, "CorruptedState"),
    (0x10, "ClsCompliant"),
];

const METHOD_FLAGS: Named =
    &[(1, "Dynamic"), (2, "Generic"), (4, "SharedGenericCode"), (8, "Jitted"), (0x10, "Helper")];

impl ValueNames {
    /// Those of `field` in `event_type`, if it has any.
    pub(super) fn of(event_type: &EventType, field: &str) -> Option<Self> {
        let row = FIELDS.iter().find(|&&(provider, event, name, _)| {
            name == field
                && event_type.provider.starts_with(provider)
                && event_type.name.starts_with(event)
        });
        row.map(|&(.., names)| names)
    }

    /// Every name.
    pub(super) fn all(self) -> Vec<&'static str> {
        let (list, named): (&[&str], Named) = match self {
            List(list) => (list, &[]),
            Codes(named) | Flags(named) => (&[], named),
            Packed(list, named) => (list, named),
        };
        list.iter().copied().chain(named.iter().map(|&(_, name)| name)).collect()
    }

    /// Appends what `number` is called, and says whether it has a name.
    pub(super) fn append(self, number: u32, out: &mut String) -> bool {
        const TOP_BYTE: u32 = 24;
        let start = out.len();
        match self {
            List(list) => out.extend(list.get(number as usize).copied()),
            Codes(codes) => {
                out.extend(codes.iter().find(|&&(code, _)| code == number).map(|&(_, name)| name));
            }
            Flags(flags) => append_flags(flags, number, start, out),
            Packed(list, flags) => {
                let Some(name) = list.get((number >> TOP_BYTE) as usize) else { return false };
                out.push_str(name);
                append_flags(flags, number % (1 << TOP_BYTE), start, out);
            }
        }
        out.len() > start
    }
}

/// Appends the names of `bits`, and then in hex those that have none. The value began at `start`.
fn append_flags(flags: Named, mut bits: u32, start: usize, out: &mut String) {
    for &(flag, name) in flags {
        if bits & flag == flag {
            bits &= !flag;
            if out.len() > start {
                out.push('|');
            }
            out.push_str(name);
        }
    }
    if bits != 0 && out.len() > start {
        // A string takes every write.
        let _ = write!(out, "|{bits:#x}");
    }
}

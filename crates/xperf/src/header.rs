//! The types of rows and their columns.

use hashbrown::HashMap;

/// The rows that have a meaning of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    Other,
    /// Says something about the file, and is no event.
    Remark,
    Stack,
    Sample,
    Interval,
    Switch,
    Counters,
    Ready,
    Process,
    Thread,
    ThreadName,
    Image,
    Virtual,
    Heap,
    Fault,
    HardFault,
    DiskStart,
    Disk,
    Interrupt,
}

/// Each known row's names, and its columns after `TimeStamp` in current versions. They serve a file
/// that has no header, and are what we write. `P` stands for the process column.
#[rustfmt::skip]
const KNOWN: &[(RowKind, &str, &str)] = &[
    (RowKind::Remark, "FirstReliableEventTimeStamp FirstReliableCSwitchEventTimeStamp", ""),
    (RowKind::Process, "P-Start P-DCStart P-DCEnd",
        "P,ParentPID,SessionID,UniqueKey,DirectoryTableBase,Flags,UserSid,Command Line,Package Full Name,\
         Package Relative Application Id"),
    (RowKind::Process, "P-End",
        "P,ParentPID,SessionID,UniqueKey,Status,DirectoryTableBase,Flags,UserSid,Command Line,Package Full Name,\
         Package Relative Application Id"),
    (RowKind::Thread, "T-Start T-End T-DCStart T-DCEnd",
        "P,ThreadID,StackBase,StackLimit,UsrStkBase,UsrStkLmt,TebBase,SubProcessTag,BasePri,PagePri,IoPri,Flags,\
         Image!Function,ThreadName"),
    (RowKind::ThreadName, "ThreadName", "P,ThreadID,ThreadName"),
    (RowKind::Image, "I-Start I-End I-DCStart I-DCEnd", "P,BaseAddr,EndAddr,Checksum,TimeDateStamp,DefaultBase,FileName"),
    (RowKind::Sample, "SampledProfile",
        "P,ThreadID,PrgrmCtr,CPU,ThreadStartImage!Function,Image!Function,Count,SampledProfile type"),
    (RowKind::Sample, "SampledProfileNmi",
        "P,ThreadID,PrgrmCtr,CPU,ThreadStartImage!Function,Image!Function,Interrupts Masked"),
    (RowKind::Interval, "ProfileFreq-SetInterval ProfileFreq-DCStart ProfileFreq-DCEnd",
        "P,ThreadID,Source,New Interval,Old Interval"),
    (RowKind::Stack, "Stack", "ThreadID,No.,Address,Image!Function"),
    (RowKind::Switch, "CSwitch",
        "New Process Name ( PID),New TID,NPri,NQnt,TmSinceLast,WaitTime,Old Process Name ( PID),Old TID,OPri,OQnt,\
         OldState,Wait Reason,Swapable,InSwitchTime,CPU,IdealProc,OldRemQnt,NewPriDecr,PrevCState"),
    (RowKind::Counters, "Pmc", "ThreadID"),
    (RowKind::Ready, "ReadyThread", "P,ThreadID,Rdy Process Name ( PID),Rdy TID,AdjustReason,AdjustIncrement,CPU,InDPC"),
    (RowKind::Virtual, "VirtualAlloc VirtualFree", "P,BaseAddr,EndAddr,Flags"),
    (RowKind::Heap, "HeapAlloc", "P,ThreadID,HeapHandle,Address,Size,Source"),
    (RowKind::Heap, "HeapFree", "P,ThreadID,HeapHandle,Address,Source"),
    (RowKind::Heap, "HeapRealloc", "P,ThreadID,HeapHandle,NewAddress,OldAddress,NewSize,OldSize,Source"),
    (RowKind::Heap, "HeapDestroy", "P,ThreadID,HeapHandle"),
    (RowKind::Fault, "PageFault", "P,ThreadID,VirtualAddr,PrgrmCtr,Type"),
    (RowKind::HardFault, "HardFault",
        "P,ThreadID,VirtualAddr,ByteOffset,IOSize,ElapsedTime,FileObject,FileName,Hardfaulted Address Information"),
    (RowKind::DiskStart, "DiskReadInit DiskWriteInit DiskFlushInit", "P,ThreadID,IrpPtr"),
    (RowKind::Disk, "DiskRead DiskWrite",
        "P,ThreadID,CPU,IrpPtr,ByteOffset,IOSize,ElapsedTime,DiskNum,IrpFlags,DiskSvcTime,I/O Pri,VolSnap,FileObject,\
         FileName"),
    (RowKind::Disk, "DiskFlush", "P,ThreadID,CPU,IrpPtr,ElapsedTime,DiskNum,IrpFlags"),
    (RowKind::Interrupt, "DPC DPCTmr", "ElapsedTime,CPU,ServiceAddr,Image!Function"),
    (RowKind::Interrupt, "Interrupt", "ElapsedTime,CPU,Vector,MessageIndex,Status,ServiceAddr,Image!Function"),
];

pub(crate) const PROCESS: &str = "Process Name ( PID)";

/// The columns that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Process,
    Tid,
    OtherProcess,
    OtherTid,
    Cpu,
    Address,
    EndAddress,
    OldAddress,
    StartSymbol,
    Symbol,
    Count,
    Parent,
    CommandLine,
    ThreadName,
    File,
    Timestamp,
    Source,
    NewInterval,
    OldInterval,
    State,
    Reason,
    InDpc,
    Flags,
    Heap,
    Size,
    Type,
    Elapsed,
    CpuCount,
    Irp,
}

impl Role {
    const COUNT: usize = Self::Irp as usize + 1;

    fn of(column: &str) -> Option<Self> {
        Some(match column.to_lowercase().replace(' ', "").as_str() {
            "processname(pid)" | "newprocessname(pid)" => Self::Process,
            "threadid" | "newtid" => Self::Tid,
            "oldprocessname(pid)" | "rdyprocessname(pid)" => Self::OtherProcess,
            "oldtid" | "rdytid" => Self::OtherTid,
            "cpu" => Self::Cpu,
            "prgrmctr" | "baseaddr" | "address" | "newaddress" | "serviceaddr" => Self::Address,
            "endaddr" => Self::EndAddress,
            "oldaddress" => Self::OldAddress,
            "threadstartimage!function" => Self::StartSymbol,
            "image!function" => Self::Symbol,
            "count" => Self::Count,
            "parentpid" => Self::Parent,
            "commandline" => Self::CommandLine,
            "threadname" => Self::ThreadName,
            "filename" => Self::File,
            "timedatestamp" => Self::Timestamp,
            "source" => Self::Source,
            "newinterval" => Self::NewInterval,
            "oldinterval" => Self::OldInterval,
            "oldstate" => Self::State,
            "waitreason" => Self::Reason,
            "indpc" => Self::InDpc,
            "flags" => Self::Flags,
            "heaphandle" => Self::Heap,
            "size" | "newsize" | "iosize" => Self::Size,
            "type" => Self::Type,
            "elapsedtime" => Self::Elapsed,
            "numberofprocessors" => Self::CpuCount,
            "irpptr" => Self::Irp,
            _ => return None,
        })
    }
}

/// The columns of one type of row, after its name and time.
#[derive(Clone, Debug)]
pub(crate) struct RowLayout {
    pub(crate) kind: RowKind,
    pub(crate) columns: Vec<String>,
    pub(crate) roles: Vec<Option<Role>>,
    positions: [Option<usize>; Role::COUNT],
}

impl RowLayout {
    pub(crate) fn new(kind: RowKind, columns: Vec<String>) -> Self {
        let roles: Vec<_> = columns.iter().map(|column| Role::of(column)).collect();
        let mut positions = [None; Role::COUNT];
        for (at, role) in roles.iter().enumerate() {
            if let Some(role) = *role {
                positions[role as usize].get_or_insert(at);
            }
        }
        Self { kind, columns, roles, positions }
    }

    #[inline]
    pub(crate) fn has(&self, role: Role) -> bool {
        self.position(role).is_some()
    }

    /// The first column that has `role`.
    #[inline]
    pub(crate) fn position(&self, role: Role) -> Option<usize> {
        self.positions[role as usize]
    }
}

/// The name and layout of each known row.
pub(crate) fn known() -> impl Iterator<Item = (&'static str, RowLayout)> {
    KNOWN.iter().flat_map(|&(kind, names, columns)| {
        let columns = columns
            .split_terminator(',')
            .map(|column| if column == "P" { PROCESS } else { column }.into());
        let layout = RowLayout::new(kind, columns.collect());
        names.split(' ').map(move |name| (name, layout.clone()))
    })
}

/// The layouts of one file, by row name.
#[derive(Debug)]
pub(crate) struct Header {
    /// A name can repeat with other columns.
    declared: HashMap<Vec<u8>, Vec<RowLayout>>,
    assumed: HashMap<&'static [u8], RowLayout>,
    unknown: RowLayout,
}

/// The header of a file that declares nothing.
impl Default for Header {
    fn default() -> Self {
        let assumed = known().map(|(name, layout)| (name.as_bytes(), layout)).collect();
        Self {
            declared: HashMap::new(),
            assumed,
            unknown: RowLayout::new(RowKind::Other, Vec::new()),
        }
    }
}

impl Header {
    pub(crate) fn declare(&mut self, name: &[u8], mut columns: Vec<String>) {
        let assumed = self.assumed.get(name);
        // Tools that cut a header short leave the rows whole.
        if let Some(assumed) = assumed
            && assumed.kind == RowKind::Process
            && assumed.columns.starts_with(&columns)
        {
            columns.clone_from(&assumed.columns);
        }
        let layout =
            RowLayout::new(assumed.map_or(RowKind::Other, |assumed| assumed.kind), columns);
        self.declared.entry_ref(name).or_default().push(layout);
    }

    /// The layout for a row; `columns` counts its fields, should its name have several layouts.
    #[inline]
    pub(crate) fn layout(
        &self,
        name: &[u8],
        columns: impl FnOnce() -> usize,
    ) -> Option<&RowLayout> {
        match self.declared.get(name).map(Vec::as_slice) {
            Some([only]) => Some(only),
            Some(layouts) => {
                let columns = columns();
                layouts.iter().min_by_key(|layout| layout.columns.len().abs_diff(columns))
            }
            None => self.assumed.get(name),
        }
    }

    /// Whether the name of any known or declared row starts with `start`.
    pub(crate) fn has_name_starting(&self, start: &[u8]) -> bool {
        let declared = self.declared.keys().map(Vec::as_slice);
        declared.chain(self.assumed.keys().copied()).any(|name| name.starts_with(start))
    }

    /// The layout of a row that nothing describes.
    pub(crate) fn unknown(&self) -> &RowLayout {
        &self.unknown
    }
}

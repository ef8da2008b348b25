//! The providers that we know by name, but for those of .NET.

use stackpipe_fields::Guid;

/// A group of kernel events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Group(pub(crate) u8);

pub(crate) const EVENT_TRACE: Group = Group(0);
pub(crate) const DISK: Group = Group(1);
pub(crate) const MEMORY: Group = Group(2);
pub(crate) const PROCESS: Group = Group(3);
pub(crate) const FILE: Group = Group(4);
pub(crate) const THREAD: Group = Group(5);
pub(crate) const TCP: Group = Group(6);
pub(crate) const UDP: Group = Group(8);
pub(crate) const REGISTRY: Group = Group(9);
pub(crate) const CONFIG: Group = Group(11);
pub(crate) const PERF_INFO: Group = Group(15);
pub(crate) const HEAP: Group = Group(16);
pub(crate) const IMAGE: Group = Group(20);
pub(crate) const CRITICAL_SECTION: Group = Group(23);
pub(crate) const STACK_WALK: Group = Group(24);

#[rustfmt::skip]
const GROUP_NAMES: [&str; 29] = [
    "EventTrace", "DiskIO", "Memory", "Process", "FileIO", "Thread", "TcpIp", "Job", "UdpIp",
    "Registry", "DbgPrint", "SystemConfig", "Lbr", "Wnf", "Pool", "PerfInfo", "Heap", "Object",
    "Power", "ModBound", "Image", "Dpc", "Cache", "CritSec", "StackWalk", "Ums", "ALPC", "SplitIo",
    "ThreadPool",
];

impl Group {
    /// The group whose events can also come under `guid`.
    #[inline]
    pub(crate) fn with_guid(guid: Guid) -> Option<Self> {
        Some(match guid.number() {
            0x68fdd900_4a3e_11d1_84f4_0000f80464e3 => EVENT_TRACE,
            0x3d6fa8d4_fe05_11d0_9dda_00c04fd7ba7c => DISK,
            0x3d6fa8d3_fe05_11d0_9dda_00c04fd7ba7c => MEMORY,
            0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c => PROCESS,
            0x90cbdc39_4a3e_11d1_84f4_0000f80464e3 => FILE,
            0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c => THREAD,
            0x9a280ac0_c8e0_11d1_84e2_00c04fb998a2 => TCP,
            0xbf3a50c5_a9c9_4988_a005_2df0b7c80f80 => UDP,
            0xae53722e_c863_11d2_8659_00c04fa321a1 => REGISTRY,
            0x01853a65_418f_4f36_aefc_dc0f1d2fd235 => CONFIG,
            0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc => PERF_INFO,
            0x222962ab_6180_4b88_a825_346b75f2a24a => HEAP,
            0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518 => IMAGE,
            0x3ac66736_cc59_4cff_8115_8df50e39816b => CRITICAL_SECTION,
            0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3 => STACK_WALK,
            _ => return None,
        })
    }

    /// Empty for a group that has none.
    pub(crate) const fn name(self) -> &'static str {
        let index = self.0 as usize;
        if index < GROUP_NAMES.len() { GROUP_NAMES[index] } else { "" }
    }
}

/// A provider outside the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provider {
    /// The identities of images, which merging adds.
    ImageId,
    /// Facts about the machine, which merging adds.
    Machine,
    /// The layouts of other providers' events, which merging adds.
    Schemas,
    /// JScript, and V8.
    JScript,
    /// Operations on files.
    KernelFile,
}

impl Provider {
    #[inline]
    pub(crate) fn with_guid(guid: Guid) -> Option<Self> {
        const IMAGE_ID: Guid = Guid::from_number(0xb3e675d7_2554_4f18_830b_2762732560de);
        const MACHINE: Guid = Guid::from_number(0x9b79ee91_b5fd_41c0_a243_4248e266e9d0);
        const SCHEMAS: Guid = Guid::from_number(0xbbccf6c1_6cd1_48c4_80ff_839482e37671);
        const JSCRIPT: Guid = Guid::from_number(0x57277741_3638_4a4b_bdba_0ac6e45da56c);
        const KERNEL_FILE: Guid = Guid::from_number(0xedd08927_9cc4_4e65_b970_c2560fb5c289);
        if guid == IMAGE_ID {
            Some(Self::ImageId)
        } else if guid == MACHINE {
            Some(Self::Machine)
        } else if guid == SCHEMAS {
            Some(Self::Schemas)
        } else if guid == JSCRIPT {
            Some(Self::JScript)
        } else if guid == KERNEL_FILE {
            Some(Self::KernelFile)
        } else {
            None
        }
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::ImageId => "ImageID",
            Self::Machine => "SysConfig",
            Self::Schemas => "MetaData",
            Self::JScript => "Microsoft-JScript",
            Self::KernelFile => "Microsoft-Windows-Kernel-File",
        }
    }
}

//! The providers that we know by name.

use stackpipe_fields::Guid;

/// The groups of kernel events that are decoded.
pub(crate) mod group {
    pub(crate) const EVENT_TRACE: u8 = 0;
    pub(crate) const DISK: u8 = 1;
    pub(crate) const MEMORY: u8 = 2;
    pub(crate) const PROCESS: u8 = 3;
    pub(crate) const FILE: u8 = 4;
    pub(crate) const THREAD: u8 = 5;
    pub(crate) const TCP: u8 = 6;
    pub(crate) const UDP: u8 = 8;
    pub(crate) const CONFIG: u8 = 11;
    pub(crate) const PERF_INFO: u8 = 15;
    pub(crate) const HEAP: u8 = 16;
    pub(crate) const IMAGE: u8 = 20;
    pub(crate) const STACK_WALK: u8 = 24;
}

pub(crate) const IMAGE_ID: Guid = Guid::from_number(0xb3e675d7_2554_4f18_830b_2762732560de);
pub(crate) const MACHINE: Guid = Guid::from_number(0x9b79ee91_b5fd_41c0_a243_4248e266e9d0);
pub(crate) const SCHEMAS: Guid = Guid::from_number(0xbbccf6c1_6cd1_48c4_80ff_839482e37671);
pub(crate) const DOTNET: Guid = Guid::from_number(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4);
pub(crate) const DOTNET_RUNDOWN: Guid = Guid::from_number(0xa669021c_c450_4609_a035_5af59af4df18);
pub(crate) const DOTNET_PRIVATE: Guid = Guid::from_number(0x763fd754_7086_4dfe_95eb_c01a46faf4ca);
pub(crate) const JSCRIPT: Guid = Guid::from_number(0x57277741_3638_4a4b_bdba_0ac6e45da56c);

const NAMES: [(Guid, &str); 7] = [
    (IMAGE_ID, "ImageID"),
    (MACHINE, "SysConfig"),
    (SCHEMAS, "MetaData"),
    (DOTNET, "Microsoft-Windows-DotNETRuntime"),
    (DOTNET_RUNDOWN, "Microsoft-Windows-DotNETRuntimeRundown"),
    (DOTNET_PRIVATE, "Microsoft-Windows-DotNETRuntimePrivate"),
    (JSCRIPT, "Microsoft-JScript"),
];

#[rustfmt::skip]
const GROUP_NAMES: [&str; 29] = [
    "EventTrace", "DiskIO", "Memory", "Process", "FileIO", "Thread", "TcpIp", "Job", "UdpIp", "Registry",
    "DbgPrint", "SystemConfig", "Lbr", "Wnf", "Pool", "PerfInfo", "Heap", "Object", "Power", "ModBound",
    "Image", "Dpc", "Cache", "CritSec", "StackWalk", "Ums", "ALPC", "SplitIo", "ThreadPool",
];

/// The group whose events can also come under this GUID.
#[inline]
pub(crate) fn group_of(guid: Guid) -> Option<u8> {
    Some(match guid.number() {
        0x68fdd900_4a3e_11d1_84f4_0000f80464e3 => group::EVENT_TRACE,
        0x3d6fa8d4_fe05_11d0_9dda_00c04fd7ba7c => group::DISK,
        0x3d6fa8d3_fe05_11d0_9dda_00c04fd7ba7c => group::MEMORY,
        0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c => group::PROCESS,
        0x90cbdc39_4a3e_11d1_84f4_0000f80464e3 => group::FILE,
        0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c => group::THREAD,
        0x9a280ac0_c8e0_11d1_84e2_00c04fb998a2 => group::TCP,
        0xbf3a50c5_a9c9_4988_a005_2df0b7c80f80 => group::UDP,
        0x01853a65_418f_4f36_aefc_dc0f1d2fd235 => group::CONFIG,
        0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc => group::PERF_INFO,
        0x222962ab_6180_4b88_a825_346b75f2a24a => group::HEAP,
        0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518 => group::IMAGE,
        0x3ac66736_cc59_4cff_8115_8df50e39816b => 23,
        0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3 => group::STACK_WALK,
        _ => return None,
    })
}

pub(crate) fn group_name(group: u8) -> String {
    GROUP_NAMES.get(usize::from(group)).map_or_else(|| format!("Group{group}"), |&name| name.into())
}

pub(crate) fn name(guid: Guid) -> Option<&'static str> {
    NAMES.iter().find(|known| known.0 == guid).map(|known| known.1)
}

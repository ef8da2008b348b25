//! Operations on files, as the kernel and Microsoft-Windows-Kernel-File log them.

use super::{Guid, Header, Record, Width};

const KERNEL_FILE: Guid = Guid(0xedd08927_9cc4_4e65_b970_c2560fb5c289);
const FILE_GROUP: u8 = 4;

/// Who logs an operation, and in which version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logger {
    /// The kernel of Windows 7.
    KernelV2,
    /// Later kernels.
    KernelV3,
    /// Microsoft-Windows-Kernel-File of Windows 7.
    ProviderV0,
    /// That of later systems.
    ProviderV1,
}

/// What the records of one operation share.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Who logs it.
    pub logger: Logger,
    /// The size of a pointer.
    pub width: Width,
    /// The issuing thread.
    pub tid: u32,
    /// It pairs the start with the end.
    pub irp: u64,
    /// One opening of the file.
    pub object: u64,
    /// The file.
    pub key: u64,
}

impl Request {
    /// Opens `path`.
    pub fn create(self, path: &str) -> Record {
        const OPEN_EXISTING: u32 = 0x0100_0060;
        const SHARE_READ_WRITE: u32 = 3;
        let record = self.ids(self.record(64, 12), &[self.object]);
        record.u32(OPEN_EXISTING).u32(0).u32(SHARE_READ_WRITE).wide(path)
    }

    /// Asks to read `bytes`.
    pub fn read(self, bytes: u32) -> Record {
        self.transfer(self.record(67, 15), bytes)
    }

    /// Asks to write `bytes`.
    pub fn write(self, bytes: u32) -> Record {
        self.transfer(self.record(68, 16), bytes)
    }

    /// Gives up the file object.
    pub fn close(self) -> Record {
        self.ids(self.record(66, 14), &[self.object, self.key])
    }

    /// Asks to be told of a change in a folder.
    pub fn watch(self) -> Record {
        self.ids(self.record(77, 25), &[self.object, self.key]).zeros(12).wide("")
    }

    /// Ends the operation, which moved `bytes`.
    pub fn end(self, bytes: u64, status: u32) -> Record {
        self.record(76, 24).pointer(self.irp).pointer(bytes).u32(status)
    }

    /// Says that the key stands for `path` from now on.
    pub fn name(self, path: &str) -> Record {
        self.record(32, 10).pointer(self.key).wide(path)
    }

    fn record(self, opcode: u8, id: u16) -> Record {
        let kernel = Header::System(FILE_GROUP, opcode);
        let provider = Header::Event(KERNEL_FILE, id);
        match self.logger {
            Logger::KernelV2 => Record::new(self.width, kernel, 2),
            Logger::KernelV3 => Record::new(self.width, kernel, 3),
            Logger::ProviderV0 => Record::new(self.width, provider, 0),
            Logger::ProviderV1 => Record::new(self.width, provider, 1),
        }
    }

    fn ids(self, record: Record, pointers: &[u64]) -> Record {
        let record = record.pointer(self.irp);
        match self.logger {
            Logger::KernelV2 | Logger::ProviderV0 => {
                record.pointer(self.tid.into()).pointers(pointers)
            }
            Logger::KernelV3 | Logger::ProviderV1 => record.pointers(pointers).u32(self.tid),
        }
    }

    fn transfer(self, record: Record, bytes: u32) -> Record {
        self.ids(record.u64(0), &[self.object, self.key]).u32(bytes).u32(0)
    }
}

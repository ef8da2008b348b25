//! Processes and threads. Windows reuses their ids, so each life is an entry of its own.

use crate::{ProcessId, TextId};

/// One life of a process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Process {
    /// The operating system's id.
    pub pid: Option<u32>,
    /// The executable's file name, such as `Test.x64.exe`.
    pub name: TextId,
    /// The command line.
    pub command_line: TextId,
    /// The process that started it. Its id is smaller than this one's.
    pub parent: ProcessId,
    /// When it started, if that was during the trace.
    pub start: Option<i64>,
    /// When it exited, if that was during the trace.
    pub end: Option<i64>,
    /// What it exited with, if the input says.
    pub exit_code: Option<u32>,
}

/// One life of a thread. With no `tid`, it stands for some unknown thread of its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The operating system's id. All CPUs share one idle thread, with id 0.
    pub tid: Option<u32>,
    /// Its process.
    pub process: ProcessId,
    /// The name that the program gave it.
    pub name: TextId,
    /// When it started, if that was during the trace.
    pub start: Option<i64>,
    /// When it exited, if that was during the trace.
    pub end: Option<i64>,
    /// Only events name it, so whether a reader meets it depends on the events that it asks for.
    pub is_undeclared: bool,
}

impl Thread {
    /// Whether this is the idle thread.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.tid == Some(0)
    }
}

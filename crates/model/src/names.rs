//! How frames, processes and threads are spelled for people.

use crate::{Frame, ProcessId, Tables, ThreadId, file_name};

/// What a frame's name shows beyond `module!function`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameStyle {
    /// The module's folder.
    pub module_paths: bool,
    /// The address of a frame with no name, in place of `?`.
    pub addresses: bool,
    /// The source file and line.
    pub lines: bool,
}

/// How much a frame keeps of where it is, besides its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Locations {
    /// Nothing: equal names are one frame.
    #[default]
    Dropped,
    /// Equal names are one frame, with the first source line that any of them has.
    FirstLine,
    /// Its module, address, file and line.
    Exact,
}

impl NameStyle {
    /// `frame` without an address that its name does not show. Most frames of a trace without
    /// symbols are then equal, and need a name only once.
    #[inline]
    pub fn without_hidden_address(self, frame: Frame) -> Frame {
        if frame.is_unnamed() && !self.addresses {
            return Frame { address: None, is_return: false, ..frame };
        }
        frame
    }
}

impl Tables {
    /// The name of `frame`, such as `ntdll!RtlUserThreadStart` or `ntdll!?`.
    pub fn frame_name(&self, frame: &Frame, style: NameStyle) -> String {
        let mut name = String::new();
        if !frame.verbatim {
            let module = &self.modules[frame.module];
            if style.module_paths {
                let path = &self.texts[module.path];
                name += path.rfind(['\\', '/']).map_or("", |slash| &path[..=slash]);
            }
            name += if module.name.is_none() { "?" } else { &self.texts[module.name] };
            name += "!";
        }
        let function = &self.texts[frame.function];
        match frame.address {
            // A debugger's unnamed frames are verbatim, so that a run of them is not merged.
            Some(address) if style.addresses && frame.verbatim && function.ends_with("!?") => {
                name += &format!("{}{address:#x}", &function[..function.len() - 1]);
            }
            _ if !frame.is_unnamed() => name += function,
            Some(address) if style.addresses => name += &format!("{address:#x}"),
            _ => name += "?",
        }
        if style.lines && frame.line != 0 {
            let file = file_name(&self.texts[frame.file]);
            name += &format!(" ({file}:{})", frame.line);
        }
        name
    }

    /// A process's name, such as `app.exe`; `Process (40)` or `?` if it has none.
    pub fn process_name(&self, process: ProcessId) -> String {
        let process = &self.processes[process];
        match (&self.texts[process.name], process.pid) {
            ("", Some(pid)) => format!("Process ({pid})"),
            ("", None) => "?".into(),
            (name, _) => name.into(),
        }
    }

    /// A process's name and id, such as `app.exe (40)`.
    pub fn process_title(&self, id: ProcessId) -> String {
        let process = &self.processes[id];
        match process.pid {
            Some(pid) if !process.name.is_none() => format!("{} ({pid})", self.process_name(id)),
            _ => self.process_name(id),
        }
    }

    /// A thread's name and id, such as `worker (44)`, or `Thread (44)` if it has no name.
    pub fn thread_title(&self, thread: ThreadId) -> String {
        let thread = &self.threads[thread];
        match (&self.texts[thread.name], thread.tid) {
            ("", Some(tid)) => format!("Thread ({tid})"),
            ("", None) => "Thread (?)".into(),
            (name, Some(tid)) => format!("{name} ({tid})"),
            (name, None) => name.into(),
        }
    }
}

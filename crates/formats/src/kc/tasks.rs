//! Follows the process and thread that a log is about.

use hashbrown::HashMap;
use stackpipe_model::{Sample, Tables};

use crate::labels::{self, Value};

/// Whose the next stack is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct StackOwner {
    /// The debugger's own number for the process, from a user-mode prompt.
    slot: Option<u32>,
    pid: Option<u32>,
    image: String,
    tid: Option<u32>,
    thread_name: String,
    cpu: Option<u32>,
}

#[derive(Default)]
pub(super) struct StackOwners {
    pub(super) current: StackOwner,
    /// The first and the latest process id seen in each slot.
    pids: HashMap<u32, (u32, u32)>,
}

impl StackOwners {
    /// A new command may be about any thread, but a user-mode prompt tells the process.
    pub(super) fn prompt(&mut self, prompt: &str) {
        let slot = prompt.split_once(':').filter(|_| !prompt.contains("kd"));
        let slot = slot.and_then(|(slot, _)| slot.parse().ok());
        let pid = slot.and_then(|slot| self.pids.get(&slot)).map(|pids| pids.1);
        self.current = StackOwner { slot, pid, ..StackOwner::default() };
    }

    /// Takes what `line` says, and returns whether it introduces a thread or a process.
    pub(super) fn observe(&mut self, line: &str) -> bool {
        let task = &mut self.current;
        if let Some(tid) = line.strip_prefix("OS Thread Id: 0x") {
            task.tid = tid.split_whitespace().next().and_then(hex);
        } else if line.starts_with("PROCESS ") {
            *task = StackOwner {
                pid: word_after(line, " Cid:").and_then(hex),
                ..StackOwner::default()
            };
        } else if let Some((pid, tid)) =
            ids_after(line, " Cid ").filter(|_| line.starts_with("THREAD "))
        {
            let image =
                if task.pid == Some(pid) { std::mem::take(&mut task.image) } else { String::new() };
            let cpu = word_after(line, "RUNNING on processor ").and_then(hex);
            *task =
                StackOwner { pid: Some(pid), image, tid: Some(tid), cpu, ..StackOwner::default() };
        } else if let Some((pid, tid)) = user_thread(line) {
            let name = line.split_once('"').map_or("", |(_, name)| name.trim_end_matches('"'));
            (task.pid, task.tid, task.thread_name) = (Some(pid), Some(tid), name.into());
            self.pids.entry(task.slot.unwrap_or(0)).or_insert((pid, pid)).1 = pid;
        } else {
            if line.starts_with("Image:") || line.starts_with("Owning Process") {
                let image = line.split_once("Image:").map(|(_, image)| image.trim());
                task.image.extend(
                    image.filter(|&it| task.image.is_empty() && !matches!(it, "N/A" | "<Unknown>")),
                );
            } else if let Some(pid) =
                word_after(line, " Cid:").filter(|_| line.starts_with("SessionId:"))
            {
                task.pid = hex(pid);
            }
            return false;
        }
        true
    }

    /// The labels of `task`. Called at the end, since the id of a process can come after its
    /// stacks.
    pub(super) fn sample(&self, tables: &mut Tables, task: &StackOwner) -> Sample {
        let pid = task.pid.or_else(|| Some(self.pids.get(&task.slot?)?.0));
        let ids = [(labels::PID, pid), (labels::TID, task.tid), (labels::CPU, task.cpu)];
        let ids =
            ids.into_iter().filter_map(|(key, id)| Some((key, Value::Number(id?.into(), ""))));
        let names = [(labels::PROCESS, &task.image), (labels::THREAD, &task.thread_name)];
        labels::sample(tables, ids.chain(names.map(|(key, name)| (key, Value::Text(name)))))
    }
}

/// The ids in a line such as `.  0  Id: 24d0.3ca8 Suspend: 1`.
fn user_thread(line: &str) -> Option<(u32, u32)> {
    let rest =
        line.trim_start_matches(['.', '#', ' ']).strip_prefix(|c: char| c.is_ascii_digit())?;
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    ids_after(rest.strip_prefix(['I', 'i']).filter(|rest| rest.starts_with("d:"))?, "d:")
}

fn ids_after(line: &str, key: &str) -> Option<(u32, u32)> {
    let (pid, tid) = word_after(line, key)?.split_once('.')?;
    Some((hex(pid)?, hex(tid)?))
}

fn word_after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_once(key)?.1.split_whitespace().next()
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

//! The state that both formats keep while they follow a script: who runs, and where code lies.
//!
//! A module has the same address in every process, unless the script loads it elsewhere.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Action, Event, Guid, Image, Life, Pdb, Width};

/// The process of a thread that the script never introduced.
pub(super) const UNKNOWN_PID: u32 = u32::MAX;
pub(super) const FUNCTION_SIZE: u32 = 0x100;
const MODULE_SIZE: u64 = 0x100_0000;
/// How far into its function a frame lies, so that the byte before it is in there too.
const CALL_SITE: u64 = 0x10;

/// Something that holds addresses, and that a trace has to announce.
#[derive(Clone)]
pub(super) enum Code {
    Image(Image),
    Module { id: u64, path: String },
    Method { module: u64, start: u64, name: String },
}

#[derive(Default)]
pub(super) struct Process {
    /// The action that introduced it.
    pub action: Option<Action>,
    pub code: Vec<Code>,
    bases: HashMap<String, u64>,
    addresses: HashMap<String, u64>,
}

pub(super) struct Thread {
    pub pid: u32,
    pub name: String,
    pub start: u64,
    pub ended: bool,
}

pub(super) struct Machine {
    width: Width,
    /// Process 0 holds the kernel's code.
    pub processes: BTreeMap<u32, Process>,
    pub threads: BTreeMap<u32, Thread>,
    /// Each module's number, and those of its functions.
    numbers: HashMap<String, (u64, HashMap<String, u64>)>,
    /// Code, by process, that the last event was the first to use.
    pub unannounced: Vec<(u32, Code)>,
}

impl Machine {
    pub fn new(width: Width) -> Self {
        let (processes, threads, numbers, unannounced) = Default::default();
        Self { width, processes, threads, numbers, unannounced }
    }

    pub fn pid(&self, tid: u32) -> u32 {
        let unknown = if tid == 0 { 0 } else { UNKNOWN_PID };
        self.threads.get(&tid).map_or(unknown, |thread| thread.pid)
    }

    /// Takes note of an event, and returns the addresses of its frames, leaf first.
    pub fn follow(&mut self, event: &Event) -> Vec<u64> {
        let pid = match event.action {
            Action::Thread { pid, .. } => pid,
            _ => self.pid(event.tid),
        };
        let frames = self.addresses(pid, &event.stack);
        match &event.action {
            Action::Process { life, pid, .. } => {
                let process = self.processes.entry(*pid).or_default();
                if matches!(life, Life::Start | Life::End) {
                    *process = Process::default();
                }
                process.action = (*life != Life::End).then(|| event.action.clone());
            }
            Action::Thread { life, name, .. } => {
                let (start, ended) = (frames.first().copied().unwrap_or(0), *life == Life::End);
                self.threads.insert(event.tid, Thread { pid, name: name.clone(), start, ended });
            }
            Action::ThreadName(name) => {
                self.threads.entry(event.tid).and_modify(|thread| thread.name.clone_from(name));
            }
            Action::Image { life, pid, image } => {
                let process = self.processes.entry(*pid).or_default();
                process
                    .code
                    .retain(|code| !matches!(code, Code::Image(old) if old.base == image.base));
                process.code.extend((*life != Life::End).then(|| Code::Image(image.clone())));
                process.bases.insert(image.file_name().to_lowercase(), image.base);
                process.addresses.retain(|frame, _| !is_image(split(frame).0));
            }
            _ => {}
        }
        frames
    }

    fn addresses(&mut self, pid: u32, stack: &str) -> Vec<u64> {
        let mut addresses = Vec::new();
        let mut known = std::mem::take(&mut self.processes.entry(pid).or_default().addresses);
        for frame in stack.rsplit(';').filter(|frame| !frame.is_empty()) {
            addresses.push(known.get(frame).copied().unwrap_or_else(|| {
                let address = self.place(pid, frame);
                known.insert(frame.to_owned(), address);
                address
            }));
        }
        self.processes.entry(pid).or_default().addresses = known;
        addresses
    }

    fn place(&mut self, pid: u32, frame: &str) -> u64 {
        let (module, function) = split(frame);
        if module.is_empty() {
            return hex(function).expect("a frame is `module!function` or an address");
        }
        let key = module.to_lowercase();
        let kernel = key == "ntoskrnl.exe" || key == "hal.dll" || key.ends_with(".sys");
        let pid = if kernel { 0 } else { pid };
        let next = self.numbers.len() as u64;
        let (number, functions) =
            self.numbers.entry(key.clone()).or_insert((next, HashMap::default()));
        let number = *number;
        let offset = hex(function).unwrap_or_else(|| {
            let next = 0x1000 + functions.len() as u64 * u64::from(FUNCTION_SIZE);
            assert!(next < MODULE_SIZE, "too many functions in {module}");
            *functions.entry(function.to_owned()).or_insert(next) + CALL_SITE
        });
        let known = self.processes.entry(pid).or_default().bases.get(&key).copied();
        let base = known.unwrap_or_else(|| self.load(pid, module, number, kernel));
        if !is_image(module) {
            let start = base + offset - CALL_SITE;
            self.add(pid, Code::Method { module: base, start, name: function.to_owned() });
        }
        base + offset
    }

    fn load(&mut self, pid: u32, module: &str, number: u64, kernel: bool) -> u64 {
        let first = match (self.width, kernel) {
            (Width::Bits32, false) => 0x1000_0000,
            (Width::Bits32, true) => 0x8000_0000,
            (Width::Bits64, false) => 0x7FF8_0000_0000,
            (Width::Bits64, true) => 0xFFFF_F800_0000_0000,
        };
        let base = first + number * MODULE_SIZE;
        self.processes.entry(pid).or_default().bases.insert(module.to_lowercase(), base);
        let code = match module.rsplit_once('.').filter(|_| is_image(module)) {
            Some((stem, _)) => {
                let path = format!(r"\Device\HarddiskVolume3\Windows\System32\{module}");
                let guid = Guid(u128::MAX / 11 + u128::from(number));
                let pdb = Some(Pdb { name: format!("{stem}.pdb"), guid, age: 1 });
                Code::Image(Image { path, base, size: MODULE_SIZE, timestamp: 0x6500_0000, pdb })
            }
            None => Code::Module { id: base, path: format!(r"C:\app\{module}.dll") },
        };
        self.add(pid, code);
        base
    }

    fn add(&mut self, pid: u32, code: Code) {
        if pid != UNKNOWN_PID {
            self.processes.entry(pid).or_default().code.push(code.clone());
            self.unannounced.push((pid, code));
        }
    }

    /// The kernel half and the user half of a stack, leaving out an empty one.
    pub fn halves<'a>(&self, frames: &'a [u64]) -> impl Iterator<Item = &'a [u64]> + use<'a> {
        let kernel = frames.iter().take_while(|&&frame| self.width.is_kernel(frame)).count();
        [&frames[..kernel], &frames[kernel..]].into_iter().filter(|half| !half.is_empty())
    }
}

/// A frame's module, with the two short names of system images spelt out, and its function.
pub(super) fn split(frame: &str) -> (&str, &str) {
    match frame.split_once('!').unwrap_or(("", frame)) {
        ("nt" | "ntoskrnl", function) => ("ntoskrnl.exe", function),
        ("ntdll", function) => ("ntdll.dll", function),
        parts => parts,
    }
}

pub(super) fn is_image(module: &str) -> bool {
    let extension = module.rsplit_once('.').unwrap_or_default().1;
    ["exe", "dll", "sys"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

//! Turns the raw halves of an event's stack into a stack of frames, and judges it.

use hashbrown::HashMap;
use stackpipe_model::{
    Frame, FrameId, FrameKind, ProcessId, StackId, StackState, Tables, TextId, Texts, Window,
};

use crate::code::{Code, Lookups as Known};
use crate::stack_join::{Half, Joined};
use crate::{BlobId, Form, RawFrame};

/// Windows walks at most this many frames for each half.
const DEPTH_LIMIT: usize = 192;
/// The kernel's image has had these names.
const KERNELS: [&str; 5] = ["ntoskrnl", "ntkrnlmp", "ntkrnlpa", "ntkrpamp", "nt"];
/// How the processes that have no user mode are called, besides Idle, System and `vmmem*`.
const KERNEL_PROCESSES: [&str; 4] =
    ["MemCompression", "Memory Compression", "Registry", "Secure System"];
/// How far from its sample a walk may begin. In real traces, right ones began up to 56 bytes away,
/// and wrong ones over 4,000.
const NEAR_BYTES: u64 = 128;

/// Where and when a stack was taken.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub(crate) process: ProcessId,
    pub(crate) time: i64,
}

/// The address at which a sample was taken, and its name if the format gives one.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) address: u64,
    pub(crate) named: BlobId,
}

/// A recorded stack, before it is checked against the address of its sample.
#[derive(Clone, Copy)]
struct Walk {
    stack: StackId,
    state: StackState,
    /// 0 if a text format gives none.
    leaf_address: u64,
    /// It comes from a key in a trace whose keys lead to wrong stacks.
    needs_confirming: bool,
}

impl Walk {
    #[inline]
    fn begins_at(&self, address: u64) -> bool {
        self.leaf_address == address || self.leaf_address == 0
    }
}

/// A half on top of its callers.
#[derive(Clone, Copy)]
struct Resolved {
    stack: StackId,
    /// Meaningful only for the half at the root.
    state: StackState,
    leaf_address: u64,
    process: ProcessId,
    valid: Window,
}

/// Resolves each distinct half and address once for as long as the code there stays the same.
pub(crate) struct Frames {
    code: Code,
    keys_are_unreliable: bool,
    /// The stack that is only the `BROKEN` root.
    broken: StackId,
    /// By half, callers and pid. A later life of the pid takes the entry over.
    halves: HashMap<(BlobId, StackId, Option<u32>), Resolved>,
    /// By address, and by process, symbol text and whether it is a return address in one number.
    frames: HashMap<(u64, u64), (FrameId, Window)>,
    symbols: Texts,
    half: Vec<u8>,
    leaf_first: Vec<FrameId>,
}

impl Frames {
    pub(crate) fn new(code: Code, keys_are_unreliable: bool, tables: &mut Tables) -> Self {
        let broken = tables.push_marker(StackId::NONE, Tables::BROKEN);
        let (halves, frames, symbols, half, leaf_first) = Default::default();
        Self { code, keys_are_unreliable, broken, halves, frames, symbols, half, leaf_first }
    }

    /// The stack of an event, which is a sample if it has a `leaf`.
    #[inline]
    pub(crate) fn stack(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        candidates: &[Joined],
        leaf: Option<Leaf>,
    ) -> (StackId, StackState) {
        let mut first_fault = None;
        let mut inexact = None;
        for &joined in candidates {
            let walk = match self.believed((known, tables), at, joined, leaf.is_some()) {
                Ok(walk) => walk,
                Err(state) if leaf.is_some() => {
                    first_fault.get_or_insert(state);
                    continue;
                }
                Err(state) => {
                    first_fault = Some(state);
                    break;
                }
            };
            // A sample's address tells its stack from that of another event at the same time.
            let Some(leaf) = leaf.filter(|leaf| !walk.begins_at(leaf.address)) else {
                return (walk.stack, walk.state);
            };
            first_fault.get_or_insert(StackState::Untrusted);
            if inexact.is_none() {
                inexact = self.reconcile((known, tables), at, walk, leaf);
            }
        }
        if let Some(walk) = inexact {
            return (walk.stack, walk.state);
        }
        let state = first_fault.unwrap_or(StackState::Absent);
        if leaf.is_none() && state == StackState::Absent {
            return (StackId::NONE, state);
        }
        let frame = leaf.map(|leaf| self.single((known, tables), at, leaf));
        (tables.stacks.extend(self.broken, frame), state)
    }

    /// The stack of a sample whose walk began at another address, if the two agree all the same.
    #[cold]
    fn reconcile(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        walk: Walk,
        leaf: Leaf,
    ) -> Option<Walk> {
        let sampled_id = self.single((known, tables), at, leaf);
        let sampled = tables.frames[sampled_id];
        let walked = tables.frames[tables.stacks.frame(walk.stack)];
        // Text gives names, and a script that rewrote it may have kept only those.
        let is_named = leaf.named != BlobId::NONE && !sampled.function.is_none();
        if is_named && sampled.function == walked.function {
            return Some(walk);
        }
        if walk.needs_confirming {
            return None;
        }
        // A thread on its way into or out of the kernel has no kernel frames to walk.
        if sampled.kind == FrameKind::Kernel && walked.kind != FrameKind::Kernel {
            return Some(Walk { stack: tables.stacks.push(walk.stack, sampled_id), ..walk });
        }
        let is_near = leaf.address.abs_diff(walk.leaf_address) < NEAR_BYTES;
        let is_same_code = sampled.module == walked.module && sampled.function == walked.function;
        (is_near && is_same_code).then_some(walk)
    }

    /// The part of a stack that can be believed, or why none of it can.
    #[inline]
    fn believed(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        joined: Joined,
        is_sample: bool,
    ) -> Result<Walk, StackState> {
        let (top, bottom) = match joined.kernel {
            Half::Absent => (joined.user, Half::Absent),
            kernel => (kernel, joined.user),
        };
        let needs_confirming = self.keys_are_unreliable && matches!(top, Half::Keyed(_));
        if needs_confirming && !is_sample {
            return Err(StackState::UnreliableKey);
        }
        let top = match top {
            Half::Plain(half) | Half::Keyed(half) if half != BlobId::NONE => half,
            Half::Undefined => return Err(StackState::UndefinedKey),
            Half::Mismatched => return Err(StackState::Untrusted),
            _ => return Err(StackState::Absent),
        };
        let (callers, state) = match bottom {
            Half::Absent => (StackId::NONE, None),
            Half::Plain(half) => self.root_half((known, tables), at, half),
            Half::Keyed(half) if !self.keys_are_unreliable => {
                self.root_half((known, tables), at, half)
            }
            Half::Undefined => (self.broken, Some(StackState::UndefinedKey)),
            _ => (self.broken, Some(StackState::UnreliableKey)),
        };
        let top = self.half((known, tables), at, top, callers);
        Ok(Walk {
            stack: top.stack,
            state: state.unwrap_or(top.state),
            leaf_address: top.leaf_address,
            needs_confirming,
        })
    }

    #[inline]
    fn root_half(
        &mut self,
        context: (Known, &mut Tables),
        at: Moment,
        half: BlobId,
    ) -> (StackId, Option<StackState>) {
        let resolved = self.half(context, at, half, StackId::NONE);
        (resolved.stack, Some(resolved.state))
    }

    #[inline]
    fn half(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        half: BlobId,
        callers: StackId,
    ) -> Resolved {
        let key = (half, callers, tables.processes[at.process].pid);
        match self.halves.get(&key) {
            Some(known) if known.process == at.process && known.valid.contains(at.time) => *known,
            _ => {
                let resolved = self.resolve((known, tables), at, half, callers);
                self.halves.insert(key, resolved);
                resolved
            }
        }
    }

    fn resolve(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        half: BlobId,
        callers: StackId,
    ) -> Resolved {
        let (mut bytes, mut frames) =
            (std::mem::take(&mut self.half), std::mem::take(&mut self.leaf_first));
        let form = known.blobs.with(half, |form, half| {
            half.clone_into(&mut bytes);
            form
        });
        frames.clear();
        let mut valid = Window::ALWAYS;
        let mut callee: Option<RawFrame> = None;
        for raw in RawFrame::parse(form, &bytes) {
            // The kernel was entered at an exact address. After a system call that is a return
            // address too, but one that still lies in the function that made the call.
            let is_return = callee.is_some_and(|callee| callee.in_kernel == raw.in_kernel);
            frames.push(self.frame((known, tables), at, raw, is_return, &mut valid));
            callee = Some(raw);
        }
        let state = judge(tables, at.process, &frames, callee.is_some_and(|root| root.in_kernel));
        let is_broken = callers.is_none() && state != StackState::Whole;
        let callers = if is_broken { self.broken } else { callers };
        let stack = tables.stacks.extend(callers, frames.iter().rev().copied());
        let leaf_address = RawFrame::parse(form, &bytes).next().map_or(0, |leaf| leaf.address);
        (self.half, self.leaf_first) = (bytes, frames);
        Resolved { stack, state, leaf_address, process: at.process, valid }
    }

    /// The frame at one exact address.
    #[inline]
    pub(crate) fn single(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        leaf: Leaf,
    ) -> FrameId {
        let named =
            if leaf.named == BlobId::NONE { Vec::new() } else { known.blobs.bytes(leaf.named) };
        let raw =
            RawFrame::parse(Form::NamedFrames, &named).next().unwrap_or(RawFrame::at(leaf.address));
        self.frame((known, tables), at, raw, false, &mut { Window::ALWAYS })
    }

    #[inline(always)]
    fn frame(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        raw: RawFrame,
        is_return: bool,
        valid: &mut Window,
    ) -> FrameId {
        let symbol = if raw.symbol.is_empty() {
            TextId::NONE
        } else {
            self.symbols.intern(&String::from_utf8_lossy(raw.symbol))
        };
        let process = if raw.in_kernel { ProcessId::NONE } else { at.process };
        let rest = u64::from(process.0) << 33 | u64::from(symbol.0) << 1 | u64::from(is_return);
        let (frame, window) = match self.frames.get(&(raw.address, rest)) {
            Some(&(frame, window)) if window.contains(at.time) => (frame, window),
            _ => {
                let found = self.look_up((known, tables), at, raw, is_return);
                self.frames.insert((raw.address, rest), found);
                found
            }
        };
        *valid = valid.overlap(window);
        frame
    }

    /// The frame for `raw`, and the time for which it stands.
    #[cold]
    fn look_up(
        &mut self,
        (known, tables): (Known, &mut Tables),
        at: Moment,
        raw: RawFrame,
        is_return: bool,
    ) -> (FrameId, Window) {
        let mut window = Window::ALWAYS;
        // A call can be the last instruction of its method, so the caller lies one byte earlier.
        let back = u64::from(is_return && raw.address > 1);
        let inside = RawFrame { address: raw.address - back, ..raw };
        let frame = self.code.frame((known, tables), (at.process, at.time), inside, &mut window);
        let address = frame.address.map(|address| address + back);
        let is_return = is_return && address.is_some();
        (tables.frames.intern(Frame { address, is_return, ..frame }), window)
    }
}

/// The state of a stack whose outermost half has `frames`, leaf first.
fn judge(
    tables: &Tables,
    process: ProcessId,
    frames: &[FrameId],
    root_in_kernel: bool,
) -> StackState {
    let root = &tables.frames[frames.last().copied().unwrap_or_default()];
    let module = &tables.texts[tables.modules[root.module].name];
    let is_system = has_no_user_mode(tables, process);
    if module == "ntdll" || is_system && KERNELS.contains(&module) {
        StackState::Whole
    } else if root_in_kernel && !is_system {
        StackState::NoUserHalf
    } else if frames.len() >= DEPTH_LIMIT {
        StackState::TooDeep
    } else {
        StackState::Unrooted
    }
}

fn has_no_user_mode(tables: &Tables, process: ProcessId) -> bool {
    let process = &tables.processes[process];
    let name = &tables.texts[process.name];
    // Each virtual machine's memory is a process, such as `vmmemWSL`. A program's name has a dot.
    let is_virtual_machine = name.starts_with("vmmem") && !name.contains('.');
    matches!(process.pid, Some(0 | 4)) || KERNEL_PROCESSES.contains(&name) || is_virtual_machine
}

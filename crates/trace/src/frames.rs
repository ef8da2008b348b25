//! Turns addresses into frames. Each is looked up once for as long as its code stays the same.

use hashbrown::HashMap;
use stackpipe_model::{Frame, FrameId, ProcessId, TextId, Texts, Window};

use crate::blobs::BlobId;
use crate::code::{Code, Scope};
use crate::form::{Form, RawFrame};

/// An exact address, such as that of a sample.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) address: u64,
    /// A stack of one frame that names it, if the format gives one.
    pub(crate) named: BlobId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameKey {
    address: u64,
    /// All else that decides the frame. One number hashes quicker than three.
    rest: u64,
}

impl FrameKey {
    #[inline]
    fn new(address: u64, process: ProcessId, symbol: TextId, is_return: bool) -> Self {
        let rest = u64::from(process.0) << 33 | u64::from(symbol.0) << 1 | u64::from(is_return);
        Self { address, rest }
    }
}

/// A frame, and the time for which its address means it.
#[derive(Clone, Copy)]
pub(crate) struct TimedFrame {
    pub(crate) frame: FrameId,
    pub(crate) valid: Window,
}

/// A cache in front of [`Code`].
pub(crate) struct FrameResolver {
    code: Code,
    frames: HashMap<FrameKey, TimedFrame>,
    /// The names that a text format gave, as parts of keys.
    symbols: Texts,
}

impl FrameResolver {
    pub(crate) fn new(code: Code) -> Self {
        Self { code, frames: HashMap::new(), symbols: Texts::default() }
    }

    /// The frame at an exact address.
    #[inline]
    pub(crate) fn leaf(&mut self, scope: &mut Scope, leaf: Leaf) -> FrameId {
        let named = match leaf.named {
            BlobId::NONE => Vec::new(),
            named => scope.lookups.blobs.bytes(named),
        };
        let named_frame = RawFrame::parse(Form::NamedFrames, &named).next();
        self.frame(scope, named_frame.unwrap_or(RawFrame::at(leaf.address)), false).frame
    }

    /// The frame for `raw`, whose address follows a call if `is_return`.
    #[inline(always)]
    pub(crate) fn frame(
        &mut self,
        scope: &mut Scope,
        raw: RawFrame,
        is_return: bool,
    ) -> TimedFrame {
        let symbol = if raw.symbol.is_empty() {
            TextId::NONE
        } else {
            self.symbols.intern(&String::from_utf8_lossy(raw.symbol))
        };
        let process = if raw.in_kernel { ProcessId::NONE } else { scope.process };
        let key = FrameKey::new(raw.address, process, symbol, is_return);
        if let Some(&cached) = self.frames.get(&key)
            && cached.valid.contains(scope.time)
        {
            return cached;
        }
        let found = self.look_up(scope, raw, is_return);
        self.frames.insert(key, found);
        found
    }

    #[cold]
    fn look_up(&mut self, scope: &mut Scope, raw: RawFrame, is_return: bool) -> TimedFrame {
        // A call can be the last instruction of its method, so the caller lies one byte earlier.
        let step_back = u64::from(is_return && raw.address > 1);
        let in_call = RawFrame { address: raw.address - step_back, ..raw };
        let mut valid = Window::ALWAYS;
        let frame = self.code.frame(scope, in_call, &mut valid);
        let address = frame.address.map(|address| address + step_back);
        let frame = Frame { address, is_return: is_return && address.is_some(), ..frame };
        TimedFrame { frame: scope.tables.frames.intern(frame), valid }
    }
}

//! Turns addresses into frames. Each is looked up once for as long as its code stays the same.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use stackpipe_model::{Frame, FrameId, Interner, ProcessId, TextId, Texts, Window};

use crate::blobs::BlobId;
use crate::code::{Code, ImageModules, Scope};
use crate::form::{Form, RawFrame};

/// An exact address, such as that of a sample.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub(crate) address: u64,
    /// A stack of one frame that names it, if the format gives one.
    pub(crate) named: BlobId,
}

/// All but the address that decides a frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Site {
    /// None for the kernel.
    process: ProcessId,
    symbol: TextId,
    is_return: bool,
}

impl Site {
    /// Two numbers hash quicker than four.
    #[inline]
    fn hash_at(self, address: u64, hasher: &DefaultHashBuilder) -> u64 {
        let Self { process, symbol, is_return } = self;
        let rest = u64::from(process.0) << 33 | u64::from(symbol.0) << 1 | u64::from(is_return);
        hasher.hash_one((address, rest))
    }
}

/// What many cached frames have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Validity {
    site: Site,
    time: Window,
}

/// It is small, because the time goes into waiting for these.
#[derive(Clone, Copy)]
struct CachedFrame {
    address: u64,
    frame: FrameId,
    /// In [`FrameResolver::validities`].
    validity: u32,
}

impl CachedFrame {
    #[inline]
    fn is_of(&self, raw: RawFrame, site: Site, validities: &Interner<u32, Validity>) -> bool {
        self.address == raw.address && validities[self.validity].site == site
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
    code: Arc<Code>,
    modules: ImageModules,
    frames: HashTable<CachedFrame>,
    hasher: DefaultHashBuilder,
    validities: Interner<u32, Validity>,
    /// The names that a text format gave, as parts of keys.
    symbols: Texts,
}

impl FrameResolver {
    pub(crate) fn new(code: Arc<Code>) -> Self {
        Self {
            code,
            modules: ImageModules::default(),
            frames: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            validities: Interner::default(),
            symbols: Texts::default(),
        }
    }

    /// Forgets all frames.
    pub(crate) fn clear(&mut self) {
        self.frames.clear();
        self.modules = ImageModules::default();
        self.validities = Interner::default();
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
        let process = if raw.in_kernel { ProcessId::NONE } else { scope.process.id };
        let site = Site { process, symbol, is_return };
        let hash = site.hash_at(raw.address, &self.hasher);
        if let Some(cached) = self.frames.find(hash, |it| it.is_of(raw, site, &self.validities))
            && let valid = self.validities[cached.validity].time
            && valid.contains(scope.time)
        {
            return TimedFrame { frame: cached.frame, valid };
        }
        self.look_up_and_cache(scope, raw, site, hash)
    }

    #[inline(never)]
    fn look_up_and_cache(
        &mut self,
        scope: &mut Scope,
        raw: RawFrame,
        site: Site,
        hash: u64,
    ) -> TimedFrame {
        let found = self.look_up(scope, raw, site.is_return);
        let Self { frames, hasher, validities, .. } = self;
        let validity = validities.intern(Validity { site, time: found.valid });
        let rehash = |it: &CachedFrame| validities[it.validity].site.hash_at(it.address, hasher);
        let slot = frames.entry(hash, |it| it.is_of(raw, site, validities), rehash);
        slot.insert(CachedFrame { address: raw.address, frame: found.frame, validity });
        found
    }

    fn look_up(&mut self, scope: &mut Scope, raw: RawFrame, is_return: bool) -> TimedFrame {
        // A call can be the last instruction of its method, so the caller lies one byte earlier.
        let step_back = u64::from(is_return && raw.address > 1);
        let in_call = RawFrame { address: raw.address - step_back, ..raw };
        let mut valid = Window::ALWAYS;
        let frame = self.code.frame(scope, &mut self.modules, in_call, &mut valid);
        let address = frame.address.map(|address| address + step_back);
        let frame = Frame { address, is_return: is_return && address.is_some(), ..frame };
        TimedFrame { frame: scope.tables.frames.intern(frame), valid }
    }
}

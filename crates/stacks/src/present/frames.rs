//! Gives frames their final names.

use hashbrown::HashMap;
use stackpipe_model::{
    Frame, FrameId, FrameKind, Importer, Locations, Module, Profile, StackId, Stacks, Tables,
    TextId,
};

use super::Presentation;

/// What each frame becomes.
pub(super) struct ShownFrames {
    /// By the id of the frame.
    frames: Vec<ShownFrame>,
    chains: Vec<Box<[FrameId]>>,
}

#[derive(Clone, Copy)]
enum ShownFrame {
    Unnamed(FrameId),
    Named(FrameId),
    /// A function and those inlined into it, as an index of `chains`.
    Inlined(u32),
}

impl ShownFrames {
    /// The stack in which `caller` calls what `frame` becomes.
    #[inline]
    pub(super) fn push(&self, stacks: &mut Stacks, caller: StackId, frame: FrameId) -> StackId {
        match self.frames[frame.index()] {
            ShownFrame::Unnamed(frame) if stacks.frame(caller) == frame => caller,
            ShownFrame::Unnamed(frame) | ShownFrame::Named(frame) => stacks.push(caller, frame),
            ShownFrame::Inlined(chain) => {
                stacks.extend(caller, self.chains[chain as usize].iter().copied())
            }
        }
    }
}

/// One of the functions at the address of a frame.
struct NamedFrame {
    /// The frame at that address.
    origin: FrameId,
    frame: Frame,
    name: TextId,
}

/// What the frames of `profile` become in the tables `into`.
pub(super) fn show_frames(
    profile: &Profile,
    how: &Presentation,
    importer: &mut Importer,
    into: &mut Tables,
) -> ShownFrames {
    let from = &profile.tables;
    let mut named = Vec::new();
    // Of the unnamed frames that look alike, the first stands for all.
    let mut first_alike = HashMap::new();
    let mut stand_ins = Vec::new();
    for id in profile.used_frames() {
        if from.frames[id].is_unnamed() && !from.symbols.contains_key(&id) {
            let look = how.style.without_hidden_address(from.frames[id]);
            let first = *first_alike.entry(look).or_insert(id);
            if first != id {
                stand_ins.push((id, first));
                continue;
            }
        }
        for frame in from.expand(id).filter(|frame| !(frame.inlined && how.no_inlines)) {
            let name = into.texts.intern(&from.frame_name(&frame, how.style));
            named.push(NamedFrame { origin: id, frame, name });
        }
    }
    // One name can stand for several kinds of code, as `?!?` does. It must still be one frame.
    let mut kinds = vec![FrameKind::Unknown; into.texts.count()];
    for NamedFrame { frame, name, .. } in &named {
        kinds[name.index()] = kinds[name.index()].max(frame.kind);
    }
    let mut first_lines = HashMap::new();
    if how.locations == Locations::FirstLine {
        for NamedFrame { frame, name, .. } in named.iter().filter(|named| named.frame.line != 0) {
            let place = (how.shown_path(frame, &from.texts[frame.file]), frame.line);
            let first = first_lines.entry(*name).or_insert(place);
            *first = place.min(*first);
        }
    }
    let mut chains = vec![Box::default()];
    let mut shown = vec![ShownFrame::Inlined(0); from.frames.values().len()];
    for chain in named.chunk_by(|a, b| a.origin == b.origin) {
        let is_anonymous = chain[0].frame.is_unnamed() && !how.style.addresses;
        let mut frames = chain.iter().map(|NamedFrame { frame, name, .. }| {
            let mut new = Frame::named(kinds[name.index()], *name);
            if how.locations == Locations::Exact {
                let module = from.modules[frame.module];
                let path = into.texts.intern(how.shown_path(frame, &from.texts[module.path]));
                let module = importer.module(from, into, frame.module);
                new.module = into.modules.intern(Module { path, ..into.modules[module] });
                new.address = frame.address.filter(|_| !is_anonymous);
                new.file = into.texts.intern(how.shown_path(frame, &from.texts[frame.file]));
                new.line = frame.line;
                new.inlined = frame.inlined;
            } else if let Some(&(file, line)) = first_lines.get(name) {
                new.file = into.texts.intern(file);
                new.line = line;
            }
            into.frames.intern(new)
        });
        shown[chain[0].origin.index()] = match (chain.len(), frames.next()) {
            (1, Some(frame)) if is_anonymous => ShownFrame::Unnamed(frame),
            (1, Some(frame)) => ShownFrame::Named(frame),
            (_, first) => {
                chains.push(first.into_iter().chain(frames).collect());
                ShownFrame::Inlined(chains.len() as u32 - 1)
            }
        };
    }
    for (frame, stand_in) in stand_ins {
        shown[frame.index()] = shown[stand_in.index()];
    }
    ShownFrames { frames: shown, chains }
}

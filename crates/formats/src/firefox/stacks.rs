//! The tables of stacks, frames and functions, which all threads share.

use hashbrown::HashMap;
use stackpipe_model::{FrameId, StackId, StackMemo, Stacks, Tables, TextId, Texts};

use super::Category;
use crate::svg::colour::Hue;

#[derive(Default)]
pub(super) struct StackTables {
    /// Its frame ids are positions in `frames`.
    pub(super) stacks: Stacks,
    pub(super) frames: Vec<Frame>,
    pub(super) functions: Vec<Function>,
    frame_ids: HashMap<Frame, FrameId>,
    whole_names: Texts,
    /// A whole name is one function, as in every other output.
    function_by_name: HashMap<TextId, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub(super) function: u32,
    /// In its function's file; 0 if unknown.
    pub(super) line: u32,
    /// The function whose machine code this is: its own, unless it is inlined.
    pub(super) outer_function: u32,
    pub(super) inline_depth: u32,
}

pub(super) struct Function {
    pub(super) name: TextId,
    pub(super) module: TextId,
    pub(super) file: TextId,
    pub(super) category: Category,
}

/// Copies stacks from one set of presented tables.
pub(super) struct StackImporter<'a> {
    memo: StackMemo<StackId>,
    frames: FrameImporter<'a>,
}

struct FrameImporter<'a> {
    from: &'a Tables,
    into: &'a mut StackTables,
    strings: &'a mut Texts,
    /// By frame of `from`, what it is where it is not inlined.
    known: Vec<Option<FrameId>>,
}

impl<'a> StackImporter<'a> {
    pub(super) fn new(from: &'a Tables, into: &'a mut StackTables, strings: &'a mut Texts) -> Self {
        let known = vec![None; from.frames.values().len()];
        Self { memo: StackMemo::default(), frames: FrameImporter { from, into, strings, known } }
    }

    /// The viewer counts no sample that has no stack, so such a one gets a frame.
    pub(super) fn import(&mut self, stack: StackId) -> StackId {
        let frames = &mut self.frames;
        if stack.is_none() {
            return frames.push(StackId::NONE, FrameId::NONE);
        }
        self.memo.get(&frames.from.stacks, stack, |caller, frame| frames.push(caller, frame))
    }
}

impl FrameImporter<'_> {
    fn push(&mut self, caller: StackId, original: FrameId) -> StackId {
        let mut id = match self.known[original.index()] {
            Some(id) => id,
            None => self.add(original),
        };
        if self.from.frames[original].inlined && !caller.is_none() {
            let outer = self.into.frames[self.into.stacks.frame(caller).index()];
            id = self.into.intern(Frame {
                outer_function: outer.outer_function,
                inline_depth: outer.inline_depth + 1,
                ..self.into.frames[id.index()]
            });
        }
        self.into.stacks.push(caller, id)
    }

    fn add(&mut self, original: FrameId) -> FrameId {
        let Self { from, into, strings, known } = self;
        let frame = &from.frames[original];
        let text = if original.is_none() { Tables::NO_STACK } else { &from.texts[frame.function] };
        let name = into.whole_names.intern(text);
        let function = *into.function_by_name.entry(name).or_insert_with(|| {
            let (module, short_name) =
                split_name(text, &from.texts[from.modules[frame.module].name]);
            into.functions.push(Function {
                name: strings.intern(short_name),
                module: strings.intern(module),
                file: TextId::NONE,
                category: category_of(Hue::of(frame.kind, text)),
            });
            into.functions.len() as u32 - 1
        });
        // A function has one file, so a line of another file would point to the wrong code.
        let file = strings.intern(&from.texts[frame.file]);
        let own_file = &mut into.functions[function as usize].file;
        if own_file.is_none() {
            *own_file = file;
        }
        let line = if file == *own_file { frame.line } else { 0 };
        let id = into.intern(Frame { function, line, outer_function: function, inline_depth: 0 });
        known[original.index()] = Some(id);
        id
    }
}

impl StackTables {
    fn intern(&mut self, frame: Frame) -> FrameId {
        *self.frame_ids.entry(frame).or_insert_with(|| {
            self.frames.push(frame);
            FrameId(self.frames.len() as u32 - 1)
        })
    }
}

/// The module and the function's name. The viewer shows the module itself, but not in a flame
/// graph, where a bare `?` would say nothing.
fn split_name<'a>(name: &'a str, module: &'a str) -> (&'a str, &'a str) {
    match name.strip_prefix(module).and_then(|rest| rest.strip_prefix('!')) {
        Some(function) if !module.is_empty() && function != "?" && !function.starts_with("0x") => {
            (module, function)
        }
        _ => ("", name),
    }
}

fn category_of(hue: Hue) -> Category {
    match hue {
        Hue::NoCode | Hue::OtherCode => Category::Other,
        Hue::Native => Category::Native,
        Hue::Kernel => Category::Kernel,
        Hue::Managed => Category::Managed,
        Hue::Running => Category::Running,
        Hue::Ready => Category::Ready,
        Hue::Blocked => Category::Blocked,
    }
}

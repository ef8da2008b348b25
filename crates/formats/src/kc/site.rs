//! A call site without what differs between two visits to the same function.

use std::borrow::Cow;

use hashbrown::HashMap;
use stackpipe_model::{Frame, FrameId, FrameKind, Tables};

use super::LITERAL;
use crate::memo::FrameMemo;

const NOTES: [&str; 4] = [" (FPO: ", " (CONV: ", " (TrapFrame", " (Exception"];

/// What a call site says.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Site<'a> {
    pub(super) name: Cow<'a, str>,
    /// The debugger had no symbol, so `name` is a module's, or empty.
    pub(super) is_module: bool,
    /// The offset in that module, or the address if there is none.
    pub(super) address: Option<u64>,
    pub(super) file: &'a str,
    pub(super) line: u32,
}

impl<'a> Site<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        if let Some(name) = text.strip_prefix(LITERAL) {
            return Self { name: name.into(), ..Self::default() };
        }
        let text = text.split_once("  //").map_or(text, |(text, _)| text).trim_end();
        let (mut text, file, line) = split_source(text).unwrap_or((text, "", 0));
        text = text.trim_end_matches(" [No function listed.]");
        if text.ends_with(')') {
            text = &text
                [..NOTES.iter().filter_map(|note| text.rfind(note)).min().unwrap_or(text.len())];
        }
        if let Some(address) = hex(text) {
            return Self { is_module: true, address: Some(address), ..Self::default() };
        }
        let (text, offset) = split_offset(text.trim_end());
        let name = without_values(text);
        let is_module = is_module(name);
        Self {
            name: without_marker_address(name),
            is_module,
            address: offset.filter(|_| is_module),
            file,
            line,
        }
    }
}

/// Whether `text` could be the debugger's name for a module.
pub(super) fn is_module(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Whether `text` opens with `module!` and goes on.
pub(super) fn has_module(text: &str) -> bool {
    let end =
        text.bytes().position(|it| matches!(it, b'!' | b' ' | b'\t' | b'=' | b'"' | b'(' | b','));
    end.is_some_and(|end| end > 0 && matches!(text.as_bytes()[end..], [b'!', _, ..]))
}

/// A number such as ``0x00007ff7`c62516cf``.
pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(&text.strip_prefix("0x")?.replace('`', ""), 16).ok()
}

/// Splits off ` [file @ line]`.
fn split_source(text: &str) -> Option<(&str, &str, u32)> {
    let (rest, line) = text.strip_suffix(']')?.rsplit_once(" @ ")?;
    let start = unclosed(rest, b'[', b']')?;
    Some((rest[..start].trim_end(), &rest[start + 1..], line.parse().ok()?))
}

/// Splits off `+0x14`, or the decimal ` + 27` of managed code.
fn split_offset(text: &str) -> (&str, Option<u64>) {
    let Some((name, offset)) = text.rsplit_once('+') else { return (text, None) };
    let decimal = || offset.strip_prefix(' ')?.parse().ok().filter(|_| name.ends_with(' '));
    hex(offset).or_else(decimal).map_or((text, None), |offset| (name.trim_end(), Some(offset)))
}

/// `kp` and `kP` list parameters with their values. A managed signature has none, and stays.
fn without_values(name: &str) -> &str {
    let list = || unclosed(&name[..name.find(" = ").filter(|_| name.ends_with(')'))?], b'(', b')');
    let bare = name.strip_suffix("(void)").or(name.strip_suffix('('));
    list().map(|start| &name[..start]).or(bare).unwrap_or(name)
}

/// `[GCFrame: 00007f2ae37b5680]` becomes `[GCFrame]`.
fn without_marker_address(name: &str) -> Cow<'_, str> {
    let parts = || {
        let (marker, rest) = name.split_once(']').filter(|_| name.starts_with('['))?;
        Some(format!("{}]{rest}", marker.split_once(": ")?.0))
    };
    parts().map_or(name.into(), Cow::from)
}

/// The position of the last `open` in `text` that nothing closes.
fn unclosed(text: &str, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    text.bytes().rposition(|byte| {
        depth += i32::from(byte == close) - i32::from(byte == open);
        depth < 0
    })
}

/// The frames of the call sites seen so far.
#[derive(Default)]
pub(super) struct Sites {
    known: FrameMemo,
    /// The name as printed of each frame that seemed to be only a module and an offset.
    modules: HashMap<FrameId, FrameId>,
}

impl Sites {
    pub(super) fn frame(&mut self, tables: &mut Tables, text: &str, managed: bool) -> FrameId {
        self.known.get_or(text, || {
            let (frame, as_printed) = new_frame(tables, text, managed);
            self.modules.extend(as_printed.map(|printed| (frame, printed)));
            frame
        })
    }

    /// Very old debuggers print `Function+0xb5` with no module, which shows only in that no frame
    /// of the stack has one.
    pub(super) fn mend_old_log(&self, frames: &mut [FrameId]) {
        if frames.iter().all(|frame| self.modules.contains_key(frame)) {
            frames.iter_mut().for_each(|frame| *frame = self.modules[frame]);
        }
    }
}

/// The frame of a call site and, if it seems to be only a module, that of its name as printed.
fn new_frame(tables: &mut Tables, text: &str, managed: bool) -> (FrameId, Option<FrameId>) {
    let Site { name, is_module, address, file, line } = Site::parse(text);
    let function = tables.texts.intern(&match (is_module, &*name) {
        (_, "") => "?!?".into(),
        (true, module) => format!("{module}!?"),
        (false, name) => name.into(),
    });
    let kind = if managed && !is_module { FrameKind::Managed } else { FrameKind::Unknown };
    let file = tables.texts.intern(file);
    let frame = tables.frames.intern(Frame { address, file, line, ..Frame::named(kind, function) });
    (frame, (is_module && !name.is_empty()).then(|| crate::collect::frame(tables, &name)))
}

//! The lines of a call chain: `address symbol+0x20 (file)`, and with `-F +srcline` a line after each.

use stackpipe_model::{Frame, FrameKind, Module, ModuleId, Tables, file_name, module_name};

use super::header::is_task_id;
use super::{first_word, is_digits, last_word};

/// perf pads an address to this width.
const ADDRESS_COLUMNS: usize = 16;
const UNKNOWN: &str = "[unknown]";
const INLINED: &str = "inlined";
/// The kernel has the upper half of the address space. Addresses there that lie below this one
/// are the garbage of a failed unwinding.
const FIRST_KERNEL_ADDRESS: u64 = 0xFF00_0000_0000_0000;

/// A frame as it is printed.
pub(super) struct FrameLine<'a> {
    pub(super) address: u64,
    /// Without its offset; empty if it is not known.
    symbol: &'a str,
    /// Empty if it is not printed.
    pub(super) file: &'a str,
}

impl<'a> FrameLine<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (address, rest) = first_word(line);
        let address = hex(address)?;
        let (symbol, file) = split_file(rest.trim_ascii());
        let symbol = match symbol.rsplit_once("+0x") {
            Some((name, offset)) if hex(offset).is_some() => name,
            _ => symbol,
        };
        Some(Self { address, symbol: if symbol == UNKNOWN { "" } else { symbol }, file })
    }

    /// The frame in the `rest` of a header. A tracepoint's fields can come before it.
    pub(super) fn text_in(rest: &str) -> Option<&str> {
        // The padding may be lost, as in text from a web page.
        let unpadded = || FrameLine::parse(rest).filter(|frame| frame.has_path()).map(|_| rest);
        Self::padded_in(rest).or_else(unpadded)
    }

    /// The end of `text` from the padding of its last padded address.
    pub(super) fn padded_in(text: &str) -> Option<&str> {
        let mut rest = text.trim_ascii_end();
        while !rest.is_empty() {
            let (before, word) = last_word(rest);
            let before = before.trim_ascii_end();
            if rest.len() - before.len() > ADDRESS_COLUMNS && hex(word).is_some() {
                return Some(&text[before.len()..]);
            }
            rest = before;
        }
        None
    }

    /// Whether its file is one as perf prints them, and no remark in brackets.
    pub(super) fn has_path(&self) -> bool {
        self.file.starts_with(['/', '['])
    }

    pub(super) fn is_inlined(&self) -> bool {
        self.file == INLINED
    }

    /// Its frames from the leaf up. Java's agents print inlined methods as `caller->callee`.
    pub(super) fn frames(&self, tables: &mut Tables) -> Vec<Frame> {
        let module = self.module(tables);
        let kind = self.kind();
        if self.symbol.is_empty() {
            return vec![Frame { kind, module, address: Some(self.address), ..Frame::default() }];
        }
        let is_java = kind == FrameKind::Managed && self.symbol.contains("::");
        let names = self.symbol.splitn(if is_java { usize::MAX } else { 1 }, "->").enumerate();
        // A named frame keeps no address, so that the samples of a function share a stack.
        let frame = |(depth, name): (usize, &str)| Frame {
            kind,
            module,
            function: tables.texts.intern(name.trim_ascii()),
            verbatim: module.is_none(),
            inlined: depth > 0,
            ..Frame::default()
        };
        let mut frames: Vec<_> = names.map(frame).collect();
        frames.reverse();
        frames
    }

    fn module(&self, tables: &mut Tables) -> ModuleId {
        let path = self.file.strip_suffix(" (deleted)").unwrap_or(self.file);
        let name = match path {
            "" | UNKNOWN | INLINED => return ModuleId::NONE,
            // The names of these files hold the pid, which would keep runs from being compared.
            _ if self.is_jitted() => "jit",
            _ => module_name(path.trim_start_matches('[').trim_end_matches(']')),
        };
        let name = tables.texts.intern(name);
        let path = tables.texts.intern(path);
        tables.modules.intern(Module { name, path, ..Module::default() })
    }

    fn is_jitted(&self) -> bool {
        let file = file_name(self.file);
        file.starts_with("perf-") && file.ends_with(".map") || file.starts_with("jitted-")
    }

    fn kind(&self) -> FrameKind {
        let file = file_name(self.file);
        let is_kernel_file = file.contains("kernel.kallsyms")
            || file.starts_with("vmlinux")
            || file.ends_with(".ko")
            || file.contains(".ko.");
        if is_kernel_file || self.address >= FIRST_KERNEL_ADDRESS {
            FrameKind::Kernel
        } else if self.is_jitted() {
            FrameKind::Managed
        } else {
            FrameKind::Native
        }
    }
}

/// Parts `symbol (file)`. Both can hold brackets and spaces.
fn split_file(text: &str) -> (&str, &str) {
    let Some(inner) = text.strip_suffix(')') else { return (text, "") };
    let mut depth = 1;
    let open = inner.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    match open {
        Some(open) if open == 0 || inner[..open].ends_with(' ') => {
            (inner[..open].trim_ascii_end(), &inner[open + 1..])
        }
        _ => (text, ""),
    }
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word, 16).ok().filter(|_| !word.starts_with('+'))
}

/// Whether `line` is indented and padded exactly as perf prints a frame.
pub(super) fn is_padded_frame(line: &str) -> bool {
    let (address, rest) = first_word(line);
    line.starts_with('\t')
        && hex(address).is_some()
        && line.len() - rest.len() == 1 + ADDRESS_COLUMNS
}

/// Whether `line` is a frame rather than a header. A program can be called `dd` or `cafe`.
pub(super) fn looks_like_frame(line: &str) -> bool {
    let (address, rest) = first_word(line);
    let is_long = address.len() >= 6 || line.len() - rest.len() >= ADDRESS_COLUMNS;
    hex(address).is_some() && (line.starts_with('\t') || is_long) && !is_task_id(first_word(rest).0)
}

/// What `-F +srcline` prints after a frame.
pub(super) struct SourceLine<'a> {
    pub(super) file: &'a str,
    /// 0 if it is not known.
    pub(super) line: u32,
    pub(super) is_inlined: bool,
}

impl<'a> SourceLine<'a> {
    /// Reads `  mill.c:12`, `  mill.c:12 (inlined)` or `  libc.so.6[27304]`.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix("  ").filter(|text| !text.starts_with([' ', '\t']))?;
        let (place, remark) = split_file(text.trim_ascii_end());
        let is_inlined = remark == INLINED;
        match place.rsplit_once(':') {
            Some((file, line)) if is_digits(line) => {
                Some(Self { file, line: line.parse().unwrap_or(0), is_inlined })
            }
            _ => {
                let (_, address) = place.strip_suffix(']')?.rsplit_once('[')?;
                hex(address).map(|_| Self { file: "", line: 0, is_inlined })
            }
        }
    }
}

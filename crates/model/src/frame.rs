//! Frames, and the modules and symbols that name them.

use std::hash::{Hash, Hasher};

use crate::{ModuleId, TextId};

/// An executable image, or a .NET assembly or script that holds jitted code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    /// What stands before the `!` of its frames; see [`module_name`].
    pub name: TextId,
    /// The path on the traced machine. Untrusted: it is never opened.
    pub path: TextId,
    /// Bytes in memory, 0 if unknown.
    pub size: u64,
    /// The link timestamp, 0 if unknown.
    pub timestamp: u32,
    /// The PDB's name as recorded, perhaps a whole build path. Untrusted.
    pub pdb_name: TextId,
    /// For a PDB, its GUID as 32 upper-case hex digits and then its age in hex, as in a symbol
    /// store.
    pub build_id: TextId,
}

/// The file name in a Windows or Unix `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['\\', '/']).next().unwrap_or(path)
}

/// The extensions of files that hold code.
const CODE_EXTENSIONS: [&str; 20] = [
    "dll", "exe", "sys", "drv", "ocx", "cpl", "scr", "efi", "ax", "acm", "ime", "winmd", "pyd",
    "node", "so", "dylib", "ko", "js", "mjs", "cjs",
];

/// The file name in a Windows or Unix `path`, without an extension such as `.dll`. Any other last
/// part stays, as in `mill.core.text`.
pub fn module_name(path: &str) -> &str {
    let file = file_name(path);
    let is_code = |ending: &str| CODE_EXTENSIONS.iter().any(|it| it.eq_ignore_ascii_case(ending));
    match file.rsplit_once('.') {
        Some((stem, ending)) if !stem.is_empty() && is_code(ending) => stem,
        _ => file,
    }
}

/// What sort of code a frame stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FrameKind {
    /// The input does not say.
    #[default]
    Unknown,
    /// No code: `BROKEN`, a process, an allocated type and the like.
    Marker,
    /// User-mode machine code.
    Native,
    /// Kernel-mode code.
    Kernel,
    /// .NET or script code, jitted or precompiled.
    Managed,
}

/// One place in a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// What sort of code it is.
    pub kind: FrameKind,
    /// The module that holds it.
    pub module: ModuleId,
    /// The offset in the module; the absolute address where the module or its base is unknown.
    pub address: Option<u64>,
    /// The address follows a call, so symbols are looked up one byte earlier.
    pub is_return: bool,
    /// The function's name; none if it has none yet.
    pub function: TextId,
    /// `function` is the frame's whole name, so no `module!` goes before it.
    pub verbatim: bool,
    /// The compiler inlined this function into the frame that calls it; both have one address.
    pub inlined: bool,
    /// The source file.
    pub file: TextId,
    /// The source line, 0 if unknown.
    pub line: u32,
}

/// Without the flags, which tell few frames apart and take most of the time.
impl Hash for Frame {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.address.unwrap_or(0), self.module, self.function, self.file, self.line).hash(hasher);
    }
}

impl Frame {
    /// A frame that is only a name, kept as it is.
    pub fn named(kind: FrameKind, name: TextId) -> Self {
        Self { kind, function: name, verbatim: true, ..Self::default() }
    }

    /// Whether it has no function name of its own.
    pub fn is_unnamed(&self) -> bool {
        self.function.is_none() && !self.verbatim
    }

    /// This frame once for each of `symbols`, outermost first.
    pub fn with_symbols(self, symbols: &[Symbol]) -> impl Iterator<Item = Self> {
        symbols.iter().enumerate().map(move |(depth, symbol)| Self {
            function: symbol.function,
            file: symbol.file,
            line: symbol.line,
            inlined: depth > 0,
            ..self
        })
    }
}

/// One function at an address. An address with inlined code has several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The demangled name.
    pub function: TextId,
    /// The source file.
    pub file: TextId,
    /// The source line, 0 if unknown.
    pub line: u32,
}

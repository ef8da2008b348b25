//! Who owns memory: the first caller past the operating system's allocator.

use std::str::FromStr;

use hashbrown::HashMap;
use stackpipe_model::{
    Frame, FrameKind, ModuleId, StackId, StackMemo, Tables, TextId, module_name,
};
use stackpipe_select::event_names::fits_pattern;
use stackpipe_windows::is_kernel_module;

const KERNEL: &str = "Kernel";
const DRIVER: &str = "Driver";
const OS: &str = "OS";
const NATIVE: &str = "Native";
const MANAGED: &str = "Managed";
const UNKNOWN: &str = "Unknown";

/// Classes and their modules, besides the kernel. The first match wins.
const CLASSES: &[(&str, &str)] = &[
    (
        OS,
        "ntdll kernelbase kernel32 wow64* xtajit* win32u user32 gdi32 gdi32full combase ole32 \
         oleaut32 apphelp verifier vfbasics ucrtbase* msvcrt msvcr1* msvcr8* msvcr9* msvcp* \
         vcruntime*",
    ),
    ("CLR", "clr coreclr mscorwks mscorsvr mscoree* clrjit mscorjit clrgc* mrt100* mono-2.0*"),
    (".NET library", "mscorlib* corefx corelib netstandard system system.*"),
    (
        "XAML",
        "windows.ui.xaml* microsoft.ui.xaml* presentationcore* presentationframework* wpfgfx*",
    ),
    ("Script", "jscript* chakra* vbscript v8 node"),
    (
        "Graphics",
        "d3d* d2d1 dwrite* dcomp* dxgi dxcore dwmcore* gdiplus windowscodecs opengl32 vulkan-1 \
         nvwgf2um* nvd3dum* nvoglv* nvldumd* atidxx* atiumd* \
         amdxx* amdxc* amdvlk* igd* igc32 igc64",
    ),
];

/// What memory is charged to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// Its process.
    #[default]
    Process,
    /// The class of the module that asked for it.
    Class,
    /// That module.
    Module,
}

/// `NAME=MODULE,MODULE`: a new class, or more modules for a known one. `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserClass {
    name: String,
    modules: Vec<String>,
}

impl FromStr for UserClass {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, modules) = text.split_once('=').unwrap_or_default();
        let modules: Vec<_> = modules.split(',').map(module_pattern).collect();
        if name.trim().is_empty() || modules.iter().any(String::is_empty) {
            return Err("give a name and its modules, such as Audio=xaudio2*,fmod.dll");
        }
        let listed = CLASSES.iter().map(|&(class, _)| class);
        let mut known = listed.chain([KERNEL, DRIVER, NATIVE, MANAGED, UNKNOWN]);
        let name = known.find(|it| it.eq_ignore_ascii_case(name.trim())).unwrap_or(name.trim());
        Ok(Self { name: name.into(), modules })
    }
}

fn module_pattern(text: &str) -> String {
    module_name(text.trim()).to_lowercase()
}

/// How good a frame's claim to the memory is. The innermost caller wins; in a stack with no caller,
/// the outermost frame of the highest rank. Root first:
///
/// ```text
/// app clr ntdll ntoskrnl       clr
/// ntdll kernel32 ntoskrnl      ntdll
/// BROKEN ntdll ntoskrnl        Unknown
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ClaimRank {
    NoFrame,
    Kernel,
    Driver,
    Os,
    /// The stack is cut short, so the caller may be in the missing part.
    Broken,
    Caller,
}

/// The owner that a frame stands for.
#[derive(Clone, Copy)]
struct Claim {
    rank: ClaimRank,
    owner: TextId,
}

/// Names the owners of stacks.
pub(crate) struct Owners<'a> {
    by: Grouping,
    user_classes: &'a [UserClass],
    claims: HashMap<(ModuleId, FrameKind), Claim>,
    stacks: StackMemo<Claim>,
}

impl<'a> Owners<'a> {
    pub(crate) fn new(by: Grouping, user_classes: &'a [UserClass], tables: &mut Tables) -> Self {
        let stacks =
            StackMemo::new(Claim { rank: ClaimRank::NoFrame, owner: tables.texts.intern(UNKNOWN) });
        Self { by, user_classes, claims: HashMap::new(), stacks }
    }

    /// The class or module that owns what `stack` allocates; none when grouping by process.
    #[inline]
    pub(crate) fn of(&mut self, tables: &mut Tables, stack: StackId) -> TextId {
        if self.by == Grouping::Process {
            return TextId::NONE;
        }
        let Self { by, user_classes, claims, stacks } = self;
        let Tables { texts, modules, frames, stacks: all_stacks, .. } = tables;
        let best = stacks.get(all_stacks, stack, |outer, frame| {
            let Frame { module, kind, .. } = frames[frame];
            let claim = *claims.entry((module, kind)).or_insert_with(|| {
                let module = texts[modules[module].name].to_lowercase();
                let class = class_of(&module, kind, user_classes);
                let name =
                    if *by == Grouping::Module && !module.is_empty() { &module } else { class };
                Claim { rank: rank(class, kind), owner: texts.intern(name) }
            });
            if claim.rank > outer.rank || claim.rank == ClaimRank::Caller { claim } else { outer }
        });
        best.owner
    }
}

fn class_of<'a>(module: &str, kind: FrameKind, user_classes: &'a [UserClass]) -> &'a str {
    let fits = |pattern: &str| !module.is_empty() && fits_pattern(module, pattern);
    if let Some(class) = user_classes.iter().find(|class| class.modules.iter().any(|it| fits(it))) {
        return &class.name;
    }
    if is_kernel_module(module) {
        return KERNEL;
    }
    if let Some((class, _)) = CLASSES.iter().find(|(_, modules)| modules.split(' ').any(fits)) {
        return class;
    }
    match kind {
        FrameKind::Managed => MANAGED,
        FrameKind::Kernel if module.is_empty() => KERNEL,
        FrameKind::Kernel => DRIVER,
        _ if module.is_empty() => UNKNOWN,
        _ if module.ends_with(".ni") => MANAGED,
        _ => NATIVE,
    }
}

fn rank(class: &str, kind: FrameKind) -> ClaimRank {
    match (class, kind) {
        (_, FrameKind::Marker) => ClaimRank::Broken,
        (KERNEL, _) => ClaimRank::Kernel,
        (_, FrameKind::Kernel) | (DRIVER, _) => ClaimRank::Driver,
        (OS, _) => ClaimRank::Os,
        _ => ClaimRank::Caller,
    }
}

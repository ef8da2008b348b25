//! Finds the site of a stack: the code that asked for a wait or an allocation.
//!
//! That is the innermost frame of the owner that says most. So it is the program's if there is
//! one, and only modules are needed to find it:
//!
//! ```text
//! ntdll!?;app!?;kernelbase!?;ntdll!?;ntoskrnl!?    app!?
//! ntoskrnl!?;ntfs!?;ntoskrnl!?                     ntfs!?
//! ```

use stackpipe_model::{Frame, FrameId, FrameKind, Profile, StackId, Stacks, Tables, module_name};
use stackpipe_windows::CodeOwner;

use crate::rewrite::descend;

/// The site among the frames so far.
#[derive(Clone, Copy, Default)]
struct Site {
    frame: FrameId,
    /// None until there is a frame of code.
    owner: Option<CodeOwner>,
    /// The frames that follow are another thread's.
    is_final: bool,
}

/// Replaces each stack with its site.
pub(super) fn keep_sites(profile: &mut Profile) {
    let tables = &profile.tables;
    let mut owners = vec![None; tables.frames.values().len()];
    for id in profile.used_frames() {
        owners[id.index()] = owner(tables, &tables.frames[id]);
    }
    let sites = descend(profile, |site: Site, _, frame| {
        let name = || &tables.texts[tables.frames[frame].function];
        match owners[frame.index()] {
            _ if site.is_final => site,
            None if name().starts_with(Tables::WOKEN_BY) => Site { is_final: true, ..site },
            None if name() == Tables::BROKEN && site.owner.is_none() => Site { frame, ..site },
            Some(owner) if Some(owner) >= site.owner => Site { frame, owner: Some(owner), ..site },
            _ => site,
        }
    });
    let mut stacks = Stacks::default();
    for sample in &mut profile.rows.samples {
        sample.stack = match sites[sample.stack.index()].frame {
            FrameId::NONE => StackId::NONE,
            frame => stacks.push(StackId::NONE, frame),
        };
    }
    profile.tables.stacks = stacks;
}

/// None for a frame that is no code.
fn owner(tables: &Tables, frame: &Frame) -> Option<CodeOwner> {
    let name = &tables.texts[frame.function];
    let is_added = name == Tables::BROKEN
        || name.starts_with(Tables::WOKEN_BY)
        || Tables::STATES.contains(&name);
    if frame.kind == FrameKind::Marker || is_added {
        return None;
    }
    let (module, function) = match name.split_once('!') {
        Some((module, function)) if frame.verbatim => (module_name(module), function),
        _ => (&tables.texts[tables.modules[frame.module].name], name),
    };
    let known = |name| if name == "?" { "" } else { name };
    Some(CodeOwner::of(known(module), known(function), frame.kind == FrameKind::Kernel))
}

//! The last step before output: frames get their final names, and stacks their roots.

mod frames;
mod roots;
mod stacks;

use stackpipe_model::{
    Frame, FrameKind, Grain, Importer, Locations, NameStyle, Profile, Result, Sample, Setting,
    Tables, file_name,
};

use frames::show_frames;
pub use roots::Root;
use roots::root_stacks;
use stacks::show_stacks;

/// How a profile is to be shown.
#[derive(Clone, Debug, Default)]
pub struct Presentation {
    /// What names show.
    pub style: NameStyle,
    /// Leave out inlined frames.
    pub no_inlines: bool,
    /// What frames keep besides their names.
    pub locations: Locations,
    /// The roots to add, outermost first. They are [`FrameKind::Marker`] frames.
    pub roots: Vec<Root>,
}

impl Presentation {
    /// The path of the module or source file of `frame`. A folder can hold a user's name, so one
    /// from a trace or a PDB is shown only on request. What a profile brought stays as it is.
    fn shown_path<'a>(&self, frame: &Frame, path: &'a str) -> &'a str {
        if self.style.module_paths || frame.verbatim { path } else { file_name(path) }
    }
}

/// A profile for writers and reports: every frame is verbatim, so its `function` is its whole name;
/// symbols are applied; a run of equal unnamed frames is one frame; equal rows are merged at
/// `grain`.
pub fn present(mut profile: Profile, how: &Presentation, grain: Grain) -> Result<Profile> {
    for root in &how.roots {
        root.check(&profile, Setting::GroupBy)?;
    }
    if is_presented(&profile, how) {
        profile.rows.add_up(grain)?;
        return Ok(profile);
    }
    let from = &profile.tables;
    let mut tables = Tables::default();
    let mut importer = Importer::default();
    let shown = show_frames(&profile, how, &mut importer, &mut tables);
    let roots = root_stacks(&profile, &how.roots, &mut tables);
    let stacks = show_stacks(&profile, &shown, roots, &mut tables.stacks)?;

    for (sample, stack) in profile.rows.samples.iter_mut().zip(stacks) {
        *sample = Sample { stack, ..importer.origin(from, &mut tables, sample) };
    }
    profile.tables = tables;
    profile.rows.add_up(grain)?;
    Ok(profile)
}

/// Whether the tables hold only bare names, all in use, each stack once, and no row gets a root. Most text formats
/// give such profiles, which then need not be copied.
fn is_presented(profile: &Profile, how: &Presentation) -> bool {
    let tables = &profile.tables;
    let samples = &profile.rows.samples;
    let is_bare = |frame: &Frame| *frame == Frame::named(FrameKind::Unknown, frame.function);
    let has_root = |sample| how.roots.iter().any(|root| root.name(tables, sample).is_some());
    tables.frames.iter().all(|(_, frame)| is_bare(frame))
        && !tables.stacks.has_copies()
        && !samples.iter().any(has_root)
        && !tables.stacks.reached_from(samples.iter().map(|sample| sample.stack)).contains(&false)
        && profile.used_frames().len() == tables.frames.iter().count()
}

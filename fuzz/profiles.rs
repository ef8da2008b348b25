//! What the tools do with samples.

use std::io::sink;

use fastrand::Rng;
use stackpipe_stacks::diff::{Comparison, Gate, Options, Sides};
use stackpipe_stacks::present::{Presentation, Root, present};
use stackpipe_stacks::top::{Query, rank, tree};
use stackpipe_stacks::transform::{By, Transforms};
use stackpipe_formats::{FORMATS, WriteOptions};
use stackpipe_model::{Grain, NameStyle, Profile, Result, Samples};
use stackpipe_stacks::diff::report::Diff;
use stackpipe_stacks::top::report::Top;
use stackpipe_stream::StreamWriter;

use crate::pick;

pub fn run(samples: Samples, rng: &mut Rng) -> Result<()> {
    let style = NameStyle { module_paths: rng.bool(), addresses: rng.bool(), lines: rng.bool() };
    let roots = pick(rng, &[vec![], vec![Root::Process], vec![Root::Pid, Root::Thread]]);
    let how = Presentation { style, roots, ..Presentation::default() };
    match rng.u8(..8) {
        0 => {
            let mut stream = StreamWriter::new(sink());
            let written = stream.samples(samples)?;
            stream.end_segment(written)
        }
        1 => top(samples, &how, rng),
        2 => diff(samples, how, rng),
        _ => fold(samples, how, rng),
    }
}

fn transforms(rng: &mut Rng) -> Transforms {
    let mut seldom = || rng.u8(..6) == 0;
    Transforms {
        by: if seldom() { By::Module } else { By::Function },
        merge_recursion: seldom(),
        fold_below: "10%".parse().ok().filter(|_| seldom()),
        invert: seldom(),
        ..Transforms::default()
    }
}

/// The profile at `grain` after some transforms, and one of its columns.
fn transformed(
    samples: Samples,
    how: &Presentation,
    grain: Grain,
    rng: &mut Rng,
) -> Result<(Profile, usize)> {
    let (transforms, grain) = (transforms(rng), Root::refine(&how.roots, grain));
    let mut profile = samples.into_profile(transforms.refine(grain))?;
    let column = rng.usize(..profile.schema.columns.len());
    transforms.apply(&mut profile, how, column, grain)?;
    Ok((profile, column))
}

fn fold(samples: Samples, how: Presentation, rng: &mut Rng) -> Result<()> {
    let writers: Vec<_> = FORMATS.iter().filter_map(|format| format.writer).collect();
    let writer = pick(rng, &writers);
    let timeline = writer.timeline && rng.bool();
    let grain = if timeline { Grain::EXACT } else { writer.grain };
    let (profile, column) = transformed(samples, &how, grain, rng)?;
    let options =
        WriteOptions { column, timeline, root_frames: how.roots.len(), ..WriteOptions::default() };
    let mut profile =
        present(profile, &Presentation { locations: writer.locations, ..how }, grain)?;
    (writer.write)(&mut profile, &options, &mut sink())
}

fn top(samples: Samples, how: &Presentation, rng: &mut Rng) -> Result<()> {
    let ((mut profile, column), is_tree) =
        (transformed(samples, how, Grain::COARSE, rng)?, rng.bool());
    let ranking = if is_tree {
        profile = present(profile, how, Grain::COARSE)?;
        tree(&profile, column, Some(30))?
    } else {
        rank(&mut profile, how, &Query { column, ..Query::default() })?
    };
    let column = &profile.schema.columns[column];
    let report = Top { ranking: &ranking, title: "", column, by: "function", every: None, is_tree };
    report.write_text(&mut sink(), Some(80))?;
    report.write_json(&mut sink())
}

/// Compares the profile with a transformed copy.
fn diff(samples: Samples, presentation: Presentation, rng: &mut Rng) -> Result<()> {
    let options = Options { normalize: rng.bool(), presentation, ..Options::default() };
    let before = samples.into_profile(options.grain())?;
    let (after, _) =
        transformed(before.clone().into(), &options.presentation, options.grain(), rng)?;
    let runs = Sides { before: vec![before; rng.usize(1..3)], after: vec![after] };
    let mut comparison = Comparison::new(runs, &options, |_, _| None)?;
    let share = "5%".parse().expect("a share");
    let verdict = comparison.judge(Gate { budget: share, min_share: share }).ok();
    let changes = comparison.changes(true)?;
    let report = Diff { changes: &changes, verdict: verdict.as_ref(), by: "function", limit: None };
    report.write_text(&mut sink(), Some(80))?;
    let mut stacks = comparison.into_stacks()?;
    match rng.u8(..3) {
        0 => stackpipe_formats::write_svg_diff(&mut stacks, None, &mut sink()),
        1 => stackpipe_formats::write_folded_diff(&mut stacks, &mut sink()),
        _ => stackpipe_formats::write_pprof_diff(&mut stacks, &mut sink()),
    }
}

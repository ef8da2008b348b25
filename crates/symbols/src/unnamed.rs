//! Says how much of a profile is left without names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use stackpipe_model::{FrameId, FrameKind, Profile, Sample, Tables, units};

const MODULES_SHOWN: usize = 3;

/// The share of the weight in `column` whose leaf has no name though symbols could give it one,
/// and the heaviest such modules. None if the share rounds to nothing.
pub fn describe_unnamed(profile: &Profile, column: usize) -> Option<String> {
    let tables = &profile.tables;
    let has_modules = tables.modules.iter().next().is_some();
    if !has_modules {
        return None;
    }
    // Such a leaf says what the thread was doing, and nothing of where.
    let is_state = |id: FrameId| {
        let frame = &tables.frames[id];
        frame.kind == FrameKind::Marker && Tables::STATES.contains(&&tables.texts[frame.function])
    };
    // On all cores, because each row waits for memory twice.
    let unnamed_module = |sample: &Sample| {
        let id = tables.stacks.leaf_first(sample.stack).find(|&id| !is_state(id))?;
        let frame = &tables.frames[id];
        let could_have_name = frame.is_unnamed() && frame.address.is_some();
        (could_have_name && !tables.symbols.contains_key(&id)).then_some(frame.module)
    };
    let modules: Vec<_> = profile.rows.samples.par_iter().map(unnamed_module).collect();
    let mut weights = vec![0u128; tables.modules.values().len()];
    let mut total = 0u128;
    for ((_, values), module) in profile.rows.iter().zip(modules) {
        let weight = u128::from(values.get(column)?.unsigned_abs());
        total += weight;
        weights[module.unwrap_or_default().index()] += weight;
    }
    let mut by_name = BTreeMap::<&str, u128>::new();
    for (id, module) in tables.modules.iter().filter(|(id, _)| weights[id.index()] > 0) {
        *by_name.entry(&tables.texts[module.name]).or_default() += weights[id.index()];
    }
    let unnamed: u128 = by_name.values().sum();
    if unnamed * 2000 <= total {
        return None;
    }
    let share = |weight: u128| units::percent(weight as f64, total as f64);
    let mut heaviest = Vec::from_iter(by_name);
    heaviest.sort_by_key(|&(_, weight)| Reverse(weight));
    let shown = heaviest.iter().take(MODULES_SHOWN);
    let mut shown: Vec<_> =
        shown.map(|&(name, weight)| format!("{name} {}", share(weight))).collect();
    if heaviest.len() > MODULES_SHOWN {
        shown.push(format!("{} more", heaviest.len() - MODULES_SHOWN));
    }
    Some(format!(
        "{} of the weight is in functions with no name ({})",
        share(unnamed),
        shown.join(", ")
    ))
}

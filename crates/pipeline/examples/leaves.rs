//! Prints the ten leaves with the most CPU samples, with the pipeline alone.

use std::collections::BTreeMap;

use stackpipe_pipeline::analysis::present::{Presentation, present};
use stackpipe_pipeline::analysis::views::ViewOptions;
use stackpipe_pipeline::model::{Grain, Result};
use stackpipe_pipeline::{Input, Pipeline};

fn main() -> Result<()> {
    let inputs: Vec<_> = std::env::args_os().skip(1).map(Input::new).collect();
    let profile = Pipeline::default().profile(&inputs, &ViewOptions::default(), Grain::COARSE)?;
    let profile = present(profile, &Presentation::default(), Grain::COARSE)?;

    let tables = &profile.tables;
    let mut weights = BTreeMap::new();
    for (sample, values) in profile.rows.iter() {
        let leaf = tables.frames[tables.stacks.frame(sample.stack)];
        *weights.entry(&tables.texts[leaf.function]).or_insert(0) +=
            values[profile.schema.default_column];
    }
    let mut hottest = Vec::from_iter(weights);
    hottest.sort_by_key(|&(_, weight)| -weight);
    for (name, weight) in hottest.iter().take(10) {
        println!("{weight:8} {name}");
    }
    Ok(())
}

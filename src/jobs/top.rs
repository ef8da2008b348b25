//! The job of `stack-top`.

use stackpipe_model::{Grain, Profile, Result, Schema, TimeGrain, Window};
use stackpipe_pipeline::Pipeline;
use stackpipe_stacks::present::Root;
use stackpipe_stacks::top::report::{Slicing, TopShape};
use stackpipe_stacks::top::{self, Focus, Ranking, report};
use stackpipe_stacks::transform::{By, Transforms};
use stackpipe_views::ViewRanking;

use crate::{Format, Job, Outcome, Presented, Query, Target};

/// Ranks functions, modules, processes or labels by their self and total weight.
#[derive(Clone, Debug, Default)]
pub struct Top {
    /// Which frames are ranked.
    pub focus: Focus,
    /// Give the call tree in place of a ranking.
    pub tree: bool,
    /// Rank each slice of this many nanoseconds on its own.
    pub every: Option<i64>,
    /// Order by total weight or by self weight; none for what suits the focus.
    pub by_total: Option<bool>,
    /// The most rows in a slice; 0 for all, and none for what suits the format.
    pub rows: Option<usize>,
}

/// A ranking, and what it ranks.
#[derive(Debug)]
pub struct Ranked {
    /// The rows.
    pub ranking: Ranking,
    /// The profile that they come from, with its ledger.
    pub profile: Profile,
    /// The index of the weight.
    pub column: usize,
    /// What a row stands for: the keys of the query, or else those of the view.
    pub keys: Vec<By>,
}

impl Top {
    /// The ranking that answers `query`.
    pub fn rank(&self, query: &Query) -> Result<Ranked> {
        let limit = self.rows.filter(|&rows| rows > 0);
        self.rank_rows(query, limit, false)
    }

    /// People get a folded tree, and no rows without self weight unless they ask for all.
    fn rank_rows(
        &self,
        query: &Query,
        limit: Option<usize>,
        is_for_people: bool,
    ) -> Result<Ranked> {
        let mut keys = query.transforms.by.clone();
        if keys.is_empty() {
            keys.push(By::Function);
        }
        if self.tree {
            let how = query.presentation(&[Root::Process]);
            let Presented { profile, column } = query.presented(&how, Grain::COARSE)?;
            let tree = if is_for_people { top::folded_tree } else { top::tree };
            return Ok(Ranked { ranking: tree(&profile, column, limit)?, profile, column, keys });
        }
        let how = query.presentation(&[]);
        let time = self.every.map_or(TimeGrain::Merged, TimeGrain::Slices);
        let mut grain = Grain { time, longest: self.every.is_none(), ..Grain::COARSE };
        let follows_view = self.follows_view(query);
        let to_read = query.transforms.refine(grain);
        let add_up = if follows_view { Pipeline::add_up_for_ranking } else { Pipeline::add_up };
        let profile = add_up(&query.read, &query.inputs, &query.view(), to_read)?;
        if follows_view {
            keys = top::keys_with_values(ViewRanking::of(&profile.schema).keys, &profile);
        }
        let keys_are_columns = keys.len() > 1;
        if keys_are_columns {
            grain = keys.iter().fold(grain, |grain, key| key.refine(grain));
        }
        let transforms =
            Transforms { by: keys.clone(), keys_are_columns, ..query.transforms.clone() };
        let Presented { mut profile, column } =
            query.name_and_transform(profile, &transforms, &how, grain)?;
        let by_total = self.is_by_total();
        let wanted = top::RankingOptions {
            column,
            focus: self.focus.clone(),
            by_total,
            limit,
            keys: keys.clone(),
            needs_self_weight: is_for_people && limit.is_some() && !by_total,
        };
        Ok(Ranked { ranking: top::rank(&mut profile, &how, &wanted)?, profile, column, keys })
    }

    /// Whether the view chooses the keys. Whoever reshapes stacks or asks for totals means frames.
    fn follows_view(&self, query: &Query) -> bool {
        query.transforms.by.is_empty()
            && !query.transforms.changes_stacks()
            && matches!(self.focus, Focus::All)
            && !self.is_by_total()
    }

    fn is_by_total(&self) -> bool {
        self.by_total.unwrap_or(!matches!(self.focus, Focus::All))
    }

    fn shape(&self, keys: &[By]) -> TopShape {
        match keys {
            _ if self.tree => TopShape::Tree,
            _ if self.is_by_total() => TopShape::Frames,
            [By::Function | By::Line | By::Module] => TopShape::Frames,
            _ => TopShape::Parts,
        }
    }

    fn rows_for_people(&self) -> usize {
        match self.every {
            Some(_) => 5,
            None if self.tree => 100,
            None => 30,
        }
    }
}

impl Job for Top {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::MARKDOWN, Format::CSV, Format::JSON]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        let limit = target.row_limit(self.rows, self.rows_for_people());
        let Ranked { ranking, profile, column, keys } =
            self.rank_rows(query, limit, target.format.is_document())?;
        let schema = &profile.schema;
        let key_names = match (&self.focus, keys.len()) {
            (Focus::Callers(_), 1) => vec!["caller"],
            (Focus::Callees(_), 1) => vec!["callee"],
            _ => keys.iter().map(By::name).collect(),
        };
        let report = report::Top {
            ranking: &ranking,
            schema,
            column,
            keys: &key_names,
            shape: self.shape(&keys),
            by_total: self.is_by_total(),
            has_longest: ViewRanking::of(schema).has_longest && self.every.is_none() && !self.tree,
            slicing: self.every.map(|every| Slicing { every, window: covered_time(schema) }),
        };
        match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&profile.ledger, |document| report.write(document))
            }
            Format::CSV => report.write_csv(target.out),
            Format::JSON => report.write_json(target.out, &profile.ledger),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::of(profile))
    }
}

/// The time that was recorded and selected, as far as it is known.
fn covered_time(schema: &Schema) -> Window {
    let recorded_end = if schema.duration_ns > 0 { schema.duration_ns } else { i64::MAX };
    Window {
        start: schema.origin.start.unwrap_or(i64::MIN),
        end: schema.origin.end.map_or(recorded_end, |end| end.min(recorded_end)),
    }
}

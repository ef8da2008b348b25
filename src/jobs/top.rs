//! The job of `stack-top`.

use stackpipe_model::{Grain, Profile, Result, TimeGrain};
use stackpipe_stacks::present::Root;
use stackpipe_stacks::top::{self, Focus, Ranking, report};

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
}

impl Top {
    /// The ranking that answers `query`.
    pub fn rank(&self, query: &Query) -> Result<Ranked> {
        let limit = self.rows.filter(|&rows| rows > 0);
        if self.tree {
            let how = query.presentation(&[Root::Process]);
            let Presented { profile, column } = query.presented(&how, Grain::COARSE)?;
            return Ok(Ranked { ranking: top::tree(&profile, column, limit)?, profile, column });
        }
        let how = query.presentation(&[]);
        let time = self.every.map_or(TimeGrain::Merged, TimeGrain::Slices);
        let Presented { mut profile, column } =
            query.transformed(&how, Grain { time, ..Grain::COARSE })?;
        let by_total = self.by_total.unwrap_or(!matches!(self.focus, Focus::All));
        let wanted = top::RankingOptions { column, focus: self.focus.clone(), by_total, limit };
        Ok(Ranked { ranking: top::rank(&mut profile, &how, &wanted)?, profile, column })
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
        let rows = target.row_limit(self.rows, self.rows_for_people());
        let Ranked { ranking, profile, column } = Self { rows, ..self.clone() }.rank(query)?;
        let report = report::Top {
            ranking: &ranking,
            title: &profile.schema.title,
            column: &profile.schema.columns[column],
            by: match self.focus {
                Focus::All => query.transforms.by.name(),
                Focus::Callers(_) => "caller",
                Focus::Callees(_) => "callee",
            },
            every: self.every,
            is_tree: self.tree,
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

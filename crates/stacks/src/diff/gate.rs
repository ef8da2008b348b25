//! Decides whether anything grew by more than a budget: yes, no, or the runs cannot tell.
//!
//! Whether growth matters is known from the means alone, so neither the number of runs nor their
//! spread can make it a pass. They decide between a regression and "cannot tell".

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{FrameId, FrameKind, NoteKind, Result, Setting, TextId};

use super::Comparison;
use super::costs::Tested;
use super::noise::{CostKind, Noise, Standard, mean};
use super::sides::Sides;
use crate::percent::Percent;
use crate::rewrite::descend;

/// In a short recording, chance moves a few percent of the samples between functions. Sampling that
/// is known therefore excuses growth past the budget, up to this many times [`Gate::min_share`].
const MOST_EXCUSED_BY_SAMPLING: f64 = 5.0;

/// What counts as a regression.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// How much a cost may grow, as a share of what it was.
    pub budget: Percent,
    /// A function's cost is tested if it is above this share of the total, on either side. It
    /// matters, whatever the spread of the runs, if it is over budget by this share of the total.
    pub min_share: Percent,
}

/// The three verdicts, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// Nothing that matters grew past the budget.
    Pass,
    /// Something that matters did, but noise could explain it.
    CannotTell,
    /// Something grew past the budget, beyond noise.
    Regression,
}

/// The outcome of a [`Gate`]. Its lists hold the whole run first, then self, then total weights, and
/// no caller whose growth its listed callees explain.
#[derive(Clone, Debug)]
pub struct Verdict {
    /// What was asked.
    pub gate: Gate,
    /// How noise was estimated.
    pub noise: Noise,
    /// The number of costs tested.
    pub tested: usize,
    /// How many of them are over budget, but by no more than noise.
    pub within_noise: usize,
    /// The costs over budget beyond noise.
    pub regressions: Vec<Growth>,
    /// The costs over budget within noise that are too large to pass.
    pub undecided: Vec<Growth>,
}

impl Verdict {
    /// The worst that was found.
    pub fn decision(&self) -> Decision {
        if !self.regressions.is_empty() {
            Decision::Regression
        } else if !self.undecided.is_empty() {
            Decision::CannotTell
        } else {
            Decision::Pass
        }
    }
}

/// A cost that grew by more than the budget.
#[derive(Clone, Debug)]
pub struct Growth {
    /// The function; empty for the whole run.
    pub name: String,
    /// Which of its costs.
    pub measure: CostKind,
    /// Its mean, in the column of the [`Changes`](super::Changes).
    pub cost: Sides<i64>,
    /// The most that budget and noise together allow it to be.
    pub allowed: i64,
    /// The smallest growth of it that runs this noisy can show, as a share of what it was. None for
    /// a new function, and if they can show none.
    pub smallest_shown: Option<f64>,
}

/// A cost that does not pass.
struct GateFinding {
    name: TextId,
    measure: CostKind,
    decision: Decision,
    cost: Sides<f64>,
    allowed: f64,
    lowest_regression: Option<f64>,
    /// The level that it had to exceed for its decision.
    exceeded: f64,
}

impl GateFinding {
    fn smallest_shown(&self) -> Option<f64> {
        let before = self.cost.before;
        if before == 0.0 {
            return None;
        }
        Some((self.lowest_regression? - before) / before.abs())
    }
}

impl Comparison {
    /// Tests the total, and the self and total weight of each function that is large enough.
    pub fn judge(&mut self, gate: Gate) -> Result<Verdict> {
        // A recording that failed must not pass for a fast one.
        if let Some(why) = self.empty_run() {
            return Err(self.refuse(&why, "so the gate has nothing to judge"));
        }
        let costs = self.costs(gate.min_share)?;
        let all: Vec<_> = costs.iter().map(|cost| &cost.series).collect();
        let is_sampled = self.counts().is_some_and(|counts| counts.is_known);
        let standard = Standard::new(&all, self.runs, gate.budget, is_sampled);
        let min_weight = gate.min_share.of(self.mean_totals().before.abs());

        let mut findings = Vec::new();
        let mut within_noise = 0;
        for Tested { name, series } in &costs {
            let cost = series.means();
            let levels = standard.levels(series);
            let measure = series.measure;
            if cost.after > levels.budget && cost.after <= levels.allowed {
                within_noise += 1;
            }
            let too_small_to_matter =
                levels.sampling_margin.min(MOST_EXCUSED_BY_SAMPLING * min_weight).max(min_weight);
            let passes_up_to = match measure {
                CostKind::Run => levels.budget,
                _ => levels.allowed_to_one_run.min(levels.budget + too_small_to_matter),
            };
            let decision = if cost.after > levels.allowed {
                Decision::Regression
            } else if cost.after > passes_up_to {
                Decision::CannotTell
            } else {
                continue;
            };
            let exceeded =
                if decision == Decision::Regression { levels.allowed } else { passes_up_to };
            findings.push(GateFinding {
                name: *name,
                measure,
                decision,
                cost,
                allowed: levels.allowed,
                lowest_regression: standard.lowest_regression(series),
                exceeded,
            });
        }

        let verdict = Verdict {
            gate,
            noise: standard.noise(),
            tested: costs.len(),
            within_noise,
            regressions: self.list(&findings, Decision::Regression),
            undecided: self.list(&findings, Decision::CannotTell),
        };
        if verdict.noise == Noise::Unknown && verdict.decision() != Decision::Pass {
            let text = "one run a side of these weights does not show their noise";
            let note = NoteKind::Assumed
                .note(text)
                .advise(Setting::Before.advice().so("with several runs"))
                .advise(Setting::After.advice().so("with several"));
            self.profile.ledger.warn(note);
        }
        Ok(verdict)
    }

    /// Whether each finding is a total that would not be one, had only the findings below it not
    /// grown. Each sample counts for the deepest finding on its stack.
    fn explained_by_callees(&self, findings: &[&GateFinding]) -> Vec<bool> {
        if findings.iter().all(|finding| finding.measure != CostKind::Total) {
            return vec![false; findings.len()];
        }
        let tables = &self.profile.tables;
        let positions: HashMap<_, _> =
            findings.iter().enumerate().map(|(at, it)| ((it.name, it.measure), at)).collect();
        let position = |frame: FrameId, measure| {
            let frame = &tables.frames[frame];
            // A leaf such as `BLOCKED TIME` says what grew, but not where.
            let is_kind_of_weight = frame.kind == FrameKind::Marker && measure == CostKind::Own;
            positions.get(&(frame.function, measure)).copied().filter(|_| !is_kind_of_weight)
        };
        let deepest_total = descend(&self.profile, |of_caller: Option<usize>, _, frame| {
            position(frame, CostKind::Total).or(of_caller)
        });
        let mut weights = vec![vec![0.0; self.totals.len()]; findings.len()];
        for (sample, values) in self.profile.rows.iter() {
            let own = position(tables.stacks.frame(sample.stack), CostKind::Own);
            if let Some(at) = own.or(deepest_total[sample.stack.index()]) {
                weights[at][sample.time as usize] += values[self.column] as f64;
            }
        }
        let is_explained = |(finding, weights): (&&GateFinding, Vec<f64>)| {
            let rest = self.scaled(weights.into_iter(), 1).map(|weights| mean(&weights));
            let growth = finding.cost.after - finding.cost.before;
            let needed = (finding.exceeded - finding.cost.before).min(growth / 2.0);
            finding.measure == CostKind::Total && rest.after - rest.before <= needed
        };
        findings.iter().zip(weights).map(is_explained).collect()
    }

    /// The deepest findings with this `decision`. A milder finding explains no worse one.
    fn list(&self, findings: &[GateFinding], decision: Decision) -> Vec<Growth> {
        let findings: Vec<_> = findings.iter().filter(|it| it.decision >= decision).collect();
        let is_explained = self.explained_by_callees(&findings);
        let mut listed: Vec<_> = findings.into_iter().zip(is_explained).collect();
        // Functions that call each other can all explain each other.
        if listed.iter().any(|(_, is_explained)| !is_explained) {
            listed.retain(|(_, is_explained)| !is_explained);
        }
        listed.retain(|(finding, _)| finding.decision == decision);
        let factor = self.mean_factor();
        let stored = |weight: f64| (weight * factor).round() as i64;
        let growth = |(finding, _): (&GateFinding, _)| Growth {
            name: if finding.measure == CostKind::Run { "" } else { self.name(finding.name) }
                .into(),
            measure: finding.measure,
            cost: finding.cost.map(stored),
            allowed: stored(finding.allowed),
            smallest_shown: finding.smallest_shown(),
        };
        let mut list: Vec<_> = listed.into_iter().map(growth).collect();
        list.sort_by_cached_key(|it| (it.measure, Reverse(it.cost.change()), it.name.clone()));
        list
    }
}

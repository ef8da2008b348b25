//! The tables of `stack-diff`, and the verdict of its gate.

use std::io::Write;

use stackpipe_model::{Ledger, Result, TimeScale, units};
use stackpipe_report::table::{Cell, JsonCell, Table, capitalized, unit_suffix, write_json};
use stackpipe_report::{Document, Layout};

use crate::diff::{Changes, CostKind, Decision, FunctionChange, Growth, Noise, Sides, Verdict};
use serde::Serialize;

/// What changed, and what the gate made of it.
pub struct Diff<'a> {
    /// The rows.
    pub changes: &'a Changes,
    /// The gate's verdict, if there was a gate.
    pub verdict: Option<&'a Verdict>,
    /// What a row stands for, such as `function`.
    pub by: &'a str,
    /// The most rows to write.
    pub limit: Option<usize>,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    value: &'a str,
    unit: &'a str,
    by: &'a str,
    normalized: bool,
    runs_before: usize,
    runs_after: usize,
    total_before: JsonCell<'a>,
    total_after: JsonCell<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<GateDocument>,
    rows: Table,
    rows_left_out: usize,
}

#[derive(Serialize)]
struct GateDocument {
    verdict: &'static str,
    passed: bool,
    noise: &'static str,
    tested: usize,
    within_noise: usize,
    smallest_growth_shown: Option<f64>,
    regressions: Table,
    undecided: Table,
}

impl Diff<'_> {
    /// The totals and the rows that changed. Markdown has the verdict on top, since it is read
    /// away from the run's messages.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        if document.layout() == Layout::Markdown
            && let [summary, causes @ ..] = &self.verdict_lines()[..]
        {
            document.heading(&capitalized(summary))?;
            for cause in causes {
                document.item(cause)?;
            }
        }
        document.heading(&self.heading())?;
        document.gap()?;
        let changed =
            self.changes.rows.iter().filter(|it| (it.own.change(), it.total.change()) != (0, 0));
        let (rows, left_out) = self.limited(changed.collect());
        if rows.is_empty() {
            return document.line("Nothing changed.");
        }
        let name = capitalized(self.by);
        let headings = ["Self before", "Self after", "Change", "Growth", "Total change", &name];
        let mut table = Table::new(headings.map(|heading| ("", heading)));
        let scale =
            |weight: fn(&FunctionChange) -> i64| TimeScale::of(rows.iter().map(|it| weight(it)));
        let before = scale(|it| it.own.before);
        let after = scale(|it| it.own.after);
        let own_change = scale(|it| it.own.change());
        let total_change = scale(|it| it.total.change());
        for FunctionChange { name, own, total } in rows {
            let numbers = [
                self.weight(own.before, before),
                self.weight(own.after, after),
                self.change(*own, own_change),
                growth(*own),
                self.change(*total, total_change),
            ];
            table.push(numbers.map(Cell::Spelled).into_iter().chain([Cell::text(name)]));
        }
        document.table(&table)?;
        document.left_out(left_out)
    }

    fn heading(&self) -> String {
        let Changes { column, runs, total, normalized, .. } = self.changes;
        let heading = match normalized {
            true => format!("Shares of {}; changes are in percentage points", column.name),
            false => {
                let before = units::weight(total.before, column);
                let after = units::amount(total.after, column);
                format!("From {before} to {after}: {}", growth(*total))
            }
        };
        match (runs.before, runs.after) {
            (1, 1) => heading,
            (before, after) => format!("{heading} (means; runs before: {before}, after: {after})"),
        }
    }

    /// `times` is the scale of its column, if it is a time.
    fn weight(&self, weight: i64, times: TimeScale) -> String {
        if self.changes.normalized {
            return units::percent(weight as f64, self.changes.total.after as f64);
        }
        match Cell::weight(weight, &self.changes.column) {
            Cell::Nanoseconds(time) => times.spell(time),
            _ => units::weight(weight, &self.changes.column),
        }
    }

    fn change(&self, cost: Sides<i64>, times: TimeScale) -> String {
        let sign = if cost.change() > 0 { "+" } else { "" };
        format!("{sign}{}", self.weight(cost.change(), times).trim_end_matches('%'))
    }

    /// One line per function.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.data(unit_suffix(&self.changes.column)).0.write_csv(out)
    }

    /// One document, with the verdict.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let Changes { column, runs, total, normalized, .. } = self.changes;
        let (total, (rows, rows_left_out)) = (total.map(Cell::Weight), self.data(""));
        let document = JsonReport {
            value: &column.name,
            unit: &column.unit,
            by: self.by,
            normalized: *normalized,
            runs_before: runs.before,
            runs_after: runs.after,
            total_before: JsonCell(&total.before, column),
            total_after: JsonCell(&total.after, column),
            gate: self.verdict.map(|verdict| self.gate_document(verdict)),
            rows,
            rows_left_out,
        };
        write_json(out, &document, ledger)
    }

    fn data(&self, suffix: &str) -> (Table, usize) {
        let costs = ["self", "total"].into_iter().flat_map(|cost| {
            ["before", "after", "change"].map(|side| format!("{cost}_{side}{suffix}"))
        });
        let keys = ["name".to_owned()].into_iter().chain(costs);
        let mut table = Table::new(keys.map(|key| (key, ""))).weighing(&self.changes.column);
        let (rows, left_out) = self.limited(self.changes.rows.iter().collect());
        for FunctionChange { name, own, total } in rows {
            let costs = [own, total].into_iter().flat_map(|it| [it.before, it.after, it.change()]);
            table.push([Cell::text(name)].into_iter().chain(costs.map(Cell::Weight)));
        }
        (table, left_out)
    }

    fn limited<'c>(&self, mut rows: Vec<&'c FunctionChange>) -> (Vec<&'c FunctionChange>, usize) {
        let all = rows.len();
        rows.truncate(self.limit.unwrap_or(all));
        let left_out = all - rows.len();
        (rows, left_out)
    }

    fn gate_document(&self, verdict: &Verdict) -> GateDocument {
        GateDocument {
            verdict: match verdict.decision() {
                Decision::Pass => "pass",
                Decision::CannotTell => "cannot_tell",
                Decision::Regression => "regression",
            },
            passed: verdict.decision() == Decision::Pass,
            noise: match verdict.noise {
                Noise::Runs => "runs",
                Noise::Samples => "samples",
                Noise::Unknown => "unknown",
            },
            tested: verdict.tested,
            within_noise: verdict.within_noise,
            smallest_growth_shown: verdict.undecided.iter().find_map(|it| it.smallest_shown),
            regressions: self.growth_table(&verdict.regressions),
            undecided: self.growth_table(&verdict.undecided),
        }
    }

    fn growth_table(&self, list: &[Growth]) -> Table {
        let keys = ["name", "cost", "before", "after", "allowed", "smallest_growth_shown"];
        let mut table = Table::new(keys.map(|key| (key, ""))).weighing(&self.changes.column);
        for it in list {
            table.push([
                (it.measure != CostKind::Run).then(|| Cell::text(&it.name)).into(),
                Cell::text(measure_name(it.measure)),
                Cell::Weight(it.cost.before),
                Cell::Weight(it.cost.after),
                Cell::Weight(it.allowed),
                it.smallest_shown.map(Cell::Share).into(),
            ]);
        }
        table
    }

    /// The verdict for people: a line that sums it up, then one for each of its largest causes.
    pub fn verdict_lines(&self) -> Vec<String> {
        const LISTED: usize = 20;
        let Some(verdict) = self.verdict else { return Vec::new() };
        let mut lines = vec![summary(verdict)];
        let regressions = verdict.regressions.iter().map(|it| self.cause(it));
        // Once a function is known to have grown, what is in doubt would only distract.
        let has_culprit = verdict.regressions.iter().any(|it| it.measure != CostKind::Run);
        let in_doubt = if has_culprit { &[] } else { &verdict.undecided[..] };
        let undecided = in_doubt.iter().map(|it| match it.smallest_shown {
            Some(share) => format!(
                "{}; the smallest growth that these runs can show is {}",
                self.cause(it),
                units::percent(share, 1.0)
            ),
            None if it.cost.before == 0 => self.cause(it),
            None => format!(
                "{}; the smallest growth that these runs can show is more than {}, if there is one",
                self.cause(it),
                growth(Sides { after: it.allowed, ..it.cost }).trim_start_matches('+')
            ),
        });
        lines.extend(regressions.chain(undecided).take(LISTED));
        let causes = verdict.regressions.len() + in_doubt.len();
        if causes > LISTED {
            lines.push(format!("  and {} more; --to json lists all", causes - LISTED));
        }
        lines
    }

    fn cause(&self, Growth { name, measure, cost, allowed, .. }: &Growth) -> String {
        let what = match measure {
            CostKind::Run => "the whole run".into(),
            _ => format!("{name} ({})", measure_name(*measure)),
        };
        let [before, after, allowed] = [cost.before, cost.after, *allowed]
            .map(|it| self.weight(it, TimeScale::of([it].into_iter())));
        format!("  {what}: from {before} to {after} ({}), allowed {allowed}", growth(*cost))
    }
}

fn summary(verdict: &Verdict) -> String {
    let Verdict { gate, tested, within_noise, .. } = verdict;
    let budget = gate.budget;
    match (verdict.decision(), verdict.noise) {
        (Decision::Pass, _) if *within_noise == 0 => {
            format!("passed: none of {tested} costs grew by more than {budget}")
        }
        (Decision::Pass, _) => format!(
            "passed: {within_noise} of {tested} costs grew by more than {budget}, all within noise \
             and too small to matter"
        ),
        (Decision::CannotTell, _) => format!(
            "cannot tell: growth of more than {budget}, which noise could explain; more or longer \
             runs would settle it"
        ),
        (Decision::Regression, Noise::Runs) => {
            format!("regression: growth of more than {budget}, beyond the spread between runs")
        }
        (Decision::Regression, Noise::Samples) => {
            format!("regression: growth of more than {budget}, beyond sampling noise")
        }
        (Decision::Regression, Noise::Unknown) => {
            format!("regression: growth of more than {budget}")
        }
    }
}

fn measure_name(measure: CostKind) -> &'static str {
    match measure {
        CostKind::Run => "run",
        CostKind::Own => "self",
        CostKind::Total => "total",
    }
}

/// The change as a share of what the cost was.
fn growth(cost: Sides<i64>) -> String {
    match (cost.before, cost.after) {
        (0, 0) => String::new(),
        (0, _) => "new".into(),
        (_, 0) => "gone".into(),
        (before, after) => {
            let sign = if after > before { "+" } else { "" };
            format!("{sign}{}", units::percent(cost.change() as f64, (before as f64).abs()))
        }
    }
}

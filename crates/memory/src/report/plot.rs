//! Bytes over time, drawn in characters.

use std::ops::RangeInclusive;

use stackpipe_model::{Result, TimeGrid, units};
use stackpipe_report::Document;

use crate::{ByteLevel, Figures, ProcessMemory};

/// The value of [`MemoryOptions::columns`](crate::MemoryOptions::columns)
/// that the text report needs.
pub const PLOT_COLUMNS: usize = 64;
const ROWS: usize = 8;
const LABEL_WIDTH: usize = 12;

/// Plots the committed and the reserved bytes of `process`, each unless it has none.
pub(super) fn write(document: &mut Document, process: &ProcessMemory) -> Result<()> {
    write_level(document, process, "Committed", |figures| figures.committed)?;
    write_level(document, process, "Reserved", |figures| figures.reserved)
}

fn write_level(
    document: &mut Document,
    process: &ProcessMemory,
    name: &str,
    level: fn(&Figures) -> ByteLevel,
) -> Result<()> {
    let total = &process.account.total;
    let peak = level(total).peak;
    if peak == 0 || total.window.duration() == 0 {
        return Ok(());
    }
    let row_of = |bytes: i64| (bytes as f64 / peak as f64 * (ROWS - 1) as f64).round() as usize;
    let edges = TimeGrid::at_most(PLOT_COLUMNS, total.window).edges();
    let spans = spans(process, &edges, level);
    document.heading(&format!("{name} bytes of {}", process.title))?;
    let mut lines = Vec::new();
    for row in (0..ROWS).rev() {
        let label = match row {
            0 => units::bytes(0),
            _ if row == ROWS - 1 => units::bytes(peak),
            _ => String::new(),
        };
        let mark = |span: &RangeInclusive<i64>| {
            let rows = row_of(*span.start())..=row_of(*span.end());
            if rows.contains(&row) { '*' } else { ' ' }
        };
        let marks: String = spans.iter().map(mark).collect();
        lines.push(format!("{label:>LABEL_WIDTH$} |{}", marks.trim_end()));
    }
    let [start, end] = [total.window.start, total.window.end].map(units::duration);
    let rest = (edges.len() - 1).saturating_sub(start.len() + 1);
    lines.push(format!("{:LABEL_WIDTH$} +{}", "", "-".repeat(edges.len() - 1)));
    lines.push(format!("{:LABEL_WIDTH$}  {start} {end:>rest$}", ""));
    document.verbatim(&lines.join("\n"))
}

/// The least and the most in each column, up to the exit of the process.
fn spans(
    process: &ProcessMemory,
    edges: &[i64],
    level: fn(&Figures) -> ByteLevel,
) -> Vec<RangeInclusive<i64>> {
    let mut changed = process.account.columns.iter().peekable();
    let starts = edges.windows(2).map(|column| column[0]);
    let span = |start| match changed.next_if(|figures| figures.window.start == start) {
        Some(figures) => level(figures).low..=level(figures).peak,
        None => {
            let next = changed.peek().map(|figures| level(figures).first);
            let bytes = next.unwrap_or(level(&process.account.total).live);
            bytes..=bytes
        }
    };
    starts.take_while(|&start| process.exit.is_none_or(|exit| start < exit)).map(span).collect()
}

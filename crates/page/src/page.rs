//! All that a page holds, and how it keeps within its size.

use std::collections::BTreeSet;
use std::io::Write;

use hashbrown::HashSet;
use serde_json::{Value, json};
use stackpipe_model::{Ledger, Profile, Result, Rows, Sample, Window};
use stackpipe_stacks::present::Root;
use stackpipe_text::escape::printable;
use stackpipe_views::VIEWS;

use crate::coarsen::ViewLimits;
use crate::collect::{Collected, Origins};
use crate::heading::{Heading, warnings};
use crate::marks::Marks;
use crate::tree::AllStacks;
use crate::view::{PageView, RawView};
use crate::{html, pack};

/// The most bytes of data. With the script, a page stays under the 25 MB that mail and bug
/// trackers take.
const MOST_BYTES: usize = 24_000_000;

/// What a browser adds up within a fifth of a second.
const VIEW_LIMITS: ViewLimits = ViewLimits { samples: 4_000_000, nodes: 2_000_000 };

/// The data of a page.
#[derive(Debug)]
pub struct Page {
    views: Vec<PageView>,
    origins: Origins,
    marks: Marks,
    /// It holds every sample. None if they have no times.
    span: Option<Window>,
}

impl Page {
    /// The page of a presented `profile` with these `roots`, whose samples have kept their times.
    /// It opens with the default column.
    pub fn of_profile(profile: &Profile, roots: &[Root]) -> Result<Self> {
        let Profile { schema, tables, rows, .. } = profile;
        let entry = VIEWS.iter().find(|entry| entry.title == schema.title);
        let mut view = RawView {
            name: entry.map_or("", |entry| entry.name).into(),
            schema: schema.clone(),
            ledger: Ledger::default(),
            collected: Collected::default(),
        };
        view.collected.add(rows);
        let origins = Origins::new([&view.collected].into_iter(), tables);

        let mut root_names = BTreeSet::new();
        for origin in distinct_origins(rows) {
            root_names.extend(roots.iter().filter_map(|root| root.name(tables, &origin)));
        }
        let stacks = AllStacks::new(profile, &root_names);
        Self::new(vec![view], origins, &stacks, Marks::default(), Window::default())
    }

    pub(crate) fn new(
        views: Vec<RawView>,
        origins: Origins,
        stacks: &AllStacks,
        marks: Marks,
        span: Window,
    ) -> Result<Self> {
        let views = views.into_iter().map(|view| PageView::new(view, &origins, stacks));
        let views: Vec<_> = views.collect::<Result<_>>()?;
        let is_timed = views.iter().all(|view| view.schema.timed);
        let span = is_timed.then(|| widened(span, &views));
        Ok(Self { views, origins, marks, span })
    }

    /// Writes the HTML file.
    pub fn write(mut self, heading: &Heading, out: &mut dyn Write) -> Result<()> {
        let marks = pack::json(&self.marks)?;
        let waits = pack::json(&self.origins.waits)?;
        let tasks = pack::json(&self.origins.tasks)?;
        let room = MOST_BYTES.saturating_sub(marks.len() + waits.len() + tasks.len());
        let views = self.pack_views(room)?;

        let mut about = heading.to_json();
        about["span"] = json!(self.span.map(|span| json!({"start": span.start, "end": span.end})));
        let origin = self.views.first().and_then(|view| view.schema.origin.describe());
        about["origin"] = json!(origin.as_deref().map(printable));
        about["views"] = self.views.iter().map(describe).collect();
        let shared = [("tasks", tasks), ("waits", waits), ("marks", marks)];
        let shared = shared.into_iter().map(|(name, text)| (name.to_owned(), text));
        let views = views.into_iter().enumerate().map(|(at, text)| (format!("view-{at}"), text));
        html::write(&about, shared.chain(views), out)
    }

    /// Packs each view, and makes the largest coarser until all fit in `room` bytes.
    fn pack_views(&mut self, room: usize) -> Result<Vec<String>> {
        let span = self.span.unwrap_or_default();
        let mut packed = Vec::new();
        for view in &mut self.views {
            view.coarsen(VIEW_LIMITS, span)?;
            packed.push(pack::view(view, span.start)?);
        }
        loop {
            let excess = packed.iter().map(String::len).sum::<usize>().saturating_sub(room);
            let largest = self.views.iter_mut().zip(&mut packed).max_by_key(|(_, it)| it.len());
            let Some((view, text)) = largest.filter(|_| excess > 0) else { return Ok(packed) };
            // Aiming a little lower saves another round.
            let share = (0.9 - excess as f64 / text.len() as f64).max(0.5);
            let part = |count: usize| (count as f64 * share) as usize;
            let limits = ViewLimits {
                samples: part(view.sample_count()),
                nodes: part(view.tree.nodes.len()),
            };
            if !view.coarsen(limits, span)? {
                return Ok(packed);
            }
            *text = pack::view(view, span.start)?;
        }
    }
}

fn distinct_origins(rows: &Rows) -> HashSet<Sample> {
    let origin =
        |sample: &Sample| Sample { stack: Default::default(), time: 0, duration: 0, ..*sample };
    rows.samples.iter().map(origin).collect()
}

/// The time of `span`, if it has any, and of all samples.
fn widened(span: Window, views: &[PageView]) -> Window {
    let samples = views.iter().flat_map(PageView::samples);
    let windows = samples
        .map(|it| Window { start: it.time, end: it.time.saturating_add(it.duration.max(1)) });
    let all = windows.chain((span.duration() > 0).then_some(span));
    let both = |a: Window, b: Window| Window { start: a.start.min(b.start), end: a.end.max(b.end) };
    all.reduce(both).unwrap_or(span)
}

fn describe(view: &PageView) -> Value {
    let columns = view.schema.columns.iter().map(|column| {
        json!({
            "name": printable(&column.name),
            "unit": printable(&column.unit),
            "decimals": column.decimals,
        })
    });
    let mut states = BTreeSet::new();
    states.extend(view.samples().map(|sample| sample.state));
    json!({
        "name": view.name,
        "title": printable(&view.schema.title),
        "columns": columns.collect::<Value>(),
        "default_column": view.schema.default_column,
        "states": states,
        "slice_ns": view.slice_ns,
        "is_pruned": view.is_pruned,
        "warnings": warnings(&view.ledger),
    })
}

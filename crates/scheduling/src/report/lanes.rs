//! The picture: CPU use over time, and below it a lane per thread, coloured by state.

use std::io::{self, Write};

use stackpipe_model::{Result, units};
use stackpipe_report::chart::{
    Area, Drawn, FONT, LEGEND_WIDTH, MARGIN, Panel, Series, Shape, Unit, WIDTH, Y_LABEL_WIDTH,
    shortened,
};

use crate::stats::{Activity, Machine, Task, Usage};
use plotters::prelude::*;

use super::{ScheduleReport, TaskRow, text};

/// The columns of a lane: one per pixel under the plot of CPU use.
pub const LANE_COLUMNS: usize = (WIDTH - LEGEND_WIDTH - Y_LABEL_WIDTH - 2 * MARGIN) as usize;

const LEFT: i32 = (MARGIN + Y_LABEL_WIDTH) as i32;
const PANEL_HEIGHT: u32 = 240;
/// From one line of text, or one lane, to the next.
const LINE: i32 = 20;
const LANE_HEIGHT: i32 = 16;
/// In the order of a stripe's shares.
const STATES: [(&str, RGBColor); 4] = [
    ("running", RGBColor(0x1f, 0x77, 0x4b)),
    ("ready", RGBColor(0xf0, 0x8a, 0x1c)),
    ("waiting", RGBColor(0xd5, 0xe3, 0xf3)),
    ("unknown", RGBColor(0x9a, 0x9a, 0x9a)),
];

impl ScheduleReport<'_> {
    /// Writes the picture. The figures must have lanes of [`LANE_COLUMNS`].
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<()> {
        let (rows, footer) = (self.rows(), self.footer());
        let panels = PANEL_HEIGHT * self.stats.machines.len() as u32;
        let lines = rows.len() + footer.len() + 3;
        let mut svg = String::new();
        let size = (WIDTH, panels + LINE as u32 * lines as u32);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        self.draw(page, &rows, &footer).map_err(io::Error::other)?;
        Ok(out.write_all(svg.as_bytes())?)
    }

    fn footer(&self) -> Vec<String> {
        let overlaid = (self.stats.machines.len() > 1)
            .then(|| "each lane spans the window of its own recording".into());
        let notes = self.notes().into_iter().map(String::from);
        self.left_out().into_iter().chain(overlaid).chain(notes).collect()
    }

    fn draw(&self, page: Area, rows: &[TaskRow], footer: &[String]) -> Drawn {
        page.fill(&WHITE)?;
        let mut rest = page.clone();
        for machine in &self.stats.machines {
            let (panel, below) = rest.split_vertically(PANEL_HEIGHT);
            usage_panel(machine).draw(&panel)?;
            rest = below;
        }
        for (x, (name, colour)) in (LEFT..).step_by(110).zip(STATES) {
            rest.draw(&Rectangle::new([(x, 0), (x + 12, 12)], colour.filled()))?;
            rest.draw(&Text::new(name, (x + 18, 0), (FONT, 15)))?;
        }
        let mut tops = (LINE + 4..).step_by(LINE as usize);
        for ((task, activity), top) in rows.iter().zip(&mut tops) {
            draw_lane(&rest, top, activity)?;
            let corner = ((WIDTH - LEGEND_WIDTH) as i32, top + 2);
            rest.draw(&Text::new(shortened(&title(task)), corner, (FONT, 15)))?;
        }
        for (line, top) in footer.iter().zip(tops) {
            rest.draw(&Text::new(line.as_str(), (LEFT, top + 8), (FONT, 15)))?;
        }
        page.present()
    }
}

fn title(Task { process, pid, tid, name, .. }: &Task) -> String {
    let pid = pid.map(|pid| format!(" ({pid})")).filter(|pid| !process.ends_with(pid));
    let tid = tid.map(|tid| format!(" {tid}"));
    format!("{process}{} {name}", pid.unwrap_or_default()).trim_end().to_owned()
        + &tid.unwrap_or_default()
}

fn usage_panel(machine: &Machine) -> Panel {
    let slices: Vec<_> = machine.usage.iter().filter(|usage| usage.time.all() > 0).collect();
    let series = |name: &str, part: fn(&Usage) -> i64| {
        let share = |usage: &&Usage| Some(100.0 * part(usage) as f64 / usage.time.all() as f64);
        let values = slices.iter().map(share).collect();
        slices.iter().any(|usage| part(usage) > 0).then(|| Series { name: name.into(), values })
    };
    let others = series("other threads", |usage| usage.time.busy - usage.selected);
    let selected = if others.is_some() { "selected threads" } else { "busy" };
    let selected = series(selected, |usage| usage.selected);
    let unknown = series("unknown", |usage| usage.time.unknown);
    let (cpus, switches) = (units::count(machine.cpus), units::count(machine.switches));
    Panel {
        title: format!("Use of {cpus} CPUs: {switches} switches, {}", text::shares(machine.time)),
        unit: Unit::Percent,
        shape: Shape::Stacked,
        edges: slices.iter().map(|usage| usage.window.start).chain([machine.window.end]).collect(),
        series: [selected, others, unknown].into_iter().flatten().collect(),
    }
}

/// Each column is stacked from the bottom by the share of each state.
fn draw_lane(area: &Area, top: i32, activity: &Activity) -> Drawn {
    let mut columns = vec![[0.0; 4]; LANE_COLUMNS];
    for stripe in &activity.lane {
        for column in
            columns.iter_mut().take(stripe.columns.end as usize).skip(stripe.columns.start as usize)
        {
            *column = std::array::from_fn(|state| column[state] + stripe.shares[state]);
        }
    }
    let heights: Vec<_> = columns.into_iter().map(heights).collect();
    // The tallest bands go first, so that a run of equal heights is one rectangle.
    for (state, (_, colour)) in STATES.iter().enumerate().rev() {
        let shown = |tops: &[i32; 4]| match state.checked_sub(1) {
            Some(below) if tops[below] == tops[state] => 0,
            _ => tops[state],
        };
        let mut x = LEFT;
        for run in heights.chunk_by(|a, b| shown(a) == shown(b)) {
            let (right, bottom) = (x + run.len() as i32, top + LANE_HEIGHT);
            if shown(&run[0]) > 0 {
                let corners = [(x, bottom - shown(&run[0])), (right, bottom)];
                area.draw(&Rectangle::new(corners, colour.filled()))?;
            }
            x = right;
        }
    }
    Ok(())
}

/// The top of each state's band, in pixels. However short, a run gets one.
fn heights(shares: [f32; 4]) -> [i32; 4] {
    let (all, mut sum) = (shares.iter().sum::<f32>().max(f32::MIN_POSITIVE), 0.0);
    shares.map(|share| {
        sum += share;
        ((sum / all * LANE_HEIGHT as f32).round() as i32).max((shares[0] > 0.0).into())
    })
}

//! Series over time, drawn as SVG. The same chart always gives the same bytes.

use std::io::{self, Write};

use plotters::coord::Shift;
use plotters::prelude::*;
use stackpipe_model::{Error, Ledger, Note, Result, units};
use stackpipe_text::escape;

/// The width of a picture, in pixels like all sizes here.
pub const WIDTH: u32 = 1240;
const TITLE_HEIGHT: u32 = 44;
const PANEL_HEIGHT: u32 = 340;
/// The width of the legend, on the right.
pub const LEGEND_WIDTH: u32 = 300;
/// The space around a panel.
pub const MARGIN: u32 = 12;
/// The width of the labels of the vertical axis.
pub const Y_LABEL_WIDTH: u32 = 64;
const LEGEND_CHARACTERS: usize = 38;
/// The font of all text.
pub const FONT: &str = "sans-serif";
/// About one per pixel.
const MOST_STEPS: usize = 1000;
const COLOURS: [u32; 12] = [
    0x3b6fb6, 0xee8a2b, 0x4f9d55, 0xd1453b, 0x8b62b8, 0x3fb3c0, 0x8c5a44, 0xe07fb8, 0xb5b334,
    0x1f3a63, 0x9fd08c, 0x8a8a8a,
];

/// The error for a picture of an empty result, whose axes would pass for a measured zero.
pub fn nothing_to_draw(ledger: &Ledger) -> Error {
    let notes = ledger.if_empty.iter().chain(&ledger.unread);
    let causes: Vec<_> =
        notes.clone().map(|note| Note { advice: Vec::new(), ..note.clone() }.to_string()).collect();
    let error = Error::Refused(format!("there is nothing to draw: {}", causes.join("; ")));
    notes.flat_map(|note| note.advice.clone()).fold(error, Error::advise)
}

/// Panels, one below the other.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// The panels.
    pub panels: Vec<Panel>,
}

/// Series on one pair of axes.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The heading.
    pub title: String,
    /// What the values are.
    pub unit: Unit,
    /// How the series are drawn.
    pub shape: Shape,
    /// Rising times in nanoseconds: value `n` holds from edge `n` to edge `n + 1`. Where there are
    /// more values than pixels, neighbours are averaged.
    pub edges: Vec<i64>,
    /// The most important first. Past the twelfth, a stack sums them and lines are only counted.
    pub series: Vec<Series>,
}

/// One named run of values.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// Values of at least 0. A missing one is a gap in a line, and nothing in a stack.
    pub values: Vec<Option<f64>>,
}

/// What a panel's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Counts or ratios.
    Number,
    /// Bytes.
    Bytes,
    /// Time.
    Nanoseconds,
    /// Percentages. The axis reaches at least 100.
    Percent,
}

/// How a panel's series are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// As areas, the first at the bottom.
    Stacked,
    /// As lines.
    Lines,
}

/// Where a panel is drawn.
pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
/// How drawing ended.
pub type Drawn = std::result::Result<(), DrawingAreaErrorKind<io::Error>>;

impl Chart {
    /// Writes the SVG document.
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<()> {
        let mut svg = String::new();
        let height = TITLE_HEIGHT + PANEL_HEIGHT * self.panels.len().max(1) as u32;
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        self.draw(page).map_err(io::Error::other)?;
        Ok(out.write_all(svg.as_bytes())?)
    }

    fn draw(&self, page: Area) -> Drawn {
        page.fill(&WHITE)?;
        page.draw(&Text::new(escape::printable(&self.title), (16, 14), (FONT, 24)))?;
        let (_, body) = page.split_vertically(TITLE_HEIGHT);
        if self.panels.is_empty() {
            body.draw(&Text::new("No data", (16, 14), (FONT, 16)))?;
        }
        for (panel, area) in
            self.panels.iter().zip(body.split_evenly((self.panels.len().max(1), 1)))
        {
            panel.draw(&area)?;
        }
        page.present()
    }
}

impl Series {
    fn value(&self, step: usize) -> Option<f64> {
        self.values.get(step).copied().flatten().filter(|value| value.is_finite())
    }
}

impl Panel {
    /// Draws the panel with its legend.
    pub fn draw(&self, area: &Area) -> Drawn {
        let (plot, legend) = area.split_horizontally(WIDTH - LEGEND_WIDTH);
        let (shown, left_out) = self.simplified();
        shown.draw_plot(&plot)?;
        shown.draw_legend(&legend, left_out)
    }

    /// The panel with no more steps and series than can be told apart, and the series left out.
    fn simplified(&self) -> (Self, usize) {
        let steps = self.edges.len().saturating_sub(1);
        let stride = steps.div_ceil(MOST_STEPS).max(1);
        let bounds: Vec<_> =
            (0..steps).step_by(stride).chain((steps > 0).then_some(steps)).collect();
        let averaged = |series: &Series| Series {
            name: series.name.clone(),
            values: bounds.windows(2).map(|run| self.mean(series, run[0]..run[1])).collect(),
        };
        let kept = if self.series.len() > COLOURS.len() { COLOURS.len() - 1 } else { usize::MAX };
        let mut series: Vec<_> = self.series.iter().take(kept).map(averaged).collect();
        let mut rest = &self.series[series.len()..];
        if self.shape == Shape::Stacked && !rest.is_empty() {
            let sum = |step| Some(rest.iter().filter_map(|series| series.value(step)).sum());
            let name = format!("{} others", units::count(rest.len() as u64));
            series.push(averaged(&Series { name, values: (0..steps).map(sum).collect() }));
            rest = &[];
        }
        let edges = bounds.iter().map(|&bound| self.edges[bound]).collect();
        (Self { title: self.title.clone(), edges, series, ..*self }, rest.len())
    }

    fn mean(&self, series: &Series, steps: std::ops::Range<usize>) -> Option<f64> {
        let (mut sum, mut time) = (0.0, 0.0);
        for step in steps {
            let nothing = (self.shape == Shape::Stacked).then_some(0.0);
            if let Some(value) = series.value(step).or(nothing) {
                let length = self.edges[step + 1].saturating_sub(self.edges[step]).max(1) as f64;
                sum += value.max(0.0) * length;
                time += length;
            }
        }
        (time > 0.0).then(|| sum / time)
    }

    /// The height of each series at each step.
    fn heights(&self) -> Vec<Vec<Option<f64>>> {
        let mut heights: Vec<_> = self.series.iter().map(|series| series.values.clone()).collect();
        if self.shape == Shape::Stacked {
            for step in 0..self.edges.len().saturating_sub(1) {
                let mut top = 0.0;
                for series in &mut heights {
                    top += series[step].unwrap_or(0.0);
                    series[step] = Some(top);
                }
            }
        }
        heights
    }

    fn draw_plot(&self, area: &Area) -> Drawn {
        let heights = self.heights();
        let highest = heights.iter().flatten().flatten().copied().fold(0.0, f64::max);
        let top = match self.unit {
            Unit::Percent => highest.max(100.0),
            _ if highest > 0.0 => highest * 1.05,
            _ => 1.0,
        };
        let start = self.edges.first().copied().unwrap_or(0) as f64;
        let end = self.edges.last().copied().unwrap_or(0) as f64;
        // The axis must have a length that its floating-point ticks can step through.
        let end = end.max(start + (start.abs() * 1e-9).max(1.0));
        let (x_name, x_scale) = Unit::Nanoseconds.scale(end.abs().max(start.abs()));
        let (y_name, y_scale) = self.unit.scale(top);

        let mut plot = ChartBuilder::on(area)
            .caption(escape::printable(&self.title), (FONT, 18))
            .margin(MARGIN)
            .x_label_area_size(44)
            .y_label_area_size(Y_LABEL_WIDTH)
            .build_cartesian_2d(start / x_scale..end / x_scale, 0.0..top / y_scale)?;
        let tick = |value: &f64| units::decimal((value * 1e9).round() as i64, 9);
        plot.configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 15))
            .x_desc(format!("time ({x_name})"))
            .y_desc(y_name)
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .draw()?;

        for (index, heights) in heights.iter().enumerate().rev() {
            for run in runs(&self.edges, heights) {
                let points = run.into_iter().map(|(x, y)| (x as f64 / x_scale, y / y_scale));
                let colour = colour(index);
                match self.shape {
                    Shape::Stacked => plot.draw_series(AreaSeries::new(points, 0.0, colour))?,
                    Shape::Lines => plot.draw_series(LineSeries::new(points, colour))?,
                };
            }
        }
        Ok(())
    }

    fn draw_legend(&self, area: &Area, left_out: usize) -> Drawn {
        let line = |index: usize| 40 + 20 * index as i32;
        for (index, series) in self.series.iter().enumerate() {
            let y = line(index);
            area.draw(&Rectangle::new([(0, y), (12, y + 12)], colour(index).filled()))?;
            area.draw(&Text::new(shortened(&series.name), (18, y), (FONT, 15)))?;
        }
        if left_out > 0 {
            let note = format!("{} more are not drawn", units::count(left_out as u64));
            area.draw(&Text::new(note, (18, line(self.series.len())), (FONT, 15)))?;
        }
        Ok(())
    }
}

impl Unit {
    /// The name and size of the multiple that suits an axis reaching `top`.
    fn scale(self, top: f64) -> (&'static str, f64) {
        let (names, step): (&[_], f64) = match self {
            Self::Number => (&["", "thousands", "millions", "billions", "trillions"], 1000.0),
            Self::Bytes => (&["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"], 1024.0),
            Self::Nanoseconds => (&["ns", "us", "ms", "s"], 1000.0),
            Self::Percent => (&["%"], 1.0),
        };
        let power = (1..names.len()).take_while(|&power| step.powi(power as i32) <= top).count();
        (names[power], step.powi(power as i32))
    }
}

/// The corners of each unbroken run of steps.
fn runs(edges: &[i64], heights: &[Option<f64>]) -> Vec<Vec<(i64, f64)>> {
    let mut runs = vec![Vec::<(i64, f64)>::new()];
    for (step, height) in edges.windows(2).zip(heights) {
        match (*height, runs.last_mut()) {
            (Some(height), Some(run)) => match run.last_mut() {
                Some(corner) if corner.1 == height => corner.0 = step[1],
                _ => run.extend([(step[0], height), (step[1], height)]),
            },
            _ => runs.push(Vec::new()),
        }
    }
    runs.retain(|run| !run.is_empty());
    runs
}

fn colour(index: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[index % COLOURS.len()].to_be_bytes();
    RGBColor(red, green, blue)
}

/// A long name loses its middle, because ids come last.
pub fn shortened(name: &str) -> String {
    let name: Vec<char> = escape::printable(name).chars().collect();
    if name.len() <= LEGEND_CHARACTERS {
        return name.iter().collect();
    }
    let half = LEGEND_CHARACTERS / 2;
    name[..half - 1].iter().chain(&['…']).chain(&name[name.len() - half..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn panel(shape: Shape, count: usize, values: &[Option<f64>]) -> Panel {
        let series = |n| Series { name: format!("<b>&\u{1b}{n}"), values: values.into() };
        Panel {
            title: "</text><script>".into(),
            unit: Unit::Bytes,
            shape,
            edges: (0..=values.len() as i64).map(|step| step * 1_000_000).collect(),
            series: (0..count).map(series).collect(),
        }
    }

    fn svg(panels: Vec<Panel>) -> String {
        let mut svg = Vec::new();
        Chart { title: "a<b".into(), panels }.write_svg(&mut svg).unwrap();
        String::from_utf8(svg).unwrap()
    }

    #[test]
    fn names_stay_text() {
        let svg = svg(vec![panel(Shape::Lines, 20, &[Some(1.0)])]);
        assert!(svg.contains("&lt;b&gt;&amp;\u{fffd}0") && svg.contains("9 more are not drawn"));
        assert!(!svg.contains("<script") && !svg.contains("a<b"));
    }

    #[test]
    fn a_stack_keeps_its_height_when_simplified() {
        let values = [Some(4.0), None].repeat(MOST_STEPS);
        let (shown, left_out) = panel(Shape::Stacked, 20, &values).simplified();
        assert_eq!((shown.edges.len(), shown.series.len(), left_out), (MOST_STEPS + 1, 12, 0));
        assert_eq!(shown.heights()[11], vec![Some(40.0); MOST_STEPS]);
    }

    #[test]
    fn a_missing_value_breaks_a_line() {
        let corners = runs(&[0, 1, 2, 3, 4], &[Some(1.0), Some(1.0), None, Some(2.0)]);
        assert_eq!(corners, [[(0, 1.0), (2, 1.0)], [(3, 2.0), (4, 2.0)]]);
    }

    #[test]
    fn nothing_to_draw_is_still_a_chart() {
        assert!(svg(Vec::new()).contains("No data"));
        for values in [&[][..], &[None], &[Some(0.0)], &[Some(f64::NAN)]] {
            let svg =
                svg([Shape::Stacked, Shape::Lines].map(|shape| panel(shape, 1, values)).into());
            assert!(svg.trim_end().ends_with("</svg>") && !svg.contains("NaN"));
        }
    }
}

//! Writes the SVG. It is a whole picture without its script, which adds zoom and search.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use stackpipe_model::{Result, StackId};
use stackpipe_text::escape;

use super::axis::Axis;
use super::colour::{GREY, Rgb};
use super::label;
use super::layout::Bar;
use crate::parallel;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The width in pixels without the script. With it, the picture is as wide as its window.
const WIDTH: usize = 1200;
/// The characters of a label that fit in a bar of that whole width.
const CHARACTERS: f64 = 162.0;
const TITLE_HEIGHT: usize = 30;
/// From one line of text, or one row of bars, to the next.
const ROW_HEIGHT: usize = 16;
/// From the top of a row to the baseline of its text.
const BASELINE: usize = 11;
/// How far a label starts from the left of its bar.
const LABEL_INDENT: FixedPercent<4> = FixedPercent(2500);
const SHOWN_TICKS: usize = 10;

pub(super) struct Page {
    pub(super) title: String,
    /// The lines of smaller text below the title.
    pub(super) lines: Vec<String>,
    pub(super) axis: Option<Axis>,
    pub(super) total: i64,
    pub(super) bars: Vec<Bar>,
}

/// How one bar appears.
pub(super) struct Appearance<'a> {
    pub(super) name: &'a str,
    /// What its tooltip says after the name.
    pub(super) details: String,
    pub(super) colour: Rgb,
}

impl Page {
    /// `appearance` gets a bar's stack and weight; the empty stack stands for the whole.
    pub(super) fn write<'a>(
        &self,
        out: &mut dyn Write,
        appearance: impl Fn(StackId, i64) -> Appearance<'a> + Sync,
    ) -> Result<()> {
        let rows = 1 + self.bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
        let top = self.header_height();
        let height = top + (rows + 1) * ROW_HEIGHT;
        let mut head = Vec::new();
        writeln!(
            head,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:fg=\"urn:stackpipe:flame-graph\" \
             width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\">\n\
             <style>\n{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n\
             <svg id=\"frames\" x=\"1%\" y=\"{top}\" width=\"98%\">"
        )?;
        if self.total > 0 {
            let all = Bar { stack: StackId::NONE, depth: 0, start: 0, end: self.total };
            let look = Appearance { name: "all", colour: GREY, ..appearance(all.stack, all.end) };
            self.write_bar(&mut head, &all, 0, &look)?;
        }
        out.write_all(&head)?;
        parallel::write_items(out, &self.bars, |(), bar, out| {
            Ok(self.write_bar(out, bar, bar.depth + 1, &appearance(bar.stack, bar.weight()))?)
        })?;
        // The header comes last, so that it covers the bars that scroll under it.
        let mut tail = b"</svg>\n".to_vec();
        self.write_header(&mut tail)?;
        if self.total > 0 {
            writeln!(tail, "<script><![CDATA[\n{SCRIPT}]]></script>")?;
        }
        writeln!(tail, "</svg>")?;
        out.write_all(&tail)?;
        Ok(out.flush()?)
    }

    /// Room for the title, the lines, the script's status line and the axis.
    fn header_height(&self) -> usize {
        TITLE_HEIGHT + (self.lines.len() + 1 + usize::from(self.axis.is_some())) * ROW_HEIGHT
    }

    fn write_header(&self, out: &mut Vec<u8>) -> io::Result<()> {
        writeln!(
            out,
            "<g id=\"header\"><rect class=\"paper\" width=\"100%\" height=\"{}\"/>\n\
             <text id=\"title\" x=\"1%\" y=\"22\">{}</text>",
            self.header_height(),
            xml(&self.title)
        )?;
        let mut y = TITLE_HEIGHT;
        for line in &self.lines {
            writeln!(
                out,
                "<text class=\"note\" x=\"1%\" y=\"{}\">{}</text>",
                y + BASELINE,
                xml(line)
            )?;
            y += ROW_HEIGHT;
        }
        writeln!(out, "<text id=\"status\" x=\"1%\" y=\"{}\"/>", y + BASELINE)?;
        if let Some(axis) = &self.axis {
            self.write_axis(out, axis, y + ROW_HEIGHT)?;
        }
        writeln!(out, "</g>")
    }

    /// The script picks from all ticks, which are the lines of `desc`.
    fn write_axis(&self, out: &mut Vec<u8>, axis: &Axis, y: usize) -> io::Result<()> {
        let all: Vec<_> = axis.ticks.iter().map(|tick| xml(tick)).collect();
        writeln!(
            out,
            "<svg id=\"axis\" x=\"1%\" y=\"{y}\" width=\"98%\" fg:step=\"{}\"><desc>{}</desc>",
            axis.step,
            all.join("\n")
        )?;
        for (index, tick) in all.iter().enumerate().step_by(all.len().div_ceil(SHOWN_TICKS).max(1))
        {
            let x = FixedPercent::<4>::of((index as u64 * axis.step) as i64, self.total);
            writeln!(
                out,
                "<rect x=\"{x}\" width=\"1\" height=\"{ROW_HEIGHT}\"/>\
                 <text x=\"{x}\" dx=\"3\" y=\"{BASELINE}\">{tick}</text>"
            )?;
        }
        writeln!(out, "</svg>")
    }

    /// The script reads the bar's start and weight from `fg:x` and `fg:w`, and what its label
    /// should keep from `fg:own`.
    fn write_bar(
        &self,
        out: &mut Vec<u8>,
        bar: &Bar,
        row: usize,
        look: &Appearance,
    ) -> io::Result<()> {
        let name = escape::printable(look.name);
        let own = label::own_name(&name);
        // The script finds the name by dropping the last parenthesis.
        let details = look.details.replace('(', "[").replace(')', "]");
        let [red, green, blue] = look.colour;
        let x = FixedPercent::<4>::of(bar.start, self.total);
        let y = row * ROW_HEIGHT;
        write!(
            out,
            "<g><title>{} ({})</title><rect x=\"{x}\" y=\"{y}\" width=\"{}\" height=\"{}\" \
             fill=\"rgb({red},{green},{blue})\" fg:x=\"{}\" fg:w=\"{}\" fg:own=\"{} {}\"/>",
            markup_escaped(&name),
            xml(&details),
            FixedPercent::<4>::of(bar.weight(), self.total),
            ROW_HEIGHT - 1,
            bar.start,
            bar.weight(),
            own.start,
            own.end,
        )?;
        let room = CHARACTERS * bar.weight() as f64 / self.total as f64 - 0.5;
        let label = label::fitted(&name, own, room as usize);
        if !label.is_empty() {
            let x = FixedPercent::<4>(x.0 + LABEL_INDENT.0);
            write!(
                out,
                "<text x=\"{x}\" y=\"{}\">{}</text>",
                y + BASELINE,
                markup_escaped(&label)
            )?;
        }
        out.write_all(b"</g>\n")
    }
}

/// A percentage in units of its last decimal place. It prints much quicker than a float.
pub(super) struct FixedPercent<const PLACES: usize>(u64);

impl<const PLACES: usize> FixedPercent<PLACES> {
    const ONE: u64 = 10u64.pow(PLACES as u32);

    pub(super) fn of(part: i64, total: i64) -> Self {
        Self(((100 * Self::ONE) as f64 * part as f64 / total as f64).round_ties_even() as u64)
    }
}

impl<const PLACES: usize> fmt::Display for FixedPercent<PLACES> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:0PLACES$}%", self.0 / Self::ONE, self.0 % Self::ONE)
    }
}

/// Any `text` as the content of an element.
fn xml(text: &str) -> String {
    markup_escaped(&escape::printable(text)).into_owned()
}

/// The same for text that is already printable.
fn markup_escaped(text: &str) -> Cow<'_, str> {
    match memchr::memchr3(b'&', b'<', b'>', text.as_bytes()) {
        Some(_) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into(),
        None => text.into(),
    }
}

//! Hands a layout to inferno, which takes only folded lines.

use std::borrow::Cow;
use std::io::Write;

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use stackpipe_model::{Result, StackId, escape};

use super::layout::Span;

// Printable names have no control characters, so two of those can carry names through inferno's
// parser unharmed. They are taken out of the finished picture.
/// Stands for `;`.
const SEMICOLON: u8 = 0x1F;
/// Shields an end of a name that would be trimmed, or read as a comment or a weight.
const SHIELD: u8 = 0x1E;

/// inferno drops a line with no frame, so the roots too narrow to draw share this one.
const NARROW_ROOTS: &str = "[narrow roots]";

pub(super) struct Picture {
    pub(super) title: String,
    pub(super) legend: Option<String>,
    pub(super) unit: String,
    pub(super) decimals: u32,
    pub(super) total: i64,
    pub(super) spans: Vec<Span>,
}

/// How one frame appears. Equal labels have equal colours.
pub(super) struct Look<'a> {
    pub(super) label: Cow<'a, str>,
    pub(super) colour: Color,
}

impl Picture {
    pub(super) fn draw<'a>(
        &self,
        out: &mut dyn Write,
        look: impl Fn(StackId) -> Look<'a>,
    ) -> Result<()> {
        if self.total == 0 {
            return self.draw_empty(out);
        }
        let mut palette = PaletteMap::default();
        palette.insert("", super::colour::GREY);
        palette.insert(NARROW_ROOTS, super::colour::GREY);
        let lines = self.lines(|stack| {
            let Look { label, colour } = look(stack);
            let label = shielded(&label);
            palette.insert(&label, colour);
            label
        });
        let mut options = Options::default();
        options.title = escape::printable(&self.title).into();
        options.subtitle = self.legend.clone();
        options.count_name = escape::printable(&self.unit).into();
        if self.decimals > 0 {
            options.count_name =
                format!("× {} {}", 1.0 / 10f64.powi(self.decimals as i32), options.count_name);
        }
        options.palette_map = Some(&mut palette);
        options.bgcolors = Some(BackgroundColor::Flat(Color::new(250, 250, 248)));
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.min_width = f64::MIN_POSITIVE;
        // A chart takes its lines unsorted, last first.
        options.flame_chart = true;
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, lines.lines().rev(), &mut svg)?;
        write_unshielded(&svg, out)
    }

    /// One line for each stretch in which the topmost frame stays the same.
    fn lines(&self, mut label: impl FnMut(StackId) -> String) -> String {
        let mut lines = Lines::default();
        // The end of each open span, and the length of the path before it.
        let mut open: Vec<(i64, usize)> = Vec::new();
        for span in self.spans.iter().map(Some).chain([None]) {
            for (end, length) in open.drain(span.map_or(0, |span| span.depth)..).rev() {
                lines.extend_to(end);
                lines.path.truncate(length);
            }
            lines.extend_to(span.map_or(self.total, |span| span.start));
            if let Some(span) = span {
                open.push((span.end, lines.path.len()));
                lines.path += if span.depth == 0 { "" } else { ";" };
                lines.path += &label(span.stack);
            }
        }
        lines.text
    }

    fn draw_empty(&self, out: &mut dyn Write) -> Result<()> {
        let title = escape::printable(&self.title);
        let title = title.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        Ok(writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"60\">\
             <text x=\"50%\" y=\"36\" text-anchor=\"middle\" font-family=\"monospace\" \
             font-size=\"17\">{title}</text></svg>"
        )?)
    }
}

#[derive(Default)]
struct Lines {
    text: String,
    path: String,
    position: i64,
}

impl Lines {
    fn extend_to(&mut self, end: i64) {
        if end > self.position {
            self.text += if self.path.is_empty() { NARROW_ROOTS } else { &self.path };
            self.text.push(' ');
            self.text += itoa::Buffer::new().format(end - self.position);
            self.text.push('\n');
            self.position = end;
        }
    }
}

fn shielded(name: &str) -> String {
    let mut name =
        escape::printable(name).replace(';', char::from(SEMICOLON).encode_utf8(&mut [0]));
    if !name.starts_with(|c: char| c != '#' && !c.is_whitespace()) {
        name.insert(0, SHIELD.into());
    }
    if name.ends_with(|c: char| c.is_ascii_digit() || c == '.' || c.is_whitespace()) {
        name.push(SHIELD.into());
    }
    name
}

fn write_unshielded(svg: &[u8], out: &mut dyn Write) -> Result<()> {
    crate::output::buffered(out, |out| {
        let mut start = 0;
        for at in memchr::memchr2_iter(SEMICOLON, SHIELD, svg) {
            out.write_all(&svg[start..at])?;
            out.write_all(if svg[at] == SEMICOLON { b";" } else { b"" })?;
            start = at + 1;
        }
        Ok(out.write_all(&svg[start..])?)
    })
}

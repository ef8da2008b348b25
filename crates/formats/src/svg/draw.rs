//! Hands a layout to inferno, which takes only folded lines.
//!
//! In those lines a span goes by its number, and its name and weight are put into the finished
//! picture. That keeps the lines short, spares names the rules of folded text, and lets tooltips
//! show times and sizes in their units.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection, defaults};
use stackpipe_model::{Result, StackId, escape};

use super::colour::GREY;
use super::layout::Span;

/// The width in pixels for which labels are cut. A browser cuts them again for its own.
const WIDTH: f64 = 1200.0;

pub(super) struct Picture {
    pub(super) title: String,
    pub(super) legend: Option<String>,
    pub(super) total: i64,
    pub(super) spans: Vec<Span>,
}

/// How one span appears.
pub(super) struct Look<'a> {
    pub(super) name: &'a str,
    /// What its tooltip says after the name.
    pub(super) details: String,
    pub(super) colour: Color,
}

impl Picture {
    /// `look` gets a span's stack and width; the empty stack stands for the whole.
    pub(super) fn draw<'a>(
        &self,
        out: &mut dyn Write,
        look: impl Fn(StackId, i64) -> Look<'a>,
    ) -> Result<()> {
        if self.total == 0 {
            return self.draw_empty(out);
        }
        let looks: Vec<_> = self.spans.iter().map(|it| look(it.stack, it.end - it.start)).collect();
        let whole = Look { name: "all", colour: GREY, ..look(StackId::NONE, self.total) };
        let svg = self.draw_numbered(&looks)?;
        let mut pieces = svg.split("<g><title>");
        crate::output::buffered(out, |out| {
            out.write_all(pieces.next().unwrap_or_default().as_bytes())?;
            for piece in pieces {
                let unexpected = || io::Error::other("inferno drew a frame in an unknown way");
                let (number, shape, after) = split_frame(piece).ok_or_else(unexpected)?;
                let span = number
                    .parse::<usize>()
                    .ok()
                    .and_then(|at| self.spans.get(at).zip(looks.get(at)));
                match span {
                    Some((span, look)) => {
                        self.write_frame(out, look, span.end - span.start, shape)?
                    }
                    None if number == "all" => self.write_frame(out, &whole, self.total, shape)?,
                    None => {}
                }
                out.write_all(after.as_bytes())?;
            }
            Ok(())
        })
    }

    fn draw_numbered(&self, looks: &[Look]) -> io::Result<String> {
        let mut palette = PaletteMap::default();
        palette.insert("", GREY);
        for (number, look) in looks.iter().enumerate() {
            palette.insert(number, look.colour);
        }
        let mut options = Options::default();
        options.title = escape::printable(&self.title).into();
        options.subtitle = self.legend.clone();
        options.palette_map = Some(&mut palette);
        options.bgcolors = Some(BackgroundColor::Flat(Color::new(250, 250, 248)));
        options.text_truncate_direction = TextTruncateDirection::Right;
        options.min_width = f64::MIN_POSITIVE;
        // A chart takes its lines unsorted, last first.
        options.flame_chart = true;
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, self.lines().lines().rev(), &mut svg)?;
        String::from_utf8(svg).map_err(io::Error::other)
    }

    /// One line for each stretch in which the topmost span stays the same.
    fn lines(&self) -> String {
        let mut lines = Lines::default();
        // The end of each open span, and the length of the path before it.
        let mut open: Vec<(i64, usize)> = Vec::new();
        for (number, span) in self.spans.iter().map(Some).chain([None]).enumerate() {
            for (end, length) in open.drain(span.map_or(0, |span| span.depth)..).rev() {
                lines.extend_to(end);
                lines.path.truncate(length);
            }
            lines.extend_to(span.map_or(self.total, |span| span.start));
            if let Some(span) = span {
                open.push((span.end, lines.path.len()));
                lines.path += if span.depth == 0 { "" } else { ";" };
                lines.path += itoa::Buffer::new().format(number);
            }
        }
        lines.text
    }

    fn write_frame(
        &self,
        out: &mut impl Write,
        look: &Look,
        width: i64,
        shape: &str,
    ) -> io::Result<()> {
        let character = defaults::FONT_SIZE as f64 * defaults::FONT_WIDTH;
        let room = (WIDTH * width as f64 / self.total as f64 / character) as usize;
        let label = match look.name.char_indices().nth(room.saturating_sub(2)) {
            _ if room < 3 => String::new(),
            Some((cut, _)) if look.name.chars().count() >= room => xml(&look.name[..cut]) + "..",
            _ => xml(look.name),
        };
        // The script finds the name by dropping the last parenthesis.
        let (name, details) =
            (xml(look.name), xml(&look.details.replace('(', "[").replace(')', "]")));
        write!(out, "<g><title>{name} ({details})</title>{shape}>{label}</text></g>")
    }

    fn draw_empty(&self, out: &mut dyn Write) -> Result<()> {
        Ok(writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"60\">\
             <text x=\"50%\" y=\"36\" text-anchor=\"middle\" font-family=\"monospace\" \
             font-size=\"17\">{}</text></svg>",
            xml(&self.title)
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
            // inferno skips a line with no frame, so a gap between roots gets one, to be left out.
            self.text += if self.path.is_empty() { "-" } else { &self.path };
            self.text.push(' ');
            self.text += itoa::Buffer::new().format(end - self.position);
            self.text.push('\n');
            self.position = end;
        }
    }
}

/// From inferno's text of a frame: its name, its markup up to the label, and what follows it.
fn split_frame(piece: &str) -> Option<(&str, &str, &str)> {
    let (tooltip, rest) = piece.split_once('<')?;
    let (frame, after) = rest.strip_prefix("/title>")?.rsplit_once("</text></g>")?;
    Some((tooltip.split_once(' ')?.0, frame.rsplit_once('>')?.0, after))
}

fn xml(text: &str) -> String {
    escape::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

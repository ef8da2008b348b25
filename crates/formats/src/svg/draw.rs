//! Puts a layout on a page of inferno's, whose script searches and zooms.
//!
//! inferno draws a single stack as deep as the layout, and the real frames take that stack's place.
//! That spares names the rules of folded text, and lets tooltips show times and sizes in their
//! units.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color};
use inferno::flamegraph::{self, Options, TextTruncateDirection, defaults};
use stackpipe_model::{Result, StackId};
use stackpipe_text::escape;

use super::colour::GREY;
use super::layout::Span;

/// The width in pixels for which labels are cut. A browser cuts them again for its own.
const WIDTH: f64 = 1200.0;
const BOX_HEIGHT: usize = defaults::FRAME_HEIGHT - 1;
/// How far a label starts from the left of its box.
const LABEL_INDENT: Percent<4> = Percent(2500);
/// How many whole pixels a label's baseline lies below the top of its box.
const LABEL_DROP: usize = 10;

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
        look: impl Fn(StackId, i64) -> Look<'a> + Sync,
    ) -> Result<()> {
        if self.total == 0 {
            return self.draw_empty(out);
        }
        let page = self.page()?;
        let unexpected = || io::Error::other("inferno drew its page in an unknown way");
        let (head, bottom, tail) = split_page(&page).ok_or_else(unexpected)?;
        out.write_all(head.as_bytes())?;
        let whole = Look { name: "all", colour: GREY, ..look(StackId::NONE, self.total) };
        out.write_all(self.frame(&whole, 0, self.total, bottom).as_bytes())?;
        crate::parallel::write_items(out, &self.spans, |(), span, out| {
            let width = span.end - span.start;
            let y = bottom.saturating_sub((span.depth + 1) * defaults::FRAME_HEIGHT);
            Ok(out
                .write_all(self.frame(&look(span.stack, width), span.start, width, y).as_bytes())?)
        })?;
        out.write_all(tail.as_bytes())?;
        Ok(out.flush()?)
    }

    /// A picture of the right height and total.
    fn page(&self) -> io::Result<String> {
        let mut options = Options::default();
        options.title = escape::printable(&self.title).into();
        options.subtitle = self.legend.clone();
        options.bgcolors = Some(BackgroundColor::Flat(Color::new(250, 250, 248)));
        options.text_truncate_direction = TextTruncateDirection::Right;
        let depth = self.spans.iter().map(|span| span.depth).max().unwrap_or(0);
        let line = format!("{}- {}", "-;".repeat(depth), self.total);
        let mut svg = Vec::new();
        flamegraph::from_lines(&mut options, [line.as_str()], &mut svg)?;
        String::from_utf8(svg).map_err(io::Error::other)
    }

    /// The markup that inferno's script expects of a frame whose top is at `y`.
    fn frame(&self, look: &Look, start: i64, width: i64, y: usize) -> String {
        let character = defaults::FONT_SIZE as f64 * defaults::FONT_WIDTH;
        let room = (WIDTH * width as f64 / self.total as f64 / character) as usize;
        let label = match look.name.char_indices().nth(room.saturating_sub(2)) {
            _ if room < 3 => "".into(),
            Some((cut, _)) if look.name.chars().count() >= room => xml(&look.name[..cut]) + "..",
            _ => xml(look.name),
        };
        // The script finds the name by dropping the last parenthesis.
        let details = look.details.replace('(', "[").replace(')', "]");
        let (name, details, Color { r, g, b }) = (xml(look.name), xml(&details), look.colour);
        let [x, share] = [start, width].map(|part| Percent::<4>::of(part, self.total));
        let (label_x, label_y) = (Percent::<4>(x.0 + LABEL_INDENT.0), y + LABEL_DROP);
        format!(
            "<g><title>{name} ({details})</title><rect x=\"{x}\" y=\"{y}\" width=\"{share}\" \
             height=\"{BOX_HEIGHT}\" fill=\"rgb({r},{g},{b})\" fg:x=\"{start}\" fg:w=\"{width}\"/>\
             <text x=\"{label_x}\" y=\"{label_y}.50\">{label}</text></g>"
        )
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

/// A percentage in units of its last decimal place. It prints much quicker than a float.
pub(super) struct Percent<const PLACES: usize>(u64);

impl<const PLACES: usize> Percent<PLACES> {
    const ONE: u64 = 10u64.pow(PLACES as u32);

    pub(super) fn of(part: i64, total: i64) -> Self {
        Self(((100 * Self::ONE) as f64 * part as f64 / total as f64).round_ties_even() as u64)
    }
}

impl<const PLACES: usize> fmt::Display for Percent<PLACES> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:0PLACES$}%", self.0 / Self::ONE, self.0 % Self::ONE)
    }
}

/// What precedes the frames of `page`, the top of its lowest frame, and what follows them.
fn split_page(page: &str) -> Option<(&str, usize, &str)> {
    let (head, rest) = page.split_once("<g><title>")?;
    let (frames, tail) = rest.rsplit_once("</text></g>")?;
    let (_, y) = frames.split_once("all (")?.1.split_once(" y=\"")?;
    Some((head, y.split_once('"')?.0.parse().ok()?, tail))
}

fn xml(text: &str) -> Cow<'_, str> {
    let text = escape::printable(text);
    match memchr::memchr3(b'&', b'<', b'>', text.as_bytes()) {
        Some(_) => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").into(),
        None => text,
    }
}

//! A report for people, written as plain text or as Markdown by the same calls.

use std::io::Write;

use stackpipe_model::{Result, units};
use stackpipe_text::escape;

use crate::markdown;
use crate::table::Table;

/// How a report for people is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Plain text, in lines of at most this width where names can be cut to fit.
    Text(Option<usize>),
    /// Markdown with GitHub's tables.
    Markdown,
}

/// A report that is being written, block by block. All text is escaped here.
pub struct Document<'a> {
    out: &'a mut dyn Write,
    layout: Layout,
    is_begun: bool,
}

impl<'a> Document<'a> {
    /// An empty one.
    pub fn new(out: &'a mut dyn Write, layout: Layout) -> Self {
        Self { out, layout, is_begun: false }
    }

    /// How it is laid out.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// An empty line, unless nothing has been written.
    pub fn gap(&mut self) -> Result<()> {
        if self.is_begun && self.layout != Layout::Markdown {
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// The title of what follows, after a gap.
    pub fn heading(&mut self, text: &str) -> Result<()> {
        self.gap()?;
        match self.layout {
            Layout::Text(_) => self.block(&escape::printable(text)),
            Layout::Markdown => self.block(&format!("### {}", markdown::prose(text))),
        }
    }

    /// A sentence, or some.
    pub fn line(&mut self, text: &str) -> Result<()> {
        match self.layout {
            Layout::Text(_) => self.block(&escape::printable(text)),
            Layout::Markdown => self.block(&markdown::prose(text.trim())),
        }
    }

    /// Lines whose spacing matters, such as a plot or a command.
    pub fn verbatim(&mut self, text: &str) -> Result<()> {
        let lines: Vec<_> = text.lines().map(escape::printable).collect();
        match self.layout {
            Layout::Text(_) => self.block(&lines.join("\n")),
            Layout::Markdown => self.block(&markdown::fenced(&lines.join("\n"))),
        }
    }

    /// A table.
    pub fn table(&mut self, table: &Table) -> Result<()> {
        self.begin_block()?;
        match self.layout {
            Layout::Text(width) => table.write_text(self.out, width),
            Layout::Markdown => table.write_markdown(self.out),
        }
    }

    /// The line under a table that was cut short by this many rows.
    pub fn left_out(&mut self, rows: usize) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        self.line(&format!("and {} more; --top 0 shows all", units::count(rows as u64)))
    }

    fn block(&mut self, text: &str) -> Result<()> {
        self.begin_block()?;
        Ok(writeln!(self.out, "{text}")?)
    }

    /// Markdown needs an empty line between any two blocks.
    fn begin_block(&mut self) -> Result<()> {
        if self.is_begun && self.layout == Layout::Markdown {
            writeln!(self.out)?;
        }
        self.is_begun = true;
        Ok(())
    }
}

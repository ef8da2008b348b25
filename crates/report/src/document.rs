//! A report for people, written as plain text or as Markdown by the same calls.

use std::io::Write;

use stackpipe_model::{Ledger, Result, units};
use stackpipe_text::escape;

use crate::table::Table;
use crate::{fit, markdown, notes};

/// The most notes of a ledger that are listed.
const MOST_NOTES: usize = 10;
/// The room for the label of a fact.
const LABEL_WIDTH: usize = 10;
/// The indentation of the rest of a line that is too long.
const HANG: usize = 2;

/// How a report for people is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Plain text, in lines of at most this width.
    Text(Option<usize>),
    /// Markdown with GitHub's tables.
    Markdown,
}

/// A report that is being written, block by block. All text is escaped here.
pub struct Document<'a> {
    out: &'a mut dyn Write,
    layout: Layout,
    is_begun: bool,
    is_in_list: bool,
}

impl<'a> Document<'a> {
    /// An empty one.
    pub fn new(out: &'a mut dyn Write, layout: Layout) -> Self {
        Self { out, layout, is_begun: false, is_in_list: false }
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
            Layout::Text(_) => self.wrapped(text, HANG),
            Layout::Markdown => self.block(&format!("### {}", markdown::prose(text))),
        }
    }

    /// A sentence, or some.
    pub fn line(&mut self, text: &str) -> Result<()> {
        match self.layout {
            Layout::Text(_) => self.wrapped(text, HANG),
            Layout::Markdown => self.block(&markdown::prose(text.trim())),
        }
    }

    /// One of several short lines in a row, which Markdown shows as a list.
    pub fn item(&mut self, text: &str) -> Result<()> {
        match self.layout {
            Layout::Text(_) => self.line(text),
            Layout::Markdown => self.list_item(&markdown::item(text)),
        }
    }

    /// An item that is a short label and its value.
    pub fn fact(&mut self, label: &str, value: &str) -> Result<()> {
        match self.layout {
            Layout::Text(_) => self.wrapped(&format!("{label:LABEL_WIDTH$}{value}"), LABEL_WIDTH),
            Layout::Markdown => {
                self.list_item(&format!("**{}** {}", markdown::prose(label), markdown::item(value)))
            }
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

    /// Ends the report. Markdown is read away from the run's messages, so it gets what `ledger`
    /// says was not read or is in doubt.
    pub fn finish(mut self, ledger: &Ledger) -> Result<()> {
        if self.layout != Layout::Markdown {
            return Ok(());
        }
        if !self.is_begun {
            self.line("The result is empty.")?;
        }
        let unread = ledger.unread.iter().map(|note| ("Not read:", notes::line(note)));
        let warnings = ledger.warnings.iter().map(|note| ("Warning:", notes::line(note)));
        let mut lines: Vec<_> = unread.chain(warnings).collect();
        // Folders decide the order of the ledger, and may be all that tells two notes apart.
        lines.sort();
        lines.dedup();
        if !lines.is_empty() {
            self.heading("Warnings")?;
        }
        for (label, line) in lines.iter().take(MOST_NOTES) {
            self.fact(label, line)?;
        }
        if lines.len() > MOST_NOTES {
            self.item(&format!("and {} more", units::count((lines.len() - MOST_NOTES) as u64)))?;
        }
        Ok(())
    }

    fn list_item(&mut self, escaped: &str) -> Result<()> {
        if !self.is_in_list {
            self.begin_block()?;
        }
        self.is_in_list = true;
        Ok(writeln!(self.out, "- {escaped}")?)
    }

    /// Plain text, whose further lines are indented by `hang` more than its first.
    fn wrapped(&mut self, text: &str, hang: usize) -> Result<()> {
        let text = escape::printable(text);
        let Layout::Text(Some(width)) = self.layout else { return self.block(&text) };
        let indent = text.len() - text.trim_start_matches(' ').len();
        self.block(&fit::wrap(&text, width, indent + hang))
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
        self.is_in_list = false;
        Ok(())
    }
}

//! Picks the stacks out of a log.
//!
//! A listing opens at a header, or at a frame that cannot be anything else. It ends at a prompt, a
//! header, a thread line, frame number 0 or the end of the log. Other text may interrupt it only
//! if its frames have numbers or addresses, by which they are known again.

use std::io::Read;

use stackpipe_model::{
    FrameId, Interner, NoteKind, Place, Profile, Result, Sample, StackId, units,
};
use stackpipe_text::{LineState, each_line, trim};

use super::line::{FrameColumns, ListingLayout};
use super::site::{self, Sites};
use super::tasks::{StackOwner, StackOwners};
use super::{is_ellipsis, split_prompt};
use crate::collect::{ProfileCollector, check_depth};
use crate::prefixes::LastStack;
use crate::{Head, ReadOptions};

pub(super) fn recognises(head: &Head) -> bool {
    head.lines().any(|line| {
        let columns = FrameColumns::of(line, ListingLayout::default());
        // Folded text can open with a word of hex digits too.
        let is_frame =
            (columns.number == Some(0) || columns.addresses >= 2) && site::has_module(columns.site);
        is_frame
            || line != "#" && ListingLayout::of_header(line).is_some()
            || split_prompt(line).is_some_and(|(_, prompt)| !prompt.is_empty())
    })
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let mut log = StackLog::new(options);
    let faults = each_line(input, options.encoding, |line| {
        if line.state == LineState::Lost {
            log.lose_lines();
            return Ok(());
        }
        log.line(line.number, trim(line.text))
    })?;
    log.collector.faults.merge(faults);
    log.finish()
}

/// The listing being read.
#[derive(Default)]
struct Listing {
    layout: ListingLayout,
    has_header: bool,
    last_number: Option<u32>,
    /// Text that is no part of a listing has come since the last frame.
    interrupted: bool,
    after_blank: bool,
    after_ellipsis: bool,
    /// The last frame's parameters follow, one per line.
    in_parameters: bool,
    has_gap: bool,
}

struct StackLog {
    collector: ProfileCollector,
    tasks: StackOwners,
    listing: Option<Listing>,
    /// The listing's frames, innermost first.
    frames: Vec<FrameId>,
    /// The last command prints stacks, or there has been none.
    expects_stacks: bool,
    /// Frames that follow lost lines are the rest of a stack whose start is gone.
    follows_loss: bool,
    sites: Sites,
    last_stack: LastStack,
    owners: Interner<u32, StackOwner>,
    stacks: Vec<(u32, StackId)>,
    stacks_with_gaps: u64,
}

impl StackLog {
    fn new(options: &ReadOptions) -> Self {
        Self {
            collector: ProfileCollector::of_samples(options.grain),
            tasks: StackOwners::default(),
            listing: None,
            frames: Vec::new(),
            expects_stacks: true,
            follows_loss: false,
            sites: Sites::default(),
            last_stack: LastStack::default(),
            owners: Interner::default(),
            stacks: Vec::new(),
            stacks_with_gaps: 0,
        }
    }

    fn line(&mut self, number: u64, line: &str) -> Result<()> {
        let layout = self.listing.as_ref().map(|listing| listing.layout).unwrap_or_default();
        let columns = FrameColumns::of(line, layout);
        if self.listing.as_ref().is_some_and(|it| it.accepts(&columns)) {
            return self.frame(number, &columns);
        }
        if let Some(layout) = ListingLayout::of_header(line) {
            self.close();
            self.listing = Some(Listing { layout, has_header: true, ..Listing::default() });
        } else if let Some((command, prompt)) = split_prompt(line) {
            self.close();
            self.tasks.prompt(prompt);
            // An empty command repeats the last one.
            if !command.is_empty() {
                self.expects_stacks = prints_stacks(command);
            }
        } else if self.opens_listing(&columns) {
            self.close();
            let layout =
                ListingLayout { addresses: columns.addresses > 0, ..ListingLayout::default() };
            self.listing = Some(Listing { layout, ..Listing::default() });
            return self.frame(number, &columns);
        } else {
            self.other_line(number, line, &columns);
        }
        Ok(())
    }

    /// A listing that was still going on lacks its callers, and what follows may be any thread's.
    fn lose_lines(&mut self) {
        if self.listing.as_ref().is_some_and(|it| !it.after_blank && !it.interrupted) {
            self.frames.clear();
        }
        self.close();
        self.tasks.current = StackOwner::default();
        self.follows_loss = true;
    }

    /// Whether a line is a first frame although no header announced it.
    fn opens_listing(&self, columns: &FrameColumns) -> bool {
        let is_site = is_evident(columns.site) && !columns.is_dump;
        match columns.number {
            Some(0) => is_site || self.expects_stacks && site::is_module(columns.site),
            _ if self.listing.is_some() || !self.expects_stacks || self.follows_loss => false,
            _ => is_site && columns.addresses != 1 && site::has_module(columns.site),
        }
    }

    fn other_line(&mut self, number: u64, line: &str, columns: &FrameColumns) {
        self.follows_loss &= !line.is_empty();
        let owner = self.listing.is_some().then(|| self.tasks.current.clone());
        if self.tasks.observe(line) || line.ends_with(':') && site::has_module(line) {
            // The listing that ends here belongs to the thread before.
            if let Some(owner) = owner {
                let next = std::mem::replace(&mut self.tasks.current, owner);
                self.close();
                self.tasks.current = next;
            }
            return;
        }
        if line.strip_prefix("Duplicate callstacks: ").is_some_and(|rest| !rest.starts_with('0')) {
            self.collector.profile.ledger.warn(NoteKind::NotRecorded.note(
                "!uniqstack prints each stack once however many \
                 threads have it; ~*k gives true weights",
            ));
        }
        let Some(listing) = &mut self.listing else { return };
        if line.is_empty() && (listing.has_header || listing.is_marked()) {
            listing.after_blank = true;
        } else if is_ellipsis(line) {
            listing.after_ellipsis = true;
        } else if is_aside(line) || listing.in_parameters && line.contains(" = ") {
        } else if listing.is_damaged_frame(line, columns) {
            self.collector.faults.unread(number, "it stands in a stack but is no frame");
            self.frames.push(crate::collect::frame(&mut self.collector.profile.tables, "?!?"));
            listing.last_number = listing.last_number.map(|last| last.saturating_add(1));
        } else if listing.is_marked() {
            listing.interrupted = true;
        } else {
            self.close();
        }
    }

    fn frame(&mut self, number: u64, columns: &FrameColumns) -> Result<()> {
        let listing = self.listing.get_or_insert_default();
        let skips = columns.number.zip(listing.last_number).is_some_and(|(it, last)| it - last > 1);
        *listing = Listing {
            layout: listing.layout,
            has_header: listing.has_header,
            last_number: columns.number,
            in_parameters: columns.site.ends_with('('),
            has_gap: listing.has_gap || skips || listing.after_ellipsis && !self.frames.is_empty(),
            ..Listing::default()
        };
        let tables = &mut self.collector.profile.tables;
        self.frames.push(self.sites.frame(tables, columns.site, listing.layout.managed));
        check_depth(self.frames.len(), Place::Line(number))
    }

    fn close(&mut self) {
        self.follows_loss = false;
        let Some(listing) = self.listing.take().filter(|_| !self.frames.is_empty()) else { return };
        let tables = &mut self.collector.profile.tables;
        self.sites.mend_old_log(&mut self.frames);
        let stack = self.last_stack.next(&mut tables.stacks, self.frames.drain(..).rev());
        let owner = &self.tasks.current;
        let owner = self.owners.find(owner).unwrap_or_else(|| self.owners.intern(owner.clone()));
        self.stacks.push((owner, stack));
        self.stacks_with_gaps += u64::from(listing.has_gap);
    }

    fn finish(mut self) -> Result<Profile> {
        self.close();
        let Profile { tables, ledger, .. } = &mut self.collector.profile;
        if self.stacks_with_gaps > 0 {
            ledger.warn(NoteKind::BrokenStacks.note(format!(
                "frames were cut out of the middle of {} of the stacks, \
                 so some callers are not direct ones",
                units::count(self.stacks_with_gaps)
            )));
        }
        let owners: Vec<_> =
            self.owners.values().iter().map(|it| self.tasks.sample(tables, it)).collect();
        for (owner, stack) in self.stacks {
            self.collector.add(Sample { stack, ..owners[owner as usize] }, &[1.into()])?;
        }
        Ok(self
            .collector
            .finish("the log has no stacks; k, kc, ~*k, !clrstack and !thread print them"))
    }
}

impl Listing {
    /// Its frames have numbers or addresses.
    fn is_marked(&self) -> bool {
        self.layout.addresses || self.layout.numbers || self.last_number.is_some()
    }

    fn accepts(&self, columns: &FrameColumns) -> bool {
        let site = columns.site;
        let in_order = match (self.last_number, columns.number) {
            (Some(last), Some(number)) => number > last,
            (Some(_), None) => false,
            (None, _) => true,
        };
        if site.is_empty() || !in_order || self.layout.addresses != (columns.addresses > 0) {
            false
        } else if self.interrupted {
            !columns.is_dump && (is_evident(site) || self.layout.managed)
        } else if self.layout.addresses || columns.number.is_some() {
            !columns.is_dump || !self.after_blank
        } else {
            site.starts_with(super::LITERAL)
                || is_evident(site)
                || !self.after_blank && site::is_module(site)
        }
    }

    fn is_damaged_frame(&self, line: &str, columns: &FrameColumns) -> bool {
        let next = self.last_number.and_then(|last| last.checked_add(1));
        let opens_like_one =
            columns.addresses > 0 && !columns.is_dump || next.is_some() && columns.number == next;
        let ends_like_one = line.starts_with(|c: char| c.is_ascii_hexdigit())
            && line
                .rsplit(' ')
                .next()
                .is_some_and(|word| site::has_module(word) && word.contains("+0x"));
        self.is_marked() && !self.interrupted && (opens_like_one || ends_like_one)
    }
}

/// Whether `text` is a call site even with nothing around it to say so.
fn is_evident(text: &str) -> bool {
    let has_offset = || {
        let (module, offset) = text.split(' ').next()?.split_once('+')?;
        site::hex(offset).filter(|_| site::is_module(module))
    };
    site::has_module(text) && !text.ends_with(':') || site::hex(text).or_else(has_offset).is_some()
}

/// A message that the debugger prints in the middle of a stack.
fn is_aside(line: &str) -> bool {
    ["WARNING:", "***", "Unable to load image", "Loading symbols", "SYMSRV:", "DBGHELP:"]
        .iter()
        .any(|start| line.starts_with(start))
}

/// Whether `command` is of the `k` family, or lets a breakpoint run one.
fn prints_stacks(command: &str) -> bool {
    command.split([';', '"']).any(|part| {
        let part = part.trim_start_matches(|c: char| c.is_ascii_digit() || "~*#.! ".contains(c));
        part.starts_with('k') && !part.starts_with("kd") || part.trim_end() == "g"
    })
}

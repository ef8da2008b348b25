//! Frames, and the rows that make up a stack.

use stackpipe_model::limits;
use stackpipe_trace::{Form, NO_ID, Piece, RawEvent, RawFrame, StackRecord};

use crate::events::BlockReader;
use crate::row::{Pieces, begins_symbol, number, unquoted};

/// The rows of one half of a stack that were read so far.
#[derive(Default)]
pub(crate) struct OpenStack {
    /// The time and thread of its event.
    owner: Option<(i64, u32)>,
    frames: Vec<u8>,
    /// How many frames were met, those past the limit too.
    pub(crate) depth: usize,
    symbol: Vec<u8>,
    /// A row has been lost since the last first frame, so later frames have a gap before them.
    follows_loss: bool,
}

impl BlockReader<'_> {
    /// Reads a `Stack` row from its thread on. It has one numbered frame, or all of them.
    #[inline]
    pub(crate) fn stack_row(&mut self, mut pieces: Pieces) -> Option<()> {
        let owner = Some((self.time, number(pieces.next()?)? as u32));
        let all_frames = pieces;
        let frame_number = number(pieces.next()?);
        self.stack.follows_loss &= frame_number.is_some_and(|number| number > 1);
        if self.stack.follows_loss {
            return Some(());
        }
        if owner != self.stack.owner || frame_number.is_none_or(|number| number == 1) {
            self.close_stack();
            self.stack.owner = owner;
        }
        self.out.count_consumed("Stack");
        if !self.out.wants_stacks(stackpipe_model::Classes::all()) {
            return Some(());
        }
        let mut frames = std::mem::take(&mut self.stack.frames);
        let mut add = |address, symbol| {
            self.stack.depth += 1;
            (self.stack.depth <= limits::STACK_DEPTH)
                .then(|| self.add_frame(address, symbol, &mut frames))?
        };
        let read = match frame_number {
            Some(_) => pieces.next().and_then(|address| add(Some(address), pieces.last_symbol())),
            None => symbols(all_frames).try_for_each(|symbol| add(None, symbol)),
        };
        self.stack.frames = frames;
        read
    }

    /// Ends the open stack at a row that cannot be read. A kernel half is dropped, since it may be
    /// incomplete and would still be joined to the user half.
    pub(crate) fn lose_row(&mut self) {
        if Piece::of(Form::NamedFrames, &self.stack.frames) == Some(Piece::Kernel) {
            self.stack.frames.clear();
        }
        if self.stack.frames.is_empty() {
            self.stack = OpenStack::default();
        }
        self.close_stack();
        self.stack.follows_loss = true;
    }

    /// Gives the open stack, if there is one.
    pub(crate) fn close_stack(&mut self) {
        let Some((time, tid)) = self.stack.owner.take() else { return };
        let piece = match Piece::of(Form::NamedFrames, &self.stack.frames) {
            Some(Piece::User) | None => Piece::UnsharedUser,
            Some(piece) => piece,
        };
        let record = StackRecord { order: time, owner_time: time, piece, key: 0 };
        // A stack whose thread has an event at this time is not that of an event without a thread.
        if self.recent_owners.contains(&(time, tid)) {
            self.out.owned_stack(
                tid,
                RawEvent::NO_CPU,
                record,
                Form::NamedFrames,
                &self.stack.frames,
            );
        } else {
            self.out.walked_stack(
                [tid, NO_ID],
                RawEvent::NO_CPU,
                record,
                Form::NamedFrames,
                &self.stack.frames,
            );
        }
        self.stack.frames.clear();
        self.stack.depth = 0;
    }

    /// An address, widened like those in ETL files.
    #[inline]
    pub(crate) fn address(&self, field: &[u8]) -> Option<u64> {
        let is_narrow = self
            .dump
            .pointer_size
            .map_or(unquoted(field).len() == "0x12345678".len(), |size| size == 4);
        number(field).map(|address| if is_narrow { address as i32 as u64 } else { address })
    }

    /// Adds the frame for `module.ext!function` to `frames`.
    #[inline]
    pub(crate) fn add_frame(
        &mut self,
        address: Option<&[u8]>,
        symbol: &[u8],
        frames: &mut Vec<u8>,
    ) -> Option<()> {
        let symbol = self.text(unquoted(symbol));
        let (module, function) = symbol.split_once('!').unwrap_or(("", &symbol));
        let module = Some(module.trim_matches(['"', ' ']))
            .filter(|&module| module != "Unknown")
            .unwrap_or("");
        let function = without_inline_list(function.trim_end_matches('"'));
        let in_name =
            function.starts_with("0x").then(|| self.address(function.as_bytes())).flatten();
        let address =
            address.map_or(Some(in_name.unwrap_or(0)), |address| self.address(address))?;
        let name = &mut self.stack.symbol;
        name.clear();
        name.extend_from_slice(module.as_bytes());
        name.push(b'!');
        if in_name.is_none() && function != "?" {
            restore_commas(function.as_bytes(), name);
        }
        let in_kernel = RawFrame::at(address).in_kernel || is_kernel_module(module);
        RawFrame { address, in_kernel, symbol: name }.append_to(frames);
        Some(())
    }
}

/// The frames of a stack that has all of them in one row.
fn symbols(mut pieces: Pieces<'_>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (all, mut end) = (pieces.rest(), pieces.next()?.len());
        while pieces.clone().next().is_some_and(|next| !begins_symbol(next.trim_ascii())) {
            end += 1 + pieces.next()?.len();
        }
        Some(&all[..end])
    })
}

/// `-add_inline` appends all that was inlined anywhere in the function, which is no call chain.
#[inline]
fn without_inline_list(function: &str) -> &str {
    if !function.ends_with(']') {
        return function;
    }
    let mut depth = 0usize;
    let list = function.char_indices().find(|&(at, character)| {
        depth = (depth + usize::from(character == '<' && !function[..at].ends_with("operator")))
            .saturating_sub((character == '>').into());
        depth == 0 && function[at..].starts_with(" [") && !function[at..].starts_with(" []")
    });
    list.map_or(function, |(at, _)| &function[..at])
}

/// Stack rows spell the commas in a name as semicolons. That of a Rust array, `[u8; 4]`, is its
/// own.
#[inline]
fn restore_commas(function: &[u8], name: &mut Vec<u8>) {
    let start = name.len();
    name.extend_from_slice(function);
    for at in memchr::memchr_iter(b';', function) {
        let after = &function[at + 1..];
        let is_array = after.starts_with(b" ")
            && after[1..].iter().find(|byte| !byte.is_ascii_digit()) == Some(&b']');
        if !is_array {
            name[start + at] = b',';
        }
    }
}

/// For frames that come with no address.
#[inline]
fn is_kernel_module(module: &str) -> bool {
    let is =
        |part: Option<&str>, name: &str| part.is_some_and(|part| part.eq_ignore_ascii_case(name));
    is(module.get(module.len().saturating_sub(4)..), ".sys")
        || ["ntoskrnl", "ntkr", "hal.", "halmacpi"]
            .iter()
            .any(|start| is(module.get(..start.len()), start))
}

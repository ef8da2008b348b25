//! Gathers the `Stack` rows that make up one half of a stack.

use stackpipe_model::{Classes, limits};
use stackpipe_trace::{Collector, Form, NO_ID, Piece, RawEvent, StackRecord, ThreadIds};

use crate::names::NameReader;
use crate::row::{Pieces, begins_symbol, number};

/// How many of the last events are remembered; a stack mostly follows within a few rows.
const RECENT_EVENTS: usize = 16;
const BAD_FRAME: &str = "the stack frame is cut short, or a number in it is not valid";

/// An event, as a stack's rows name it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct OwningEvent {
    time: i64,
    tid: u32,
}

/// The reader of one block's stacks.
#[derive(Default)]
pub(crate) struct StackReader {
    /// The event of the stack that is being read, if one is.
    owner: Option<OwningEvent>,
    frames: Vec<u8>,
    /// How many frames were met, those past the limit too.
    depth: usize,
    /// A row has been lost since the last first frame, so later frames have a gap before them.
    follows_loss: bool,
    /// A ring, in which the next event takes the place `event_count`.
    recent_events: [Option<OwningEvent>; RECENT_EVENTS],
    event_count: usize,
}

impl StackReader {
    /// Notes an event, whose stack may follow.
    #[inline]
    pub(crate) fn add_event(&mut self, time: i64, tid: u32) {
        self.recent_events[self.event_count % RECENT_EVENTS] = Some(OwningEvent { time, tid });
        self.event_count += 1;
    }

    /// Reads a `Stack` row from its thread on. It has one numbered frame, or all of them:
    ///
    /// ```text
    /// Stack, 70, 44, 1, 0x4010, a.exe!bake
    /// Stack, 70, 44, a.exe!bake, a.exe!main
    /// ```
    #[inline]
    pub(crate) fn add_row(
        &mut self,
        time: i64,
        mut pieces: Pieces,
        names: &mut NameReader,
        out: &mut Collector,
    ) -> Result<(), &'static str> {
        let tid = pieces.next().and_then(number).ok_or(BAD_FRAME)? as u32;
        let owner = Some(OwningEvent { time, tid });
        let all_frames = pieces;
        let frame_number = number(pieces.next().ok_or(BAD_FRAME)?);
        if self.follows_loss && frame_number.is_some_and(|number| number > 1) {
            return Ok(());
        }
        self.follows_loss = false;
        if owner != self.owner || frame_number.is_none_or(|number| number == 1) {
            self.close(out);
            self.owner = owner;
        }
        out.count_consumed("Stack");
        if !out.wants_stacks(Classes::all()) {
            return Ok(());
        }
        if frame_number.is_none() {
            return symbols(all_frames).try_for_each(|symbol| self.add_frame(None, symbol, names));
        }
        let address = pieces.next().ok_or(BAD_FRAME)?;
        self.add_frame(Some(address), pieces.last_symbol(), names)
    }

    #[inline]
    fn add_frame(
        &mut self,
        address: Option<&[u8]>,
        symbol: &[u8],
        names: &mut NameReader,
    ) -> Result<(), &'static str> {
        self.depth += 1;
        if self.depth > limits::STACK_DEPTH {
            return Err(limits::TOO_DEEP);
        }
        names.append_frame(address, symbol, &mut self.frames).ok_or(BAD_FRAME)
    }

    /// Ends the open stack at a row that cannot be read. A kernel half is dropped, since it may be
    /// incomplete and would still be joined to the user half.
    pub(crate) fn lose_row(&mut self, out: &mut Collector) {
        match Piece::of(Form::NamedFrames, &self.frames) {
            None | Some(Piece::Kernel) => self.clear(),
            Some(_) => self.close(out),
        }
        self.follows_loss = true;
    }

    /// Gives the open stack to `out`, if there is one.
    pub(crate) fn close(&mut self, out: &mut Collector) {
        let Some(OwningEvent { time, tid }) = self.owner else { return };
        let form = Form::NamedFrames;
        let piece = match Piece::of(form, &self.frames) {
            Some(Piece::User) | None => Piece::UnsharedUser,
            Some(piece) => piece,
        };
        let record = StackRecord { order: time, owner_time: time, piece, key: 0 };
        // A stack whose thread has an event at this time is not that of an event without a thread.
        if self.recent_events.contains(&self.owner) {
            out.owned_stack(tid, RawEvent::NO_CPU, record, form, &self.frames);
        } else {
            let thread = ThreadIds { tid, pid: NO_ID };
            out.walked_stack(thread, RawEvent::NO_CPU, record, form, &self.frames);
        }
        self.clear();
    }

    fn clear(&mut self) {
        self.owner = None;
        self.frames.clear();
        self.depth = 0;
    }
}

/// The frames of a stack that has all of them in one row.
fn symbols(mut pieces: Pieces<'_>) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let rest = pieces.rest();
        let mut length = pieces.next()?.len();
        while pieces.peek().is_some_and(|next| !begins_symbol(next.trim_ascii())) {
            length += 1 + pieces.next()?.len();
        }
        Some(&rest[..length])
    })
}

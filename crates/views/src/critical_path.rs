//! What one thread's time depended on.
//!
//! A waker is known only when the wait ends, so this view keeps all spans of the selected time.

use stackpipe_model::{
    Context, Error, Event, EventBatch, Needs, Reason, Recording, Result, Setting, Tables, ThreadId,
    Window, entry, nearest,
};
use stackpipe_scheduling::{Birth, CriticalPath, Span, SpanHistory};

use crate::thread_time::{Piece, THREAD_TIME, ThreadTime};
use crate::{Output, View, ViewEntry, ViewOptions};

/// About this many samples are given at a time.
const BATCH: usize = 8192;

pub(crate) const CRITICAL_PATH: ViewEntry = ViewEntry {
    name: "critical-path",
    argument: Some("TID"),
    title: "Critical path of thread",
    about: "one thread's time, with each wait replaced by what its waker did meanwhile",
    needs: |options| Needs { wakers: true, ..(THREAD_TIME.needs)(options) },
    start,
    ..THREAD_TIME
};

struct PathView {
    tid: u32,
    interval: Window,
    time: ThreadTime,
    histories: Histories,
    /// Those not yet walked to their end, the earliest last. None until all events are read.
    paths: Option<Vec<CriticalPath>>,
}

/// By thread.
#[derive(Default)]
struct Histories(Vec<History>);

#[derive(Default)]
struct History {
    /// What it did in the interval.
    pieces: Vec<Piece>,
    /// The rest of its time.
    outside: i64,
    birth: Option<Birth>,
}

fn start(
    options: &ViewOptions,
    recording: &Recording,
    tables: &mut Tables,
) -> Result<Box<dyn View>> {
    let tid = options.argument().trim().parse().ok().filter(|&tid| tid != 0).ok_or_else(|| {
        Error::Refused(format!(
            "`{}` is no thread id; give one that cswitch-stats lists, as in critical-path:4120",
            options.argument()
        ))
    })?;
    Ok(Box::new(PathView {
        tid,
        interval: recording.selected().window(),
        time: ThreadTime::new(recording, tables),
        histories: Histories::default(),
        paths: None,
    }))
}

impl View for PathView {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        self.time.cut(event, out.tables);
        self.keep_pieces();
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        let mut paths = match self.paths.take() {
            Some(paths) => paths,
            None => self.start_paths(out)?,
        };
        while out.rows.samples.len() < BATCH {
            let Some(path) = paths.last_mut() else { return Ok(false) };
            match path.next(&self.histories) {
                Some(span) => self.time.push(&span, self.histories.context_of(&span), out),
                None => paths.truncate(paths.len() - 1),
            }
        }
        self.paths = Some(paths);
        Ok(true)
    }
}

impl PathView {
    fn keep_pieces(&mut self) {
        for Piece { span, context } in self.time.pieces.drain(..) {
            let history = entry(&mut self.histories.0, span.thread.index());
            if history.birth.is_none_or(|birth| span.window.start < birth.time) {
                history.birth = Some(Birth::of(&span));
            }
            let window = span.window.overlap(self.interval);
            history.outside += span.window.duration() - window.duration();
            if window.duration() > 0 {
                history.pieces.push(Piece { span: Span { window, ..span }, context });
            }
        }
    }

    /// One path for each life of the thread id, the earliest last.
    fn start_paths(&mut self, out: &mut Output) -> Result<Vec<CriticalPath>> {
        let tids = out.tables.threads.iter().filter_map(|(_, thread)| thread.tid);
        let tids: Vec<_> = tids.map(|tid| tid.to_string()).collect();
        let wanted = self.tid.to_string();
        if !tids.is_empty() && !tids.contains(&wanted) {
            let nearest = nearest(&wanted, tids);
            return Err(Error::NoMatch {
                setting: Setting::View,
                typed: wanted,
                noun: "thread",
                nearest,
            });
        }
        while self.time.cut_more(out) {
            self.keep_pieces();
        }
        let mut lives = Vec::new();
        for (thread, history) in (0..).map(ThreadId).zip(&mut self.histories.0) {
            history.pieces.sort_by_key(|piece| piece.span.window.start);
            if out.tables.threads[thread].tid != Some(self.tid) {
                continue;
            }
            out.ledger.drop_weight(Reason::NotSelected, history.outside);
            if let Some(first) = history.pieces.first()
                && let Some(last) = history.pieces.last()
            {
                let window = Window { start: first.span.window.start, end: last.span.window.end };
                lives.push((thread, window));
            }
        }
        if lives.is_empty() {
            out.ledger.explain_empty(format!(
                "no thread {} lived in the selected time; cswitch-stats lists those that did",
                self.tid
            ));
        }
        lives.sort_by_key(|(_, window)| std::cmp::Reverse(window.start));
        Ok(lives.into_iter().map(|(thread, window)| CriticalPath::new(thread, window)).collect())
    }
}

impl Histories {
    fn piece_from(&self, thread: ThreadId, time: i64) -> Option<&Piece> {
        let pieces = &self.0.get(thread.index())?.pieces;
        pieces.get(pieces.partition_point(|piece| piece.span.window.end <= time))
    }

    /// What the CPU was running in `span`, which is part of a piece.
    fn context_of(&self, span: &Span) -> Context {
        let piece = self.piece_from(span.thread, span.window.start);
        piece.map_or(Context::Thread, |piece| piece.context)
    }
}

impl SpanHistory for Histories {
    fn span_from(&self, thread: ThreadId, time: i64) -> Option<Span> {
        self.piece_from(thread, time).map(|piece| piece.span)
    }

    fn birth(&self, thread: ThreadId) -> Option<Birth> {
        self.0.get(thread.index())?.birth
    }
}

//! The whole life of each thread: running, ready and waiting.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Context, Event, EventBatch, FrameId, FrameKind, Label, LabelValue, LabelsId,
    Needs, Note, Recording, Result, Tables,
};
use stackpipe_scheduling::{RECORD_WITH, Scheduler, Span, Spreader, State};

use crate::cpu::ContextLabels;
use crate::waits::{SpanSamples, wakeup_warning};
use crate::{Output, View, ViewEntry, ViewRanking};

pub(crate) const THREAD_TIME: ViewEntry = ViewEntry {
    name: "thread-time",
    argument: None,
    title: "Thread time",
    about: "each thread's whole life, under a CPU, READY or BLOCKED TIME leaf",
    columns: &[("wall", Column::NANOSECONDS)],
    default_column: 0,
    ranking: ViewRanking { keys: &["process", "state", "site"], has_longest: false },
    class: Class::Switch,
    record_with: RECORD_WITH,
    needs: |_| {
        Needs::with_stacks(Class::Switch | Class::Sample | Class::ExternalSample)
            .and(Needs::only(Scheduler::classes()))
    },
    start: |_, recording, tables| Ok(Box::new(ThreadTime::new(recording, tables))),
};

/// A part of a thread's life that has one stack.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) span: Span,
    pub(crate) context: Context,
}

/// Cuts the lives of threads into pieces with stacks, and makes samples of those.
pub(crate) struct ThreadTime {
    spreader: Spreader,
    warning: Option<Note>,
    has_ended: bool,
    /// Pieces that are cut, and not yet taken.
    pub(crate) pieces: Vec<Piece>,
    samples: SpanSamples,
    contexts: ContextLabels,
    leaves: [FrameId; 4],
    /// By the leaf of a state, and the other labels of a sample.
    with_state: HashMap<(FrameId, LabelsId), LabelsId>,
}

impl ThreadTime {
    pub(crate) fn new(recording: &Recording, tables: &mut Tables) -> Self {
        Self {
            spreader: Spreader::new(recording),
            warning: wakeup_warning(recording),
            has_ended: false,
            pieces: Vec::new(),
            samples: SpanSamples::default(),
            contexts: ContextLabels::new(tables),
            leaves: Tables::STATES.map(|name| tables.named_frame(FrameKind::Marker, name)),
            with_state: HashMap::new(),
        }
    }

    pub(crate) fn cut(&mut self, event: &Event, tables: &Tables) {
        self.spreader
            .event(event, tables, &mut |span, context| self.pieces.push(Piece { span, context }));
    }

    /// After the last event, cuts some of what is left. Returns whether there may be more.
    pub(crate) fn cut_more(&mut self, out: &mut Output) -> bool {
        let mut keep = |span, context| self.pieces.push(Piece { span, context });
        if self.has_ended {
            return self.spreader.finish_thread(&mut keep);
        }
        self.has_ended = true;
        self.spreader.finish(out.tables, out.ledger, &mut keep);
        out.ledger.warnings.extend(self.warning.take());
        true
    }

    pub(crate) fn push(&mut self, span: &Span, context: Context, out: &mut Output) {
        let [running, ready, blocked, unknown] = self.leaves;
        let leaf = match span.state {
            State::Running => running,
            State::Ready | State::Standby => ready,
            State::Waiting => blocked,
            _ => unknown,
        };
        let stack = out.tables.stacks.push(span.stack, leaf);
        let first = out.rows.samples.len();
        self.samples.push(span, stack, self.contexts.of(context), out);
        let Some(sample) = out.rows.samples.get_mut(first) else { return };
        sample.labels = *self.with_state.entry((leaf, sample.labels)).or_insert_with(|| {
            let key = out.tables.texts.intern("state");
            let mut labels = out.tables.labels[sample.labels].clone();
            labels.push(Label { key, value: LabelValue::Text(out.tables.frames[leaf].function) });
            out.tables.label_set(labels)
        });
    }

    fn push_pieces(&mut self, out: &mut Output) {
        let mut pieces = std::mem::take(&mut self.pieces);
        for Piece { span, context } in pieces.drain(..) {
            self.push(&span, context, out);
        }
        self.pieces = pieces;
    }
}

impl View for ThreadTime {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        self.cut(event, out.tables);
        self.push_pieces(out);
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        let has_more = self.cut_more(out);
        self.push_pieces(out);
        Ok(has_more)
    }
}

//! A source from another platform than Windows: whole stacks in one piece, and no kernel.

use std::io;

use stackpipe_model::{
    Class, EventBatch, EventType, Ledger, Needs, NoteKind, Platform, Recording, StackOutline,
    StackState,
};
use stackpipe_trace::{
    Block, Collector, Form, Piece, Problem, Progress, RawDetail, RawEvent, Source, StackOwner,
    StackRecord, Width,
};

const DEPTH_LIMIT: usize = 3;

struct Runtime;

impl Platform for Runtime {
    fn name(&self) -> &'static str {
        "The runtime"
    }

    fn judge(&self, stack: &StackOutline) -> StackState {
        if stack.depth < DEPTH_LIMIT { StackState::Whole } else { StackState::TooDeep }
    }
}

/// Each block has one event, whose time is also the depth of its stack.
struct OneEventPerBlock {
    times: Vec<u64>,
}

impl Source for OneEventPerBlock {
    fn platform(&self) -> &'static dyn Platform {
        &Runtime
    }

    fn size(&self) -> u64 {
        self.times.len() as u64
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        Box::new((0..self.size()).map(|offset| Ok(Block { file: 0, offset, size: 1 })))
    }

    fn read(&self, block: Block, _: &mut [Vec<u8>; 2], out: &mut Collector) -> io::Result<()> {
        let depth = self.times[block.offset as usize];
        let time = depth as i64;
        out.record(time);
        if out.announce(Class::Other, time) {
            let mut event = RawEvent::new(time, 0, 7, 4, RawDetail::Other);
            event.owner = StackOwner::Own;
            out.push(event, &[], &[]);
        }
        if out.wants_stacks(Class::Other) {
            let frames: Vec<u8> = (1..=depth).flat_map(|it| (it << 12).to_le_bytes()).collect();
            let record =
                StackRecord { order: time, owner_time: time, piece: Piece::Header, key: 0 };
            out.stack(7, 0, record, Form::Addresses(Width::Wide), &frames);
        }
        Ok(())
    }

    fn event_types(&self, keys: &[Vec<u8>], _: &[Vec<u8>]) -> Vec<EventType> {
        vec![EventType::default(); keys.len()]
    }

    fn describe(
        &self,
        recording: &mut Recording,
        _: &[Problem],
        _: u64,
        _: &mut Ledger,
    ) -> io::Result<()> {
        recording.lost_events = 2;
        Ok(())
    }
}

#[test]
fn the_platform_of_a_source_judges_its_stacks() {
    let source = OneEventPerBlock { times: vec![3, 1, 2] };
    let needs = Needs::with_stacks(Class::Other);
    let mut events = stackpipe_trace::open(source, needs, &Progress::default()).unwrap();
    let mut batch = EventBatch::default();
    assert!(events.read(&mut batch).unwrap());

    let states: Vec<_> = batch.events.iter().map(|event| event.stack_state).collect();
    assert_eq!(states, [StackState::Whole, StackState::Whole, StackState::TooDeep]);
    let stacks = batch.events.iter().map(|event| events.tables.stacks.leaf_first(event.stack));
    // The last one has the `BROKEN` root too.
    assert_eq!(stacks.map(Iterator::count).collect::<Vec<_>>(), [1, 2, 4]);
    assert!(!events.tables.threads.iter().any(|(_, thread)| thread.is_idle()));
    let warning = events.ledger.warnings.first().unwrap();
    assert_eq!(warning.kind, NoteKind::LostRecords);
    assert!(warning.text.starts_with("The runtime lost 2 events"));
}

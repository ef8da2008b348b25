//! Batches of events, as packed columns.

use stackpipe_model::{
    Class, Classes, Context, Cost, Detail, Event, EventBatch, HeapAction, MemoryFlags, Needs,
    StackState, Tables, limits,
};

use crate::dictionary::Ids;
use crate::{Checked, checked_time, decode_cpu, encode_cpu, generated as wire};

/// The low bits of a size count an event's details, and the rest its bytes of payload.
const DETAIL_BITS: u32 = 3;
const WRONG_DETAILS: &str = "an event's details are not valid";

/// Takes the payloads out of `batch`.
pub(crate) fn encode(batch: &mut EventBatch, tables: &Tables) -> wire::Events {
    let events = &batch.events;
    let (mut details, mut last_time) = (Vec::with_capacity(3 * events.len()), 0);
    let size = |event: &Event| {
        let before = details.len();
        push_detail(&event.detail, &mut details);
        (event.payload.len() << DETAIL_BITS | (details.len() - before)) as u32
    };
    let class = |event: &Event| event.detail.class(tables.threads[event.thread].is_idle()) as u8;
    wire::Events {
        time_deltas: events
            .iter()
            .map(|event| event.time - std::mem::replace(&mut last_time, event.time))
            .collect(),
        classes: Vec::from_iter(events.iter().map(class)).into(),
        cpus: events.iter().map(|event| encode_cpu(event.cpu)).collect(),
        threads: events.iter().map(|event| event.thread.0).collect(),
        stacks: events.iter().map(|event| event.stack.0).collect(),
        stack_states: Vec::from_iter(events.iter().map(|event| event.stack_state as u8)).into(),
        types: events.iter().map(|event| event.event_type.0).collect(),
        sizes: events.iter().map(size).collect(),
        details,
        payloads: packed_payloads(batch).into(),
    }
}

/// The payloads in order and with nothing between them, as they are unless events were removed.
fn packed_payloads(batch: &mut EventBatch) -> Vec<u8> {
    let follows = |end, event: &Event| (event.payload.start == end).then_some(event.payload.end);
    if batch.events.iter().try_fold(0, follows) == Some(batch.payloads.len() as u32) {
        let next = Vec::with_capacity(batch.payloads.capacity());
        return std::mem::replace(&mut batch.payloads, next);
    }
    batch.events.iter().flat_map(|event| batch.payload(event)).copied().collect()
}

#[inline]
fn push_detail(detail: &Detail, out: &mut Vec<u64>) {
    match *detail {
        Detail::Other => {}
        Detail::Sample { count, period_ns, context } => {
            out.extend([count.into(), period_ns, context as u64])
        }
        Detail::CounterSample { counter, period: number }
        | Detail::Counter { counter, total: number } => {
            out.extend([counter.0.into(), number]);
        }
        Detail::Switch { outgoing, state, reason } => {
            out.extend([outgoing.0.into(), state.into(), u64::from(reason)])
        }
        Detail::Ready { readied, from_dpc } => out.extend([readied.0.into(), u64::from(from_dpc)]),
        Detail::Interrupt { context, duration_ns } => out.extend([context as u64, duration_ns]),
        Detail::Virtual { owner, flags, base, size } => {
            out.extend([owner.0.into(), flags.0.into(), base, size])
        }
        Detail::Heap { action, heap, address, size } => {
            out.extend([action as u64, heap, address, size])
        }
        Detail::Cost(cost) => {
            out.extend([cost.subject.0.into(), cost.variant.0.into(), cost.bytes, cost.duration_ns])
        }
    }
}

/// Adds the events of `chunk` that are needed to `batch`. `now` is the time that the stream has reached.
pub(crate) fn decode(
    chunk: &wire::Events,
    ids: &Ids,
    needs: Needs,
    now: &mut i64,
    batch: &mut EventBatch,
) -> Checked<()> {
    let count = chunk.time_deltas.len();
    let columns = [&chunk.cpus, &chunk.threads, &chunk.stacks, &chunk.types].map(Vec::len);
    if columns != [count; 4]
        || [chunk.classes.len(), chunk.stack_states.len(), chunk.sizes.len()] != [count; 3]
    {
        return Err("the columns of its events differ in length");
    }
    let classes: Vec<_> =
        Classes::all().iter().map(|class| needs.classes.contains(class).then_some(class)).collect();
    let (mut time, mut details, mut payload_end) = (0i64, chunk.details.as_slice(), 0u64);
    for at in 0..count {
        time = checked_time(time.saturating_add(chunk.time_deltas[at]))?;
        if time < std::mem::replace(now, time) {
            return Err("its events are not in time order");
        }
        let numbers = details
            .split_off(..chunk.sizes[at] as usize % (1 << DETAIL_BITS))
            .ok_or(WRONG_DETAILS)?;
        let payload_start = payload_end;
        payload_end += u64::from(chunk.sizes[at] >> DETAIL_BITS);
        if payload_end > chunk.payloads.len() as u64 {
            return Err("an event's payload is cut");
        }
        let Some(&Some(class)) = classes.get(usize::from(chunk.classes[at])) else { continue };
        batch.events.push(Event {
            time,
            cpu: decode_cpu(chunk.cpus[at])?,
            thread: ids.threads.get(chunk.threads[at])?,
            stack: ids.stacks.get(chunk.stacks[at])?,
            stack_state: *StackState::ALL
                .get(usize::from(chunk.stack_states[at]))
                .ok_or("a stack's state is not valid")?,
            detail: detail(class, numbers, ids)?,
            event_type: ids.event_types.get(chunk.types[at])?,
            payload: if needs.named { payload_start as u32..payload_end as u32 } else { 0..0 },
        });
    }
    if needs.named {
        batch.payloads.extend_from_slice(&chunk.payloads);
    }
    Ok(())
}

#[inline]
fn detail(class: Class, numbers: &[u64], ids: &Ids) -> Checked<Detail> {
    fn narrow<T: TryFrom<u64>>(number: u64) -> Checked<T> {
        number.try_into().map_err(|_| WRONG_DETAILS)
    }
    fn choose<T: Copy>(choices: [T; 3], number: u64) -> Checked<T> {
        choices.get(narrow::<usize>(number)?).copied().ok_or(WRONG_DETAILS)
    }
    let context = |number| choose([Context::Thread, Context::Dpc, Context::Isr], number);
    let duration = |nanoseconds: u64| nanoseconds.min(limits::TIME_NS as u64);
    Ok(match (class, numbers) {
        (Class::Other, _) => Detail::Other,
        (Class::Sample | Class::IdleSample, &[count, period, during, ..]) => Detail::Sample {
            count: narrow(count)?,
            period_ns: duration(period),
            context: context(during)?,
        },
        (Class::CounterSample, &[name, period, ..]) => {
            Detail::CounterSample { counter: ids.texts.get(name)?, period }
        }
        (Class::Switch, &[outgoing, state, reason, ..]) => Detail::Switch {
            outgoing: ids.threads.get(outgoing)?,
            state: narrow(state)?,
            reason: narrow(reason)?,
        },
        (Class::Counter, &[name, total, ..]) => {
            Detail::Counter { counter: ids.texts.get(name)?, total }
        }
        (Class::Ready, &[readied, dpc, ..]) => {
            Detail::Ready { readied: ids.threads.get(readied)?, from_dpc: dpc != 0 }
        }
        (Class::Interrupt, &[during, time, ..]) => {
            Detail::Interrupt { context: context(during)?, duration_ns: duration(time) }
        }
        (Class::Virtual, &[owner, flags, base, size, ..]) => Detail::Virtual {
            owner: ids.processes.get(owner)?,
            flags: MemoryFlags(narrow(flags)?),
            base,
            size,
        },
        (Class::Heap, &[action, heap, address, size, ..]) => {
            let action =
                choose([HeapAction::Alloc, HeapAction::Free, HeapAction::Destroy], action)?;
            Detail::Heap { action, heap, address, size }
        }
        (class, &[subject, variant, bytes, time, ..]) => {
            let (subject, variant) = (ids.texts.get(subject)?, ids.texts.get(variant)?);
            Detail::Cost(Cost { class, subject, variant, bytes, duration_ns: duration(time) })
        }
        _ => return Err(WRONG_DETAILS),
    })
}

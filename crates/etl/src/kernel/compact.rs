//! Compact context switches: one record for many switches of a CPU, naming only who goes out.

use stackpipe_fields::{Cursor, Malformed};
use stackpipe_model::{Class, thread_state};
use stackpipe_trace::{Decoded, Decoding, NO_ID, RawDetail, RawEvent, StackOwner};

use crate::damage::TimeRole;
use crate::providers::{Group, THREAD};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;
use crate::type_key;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    // The fields are not the record's own, but those of each switch taken out of it.
    Batch: Class::Switch => batch
        THREAD [37 "CompactCSwitch"]
        since 0 { OldThreadID: u32, OldThreadState: u8, OldThreadWaitReason: u8 };
}

/// A batch begins with a table of this many threads, which its packets refer to.
const THREADS: usize = 16;

struct Packet {
    ticks_since_last: u64,
    outgoing: u32,
    /// None for the idle thread.
    code: Option<u8>,
}

fn batch(reader: &mut BufferReader, _: &Record, batch: Batch) -> Decoding {
    let mut rest = Cursor(batch.payload.bytes);
    let mut ticks = rest.u64().ok_or(Malformed::Short)?;
    let tids = rest.bytes(4 * THREADS).ok_or(Malformed::Short)?;
    let _priorities = rest.bytes(THREADS).ok_or(Malformed::Short)?;
    let packets: Vec<_> = std::iter::from_fn(|| packet(&mut rest, tids)).collect();
    let first = packets.first().ok_or(Malformed::Short)?;

    let first_time = reader.clock.time(ticks.wrapping_add(first.ticks_since_last));
    let length = packets.iter().map(|packet| packet.ticks_since_last).sum();
    let last_time = reader.clock.time(ticks.wrapping_add(length));
    if !is_possible_batch(reader, first_time, last_time) {
        return Err(Malformed::Impossible);
    }
    reader.summary.compact_switches.add(first_time);
    reader.summary.compact_switches.add(last_time);
    reader.out.extend_span(last_time);
    reader.out.define(|definitions| {
        definitions.add_first_compact_switch(reader.cpu, first_time, first.outgoing);
    });
    for (index, packet) in packets.iter().enumerate() {
        ticks = ticks.wrapping_add(packet.ticks_since_last);
        let incoming = packets.get(index + 1).map_or(NO_ID, |next| next.outgoing);
        switch(reader, packet, reader.clock.time(ticks), incoming);
    }
    Ok(Decoded::Events)
}

fn is_possible_batch(reader: &BufferReader, first_time: i64, last_time: i64) -> bool {
    let earlier = reader.summary.compact_switches;
    let is_in_order = earlier.is_empty() || first_time + reader.jitter >= earlier.last;
    let is_allowed =
        |time| reader.limits.as_ref().is_none_or(|it| it.bounds.allow(TimeRole::Activity, time));
    is_in_order && is_allowed(first_time) && is_allowed(last_time)
}

fn switch(reader: &mut BufferReader, packet: &Packet, time: i64, incoming: u32) {
    let outgoing = packet.outgoing;
    let mut state = thread_state::RUNNING;
    let mut reason = 0;
    if let Some(code) = packet.code {
        if reader.out.is_first_pass() {
            reader.evidence.switch(outgoing, time, code);
        }
        state = reader.state_codes.state(code);
        if state == thread_state::WAITING {
            reason = code;
        }
    }
    if reader.out.announce(Class::Switch, time) {
        let detail = RawDetail::Switch { outgoing, state, reason };
        let mut event = RawEvent::new(time, reader.cpu, incoming, NO_ID, detail);
        event.owner = StackOwner::Never;
        let [a, b, c, d] = outgoing.to_le_bytes();
        reader.out.push(event, &type_key::OF_COMPACT_SWITCH, &[a, b, c, d, state, reason]);
    }
}

/// The low two bits of a packet give its form.
///
/// | Form | Bytes | Bits of the ticks | of the thread's index | of the code |
/// |---|---|---|---|---|
/// | 0, 1 (idle) | 2, 4 | from 2 | | |
/// | 2 | 4 | from 15 | 2 to 5 | 9 to 14 |
/// | 3 | 8 | 2 to 31 | 32 to 35 | 36 to 41 |
fn packet(rest: &mut Cursor, tids: &[u8]) -> Option<Packet> {
    let idle = |bits: u64| Packet { ticks_since_last: bits >> 2, outgoing: 0, code: None };
    let of_thread = |ticks_since_last, index: u64, code: u64| {
        let outgoing = Cursor(&tids[4 * (index as usize % THREADS)..]).u32()?;
        Some(Packet { ticks_since_last, outgoing, code: Some(code as u8 & 63) })
    };
    match rest.0.first()? & 3 {
        0 => Some(idle(rest.u16()?.into())),
        1 => Some(idle(rest.u32()?.into())),
        2 => {
            let bits = u64::from(rest.u32()?);
            of_thread(bits >> 15, bits >> 2, bits >> 9)
        }
        _ => {
            let bits = rest.u64()?;
            of_thread(bits >> 2 & 0x3FFF_FFFF, bits >> 32, bits >> 36)
        }
    }
}

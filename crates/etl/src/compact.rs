//! Compact context switches: one record for many switches of a CPU, naming only who goes out.
//!
//! One code gives the state in which a thread leaves. Below the kernel's count of wait reasons it
//! is a reason, and from there on it is that count plus a state. The file does not give the count:
//! code 44 is Ready where it is 43, and Terminated where it is 40.

use std::ops::RangeInclusive;

use hashbrown::HashMap;
use stackpipe_fields::Cursor;
use stackpipe_model::{Class, thread_state};
use stackpipe_trace::{NO_ID, RawDetail, RawEvent, StackOwner};

use crate::damage::Role;
use crate::dispatch::Dispatch;
use crate::record::Record;
use crate::types;

/// The counts of wait reasons that a kernel can have: from that of Windows 7, with room to grow.
const REASON_COUNTS: RangeInclusive<u8> = 37..=54;
/// The states in which a thread leaves a CPU, besides Waiting.
const LEAVING_STATES: [u8; 7] = [1, 2, 3, 4, 6, 7, 9];

/// What a file shows of its kernel's count of wait reasons.
#[derive(Debug, Default)]
pub(crate) struct StateEvidence {
    /// A bit for each code that occurs.
    codes: u64,
    /// By tid, the time and code of the last switch whose code can be a state.
    last_switches: HashMap<u32, (i64, u8)>,
    /// The tid and time of each thread's end.
    thread_ends: Vec<(u32, i64)>,
}

impl StateEvidence {
    pub(crate) fn thread_ends(&mut self, tid: u32, time: i64) {
        self.thread_ends.push((tid, time));
    }

    fn switch(&mut self, tid: u32, time: i64, code: u8) {
        self.codes |= 1 << code;
        if code >= *REASON_COUNTS.start() {
            let last = self.last_switches.entry(tid).or_insert((time, code));
            *last = (time, code).max(*last);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.codes |= other.codes;
        self.thread_ends.extend(other.thread_ends);
        for (tid, (time, code)) in other.last_switches {
            self.switch(tid, time, code);
        }
    }

    /// Whether every code is a reason, or a state in which a thread can leave.
    fn allows(&self, count: u8) -> bool {
        let mut states = (count..64).filter(|code| self.codes >> code & 1 != 0);
        states.all(|code| LEAVING_STATES.contains(&(code - count)))
    }

    /// A thread leaves as Terminated just after the record of its end. Most such switches decide.
    fn count_by_last_switches(&self) -> Option<u8> {
        const LAST_MOMENTS_NS: i64 = 1_000_000_000;
        let mut votes = [0u64; 64];
        for (tid, end) in &self.thread_ends {
            if let Some(&(time, code)) = self.last_switches.get(tid)
                && (0..LAST_MOMENTS_NS).contains(&(time - end))
            {
                votes[usize::from(code - thread_state::TERMINATED)] += 1;
            }
        }
        let votes = |count: &u8| votes[usize::from(*count)];
        REASON_COUNTS.filter(|count| votes(count) > 0 && self.allows(*count)).max_by_key(votes)
    }
}

/// The state that each code stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StateCodes([u8; 64]);

impl StateCodes {
    /// A code on which the possible counts disagree stands for an unknown state.
    pub(crate) fn new(build: u32, evidence: &StateEvidence) -> Self {
        let of_build = match build {
            ..9200 => 37..=39,
            9200..=14_393 => 39..=39,
            14_394..26_100 => 39..=43,
            26_100.. => 43..=43,
        };
        let allowed = |counts: RangeInclusive<u8>| -> Vec<u8> {
            counts.filter(|&count| evidence.allows(count)).collect()
        };
        let mut counts = match evidence.count_by_last_switches() {
            Some(count) => vec![count],
            None => allowed(of_build),
        };
        if counts.is_empty() {
            counts = allowed(REASON_COUNTS);
        }
        Self(std::array::from_fn(|code| {
            let state = |&count| (code as u8).checked_sub(count).unwrap_or(thread_state::WAITING);
            let first = counts.first().map_or(thread_state::UNKNOWN, state);
            let all_agree = counts.iter().all(|count| state(count) == first);
            if all_agree { first } else { thread_state::UNKNOWN }
        }))
    }
}

struct Packet {
    ticks_since_last: u64,
    outgoing: u32,
    /// None for the idle thread.
    code: Option<u8>,
}

impl Dispatch<'_> {
    pub(crate) fn compact_switches(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (mut ticks, tids, _priorities) = (fields.u64()?, fields.bytes(64)?, fields.bytes(16)?);
        let packets: Vec<_> = std::iter::from_fn(|| packet(&mut fields, tids)).collect();
        let first = packets.first()?;
        let first_time = self.clock.time(ticks.wrapping_add(first.ticks_since_last));
        let length = packets.iter().map(|packet| packet.ticks_since_last).sum();
        let last_time = self.clock.time(ticks.wrapping_add(length));
        if !self.is_possible_batch(first_time, last_time) {
            return self.leave_out();
        }
        self.summary.compact_switches.add(first_time);
        self.summary.compact_switches.add(last_time);
        self.out.extend_span(last_time);
        if let Some(definitions) = self.out.definitions() {
            definitions.first_compact_switches.push((self.cpu, first_time, first.outgoing));
        }
        for (index, packet) in packets.iter().enumerate() {
            ticks = ticks.wrapping_add(packet.ticks_since_last);
            let incoming = packets.get(index + 1).map_or(NO_ID, |next| next.outgoing);
            self.compact_switch(packet, self.clock.time(ticks), incoming);
        }
        Some(())
    }

    fn is_possible_batch(&self, first_time: i64, last_time: i64) -> bool {
        let earlier = self.summary.compact_switches;
        let is_in_order = earlier.is_empty() || first_time + self.jitter >= earlier.last;
        let is_allowed =
            |time| self.limits.as_ref().is_none_or(|it| it.bounds.allow(Role::Activity, time));
        is_in_order && is_allowed(first_time) && is_allowed(last_time)
    }

    fn compact_switch(&mut self, packet: &Packet, time: i64, incoming: u32) {
        let outgoing = packet.outgoing;
        let mut state = thread_state::RUNNING;
        let mut reason = 0;
        if let Some(code) = packet.code {
            if self.out.is_first_pass() {
                self.evidence.switch(outgoing, time, code);
            }
            state = self.file.state_codes.0[usize::from(code)];
            if state == thread_state::WAITING {
                reason = code;
            }
        }
        if self.out.announce(Class::Switch, time) {
            let detail = RawDetail::Switch { outgoing, state, reason };
            let mut event = RawEvent::new(time, self.cpu, incoming, NO_ID, detail);
            event.owner = StackOwner::Never;
            let [a, b, c, d] = outgoing.to_le_bytes();
            self.out.push(event, &types::COMPACT_SWITCH, &[a, b, c, d, state, reason]);
        }
    }
}

fn packet(fields: &mut Cursor, tids: &[u8]) -> Option<Packet> {
    let form = fields.0.first()? & 3;
    let bits = fields.unsigned([2, 4, 4, 8][usize::from(form)])?;
    let (ticks_since_last, slot, code) = match form {
        0 | 1 => return Some(Packet { ticks_since_last: bits >> 2, outgoing: 0, code: None }),
        2 => (bits >> 15, bits >> 2, bits >> 9),
        _ => (bits >> 2 & 0x3FFF_FFFF, bits >> 32, bits >> 36),
    };
    let outgoing = Cursor(&tids[4 * (slot as usize & 15)..]).u32()?;
    Some(Packet { ticks_since_last, outgoing, code: Some(code as u8 & 63) })
}

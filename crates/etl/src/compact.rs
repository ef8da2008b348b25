//! Compact context switches: one record for many switches of a CPU, naming only who goes out.

use stackpipe_model::fields::Cursor;
use stackpipe_model::{Class, thread_state};
use stackpipe_trace::{NO_ID, RawDetail, RawEvent, StackOwner};

use crate::dispatch::Dispatch;
use crate::record::Record;
use crate::types;

/// Codes below this are wait reasons, and the rest are states plus this. It is the number of
/// reasons that early Windows 10 knows, and may differ in other versions.
const WAIT_REASONS: u8 = 39;

struct Packet {
    ticks_since_last: u64,
    outgoing: u32,
    state: u8,
    reason: u8,
}

impl Dispatch<'_> {
    pub(crate) fn compact_switches(&mut self, record: &Record) -> Option<()> {
        let mut fields = record.payload();
        let (mut ticks, tids, _priorities) = (fields.u64()?, fields.bytes(64)?, fields.bytes(16)?);
        let mut packets = std::iter::from_fn(|| packet(&mut fields, tids)).peekable();
        let first = packets.peek()?;
        let first =
            (self.cpu, self.clock.time(ticks.wrapping_add(first.ticks_since_last)), first.outgoing);
        if let Some(definitions) = self.out.definitions() {
            definitions.first_compact_switches.push(first);
        }
        while let Some(Packet { ticks_since_last, outgoing, state, reason }) = packets.next() {
            ticks = ticks.wrapping_add(ticks_since_last);
            let time = self.clock.time(ticks);
            if self.out.announce(Class::Switch, time) {
                let incoming = packets.peek().map_or(NO_ID, |next| next.outgoing);
                let mut event = RawEvent::new(
                    time,
                    self.cpu,
                    incoming,
                    NO_ID,
                    RawDetail::Switch { outgoing, state, reason },
                );
                event.owner = StackOwner::Never;
                let [a, b, c, d] = outgoing.to_le_bytes();
                self.out.push(event, &types::COMPACT_SWITCH, &[a, b, c, d, state, reason]);
            }
        }
        Some(())
    }
}

fn packet(fields: &mut Cursor, tids: &[u8]) -> Option<Packet> {
    let form = fields.0.first()? & 3;
    let bits = fields.unsigned([2, 4, 4, 8][usize::from(form)])?;
    let (ticks_since_last, slot, code) = match form {
        0 | 1 => {
            return Some(Packet {
                ticks_since_last: bits >> 2,
                outgoing: 0,
                state: thread_state::RUNNING,
                reason: 0,
            });
        }
        2 => (bits >> 15, bits >> 2, bits >> 9),
        _ => (bits >> 2 & 0x3FFF_FFFF, bits >> 32, bits >> 36),
    };
    let (outgoing, code) = (Cursor(&tids[4 * (slot as usize & 15)..]).u32()?, code as u8 & 63);
    let (state, reason) =
        code.checked_sub(WAIT_REASONS).map_or((thread_state::WAITING, code), |state| (state, 0));
    Some(Packet { ticks_since_last, outgoing, state, reason })
}

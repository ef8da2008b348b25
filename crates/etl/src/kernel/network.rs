//! TCP and UDP.

use stackpipe_model::Class;
use stackpipe_trace::{Decoded, Decoding, NO_ID, RawDetail};

use crate::providers::{Group, TCP, UDP};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    Socket: Class::Other => socket
        TCP [10 "Send", 11 "Recv", 12 "Connect", 13 "Disconnect", 14 "Retransmit", 15 "Accept",
            16 "Reconnect", 18 "TCPCopy", 19 "ARPCopy", 20 "FullACK", 21 "PartACK", 22 "DupACK",
            26 "SendIPV6", 27 "RecvIPV6", 28 "ConnectIPV6", 29 "DisconnectIPV6",
            30 "RetransmitIPV6", 31 "AcceptIPV6", 32 "ReconnectIPV6", 34 "TCPCopyIPV6"],
        UDP [10 "Send", 11 "Recv", 26 "SendIPV6", 27 "RecvIPV6"]
        since 1 { ProcessID: u32, size: u32 };
}

fn socket(_: &mut BufferReader, record: &Record, fields: Socket) -> Decoding {
    Ok(event_of_process(record, fields.ProcessID()?, RawDetail::Other))
}

/// Traffic is logged on whichever thread happens to run. The payload names the socket's process.
fn event_of_process(record: &Record, pid: u32, detail: RawDetail) -> Decoded {
    let tid = if pid == record.pid { record.tid } else { NO_ID };
    Decoded::Event { tid, pid, detail }
}

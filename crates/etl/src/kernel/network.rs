//! TCP and UDP.

use std::net::{IpAddr, SocketAddr};

use stackpipe_fields::Malformed;
use stackpipe_model::Class;
use stackpipe_trace::{BlobId, Decoded, Decoding, Form, NO_ID, RawDetail};

use self::Operation::{TcpReceive, TcpSend, UdpReceive, UdpSend};
use crate::providers::{Group, TCP, UDP};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    TransferV4(Operation): Class::Network => transfer_v4
        TCP [10 "Send" = TcpSend, 11 "Recv" = TcpReceive],
        UDP [10 "Send" = UdpSend, 11 "Recv" = UdpReceive]
        since 1 {
            ProcessID: u32, size: u32, daddr: x8[4], saddr: x8[4], dport: x8[2], sport: x8[2],
        };

    TransferV6(Operation): Class::Network => transfer_v6
        TCP [26 "SendIPV6" = TcpSend, 27 "RecvIPV6" = TcpReceive],
        UDP [26 "SendIPV6" = UdpSend, 27 "RecvIPV6" = UdpReceive]
        since 1 {
            ProcessID: u32, size: u32, daddr: x8[16], saddr: x8[16], dport: x8[2], sport: x8[2],
        };

    // These are no transfers: the bytes of a copy or retransmission are those of one above.
    Socket: Class::Other => socket
        TCP [12 "Connect", 13 "Disconnect", 14 "Retransmit", 15 "Accept", 16 "Reconnect",
            18 "TCPCopy", 19 "ARPCopy", 20 "FullACK", 21 "PartACK", 22 "DupACK",
            28 "ConnectIPV6", 29 "DisconnectIPV6", 30 "RetransmitIPV6", 31 "AcceptIPV6",
            32 "ReconnectIPV6", 34 "TCPCopyIPV6"]
        since 1 { ProcessID: u32, size: u32 };
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    TcpSend,
    TcpReceive,
    UdpSend,
    UdpReceive,
}

impl Operation {
    fn name(self) -> &'static str {
        match self {
            TcpSend => "TCP Send",
            TcpReceive => "TCP Receive",
            UdpSend => "UDP Send",
            UdpReceive => "UDP Receive",
        }
    }

    /// TCP names the ends of its connection, so the peer is the destination either way. UDP names
    /// those of the datagram.
    fn peer_is_source(self) -> bool {
        self == UdpReceive
    }
}

fn transfer_v4(reader: &mut BufferReader, record: &Record, fields: TransferV4) -> Decoding {
    let peer = if fields.kind.peer_is_source() {
        endpoint::<4>(fields.saddr(), fields.sport())
    } else {
        endpoint::<4>(fields.daddr(), fields.dport())
    };
    let detail = transfer(reader, fields.kind, peer, fields.size()?);
    Ok(event_of_process(record, fields.ProcessID()?, detail))
}

fn transfer_v6(reader: &mut BufferReader, record: &Record, fields: TransferV6) -> Decoding {
    let peer = if fields.kind.peer_is_source() {
        endpoint::<16>(fields.saddr(), fields.sport())
    } else {
        endpoint::<16>(fields.daddr(), fields.dport())
    };
    let detail = transfer(reader, fields.kind, peer, fields.size()?);
    Ok(event_of_process(record, fields.ProcessID()?, detail))
}

/// An address of `N` bytes and a port, both in network byte order.
fn endpoint<const N: usize>(
    address: Result<&[u8], Malformed>,
    port: Result<&[u8], Malformed>,
) -> Option<SocketAddr>
where
    IpAddr: From<[u8; N]>,
{
    let address = IpAddr::from(*address.ok()?.first_chunk::<N>()?);
    let port = u16::from_be_bytes(*port.ok()?.first_chunk()?);
    Some(SocketAddr::new(address.to_canonical(), port))
}

fn transfer(
    reader: &BufferReader,
    operation: Operation,
    peer: Option<SocketAddr>,
    bytes: u32,
) -> RawDetail {
    let mut subject = BlobId::NONE;
    let mut variant = BlobId::NONE;
    if reader.out.wants(Class::Network) {
        variant = reader.out.blob(Form::Utf8, operation.name().as_bytes());
        if let Some(peer) = peer {
            subject = reader.out.blob(Form::Utf8, peer.to_string().as_bytes());
        }
    }
    RawDetail::Cost { class: Class::Network, subject, variant, bytes: bytes.into() }
}

fn socket(_: &mut BufferReader, record: &Record, fields: Socket) -> Decoding {
    Ok(event_of_process(record, fields.ProcessID()?, RawDetail::Other))
}

/// Traffic is logged on whichever thread happens to run. The payload names the socket's process.
fn event_of_process(record: &Record, pid: u32, detail: RawDetail) -> Decoded {
    let tid = if pid == record.pid { record.tid } else { NO_ID };
    Decoded::Event { tid, pid, detail }
}

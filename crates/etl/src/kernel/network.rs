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

    SendV4(Operation): Class::Network => send_v4
        TCP [10 "Send" = TcpSend]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
            startime: u32, endtime: u32, seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
        };

    SendV6(Operation): Class::Network => send_v6
        TCP [26 "SendIPV6" = TcpSend]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
            startime: u32, endtime: u32, seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
        };

    TransferV4(Operation): Class::Network => transfer_v4
        TCP [11 "Recv" = TcpReceive], UDP [10 "Send" = UdpSend, 11 "Recv" = UdpReceive]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
            seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
        };

    TransferV6(Operation): Class::Network => transfer_v6
        TCP [27 "RecvIPV6" = TcpReceive],
        UDP [26 "SendIPV6" = UdpSend, 27 "RecvIPV6" = UdpReceive]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
            seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
        };

    ConnectionV4: Class::Other => connection_v4
        TCP [12 "Connect", 15 "Accept"]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
            mss: u16, sackopt: u16, tsopt: u16, wsopt: u16, rcvwin: u32, rcvwinscale: i16,
            sndwinscale: i16, seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
        };

    ConnectionV6: Class::Other => connection_v6
        TCP [28 "ConnectIPV6", 31 "AcceptIPV6"]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
            mss: u16, sackopt: u16, tsopt: u16, wsopt: u16, rcvwin: u32, rcvwinscale: i16,
            sndwinscale: i16, seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
        };

    // These are no transfers: the bytes of a copy or retransmission are those of one above.
    SocketV4: Class::Other => socket_v4
        TCP [13 "Disconnect", 14 "Retransmit", 16 "Reconnect", 18 "TCPCopy", 19 "ARPCopy",
            20 "FullACK", 21 "PartACK", 22 "DupACK"]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
            seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv4, saddr: ipv4, dport: port, sport: port,
        };

    SocketV6: Class::Other => socket_v6
        TCP [29 "DisconnectIPV6", 30 "RetransmitIPV6", 32 "ReconnectIPV6", 34 "TCPCopyIPV6"]
        since 2 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
            seqnum: u32, connid: pointer,
        }
        since 1 {
            ProcessID: u32, size: u32, daddr: ipv6, saddr: ipv6, dport: port, sport: port,
        };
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

/// Defines a decoder of transfers for each row, whose addresses have the given size.
macro_rules! transfer_decoders {
    ($($decoder:ident($Row:ident, $size:literal)),+) => {$(
        fn $decoder(reader: &mut BufferReader, record: &Record, fields: $Row) -> Decoding {
            let peer = if fields.kind.peer_is_source() {
                endpoint::<$size>(fields.saddr(), fields.sport())
            } else {
                endpoint::<$size>(fields.daddr(), fields.dport())
            };
            let detail = transfer(reader, fields.kind, peer, fields.size()?);
            Ok(event_of_process(record, fields.ProcessID()?, detail))
        }
    )+};
}
transfer_decoders!(
    send_v4(SendV4, 4),
    send_v6(SendV6, 16),
    transfer_v4(TransferV4, 4),
    transfer_v6(TransferV6, 16)
);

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
    reader: &mut BufferReader,
    operation: Operation,
    peer: Option<SocketAddr>,
    bytes: u32,
) -> RawDetail {
    let mut subject = BlobId::NONE;
    let mut variant = BlobId::NONE;
    if reader.out.keeps(Class::Network) {
        variant = reader.out.blob(Form::Utf8, operation.name().as_bytes());
        if let Some(peer) = peer {
            subject = reader.out.endpoint(peer);
        }
    }
    RawDetail::Cost { class: Class::Network, subject, variant, bytes: bytes.into() }
}

/// Defines a decoder for each row, which only finds the process.
macro_rules! socket_decoders {
    ($($decoder:ident($Row:ident)),+) => {$(
        fn $decoder(_: &mut BufferReader, record: &Record, fields: $Row) -> Decoding {
            Ok(event_of_process(record, fields.ProcessID()?, RawDetail::Other))
        }
    )+};
}
socket_decoders!(
    connection_v4(ConnectionV4),
    connection_v6(ConnectionV6),
    socket_v4(SocketV4),
    socket_v6(SocketV6)
);

/// Traffic is logged on whichever thread happens to run. The payload names the socket's process.
fn event_of_process(record: &Record, pid: u32, detail: RawDetail) -> Decoded {
    let tid = if pid == record.pid { record.tid } else { NO_ID };
    Decoded::Event { tid, pid, detail }
}

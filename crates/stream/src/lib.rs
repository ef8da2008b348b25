//! The protobuf stream that the stackpipe tools pass through pipes.

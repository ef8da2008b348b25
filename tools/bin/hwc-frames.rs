//! `stackpipe hwc-frames` under its own name.

mod named;

use named::main;

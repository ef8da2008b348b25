//! `stackpipe clr-stats` under its own name.

mod named;

use named::main;

//! `stackpipe cswitch-stats` under its own name.

mod named;

use named::main;

//! `stackpipe trace-report` under its own name.

mod named;

use named::main;

//! `stackpipe stack-top` under its own name.

mod named;

use named::main;

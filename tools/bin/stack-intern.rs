//! `stackpipe stack-intern` under its own name.

mod named;

use named::main;

//! `stackpipe stack-diff` under its own name.

mod named;

use named::main;

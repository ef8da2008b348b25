//! `stackpipe stack-fold` under its own name.

mod named;

use named::main;

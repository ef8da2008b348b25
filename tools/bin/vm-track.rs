//! `stackpipe vm-track` under its own name.

mod named;

use named::main;

//! `stackpipe etl-decode` under its own name.

mod named;

use named::main;

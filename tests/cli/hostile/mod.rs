//! Bad input and bad luck: no crash, no hang, and nothing lost.

mod escaping;
mod limits;
mod mutations;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod replace;

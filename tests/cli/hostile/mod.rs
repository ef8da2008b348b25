//! Bad input and bad luck: no crash, no hang, and nothing lost.

mod limits;
#[cfg(unix)]
mod output;

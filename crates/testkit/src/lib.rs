//! An ETL writer and seeded generators, for tests and benchmarks.
//!
//! A [`Script`] says what happened on a machine, and can be written both as ETL and as xperf
//! dumper text. [`etl`] is the layer below it: single records, and the buffers that hold them.
//! Nothing here shares code with the readers that it tests.
//!
//! ```
//! use stackpipe_testkit::{Script, reason, state};
//!
//! let mut script = Script::default();
//! script.process(40, "oven.exe").thread(40, 44);
//! script.at(1000).tid(44).stack("ntdll!start;oven!bake;nt!copy").sample();
//! script.at(1500).cpu(1).tid(0).switch(44, state::WAITING, reason::USER_REQUEST);
//! let (etl, text) = (script.to_etl(), script.to_xperf());
//! ```

pub mod bakery;
pub mod counters;
pub mod demo;
pub mod diagsession;
pub mod etl;
pub mod load;
pub mod memory;
pub mod nettrace;
pub mod scheduling;
mod script;

pub use script::*;

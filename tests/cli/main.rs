//! Tests through the real binaries, with a module per topic.

mod carried;
mod cswitch_stats;
mod diff;
mod docs;
mod etl;
mod events;
mod flags;
mod fleet;
mod formats;
mod hostile;
mod hwc;
mod markdown;
mod memory;
mod nettrace;
mod report;
mod sharing;
mod stream;
pub mod support;
mod symbols;
mod time_grid;
mod timeline;
mod top;
mod typos;
mod views;
mod wall_clock;
mod xperf;

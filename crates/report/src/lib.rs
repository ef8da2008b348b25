//! Tables and charts for the reports of stackpipe.

pub mod chart;
pub mod counters;
pub mod diff;
pub mod info;
pub mod memory;
pub mod schedule;
pub mod table;
pub mod timeline;
pub mod top;

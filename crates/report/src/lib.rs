//! Tables and charts for the reports of stackpipe.

pub mod chart;
pub mod memory;
pub mod schedule;
pub mod table;
pub mod timeline;

//! Tables and charts for the reports of stackpipe.

pub mod chart;

pub mod table;

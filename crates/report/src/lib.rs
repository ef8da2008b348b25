//! Tables and charts, which the reports of every subject are made of.

pub mod chart;
mod json;
pub mod table;

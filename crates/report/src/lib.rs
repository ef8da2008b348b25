//! Tables and charts, which the reports of every subject are made of.

pub mod chart;
mod document;
mod fit;
mod json;
mod markdown;
mod notes;
pub mod table;

pub use document::{Document, Layout};

//! The front door of the stackpipe library: it opens any input and runs the stages that it needs.
//!
//! ```no_run
//! use stackpipe_pipeline::model::Grain;
//! use stackpipe_pipeline::{Input, Pipeline};
//!
//! let profile = Pipeline::default().profile(&[Input::new("app.etl")], &Default::default(), Grain::COARSE)?;
//! println!("{} samples", profile.rows.total(0)?);
//! # Ok::<(), stackpipe_pipeline::model::Error>(())
//! ```

mod bytes;
mod compact;
mod container;
mod content;
mod counter_file;
mod cut;
mod detect;
mod input;
mod naming;
mod purpose;
mod run;
mod traces;

pub use compact::Compacted;
pub use content::{Content, Trace};
pub use cut::cut;
pub use detect::InputFormat;
pub use input::Input;
pub use naming::Namer;
pub use purpose::needs_of;
pub use run::Pipeline;
pub use stackpipe_trace::Progress;
pub use {stackpipe_formats as formats, stackpipe_model as model};

/// The stages whose options and results the calls of [`Pipeline`] have.
pub mod analysis {
    pub use stackpipe_stacks::*;
    pub use stackpipe_views as views;
}

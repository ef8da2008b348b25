//! The data model of stackpipe. It does no I/O.
//!
//! A trace is read as [`Events`]; a view turns those into weighted [`Samples`]; equal samples add
//! up in a [`Profile`]. All three hold small ids, which their own [`Tables`] explain.

mod cut;
mod error;
pub mod escape;
mod event;
pub mod fields;
mod fingerprint;
mod frame;
mod ids;
mod import;
mod intern;
mod ledger;
pub mod limits;
mod missing_switches;
mod names;
mod nearest;
mod order;
mod profile;
mod recording;
mod sample;
mod selection;
mod source;
mod stacks;
mod tables;
mod task;
pub mod thread_state;
pub mod units;

pub use cut::{Cut, CutWeight};
pub use error::{Error, Place, Result};
pub use event::{
    Class, Classes, Context, Cost, Detail, Event, EventBatch, EventType, HeapAction, MemoryFlags,
    Needs, StackState, variant,
};
pub use fingerprint::{Fingerprint, FingerprintMap, Fingerprinter};
pub use frame::{Frame, FrameKind, Module, Symbol, file_name, module_name};
pub use ids::{EventTypeId, FrameId, LabelsId, ModuleId, ProcessId, StackId, TextId, ThreadId};
pub use import::Importer;
pub use intern::{Interner, Texts};
pub use ledger::Ledger;
pub use missing_switches::{MissingSwitches, SwitchGap};
pub use names::{Locations, NameStyle};
pub use nearest::nearest;
pub use order::CallTree;
pub use profile::{Grain, Profile, ProfileBuilder, TimeGrain};
pub use recording::{Census, Recording};
pub use sample::{Column, Label, LabelValue, Rows, Sample, Schema};
pub use selection::{Selected, Selection, Window};
pub use source::{EventSource, Events, SampleSource, Samples};
pub use stacks::{StackMemo, Stacks};
pub use tables::Tables;
pub use task::{Process, Thread};

//! Virtual memory: what each process reserves and commits, and which code does it.
//!
//! State builds from the first event, whatever time was selected. A process's state stays as it
//! was just before its exit.

mod account;
mod addresses;
mod holders;
mod interval_map;
mod layers;
mod owner;
mod peak;
mod replay;
pub mod report;
#[cfg(test)]
mod script_for_tests;
pub mod space;
#[cfg(test)]
mod tests;
mod track;

pub use account::{ByteLevel, ChangeTotal, Figures, MemoryAccount};
pub use addresses::AddressRange;
pub use holders::{MemoryMoment, holders, holders_needs};
pub use layers::{Layer, Layers};
pub use owner::{Grouping, UserClass};
pub use space::Change;
pub use track::{MemoryOptions, MemoryReport, OwnerMemory, ProcessMemory, track};

/// How to record the events that are read here.
pub const RECORD_WITH: &str = "xperf -on PROC_THREAD+LOADER+VIRT_ALLOC -stackwalk VirtualAlloc";

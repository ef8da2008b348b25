//! What is known of Windows itself, in whichever format its traces come.

mod kernel;
mod platform;
mod routines;
mod rundown;

pub use kernel::{is_kernel_file, is_kernel_module};
pub use platform::Windows;
pub use routines::CodeOwner;
pub use rundown::is_machine_rundown;

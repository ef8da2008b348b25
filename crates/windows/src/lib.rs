//! What is known of Windows itself, in whichever format its traces come.

mod kernel;
mod platform;

pub use kernel::{is_kernel_file, is_kernel_module};
pub use platform::Windows;

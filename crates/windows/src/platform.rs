//! Judges the stacks that Windows walks.

use stackpipe_model::{Platform, StackOutline, StackState};

use crate::kernel::is_kernel_image;

/// Windows walks at most this many frames for each half of a stack.
const DEPTH_LIMIT: usize = 192;
/// Every thread with a user mode starts in this module.
const NTDLL: &str = "ntdll";
/// A new process begins with its executable and `ntdll`, of which a 32-bit process has two.
const STARTUP_MODULES: usize = 3;
const IDLE_PID: u32 = 0;
const SYSTEM_PID: u32 = 4;
/// The processes that have no user mode, besides Idle, System and those of virtual machines.
const KERNEL_PROCESSES: [&str; 4] =
    ["MemCompression", "Memory Compression", "Registry", "Secure System"];

/// The platform of ETL files and of xperf's text.
#[derive(Clone, Copy, Debug)]
pub struct Windows;

impl Platform for Windows {
    fn name(&self) -> &'static str {
        "Windows"
    }

    /// A stack is whole if it reaches the code in which its thread started.
    ///
    /// ```text
    /// app.exe  root in ntdll     Whole
    /// app.exe  root in ntoskrnl  NoUserHalf
    /// System   root in ntoskrnl  Whole
    /// ```
    fn judge(&self, stack: &StackOutline) -> StackState {
        let is_kernel_only = has_no_user_mode(stack);
        if stack.root_module == NTDLL || (is_kernel_only && is_kernel_image(stack.root_module)) {
            StackState::Whole
        } else if stack.root_in_kernel && !is_kernel_only {
            StackState::NoUserHalf
        } else if stack.depth >= DEPTH_LIMIT {
            StackState::TooDeep
        } else {
            StackState::Unrooted
        }
    }

    fn idle_process(&self) -> Option<&'static str> {
        Some("Idle")
    }

    fn startup_modules(&self, modules: &[&str]) -> usize {
        let mut first = modules.iter().take(STARTUP_MODULES);
        let last_ntdll = first.rposition(|module| module.eq_ignore_ascii_case(NTDLL));
        last_ntdll.map_or(0, |index| index + 1)
    }
}

fn has_no_user_mode(stack: &StackOutline) -> bool {
    let name = stack.process_name;
    // Each virtual machine's memory is a process, such as `vmmemWSL`. A program's name has a dot.
    let is_virtual_machine = name.starts_with("vmmem") && !name.contains('.');
    matches!(stack.pid, Some(IDLE_PID | SYSTEM_PID))
        || KERNEL_PROCESSES.contains(&name)
        || is_virtual_machine
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_is_whole_where_its_kind_of_thread_starts() {
        for (pid, process_name, root_module, root_in_kernel, depth, expected) in [
            (40, "app.exe", "ntdll", false, 192, StackState::Whole),
            (40, "app.exe", "app", false, 191, StackState::Unrooted),
            (40, "app.exe", "app", false, 192, StackState::TooDeep),
            (40, "app.exe", "ntoskrnl", true, 5, StackState::NoUserHalf),
            (4, "System", "ntoskrnl", true, 5, StackState::Whole),
            (4, "System", "ntfs", true, 5, StackState::Unrooted),
            (40, "Registry", "ntkrnlmp", true, 5, StackState::Whole),
            (40, "vmmemWSL", "ntoskrnl", true, 5, StackState::Whole),
            (40, "vmmem.exe", "ntoskrnl", true, 5, StackState::NoUserHalf),
        ] {
            let stack =
                StackOutline { pid: Some(pid), process_name, root_module, root_in_kernel, depth };
            assert_eq!(Windows.judge(&stack), expected, "{stack:?}");
        }
    }

    #[test]
    fn a_process_starts_with_the_modules_up_to_its_last_ntdll() {
        assert_eq!(Windows.startup_modules(&["app", "ntdll", "kernel32"]), 2);
        assert_eq!(Windows.startup_modules(&["app", "ntdll", "NTDLL", "wow64"]), 3);
        assert_eq!(Windows.startup_modules(&["app", "a", "b", "ntdll"]), 0);
    }
}

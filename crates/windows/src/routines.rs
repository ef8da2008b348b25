//! Tells a program's own code from the routines through which it waits, allocates or logs.

use crate::kernel::is_kernel_module;

/// The user-mode modules that only pass a call on to the kernel, or manage the heap.
const SYSTEM_MODULES: [&str; 12] = [
    "ntdll",
    "kernelbase",
    "kernel32",
    "win32u",
    "user32",
    "wow64",
    "wow64cpu",
    "wow64win",
    "wow64base",
    "wow64con",
    "mswsock",
    "ws2_32",
];
/// The .NET runtimes.
const RUNTIME_MODULES: [&str; 4] = ["clr", "coreclr", "mscorwks", "mscorsvr"];
/// How the names of the C and C++ runtimes begin; a version follows.
const C_RUNTIME_MODULES: [&str; 5] = ["ucrtbase", "msvcr", "msvcp", "vcruntime", "concrt"];
/// How the functions of a runtime begin that is linked into a program, or is managed code.
const RUNTIME_FUNCTIONS: [&str; 14] = [
    "System.Threading.",
    "System.Runtime.CompilerServices.TaskAwaiter",
    "Interop+",
    "operator new",
    "std::condition_variable",
    "std::mutex",
    "std::_Mutex",
    "std::this_thread::",
    "std::thread::join",
    "std::sys::",
    "_Cnd_",
    "_Mtx_",
    "_Thrd_",
    "_malloc_",
];
const C_ALLOCATORS: [&str; 3] = ["malloc", "calloc", "realloc"];
/// How system calls, and the routines of the kernel's dispatcher, begin.
const DISPATCH_FUNCTIONS: [&str; 4] = ["Nt", "Zw", "Ki", "Ke"];
const WAIT_WORDS: [&str; 4] = ["Wait", "Sleep", "SwapContext", "RemoveIoCompletion"];

/// Whose code a frame is. A later one says more about why a thread was there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeOwner {
    /// A routine of Windows that every wait passes through, or kernel code with no name.
    #[default]
    WaitRoutine,
    /// Other code of the kernel.
    Kernel,
    /// User-mode code of Windows, with no name.
    UnnamedSystem,
    /// User-mode code in no known module.
    Unknown,
    /// Other user-mode code of Windows, such as the thread pool.
    System,
    /// A driver.
    Driver,
    /// The runtime of .NET, C, C++ or Rust.
    Runtime,
    /// Anything else.
    Program,
}

impl CodeOwner {
    /// The owner of `function` in `module`, which has no extension. An unknown one is empty.
    pub fn of(module: &str, function: &str, is_kernel_mode: bool) -> Self {
        let module = module.to_ascii_lowercase();
        let begins = |name: &str, starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        let is_kernel = is_kernel_module(&module) || (is_kernel_mode && module.is_empty());
        if is_kernel || SYSTEM_MODULES.contains(&module.as_str()) {
            let is_wait = begins(function, &DISPATCH_FUNCTIONS)
                || WAIT_WORDS.iter().any(|word| function.contains(word));
            return match function {
                _ if is_wait => Self::WaitRoutine,
                "" if is_kernel => Self::WaitRoutine,
                "" => Self::UnnamedSystem,
                _ if is_kernel => Self::Kernel,
                _ => Self::System,
            };
        }
        if is_kernel_mode {
            return Self::Driver;
        }
        if module.is_empty() && function.is_empty() {
            return Self::Unknown;
        }
        let is_runtime = RUNTIME_MODULES.contains(&module.as_str())
            || begins(&module, &C_RUNTIME_MODULES)
            || begins(function, &RUNTIME_FUNCTIONS)
            || C_ALLOCATORS.contains(&function);
        if is_runtime { Self::Runtime } else { Self::Program }
    }
}

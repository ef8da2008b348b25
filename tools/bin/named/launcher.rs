//! Hands the run over to the `stackpipe` binary in the same folder.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

pub fn main(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let name = format!("stackpipe{}", env::consts::EXE_SUFFIX);
    let run = || {
        let launcher = env::current_exe()?;
        // pipx and uv put symbolic links on the PATH.
        let launcher = if launcher.is_symlink() { launcher.canonicalize()? } else { launcher };
        hand_over(Command::new(launcher.with_file_name(&name)).args(words))
    };
    run().unwrap_or_else(|error| {
        let tool = env!("CARGO_BIN_NAME");
        // There is nowhere left to report that stderr is closed.
        let _ = writeln!(io::stderr(), "{tool}: error: needs {name} in its folder: {error}");
        ExitCode::FAILURE
    })
}

#[cfg(unix)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

#[cfg(windows)]
fn hand_over(command: &mut Command) -> io::Result<ExitCode> {
    let mut tool = command.spawn()?;
    // Ctrl-C reaches the tool too, and the prompt must wait until that has cleaned up. Without a
    // handler it only comes back early.
    let _ = ctrlc::set_handler(|| {});
    // A status on Windows has more bits than an `ExitCode`.
    std::process::exit(tool.wait()?.code().unwrap_or(1))
}

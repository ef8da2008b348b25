//! `stackpipe stack-diff` under its own name.

mod named;

fn main() -> std::process::ExitCode {
    named::main()
}

//! `--generate`: a tool's man page and shell completions.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Arg, Command};
use clap_complete::Shell;

pub(crate) const FLAG: &str = "generate";

pub(crate) fn flag() -> Arg {
    Arg::new(FLAG)
        .long(FLAG)
        .value_name("KIND")
        .value_parser(["man", "bash", "zsh", "fish", "powershell"])
        .exclusive(true)
        .help("Print the man page, or completions for a shell")
}

pub(crate) fn generate(mut command: Command, kind: &str) -> Result<()> {
    let (name, mut text) = (command.get_name().to_owned(), Vec::new());
    match kind.parse::<Shell>() {
        Ok(shell) => clap_complete::generate(shell, &mut command, name, &mut text),
        Err(_) => clap_mangen::Man::new(command).render(&mut text)?,
    }
    Ok(io::stdout().write_all(&text)?)
}

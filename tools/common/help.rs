//! The two lengths of help: `-h` fits one screen, and `--help` has every flag and format.

use clap::{Arg, Command};

/// What a tool's help has besides the text of its flags.
pub struct Help {
    /// Commands that run in bash, cmd and PowerShell alike.
    pub examples: &'static [&'static str],
    /// The flags that `-h` shows, by their long names.
    pub main_flags: &'static [&'static str],
}

const BRIEF_TEMPLATE: &str = "{before-help}{about}\n\n{options}{after-help}";

impl Help {
    /// `command` with the examples at the end, where a long text stops scrolling.
    pub(super) fn whole(&self, command: Command) -> Command {
        let formats = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        command.after_help(format!("{}\n\n{}", formats.trim_end(), self.examples()))
    }

    /// `command` as `-h` shows it.
    pub(super) fn brief(&self, command: Command) -> Command {
        command
            .help_template(BRIEF_TEMPLATE)
            .before_help(self.examples())
            .after_help("--help has every flag and format.")
            .disable_help_flag(true)
            .disable_version_flag(true)
            .mut_args(|arg| self.brief_flag(arg))
    }

    fn brief_flag(&self, arg: Arg) -> Arg {
        let is_main = arg.get_long().is_some_and(|name| self.main_flags.contains(&name));
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        // The first clause says what the flag does, and the rest is detail.
        let clause = help.split([';', '[', '\n']).next().unwrap_or_default().trim_end().to_owned();
        arg.hide(!is_main).help(clause).long_help(None)
    }

    fn examples(&self) -> String {
        format!("Examples:\n  {}", self.examples.join("\n  "))
    }
}

//! Replaces user and machine names, SIDs, hosts, arguments and undecoded bytes.
//!
//! A name is learnt where the context gives it away, as in `C:\Users\NAME`, and is then replaced
//! everywhere. So a [`Redactor`] must see all of a recording before it changes any of it. All users
//! get one word, and all machines another, which makes the result the same in any order.

mod addresses;
mod names;
mod patterns;
mod payload;
mod recording;
mod role;
mod tables;

use stackpipe_model::{Ledger, Note, file_name};

use crate::names::Names;

pub use payload::FieldRoles;

const USER: &str = "USER";
const MACHINE: &str = "MACHINE";
const HOST: &str = "HOST";
const ARGUMENTS: &str = "ARGUMENTS";

/// The names learnt so far, and the rules that need none.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    names: Names,
}

impl Redactor {
    /// Learns the names that `text` gives away.
    pub fn learn(&mut self, text: &str) {
        for name in patterns::users(text) {
            self.names.add_user(name);
        }
        for name in patterns::machines(text) {
            self.names.add_machine(name);
        }
    }

    /// Learns all that `other` knows.
    pub fn learn_from(&mut self, other: &Self) {
        self.names.add_all(&other.names);
    }

    /// `text` without names, SIDs and hosts.
    pub fn text(&self, text: &str) -> String {
        self.names.replace(&addresses::replace(&patterns::replace(text)))
    }

    /// The program of a command line, and one word for all of its arguments.
    fn command_line(&self, line: &str) -> String {
        let (program, arguments) = patterns::split_command_line(line);
        match arguments.trim() {
            "" => self.text(program),
            _ => format!("{} {ARGUMENTS}", self.text(program)),
        }
    }

    /// `note` without names, and without the folder of its input.
    pub fn note(&self, mut note: Note) -> Note {
        // A note can name a folder of this machine, which the recording knows nothing of.
        let mut local = Self::default();
        local.learn(&note.text);
        note.input = self.text(file_name(&note.input));
        note.text = local.text(&self.text(&note.text));
        for advice in &mut note.advice {
            advice.value = self.text(&advice.value);
        }
        note
    }

    /// Redacts each note of `ledger`.
    pub fn ledger(&self, ledger: &mut Ledger) {
        for notes in [&mut ledger.unread, &mut ledger.warnings, &mut ledger.if_empty] {
            *notes = std::mem::take(notes).into_iter().map(|note| self.note(note)).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(text: &str) -> String {
        let mut redactor = Redactor::default();
        for path in
            [r"C:\Users\Mark\a", r"D:\users\zoë.quill\b", "/home/jo/c", r"C:\Users\Public\d"]
        {
            redactor.learn(path);
        }
        redactor.learn("COMPUTERNAME=MARK-PC;");
        redactor.text(text)
    }

    #[test]
    fn names_and_hosts_are_replaced() {
        for (text, expected) in [
            (r"D:\MARK\mark_2.txt on mark-pc", r"D:\USER\USER_2.txt on MACHINE"),
            ("ZOË.QUILL, zoë and myzoë.quills", "USER, USER and myUSERs"),
            ("/home/jo/x", "/home/USER/x"),
            (r"srv*\\files\share\a", r"srv*\\HOST\share\a"),
            (r"\Device\Mup\;Lanman\;Z:01\files\a", r"\Device\Mup\;Lanman\;Z:01\HOST\a"),
            (r"\\?\UNC\files\a", r"\\?\UNC\HOST\a"),
            ("https://u:p@shop.example:81/cart?id=7 ok", "https://HOST/cart?QUERY ok"),
            ("GET /cart?id=7", "GET /cart?QUERY"),
            ("to ann@shop.example.", "to USER@HOST."),
            ("10.1.2.3:443 and 8.8.8.8.", "HOST:443 and HOST."),
            (r"logs\192.168.1.5\a", r"logs\HOST\a"),
            ("[2001:db8::1]:80 fe80::1%4", "[HOST]:80 HOST%4"),
            (r"\S-1-5-21-11-22-33-1001_Classes", r"\S-1-5-21-0-0-0-0_Classes"),
        ] {
            assert_eq!(redacted(text), expected);
            assert_eq!(redacted(expected), expected);
        }
    }

    #[test]
    fn what_only_looks_like_one_stays() {
        for text in [
            "Benchmark.Marker jo Public",
            r"Version=4.1.2.3 v4.0_4.0.0.0__b77 pkg\6.1.2.3\lib 10.0.19041.1 1.0.0.0 1.2.3.4.5",
            r"Face::add dead::beef _open@8 127.0.0.1:80 S-1-5-18 \\?\C:\a \\.\pipe\b C:\\a\\b",
            "file:///C:/a ntdll!? 12:30:45",
        ] {
            assert_eq!(redacted(text), text);
        }
    }

    #[test]
    fn a_command_line_keeps_its_program() {
        for (line, expected) in [
            (r#""C:\A B\c.exe" -p 1"#, r#""C:\A B\c.exe" ARGUMENTS"#),
            (r"C:\A B\c.exe", r"C:\A B\c.exe"),
            (r"C:\A B\c.EXE key", r"C:\A B\c.EXE ARGUMENTS"),
            (r"C:\run --key=1 d.exe", r"C:\run ARGUMENTS"),
            ("run key d.exe", "run ARGUMENTS"),
            (r#""open key"#, r#""open ARGUMENTS"#),
        ] {
            assert_eq!(Redactor::default().command_line(line), expected);
        }
    }
}

//! What a field or a label holds, going by its name.

use crate::{ARGUMENTS, HOST, MACHINE, Redactor, USER};

/// What a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    User,
    /// The traced machine, or its domain.
    Machine,
    /// Any other, by name or address.
    Host,
    CommandLine,
    Arguments,
    /// It can look like an address.
    Version,
    Other,
}

impl Role {
    /// The role of a value called `name`, such as `UserName`, `Command Line` or `host.name`.
    pub(crate) fn of(name: &str) -> Self {
        let mut name = name.to_ascii_lowercase();
        name.retain(|c| c.is_ascii_alphanumeric());
        let is = |names: &[&str]| names.contains(&name.as_str());
        let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        if is(&["user", "login"]) || ends(&["username", "accountname", "loginname"]) {
            Self::User
        } else if is(&["computer", "machine", "domainname", "dnsdomain"])
            || ends(&["computername", "machinename", "userdomain", "userdomainname"])
        {
            Self::Machine
        } else if is(&["host", "server", "saddr", "daddr", "queryname"])
            || ends(&["hostname", "servername", "ipaddress", "macaddress", "physicaladdr"])
        {
            Self::Host
        } else if ends(&["commandline", "cmdline"]) {
            Self::CommandLine
        } else if is(&["args", "query"]) || ends(&["arguments", "querystring"]) {
            Self::Arguments
        } else if ends(&["version"]) {
            Self::Version
        } else {
            Self::Other
        }
    }
}

impl Redactor {
    /// Learns the names that `text` is or gives away.
    pub(crate) fn learn_as(&mut self, role: Role, text: &str) {
        match role {
            Role::User => self.names.add_user(text),
            Role::Machine => self.names.add_machine(text),
            _ => self.learn(text),
        }
    }

    /// What stands for `text` in this role.
    pub(crate) fn text_as(&self, role: Role, text: &str) -> String {
        match role {
            _ if text.is_empty() => String::new(),
            Role::User => USER.into(),
            Role::Machine => MACHINE.into(),
            Role::Host => HOST.into(),
            Role::CommandLine => self.command_line(text),
            Role::Arguments => ARGUMENTS.into(),
            Role::Version => self.names.replace(text),
            Role::Other => self.text(text),
        }
    }
}

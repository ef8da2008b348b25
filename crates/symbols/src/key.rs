//! The name and identity under which a symbol store files a PDB or an executable.

use std::fmt;

/// Names that Windows takes for devices in any folder, with any extension.
const DEVICES: [&str; 8] = ["con", "prn", "aux", "nul", "com", "lpt", "conin$", "conout$"];

/// Both parts come from a trace, and are checked to be safe as one part of a path on any OS.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SymbolKey {
    name: String,
    id: String,
}

impl SymbolKey {
    /// The key for the file name at the end of `path`, unless it could be taken for more than that.
    pub fn new(path: &str, id: &str) -> Option<Self> {
        let name = stackpipe_model::file_name(path);
        let stem = name.split('.').next()?.trim_end();
        let device = stem.strip_suffix(char::is_numeric).unwrap_or(stem).to_lowercase();
        let is_numbered = device.len() < stem.len();
        let is_device =
            DEVICES.contains(&&*device) && is_numbered == matches!(&*device, "com" | "lpt");
        let is_safe = (1..=255).contains(&name.len())
            && !is_device
            && !name.ends_with(['.', ' '])
            && !name.contains(|c: char| c.is_control() || r#":*?"<>|"#.contains(c))
            && (1..=40).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_safe.then(|| Self { name: name.into(), id: id.to_ascii_uppercase() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The file's own name, and the one that it has when compressed, such as `app.pd_`.
    pub fn file_names(&self) -> [String; 2] {
        let mut compressed = self.name.clone();
        compressed.pop();
        [self.name.clone(), compressed + "_"]
    }

    /// Its names on a disk or in a zip. `app.pdz` is not read, but the user is told of it.
    pub fn local_names(&self) -> Vec<String> {
        let mut names = self.file_names().to_vec();
        names.extend(
            self.name.to_lowercase().strip_suffix(".pdb").map(|stem| format!("{stem}.pdz")),
        );
        names
    }
}

impl fmt::Display for SymbolKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.name, self.id)
    }
}

/// The id of an executable.
pub(crate) fn image_id(timestamp: u32, size: u64) -> String {
    format!("{timestamp:08X}{size:X}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_file_name_makes_a_key() {
        for path in [r"\\host\share\app.pdb", "../../app.pdb", r"C:\out/app.pdb"] {
            assert_eq!(SymbolKey::new(path, "a1").unwrap().to_string(), "app.pdb/A1");
        }
        for path in ["", "..", r"out\..", "C:app.pdb", "a\0.pdb", "NUL.pdb", "com1.pdb", "a.pdb "] {
            assert_eq!(SymbolKey::new(path, "A1"), None, "{path}");
        }
        assert!(
            SymbolKey::new("com.pdb", "A1").is_some() && SymbolKey::new("con2.pdb", "A1").is_some()
        );
        assert_eq!(SymbolKey::new("app.pdb", "../A1"), None);
    }
}

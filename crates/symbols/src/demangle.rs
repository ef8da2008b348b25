//! Turns the linker's names into the form that private symbols have: scope and name only.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};
use msvc_demangler::DemangleFlags;

/// MSVC replaces longer names with a hash. The limit also bounds the demangler's depth.
const LONGEST_MSVC_NAME: usize = 4096;
/// An Itanium name can refer to its own parts, and so double in length with every few bytes.
const LONGEST_PLAIN_NAME: usize = 64 << 10;

/// The codes of deduced return types, which the demangler lacks, each with a code of the same
/// length that it knows. Return types are not shown, so the name is the same.
const DEDUCED_TYPES: [(&str, &str); 4] =
    [("_P", "_N"), ("_T", "_N"), ("?A?", "?AU"), ("YA@", "YAX")];

/// The plain name of a public symbol. On x86, C and Itanium names start with an added `_`.
pub(crate) fn native(name: &str, has_underscore: bool) -> String {
    if name.starts_with('?') {
        return msvc(name).unwrap_or_else(|| name.into());
    }
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    // A calling convention adds the size of the arguments: `_std@8`, `@fast@8`, `vector@@8`.
    let plain = match name.rsplit_once('@') {
        Some((stem, size)) if size.parse::<u16>().is_ok() => {
            // In an export table, MinGW leaves out the added `_`.
            if let Some(plain) = itanium(stem) {
                return plain;
            }
            stem.strip_suffix('@').or(stem.strip_prefix(['_', '@'])).unwrap_or(stem)
        }
        _ => name.strip_prefix('_').filter(|_| has_underscore).unwrap_or(name),
    };
    itanium(plain).unwrap_or_else(|| plain.into())
}

fn msvc(name: &str) -> Option<String> {
    if name.len() > LONGEST_MSVC_NAME {
        return None;
    }
    let demangle = |name: &str| {
        msvc_demangler::demangle(name, DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE)
    };
    let mut name = name.to_owned();
    loop {
        let end = match demangle(&name) {
            Ok(plain) => return Some(plain),
            Err(error) => error.offset()?,
        };
        let read = name.get(..end)?;
        // The name of a lambda holds the whole signature of the function around it.
        if let Some((code, known)) = DEDUCED_TYPES.iter().find(|(code, _)| read.ends_with(code)) {
            name.replace_range(end - code.len()..end, known);
            continue;
        }
        // The signature is not shown, so it need not be understood. An `@` ends the name before it.
        return read.rmatch_indices('@').find_map(|(at, _)| demangle(&read[..=at]).ok());
    }
}

/// The names of GCC, and of clang for MinGW.
fn itanium(name: &str) -> Option<String> {
    // The demangler also reads bare types, and would turn a C function `f` into `float`.
    if !name.starts_with("_Z") {
        return None;
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut plain = BoundedName::default();
    Symbol::new(name).ok()?.structured_demangle(&mut plain, &options).ok()?;
    Some(plain.0)
}

/// Text that refuses to grow past [`LONGEST_PLAIN_NAME`].
#[derive(Default)]
struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST_PLAIN_NAME {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}

/// The type and method in a name that NGEN wrote. A method's cold part is the same method.
pub(crate) fn managed(name: &str) -> &str {
    let name = name.strip_prefix("[COLD] ").unwrap_or(name);
    name.find(['(']).or(name.find("$#")).map_or(name, |end| &name[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn native_names_lose_their_decoration() {
        for (name, has_underscore, plain) in [
            (
                "?pop@?$Queue@UOrder@bakery@@@bakery@@QEAAXXZ",
                false,
                "bakery::Queue<bakery::Order>::pop",
            ),
            ("??1Oven@@QEAA@XZ", false, "Oven::~Oven"),
            ("?cut", false, "?cut"),
            ("_chkstk", false, "_chkstk"),
            ("__chkstk", true, "_chkstk"),
            ("_blend@@16", true, "_blend"),
            ("_ZN4oven4bake17h0123456789abcdefE", false, "oven::bake"),
            ("__ZN4oven4bakeEi", true, "oven::bake"),
            ("__ZN4oven4bakeEi@4", true, "oven::bake"),
            ("_ZN4oven4bakeEi@4", false, "oven::bake"),
            ("_Z3_solve", true, "Z3_solve"),
            ("f", false, "f"),
        ] {
            assert_eq!(native(name, has_underscore), plain);
        }
    }

    #[test]
    fn managed_names_lose_their_signature() {
        for name in ["A.B`1[C].Run(Int32){shared}", "[COLD] A.B`1[C].Run()$#6000012"] {
            assert_eq!(managed(name), "A.B`1[C].Run");
        }
    }
}

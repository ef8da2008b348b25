//! Turns the linker's names into the form that private symbols have: scope and name only.

use msvc_demangler::DemangleFlags;

/// The compiler replaces longer names with a hash. The limit also bounds the demangler's depth.
const LONGEST_MANGLED_NAME: usize = 4096;

/// The plain name of a public symbol. On x86, C names start with an added `_`.
pub(crate) fn native(name: &str, has_underscore: bool) -> String {
    if name.starts_with('?') && name.len() <= LONGEST_MANGLED_NAME {
        let flags = DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE;
        return msvc_demangler::demangle(name, flags).unwrap_or_else(|_| name.into());
    }
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    // A calling convention adds the size of the arguments: `_std@8`, `@fast@8`, `vector@@8`.
    let plain = match name.rsplit_once('@') {
        Some((stem, size)) if size.parse::<u16>().is_ok() => {
            stem.strip_suffix('@').or(stem.strip_prefix(['_', '@'])).unwrap_or(stem)
        }
        _ => name.strip_prefix('_').filter(|_| has_underscore).unwrap_or(name),
    };
    plain.into()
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

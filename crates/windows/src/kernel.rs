//! Tells kernel code by the name of its module.

use stackpipe_model::module_name;

/// The names that the kernel's image has had. Debuggers call it `nt`.
const KERNEL_IMAGES: [&str; 7] =
    ["nt", "ntoskrnl", "ntkrnlmp", "ntkrnlup", "ntkrnlpa", "ntkrpamp", "ntkrla57"];
/// The names of the hardware abstraction layer.
const HAL_IMAGES: [&str; 2] = ["hal", "halmacpi"];

/// Whether `module`, a name without extension, is the kernel's own image.
#[inline]
pub(crate) fn is_kernel_image(module: &str) -> bool {
    KERNEL_IMAGES.iter().any(|image| image.eq_ignore_ascii_case(module))
}

/// Whether `module`, a name without extension, is the kernel or its hardware abstraction layer.
/// A driver is not.
#[inline]
pub fn is_kernel_module(module: &str) -> bool {
    is_kernel_image(module) || HAL_IMAGES.iter().any(|image| image.eq_ignore_ascii_case(module))
}

/// Whether the code of `file` runs in kernel mode: `ntoskrnl.exe`, `hal` or `ntfs.sys`, say.
#[inline]
pub fn is_kernel_file(file: &str) -> bool {
    let extension = file.as_bytes().last_chunk::<4>();
    if extension.is_some_and(|extension| extension.eq_ignore_ascii_case(b".sys")) {
        return true;
    }
    // This is asked for every frame of a text, and few files get past their first letter.
    let may_be_kernel = file.starts_with(['n', 'N', 'h', 'H']);
    may_be_kernel && is_kernel_module(module_name(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_and_drivers_are_told_from_programs_with_similar_names() {
        for image in KERNEL_IMAGES.into_iter().chain(HAL_IMAGES) {
            assert!(is_kernel_file(image), "{image}");
            assert!(is_kernel_file(&format!("{}.EXE", image.to_uppercase())), "{image}");
        }
        assert!(is_kernel_file("Ntfs.SYS") && !is_kernel_module("ntfs"));
        for file in ["", "ntdll.dll", "halo.exe", "hal.core.dll", "sys", "né"] {
            assert!(!is_kernel_file(file), "{file}");
        }
    }
}

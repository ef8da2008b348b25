//! The temporary file that output goes to until it is whole.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The file that is being written, for the signal handler to remove.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

fn registered() -> MutexGuard<'static, Option<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a signal that ends the run remove the temporary file. Call it before any thread starts.
pub(super) fn remove_on_signal() {
    let handler = || {
        let path = registered();
        // The file may have got its final name just now.
        let _ = path.as_ref().map(fs::remove_file);
        std::process::exit(INTERRUPTED);
    };
    // This fails if the run was started with a signal ignored, as by `nohup`.
    if ctrlc::try_set_handler(handler).is_err() {
        // The handler is for all such signals or none, so a hang-up is kept from reaching it.
        #[cfg(unix)]
        let _ = nix::sys::signal::SigSet::from(nix::sys::signal::SIGHUP).thread_block();
        // Without a handler, a signal only leaves the temporary file behind.
        let _ = ctrlc::set_handler(handler);
    }
}

/// A temporary file that will replace its target. It is removed if it is dropped.
pub(super) struct Unfinished<'a> {
    file: NamedTempFile,
    target: &'a Path,
    earlier: Option<Metadata>,
}

impl<'a> Unfinished<'a> {
    pub(super) fn beside(target: &'a Path) -> io::Result<Self> {
        #[cfg(windows)]
        check_unlocked(target)?;
        let earlier = fs::metadata(target).ok();
        // A new file gets the permissions of any other. One that replaces a file is private until
        // it gets the permissions of that one.
        let mut options = File::options();
        options.write(true).create_new(true);
        #[cfg(unix)]
        if earlier.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let mut registered = registered();
        let folder = target.parent().unwrap_or(Path::new("."));
        let file = tempfile::Builder::new()
            .prefix(".stackpipe-")
            .make_in(folder, |path| options.open(path))?;
        *registered = Some(file.path().into());
        Ok(Self { file, target, earlier })
    }

    pub(super) fn as_file_mut(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Gives the file the name and the permissions of its target.
    pub(super) fn finish(self) -> io::Result<()> {
        if let Some(earlier) = &self.earlier {
            copy_permissions(earlier, self.file.as_file())?;
        }
        #[cfg(windows)]
        check_unlocked(self.target)?;
        // `NamedTempFile::persist` fails on Windows for a path of over 260 characters.
        fs::rename(self.file.into_temp_path(), self.target)
    }
}

/// Windows replaces no file that a program such as Excel has open.
#[cfg(windows)]
fn check_unlocked(target: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;
    const DELETE: u32 = 0x1_0000;
    const SHARING_VIOLATION: i32 = 32;
    match File::options().access_mode(DELETE).open(target) {
        Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => {
            Err(io::Error::other("another program has it open; close that, or give another name"))
        }
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn copy_permissions(earlier: &Metadata, file: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    // Only root may give a file away; anyone else becomes its owner.
    let _ = fchown(file, Some(earlier.uid()), None);
    // What the earlier group was allowed must not pass to another.
    let keeps_group = fchown(file, None, Some(earlier.gid())).is_ok();
    let mask = if keeps_group { 0o777 } else { 0o707 };
    file.set_permissions(fs::Permissions::from_mode(earlier.mode() & mask))
}

#[cfg(not(unix))]
fn copy_permissions(earlier: &Metadata, file: &File) -> io::Result<()> {
    file.set_permissions(earlier.permissions())
}

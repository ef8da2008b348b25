//! Turns NT paths, such as `\Device\HarddiskVolume2\a.dll`, into those that people know.

use hashbrown::HashSet;

use crate::blobs::{BlobId, Blobs};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Volume {
    nt_prefix: String,
    drive_prefix: String,
}

/// The volumes that a trace lists.
#[derive(Default)]
pub(crate) struct Volumes {
    /// In descending order, so that a prefix is tried after the longer ones that begin with it.
    volumes: Vec<Volume>,
}

impl Volumes {
    /// `prefixes` are those of [`Definitions::volumes`](crate::Definitions::volumes).
    pub(crate) fn new(prefixes: &HashSet<(BlobId, BlobId)>, blobs: &Blobs) -> Self {
        let volume =
            |&(nt, drive)| Volume { nt_prefix: blobs.text(nt), drive_prefix: blobs.text(drive) };
        let mut volumes: Vec<_> = prefixes.iter().map(volume).collect();
        volumes.retain(|volume| !volume.nt_prefix.is_empty());
        volumes.sort_unstable_by(|a, b| b.cmp(a));
        Self { volumes }
    }

    /// The text of `path`, with its drive if it lies on a known volume.
    pub(crate) fn path(&self, blobs: &Blobs, path: BlobId) -> String {
        let mut path = blobs.text(path);
        let holds_path = |volume: &&Volume| {
            let start = path.get(..volume.nt_prefix.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(&volume.nt_prefix))
        };
        if let Some(volume) = self.volumes.iter().find(holds_path) {
            path.replace_range(..volume.nt_prefix.len(), &volume.drive_prefix);
        }
        path
    }
}

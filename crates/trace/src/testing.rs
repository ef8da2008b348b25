//! What the tests of this crate share.

use std::sync::Arc;

use fastrand::Rng;
use stackpipe_model::{Platform, StackOutline, StackState};

use crate::blobs::{BlobId, BlobWriter, Blobs};
use crate::form::Form;

/// A platform with no rules of its own.
pub(crate) struct Runtime;

impl Platform for Runtime {
    fn name(&self) -> &'static str {
        "The runtime"
    }

    fn judge(&self, _: &StackOutline) -> StackState {
        StackState::Whole
    }
}

/// Runs `check` with each of many seeds, and names the one that fails.
pub(crate) fn for_each_seed(check: impl Fn(&mut Rng)) {
    for seed in 0..300 {
        println!("seed {seed}");
        check(&mut Rng::with_seed(seed));
    }
}

/// The id of `text`.
pub(crate) fn name(blobs: &Arc<Blobs>, text: &str) -> BlobId {
    BlobWriter::new(Arc::clone(blobs)).intern(Form::Utf8, text.as_bytes())
}

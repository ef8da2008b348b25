//! The details of the .NET runtime's work, as numbers.

use stackpipe_model::{
    Class, Collection, Compilation, GcKind, GcReason, JitTier, RuntimeWork, limits,
};

use crate::checked::Checked;
use crate::events::{WRONG_DETAILS, narrow};
use crate::ids::Ids;

/// Gives the numbers of `work` to `put`, and returns the sum of what that returns.
pub(crate) fn encode(work: RuntimeWork, mut put: impl FnMut(&[u64]) -> usize) -> usize {
    match work {
        RuntimeWork::GcPause { collection, duration_ns } => {
            put(&collection_numbers(collection)) + put(&[duration_ns])
        }
        RuntimeWork::GcEnd { collection, heap_bytes, promoted_bytes } => {
            put(&collection_numbers(collection)) + put(&[heap_bytes, promoted_bytes])
        }
        RuntimeWork::Jit(Compilation {
            method,
            assembly,
            tier,
            il_bytes,
            native_bytes,
            duration_ns,
        }) => put(&[
            method.0.into(),
            tier.0.into(),
            il_bytes.into(),
            native_bytes.into(),
            duration_ns,
            assembly.0.into(),
        ]),
    }
}

pub(crate) fn decode(class: Class, numbers: &[u64], ids: &Ids) -> Checked<RuntimeWork> {
    let duration = |nanoseconds: u64| nanoseconds.min(limits::TIME_NS as u64);
    Ok(match (class, numbers) {
        (Class::GcPause, &[_, _, _, _, time, ..]) => {
            RuntimeWork::GcPause { collection: collection(numbers)?, duration_ns: duration(time) }
        }
        (Class::GcEnd, &[_, _, _, _, heap_bytes, promoted_bytes, ..]) => {
            RuntimeWork::GcEnd { collection: collection(numbers)?, heap_bytes, promoted_bytes }
        }
        (Class::Jit, &[method, tier, il_bytes, native_bytes, time, assembly, ..]) => {
            RuntimeWork::Jit(Compilation {
                method: ids.texts.get(method)?,
                assembly: ids.texts.get(assembly)?,
                tier: JitTier(narrow(tier)?),
                il_bytes: narrow(il_bytes)?,
                native_bytes: narrow(native_bytes)?,
                duration_ns: duration(time),
            })
        }
        _ => return Err(WRONG_DETAILS),
    })
}

fn collection_numbers(Collection { number, generation, reason, kind }: Collection) -> [u64; 4] {
    [number.into(), generation.into(), reason.0.into(), kind as u64]
}

/// The collection that `numbers` begin with.
fn collection(numbers: &[u64]) -> Checked<Collection> {
    let &[number, generation, reason, kind, ..] = numbers else { return Err(WRONG_DETAILS) };
    if generation > Collection::OLDEST_GENERATION.into() {
        return Err(WRONG_DETAILS);
    }
    Ok(Collection {
        number: narrow(number)?,
        generation: narrow(generation)?,
        reason: GcReason(narrow(reason)?),
        kind: *GcKind::ALL.get(narrow::<usize>(kind)?).ok_or(WRONG_DETAILS)?,
    })
}

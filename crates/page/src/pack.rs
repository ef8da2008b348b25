//! Packs data for the script. `web/unpack.js` reads it.
//!
//! Each part is compressed with zlib and written in Base64. A column of numbers is a list of zigzag
//! varints: a factor that all have in common, and then each number divided by it.

use std::io::Write;

use base64::Engine;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use integer_encoding::VarInt;
use rayon::prelude::*;
use serde::Serialize;
use stackpipe_model::Result;

use crate::view::{PageSample, PageView};

/// Level 1 has fixed codes, which do little for numbers. Higher ones take longer and gain little.
const LEVEL: u32 = 2;

fn bytes(bytes: &[u8]) -> Result<String> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(LEVEL));
    encoder.write_all(bytes)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(encoder.finish()?))
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    bytes(&serde_json::to_vec(value).map_err(std::io::Error::from)?)
}

fn numbers(numbers: impl Iterator<Item = i64> + Clone) -> Result<String> {
    let mut factor = 0;
    for number in numbers.clone() {
        factor = common_factor(number.unsigned_abs(), factor);
        if factor == 1 {
            break;
        }
    }
    let factor = i64::try_from(factor).unwrap_or(1).max(1);
    let mut varints = Vec::new();
    let mut buffer = [0; 10];
    let divided = numbers.map(|number| if factor == 1 { number } else { number / factor });
    std::iter::once(factor).chain(divided).for_each(|number| {
        let length = number.encode_var(&mut buffer);
        varints.extend(buffer.iter().take(length));
    });
    bytes(&varints)
}

fn common_factor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// The parts of a packed view, in their order.
#[derive(Clone, Copy)]
enum Part {
    Names,
    /// For each node, how far before it its caller is.
    Callers,
    NodeNames,
    /// For each task, how many samples it has.
    Counts,
    /// From the end of the sample before, or for the first from the start of the page's time.
    Gaps,
    Durations,
    /// From the node of the sample before.
    NodeSteps,
    States,
    Waits,
    /// Of this column, less the duration, which most weights of time equal.
    Weights(usize),
}

/// The parts of `view`, with a space between them. Its times count from `origin`.
pub(crate) fn view(view: &PageView, origin: i64) -> Result<String> {
    use Part::*;
    let columns = view.schema.columns.len();
    let mut parts =
        vec![Names, Callers, NodeNames, Counts, Gaps, Durations, NodeSteps, States, Waits];
    parts.extend((0..columns).map(Weights));

    let nodes = || view.tree.nodes.iter();
    let first = PageSample { time: origin, ..PageSample::default() };
    let pairs = || std::iter::once(&first).chain(view.samples()).zip(view.samples());
    let pack = |part| match part {
        Names => json(&view.tree.names),
        Callers => numbers(nodes().zip(0..).map(|(node, at)| at - i64::from(node.caller))),
        NodeNames => numbers(nodes().map(|node| node.name.into())),
        Counts => numbers(view.tasks.iter().map(|task| task.samples.len() as i64)),
        Gaps => {
            numbers(pairs().map(|(a, b)| b.time.saturating_sub(a.time.saturating_add(a.duration))))
        }
        Durations => numbers(view.samples().map(|sample| sample.duration)),
        NodeSteps => numbers(pairs().map(|(a, b)| i64::from(b.node) - i64::from(a.node))),
        States => numbers(view.samples().map(|sample| sample.state.into())),
        Waits => numbers(view.samples().map(|sample| sample.wait.into())),
        Weights(column) => {
            let samples = view.tasks.iter().flat_map(|task| task.iter(columns));
            numbers(
                samples.map(|(sample, weights)| weights[column].saturating_sub(sample.duration)),
            )
        }
    };
    Ok(parts.into_par_iter().map(pack).collect::<Result<Vec<_>>>()?.join(" "))
}

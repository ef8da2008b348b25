//! Reading nettrace files, and following requests.

mod damage;
mod real;
mod requests;
pub mod runtime;
mod samples;

use stackpipe_testkit::nettrace::{Layout, cafe};

use crate::support::{Folded, Outcome, folded, pipe, tool};

fn cafe_file() -> Vec<u8> {
    Layout { segment_rows: 8, ..Layout::default() }.write(&cafe())
}

/// Runs `stack-fold` on `file`, and checks that it gives the same through a stream.
#[track_caller]
fn fold(flags: &str, file: &[u8]) -> Outcome {
    let fold = || tool(&format!("stack-fold {flags}"));
    let direct = fold().stdin(file).run();
    let piped = pipe([tool("etl-decode").stdin(file), fold()]);
    assert_eq!(String::from_utf8_lossy(&piped.stdout), String::from_utf8_lossy(&direct.stdout));
    direct
}

/// The weight under each root that is a request.
fn by_request(stacks: Folded) -> Folded {
    let roots = stacks.into_iter().map(|(stack, weight)| {
        let root = stack.split(';').next().unwrap().to_owned();
        (root, weight)
    });
    folded(roots.filter(|(root, _)| root.to_lowercase().starts_with("request")))
}

//! Prints the ten functions with the most CPU samples: `cargo run --example hottest fixtures/demo.etl`.

use stackpipe::jobs::Top;
use stackpipe::{Input, Query, Result};

fn main() -> Result<()> {
    let query = Query::new(std::env::args_os().skip(1).map(Input::new));
    let ranking = Top { rows: Some(10), ..Top::default() }.rank(&query)?.ranking;
    for row in ranking.slices.iter().flat_map(|slice| &slice.rows) {
        println!("{:8} {}", row.cost.own, &ranking.names[row.name]);
    }
    Ok(())
}

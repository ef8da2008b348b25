//! Segments own their place in the stream.

use std::io::Cursor;

use stackpipe_model::{Column, Ledger, Needs, Profile, Rows, Sample, Samples, Schema, Tables};
use stackpipe_stream::{Segment, StreamReader, StreamWriter};

/// One segment for each weight, with one sample.
fn stream(weights: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = StreamWriter::new(&mut bytes);
    for &weight in weights {
        let column = Column { name: "samples".into(), unit: "count".into(), decimals: 0 };
        let profile = Profile {
            schema: Schema { columns: vec![column], ..Schema::default() },
            tables: Tables::default(),
            ledger: Ledger::default(),
            rows: Rows { samples: vec![Sample::default()], values: vec![weight] },
        };
        let written = writer.samples(profile.into()).unwrap();
        writer.end_segment(written).unwrap();
    }
    writer.finish(Ledger::default()).unwrap();
    bytes
}

fn samples(segment: Segment<'static>) -> Samples<'static> {
    let Segment::Samples(samples) = segment else { panic!("the segment has events") };
    samples
}

#[test]
fn a_segment_that_was_skipped_never_gives_the_samples_of_the_next() {
    let mut segments = StreamReader::new(Cursor::new(stream(&[1, 2]))).segments(Needs::default());
    let mut first = samples(segments.next().unwrap().unwrap());
    let mut second = samples(segments.next().unwrap().unwrap());
    drop(segments);
    let mut rows = Rows::default();
    assert!(first.read(&mut rows).is_err());
    assert!(second.read(&mut rows).unwrap());
    assert_eq!(rows.values, [2]);
    assert!(!second.read(&mut rows).unwrap());
}

#[test]
fn a_cut_stream_gives_one_error_and_ends() {
    let mut bytes = stream(&[1]);
    bytes.pop();
    let segments = StreamReader::new(Cursor::new(bytes)).segments(Needs::default());
    assert_eq!(segments.map(|segment| segment.is_ok()).collect::<Vec<_>>(), [true, false]);
}

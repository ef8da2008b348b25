//! Every format is recognised, and gives back what was written in it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use stackpipe_formats::{FORMATS, Format, ReadOptions, WriteOptions, by_name, detect};
use stackpipe_model::{Column, FrameKind, NoteKind, Profile, Sample, Schema, StackId};

/// The weight of each stack of names, root first.
type Weights = BTreeMap<Vec<String>, i64>;

const NAMES: [&str; 8] = [
    "app!main",
    "app!Run(int, char)",
    "lib!std::map<a,b>::find",
    "lib!größe",
    "lib!operator\"\"_km",
    "no module",
    "=SUM(A1)",
    "ntdll!?",
];

fn random_weights(seed: u64) -> Weights {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut weights = Weights::new();
    for _ in 0..random.usize(1..30) {
        let depth = random.usize(1..7);
        let stack = (0..depth).map(|_| NAMES[random.usize(..NAMES.len())].into()).collect();
        weights.insert(stack, random.i64(1..20));
    }
    weights
}

/// A profile with `weights` in each of `columns`.
fn profile(weights: &Weights, columns: &[Column]) -> Profile {
    let mut profile = Profile { schema: Schema::new(columns.into()), ..Profile::default() };
    for (names, &weight) in weights {
        let mut stack = StackId::NONE;
        for name in names {
            let frame = profile.tables.named_frame(FrameKind::Unknown, name);
            stack = profile.tables.stacks.push(stack, frame);
        }
        profile.rows.push(Sample { stack, ..Sample::default() }, &vec![weight; columns.len()]);
    }
    profile
}

fn weights_of(profile: &Profile) -> Weights {
    let tables = &profile.tables;
    let mut weights = Weights::new();
    for (sample, values) in profile.rows.iter() {
        let mut frames = Vec::new();
        tables.stacks.root_first(sample.stack, &mut frames);
        let names = frames.iter().map(|&frame| tables.texts[tables.frames[frame].function].into());
        *weights.entry(names.collect()).or_default() += values[profile.schema.default_column];
    }
    weights
}

/// The bytes as a reader gets them, which is unpacked.
fn written(format: &Format, profile: &mut Profile, options: &WriteOptions) -> Vec<u8> {
    let mut bytes = Vec::new();
    (format.writer.unwrap().write)(profile, options, &mut bytes).unwrap();
    if format.name != "pprof" {
        return bytes;
    }
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unpacked).unwrap();
    unpacked
}

fn read(format: &Format, mut bytes: &[u8]) -> Profile {
    (format.reader.unwrap().read)(&mut bytes, &ReadOptions::default()).unwrap()
}

fn detected(bytes: &[u8]) -> Option<&'static str> {
    detect(bytes, &ReadOptions::default()).unwrap().map(|format| format.name)
}

fn samples(seed: u64) -> Profile {
    profile(&random_weights(seed), &[Column::new("samples", Column::COUNT)])
}

#[test]
fn every_reader_is_picked_for_its_format_and_gives_back_the_stacks() {
    for format in FORMATS.iter().filter(|it| it.reader.is_some() && it.writer.is_some()) {
        for seed in 0..20 {
            let bytes = written(format, &mut samples(seed), &WriteOptions::default());
            assert_eq!(detected(&bytes), Some(format.name), "seed {seed}");
            let back = read(format, &bytes);
            assert_eq!(weights_of(&back), random_weights(seed), "{}, seed {seed}", format.name);
            assert!(back.ledger.unread.is_empty() && back.ledger.warnings.is_empty());
        }
    }
}

#[test]
fn a_format_that_is_only_written_is_refused_by_name() {
    let refusals = BTreeMap::from([
        ("jsonl", "JSON"),
        ("svg", "SVG"),
        ("firefox", "Firefox"),
        ("parquet", "Parquet"),
    ]);
    for format in FORMATS.iter().filter(|format| format.reader.is_none()) {
        let bytes = written(format, &mut samples(1), &WriteOptions::default());
        let error = detect(&bytes, &ReadOptions::default()).unwrap_err().to_string();
        assert!(error.contains(refusals[format.name]), "{error}");
    }
}

#[test]
fn a_format_that_is_only_read_is_recognised() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds");
    for format in FORMATS.iter().filter(|format| format.writer.is_none()) {
        for entry in seeds.join(format.name).read_dir().expect(format.name) {
            let bytes = std::fs::read(entry.unwrap().path()).unwrap();
            assert_eq!(detected(&bytes), Some(format.name));
            let profile = read(format, &bytes);
            assert!(
                profile.rows.total(0).unwrap() > 0 && profile.ledger.unread.is_empty(),
                "{}",
                format.name
            );
        }
    }
    assert_eq!(detected(b"Dear reader,\nthis is a letter.\n"), None);
}

#[test]
fn csv_keeps_any_default_weight_in_any_order_of_columns() {
    let csv = by_name("csv").unwrap();
    let columns = [
        Column::new("count", Column::COUNT),
        Column::new("bytes", Column::BYTES),
        Column::new("time", Column::NANOSECONDS),
    ];
    let weights = Weights::from([(vec!["main".into()], 3)]);
    for column in 0..columns.len() {
        let options = WriteOptions { column, ..WriteOptions::default() };
        let text = written(csv, &mut profile(&weights, &columns), &options);
        let text = String::from_utf8(text).unwrap();
        let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
        for text in [text.lines().map(reversed).collect(), text] {
            let schema = read(csv, text.as_bytes()).schema;
            assert_eq!(schema.columns.len(), columns.len());
            assert_eq!(schema.columns[schema.default_column], columns[column], "{text}");
        }
    }
}

#[test]
fn what_a_format_loses_is_a_typed_note() {
    let mut profile = profile(&random_weights(1), &[Column::new("size", Column::BYTES)]);
    written(by_name("folded").unwrap(), &mut profile, &WriteOptions::default());
    let kinds: Vec<_> = profile.ledger.warnings.iter().map(|note| note.kind).collect();
    assert_eq!(kinds, [NoteKind::FormatLoss]);
}

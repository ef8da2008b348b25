//! The library, as a program that depends on it would use it.

#[path = "../fuzz/jobs.rs"]
mod fuzz_jobs;

use std::io::Cursor;

use stackpipe::jobs::{Diff, Fold, Info, Schedule, Top};
use stackpipe::model::{Class, EventBatch, Grain, Needs, NoteKind, Reason, Setting};
use stackpipe::stacks::pattern::Pattern;
use stackpipe::stacks::present::Root;
use stackpipe::{Error, Format, Input, Job, Pipeline, Presented, Query, Segment, outputs};
use stackpipe_testkit::Script;

/// `oven.exe` has three samples in `bake` and one in `rest`, and `till.exe` has two.
fn trace() -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).process(80, "till.exe").thread(80, 84);
    script.at(0).interval(10_000);
    let samples =
        [(44, "bake"), (44, "bake"), (84, "count"), (44, "bake"), (44, "rest"), (84, "count")];
    for (time, (tid, leaf)) in (1000..).step_by(1000).zip(samples) {
        script.at(time).tid(tid).stack(&format!("ntdll!start;shop!{leaf}")).sample();
    }
    script.to_etl()
}

fn query() -> Query {
    Query::new([Input::from_bytes("shop.etl", trace())])
}

fn written(query: &Query, job: &dyn Job, format: Format) -> String {
    let mut bytes = Vec::new();
    query.run(job, format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_job_leaves_no_work_in_the_pool_of_its_caller() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| {
        written(&query(), &Fold::default(), Format::FOLDED);
        assert_eq!(rayon::yield_now(), Some(rayon::Yield::Idle));
    });
}

#[test]
fn a_query_selects_transforms_and_presents() {
    let mut query = query();
    query.read.selection.processes = vec!["oven".into()];
    query.transforms.exclude = Pattern::list("rest").unwrap();
    query.group_by = Some(vec![Root::Pid]);
    query.value = Some("cpu".into());
    let Presented { profile, column } = query.profile(Grain::COARSE).unwrap();

    let tables = &profile.tables;
    let [sample] = profile.rows.samples[..] else { panic!("{:?}", profile.rows) };
    let frames = tables.stacks.leaf_first(sample.stack);
    let names: Vec<_> = frames.map(|frame| &tables.texts[tables.frames[frame].function]).collect();
    assert_eq!(names, ["shop!bake", "ntdll!?", "oven.exe (40)"]);
    assert_eq!(profile.rows.total(column).unwrap(), 3_000_000);
    let dropped = [(Reason::Filtered(Setting::Exclude), 1), (Reason::NotSelected, 2)];
    assert_eq!(profile.ledger.dropped, dropped.into());
}

#[test]
fn a_path_bytes_and_a_reader_give_the_same() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trace()).unwrap();
    let expected = written(&query(), &Fold::default(), Format::FOLDED);
    assert!(expected.contains("till.exe;ntdll!?;shop!count 2\n"));
    for input in [Input::new(file.path()), Input::from_reader("pipe", Cursor::new(trace()))] {
        assert_eq!(written(&Query::new([input]), &Fold::default(), Format::FOLDED), expected);
    }
}

#[test]
fn an_input_opens_as_an_iterator_of_selected_events() {
    let mut pipeline = Pipeline::default();
    pipeline.selection.threads = vec![84];
    let input = Input::from_bytes("shop.etl", trace());
    let mut opened = pipeline.open(&input, Needs::only(Class::Sample)).unwrap();
    let Some(Ok(Segment::Events(mut events))) = opened.next() else { panic!("no events") };
    assert!(opened.next().is_none());
    drop(opened);

    let (mut batch, mut times) = (EventBatch::default(), Vec::new());
    while events.read(&mut batch).unwrap() {
        times.extend(batch.events.iter().map(|event| event.time));
    }
    assert_eq!(times, [3_000_000, 6_000_000]);
}

#[test]
fn errors_and_notes_have_types_and_name_no_flag() {
    let mut query = query();
    query.read.selection.processes = vec!["ovne".into()];
    let error = Top::default().rank(&query).unwrap_err();
    let Error::NoMatch { setting: Setting::Process, nearest, .. } = error.cause() else {
        panic!("{error:?}")
    };
    assert_eq!(nearest[0], "oven.exe (40)");
    assert!(!error.to_string().contains("--"), "{error}");

    query.read.selection.processes.clear();
    query.inputs.push(Input::from_bytes("noise", vec![0xFF, 0, 1, 2]));
    let ranked = Top::default().rank(&query).unwrap();
    assert_eq!(ranked.ranking.total, 6);
    let unread = ranked.profile.ledger.unread.first().unwrap();
    assert_eq!((unread.kind, unread.input.as_str()), (NoteKind::Unreadable, "noise"));
}

#[test]
fn a_job_writes_each_of_its_formats_and_refuses_the_others() {
    let mut query = query();
    query.inputs.push(query.inputs[0].clone());
    let diff = Diff { runs_before: 1, ..Diff::default() };
    let jobs: [&dyn Job; 4] = [&Fold::default(), &Top::default(), &Info::default(), &diff];
    for job in jobs {
        for output in outputs() {
            let mut bytes = Vec::new();
            let result = query.run(job, output.format, &mut bytes);
            let is_written = job.formats().contains(&output.format);
            assert_eq!(
                (result.is_ok(), !bytes.is_empty()),
                (is_written, is_written),
                "{}",
                output.format
            );
        }
    }
    let outcome = query.run(&Schedule::default(), Format::TEXT, &mut Vec::new()).unwrap();
    assert!(outcome.is_empty && !outcome.ledger.if_empty.is_empty());
}

#[test]
fn the_jobs_of_the_fuzzer_reach_their_writers() {
    let run = |seed| fuzz_jobs::run("etl", trace(), &mut fastrand::Rng::with_seed(seed));
    assert!((0..200).filter(|&seed| run(seed).is_ok()).count() > 100);
}

//! Visual Studio's `.diagsession` in its OLE form.

use stackpipe_testkit::{Script, diagsession};

use crate::support::{Outcome, fixture, gzip, tool};

fn fold(input: &[u8]) -> Outcome {
    tool("stack-fold").stdin(input).run()
}

fn demo() -> Vec<u8> {
    std::fs::read(fixture("demo.etl")).unwrap()
}

#[test]
fn a_session_gives_what_its_trace_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..70_000).map(|_| random.u8(..)).collect();
    let session = diagsession::write(&[b"{\"counters\": []}", &demo(), &noise]).unwrap();
    assert!(session.len() < demo().len() + noise.len(), "the trace is packed");
    assert_eq!(fold(&session), fold(&demo()));
    assert_eq!(fold(&gzip(&session)), fold(&demo()));
}

#[test]
fn the_traces_of_a_session_are_one_recording() {
    let mut names = Script::default();
    names.process(40, "oven.exe").thread(40, 44);
    let mut samples = Script::default();
    samples.at(1000).tid(44).stack("nt!start;nt!copy").sample();
    let session = diagsession::write(&[&names.to_etl(), &samples.to_etl()]).unwrap();
    let stacks = fold(&session).text();
    assert!(stacks.starts_with("oven.exe;") && stacks.ends_with(" 1\n"), "{stacks}");
}

#[test]
fn a_damaged_block_ends_its_trace() {
    let mut session = diagsession::write(&[&demo()]).unwrap();
    let at = session.len() * 3 / 4;
    session[at..at + 600].iter_mut().for_each(|byte| *byte ^= 0x55);
    let total = |outcome: Outcome| outcome.folded().values().sum::<i64>();
    let intact = total(fold(&session).exits(3).says("what came before was read"));
    assert!(0 < intact && intact < total(fold(&demo())));
}

#[test]
fn a_session_that_cannot_be_read_says_why() {
    fold(&diagsession::write(&[b"text"]).unwrap()).fails("holds no ETL file");
    fold(&diagsession::write(&[&b""[..]; 1001]).unwrap()).fails("more than 1000 files");
    let mut session = diagsession::write(&[&demo()]).unwrap();
    fold(&session[..600]).fails("cut or damaged");
    let name = session.windows(6).position(|bytes| bytes == b"m\0e\0t\0").unwrap();
    session[name] = b'n';
    fold(&session).fails("no Visual Studio .diagsession");
}

//! Symbol servers, well and badly behaved, all on loopback.

use std::sync::Barrier;

use stackpipe_testkit::bakery::BAKERY;

use super::server::{Reply, Server};
use super::{cabinet, in_store, named, script, stale_pdb, trace, unnamed};
use crate::support::{Scratch, Tool, fixture, pipe, scratch, tool};

pub fn fold(url: &str, cache: &Scratch) -> Tool {
    let tool = tool("stack-fold --symbols").arg(url).arg("--symbol-cache").arg(cache.path(""));
    tool.env("RAYON_NUM_THREADS", "2").stdin(trace())
}

/// A server that has only `bakery.pdb`. `reply` gets the number of the attempt.
pub fn server(reply: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |target, attempt| match target.ends_with(&format!("/{}", in_store())) {
        true => reply(attempt),
        false => Reply::Status(404),
    })
}

pub fn pdb() -> Vec<u8> {
    BAKERY.pdb.to_vec()
}

/// The PDB with its identity, but with a hole where `open_shop` was.
fn zeroed_pdb() -> Vec<u8> {
    let mut pdb = pdb();
    // The first mention is in the list of all functions, and the last in its object file's symbols.
    let name = b"bakery::open_shop\0";
    let block = pdb.windows(name.len()).rposition(|bytes| bytes == name).unwrap() / 4096;
    pdb[block * 4096..][..4096].fill(0);
    pdb
}

/// A trace with weight in 40 more modules.
fn many_modules() -> Vec<u8> {
    let mut script = script(BAKERY.pdb_name);
    for number in 0..40 {
        script
            .at(2000 + number)
            .tid(44)
            .stack(&format!("ntdll!start;part{number}.dll!work"))
            .sample();
    }
    script.to_etl()
}

#[test]
fn a_download_is_cached_and_a_miss_is_remembered() {
    let (server, cache) = (server(|_| Reply::File(pdb())), scratch());
    for _ in 0..2 {
        assert_eq!(fold(&server.url, &cache).run().folded(), named());
        assert_eq!([server.count("/bakery.pd"), server.count("/ntdll.pd")], [1, 2]);
    }
    assert_eq!(std::fs::read(cache.path(&in_store())).unwrap(), BAKERY.pdb);

    let misses = std::fs::read_dir(cache.path("000Misses/ntdll.pdb")).unwrap();
    for miss in misses {
        let miss = std::fs::File::options().write(true).open(miss.unwrap().path()).unwrap();
        miss.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    fold(&server.url, &cache).run().exits(0);
    assert_eq!(server.count("/ntdll.pd"), 4);
}

#[test]
fn a_miss_on_one_server_says_nothing_of_another() {
    let (empty, full) = (server(|_| Reply::Status(404)), server(|_| Reply::File(pdb())));
    let cache = scratch();
    assert_eq!(fold(&empty.url, &cache).run().folded(), unnamed());
    assert_eq!(fold(&format!("{};{}", empty.url, full.url), &cache).run().folded(), named());
}

#[test]
fn only_modules_with_weight_are_asked_for() {
    let (server, cache) = (server(|_| Reply::File(pdb())), scratch());
    let early = fold(&server.url, &cache).args(["--end", "1500us"]).stdin(many_modules());
    assert_eq!(early.run().folded(), named());
    assert_eq!(server.count("/part"), 0);
}

#[test]
fn a_redirect_to_a_cabinet_is_followed() {
    let server = Server::start(|target, _| match target {
        "/blob?key=1" => Reply::File(cabinet()),
        _ if target.ends_with("/bakery.pd_") => Reply::Redirect("/blob?key=1"),
        _ => Reply::Status(404),
    });
    let cache = scratch();
    assert_eq!(fold(&server.url, &cache).run().folded(), named());
    assert_eq!(std::fs::read(cache.path(&in_store())).unwrap(), BAKERY.pdb);
}

#[test]
fn a_busy_server_and_a_cut_body_are_tried_again() {
    let server = server(|attempt| match attempt {
        0 => Reply::Status(503),
        1 => Reply::Cut(pdb()),
        _ => Reply::File(pdb()),
    });
    assert_eq!(fold(&server.url, &scratch()).run().folded(), named());
}

#[test]
fn a_failed_download_is_neither_cached_nor_remembered() {
    type Case = (fn(usize) -> Reply, &'static str, usize);
    let cases: [Case; 5] = [
        (|_| Reply::Status(503), "HTTP 503", 3),
        (|_| Reply::Cut(pdb()), "the connection broke", 3),
        (|_| Reply::Stall(pdb()), "did not answer in time", 1),
        (|_| Reply::File(zeroed_pdb()), "overwritten with zeros", 1),
        (|_| Reply::File(stale_pdb()), "is stale", 1),
    ];
    std::thread::scope(|scope| {
        for (reply, warning, attempts) in cases {
            scope.spawn(move || {
                let (server, cache) = (server(reply), scratch());
                let outcome = fold(&server.url, &cache).args(["--symbol-timeout", "2s"]).run();
                assert_eq!(outcome.says(warning).folded(), unnamed());
                assert_eq!(server.count("/bakery.pd"), attempts, "{warning}");
                assert!(!cache.path("bakery.pdb").exists());
                assert!(!cache.path("000Misses/bakery.pdb").exists());
            });
        }
    });
}

#[test]
fn a_dead_server_costs_one_round_of_requests_and_one_warning() {
    let (dead, live) = (Server::start(|_, _| Reply::Silence), server(|_| Reply::File(pdb())));
    let cache = scratch();
    let both = fold(&format!("{};{}", dead.url, live.url), &cache).stdin(many_modules());
    let outcome = both.args(["--symbol-timeout", "1s"]).run();
    assert_eq!(
        outcome.stderr.matches(&format!("gave up on the symbol server {}", dead.url)).count(),
        1
    );
    assert!(outcome.text().contains("bakery!main"));
    assert!(dead.count("GET") <= 8, "{} requests", dead.count("GET"));
}

#[test]
fn downloads_run_in_parallel() {
    // Neither file is answered until the other has been asked for.
    let both = Barrier::new(2);
    let server = Server::start(move |target, _| {
        if target.ends_with(".pdb") {
            both.wait();
        }
        if target.ends_with("bakery.pdb") { Reply::File(pdb()) } else { Reply::Status(404) }
    });
    let outcome = fold(&server.url, &scratch()).env("RAYON_NUM_THREADS", "1").run();
    assert!(!outcome.stderr.contains("gave up"), "{}", outcome.stderr);
    assert_eq!(outcome.folded(), named());
}

#[test]
fn a_damaged_copy_in_the_cache_is_replaced() {
    let (server, cache) = (server(|_| Reply::File(pdb())), scratch());
    let cached = cache.file(&in_store(), zeroed_pdb());
    let outcome = fold(&server.url, &cache).run();
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.folded(), named());
    assert_eq!(std::fs::read(cached).unwrap(), BAKERY.pdb);
}

#[test]
fn a_name_stays_one_part_of_the_address() {
    let server = server(|_| Reply::Status(404));
    fold(&server.url, &scratch()).stdin(script(r"..\..\a b#%2e.pdb").to_etl()).run().exits(0);
    assert_eq!(server.count(&format!("GET /a%20b%23%252e.pdb/{}/", BAKERY.build_id())), 2);
}

#[test]
fn a_cache_that_cannot_be_written_costs_no_names() {
    let (server, cache) = (server(|_| Reply::File(pdb())), scratch());
    let path = format!("srv*{}*{}", cache.file("a-file", "").join("cache").display(), server.url);
    assert_eq!(fold(&path, &cache).run().says("cannot write the symbol cache").folded(), named());
}

#[test]
fn a_pipe_leaves_the_environment_to_its_last_tool() {
    let (server, cache) = (server(|_| Reply::File(pdb())), scratch());
    let path = format!("srv*{}*{}", cache.path("").display(), server.url);
    let tools = [
        tool("etl-decode").stdin(trace()),
        tool("stack-intern"),
        tool("stack-fold --to stream"),
        tool("stack-fold --symbols").arg(fixture("symbols")),
    ];
    assert_eq!(pipe(tools.map(|tool| tool.env("_NT_SYMBOL_PATH", &path))).folded(), named());
    assert_eq!([server.count("/bakery.pd"), server.count("/ntdll.pdb ")], [0, 1]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs openssl"]
fn https_needs_a_trusted_certificate() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let store = scratch();
    store.file(&in_store(), BAKERY.pdb);
    let make_certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key \
        -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let openssl = crate::support::peer("openssl").in_folder(store.path(""));
    openssl.args(make_certificate.split(' ')).run().exits(0);
    let mut server = Command::new("openssl")
        .args("s_server -WWW -accept 127.0.0.1:0 -key key -cert cert".split(' '))
        .current_dir(store.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map_while(Result::ok);
    let url = lines.find_map(|line| Some(format!("https://{}", line.strip_prefix("ACCEPT ")?)));
    let (url, cache) = (url.unwrap(), scratch());
    let untrusted = fold(&url, &cache).run();
    let trusted = fold(&url, &cache).env("SSL_CERT_FILE", store.path("cert")).run();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(untrusted.says("certificate").folded(), unnamed());
    assert_eq!(trusted.folded(), named());
}

#[test]
fn runs_that_fill_one_cache_at_once_do_not_complain() {
    const RUNS: usize = 6;
    // All downloads end together.
    let all_asked = Barrier::new(RUNS);
    let server = server(move |_| {
        all_asked.wait();
        Reply::File(pdb())
    });
    let cache = scratch();
    std::thread::scope(|scope| {
        for _ in 0..RUNS {
            scope.spawn(|| {
                let run = fold(&server.url, &cache).run();
                assert!(!run.stderr.contains("cannot write"), "{}", run.stderr);
                assert_eq!(run.folded(), named());
            });
        }
    });
    assert_eq!(std::fs::read(cache.path(&in_store())).unwrap(), BAKERY.pdb);
}

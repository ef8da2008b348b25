//! Passwords, refusals and proxies, all on loopback.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use super::server::{Reply, Server};
use super::servers::{fold, pdb, server};
use super::{in_store, named, trace, unnamed};
use crate::support::{scratch, tool};

const SIGN_IN: &str = "\u{feff}\n<!DOCTYPE html><title>Sign in</title>";

#[test]
fn a_password_is_sent_but_never_shown() {
    let server = Server::start(|_, _| Reply::Status(401));
    let url = server.url.replace("://", "://baker:sesame%2F@");
    let outcome = fold(&url, &scratch()).arg("-v").run().says("needs a user name and password");
    assert!(!outcome.stderr.contains("sesame"), "{}", outcome.stderr);
    assert_ne!(server.count("Basic YmFrZXI6c2VzYW1lLw=="), 0);
}

#[test]
fn a_token_in_the_query_is_sent_but_never_shown() {
    let server = Server::start(|target, _| match target == format!("/{}?sig=sesame", in_store()) {
        true => Reply::File(pdb()),
        false => Reply::Status(404),
    });
    let outcome = fold(&format!("{}/?sig=sesame", server.url), &scratch()).arg("-v").run();
    assert!(!outcome.stderr.contains("sesame"), "{}", outcome.stderr);
    assert_eq!(outcome.folded(), named());
}

#[test]
fn no_name_in_the_cache_depends_on_a_password() {
    let server = server(|_| Reply::Status(404));
    let misses = |user: &str| {
        let cache = scratch();
        fold(&server.url.replace("://", user), &cache).run().exits(0);
        let mut entries = std::fs::read_dir(cache.path("000Misses/bakery.pdb")).unwrap();
        entries.next().unwrap().unwrap().file_name()
    };
    assert_eq!(misses("://baker:sesame@"), misses("://baker:poppy@"));
    assert_ne!(misses("://baker:sesame@"), misses("://"));
}

#[test]
fn a_mistyped_address_is_refused_and_not_shown() {
    // The proxy would see any request that was made, whatever its host and port.
    let proxy = server(|_| Reply::Status(404));
    for (path, cause) in [
        ("htp://baker:sesame@127.0.0.1", "must start with https://"),
        ("https:/baker:sesame@127.0.0.1", "must start with https://"),
        ("https//sesame@127.0.0.1", "must start with https://"),
        ("baker:sesame@127.0.0.1/store", "must start with https://"),
        ("127.0.0.1/store?sig=sesame", "must start with https://"),
        ("srv*cache*htp://baker:sesame@127.0.0.1", "must start with https://"),
        ("srv*htp://baker:sesame@127.0.0.1*store", "must start with https://"),
        ("http://127.0.0.1:1;sesame@127.0.0.1", "must start with https://"),
        ("cache*http://baker:sesame@127.0.0.1;store", "a cache must be a folder"),
        ("http://baker:sesame@127.0.0.1:8o8o", "port is not a number"),
        ("http://baker:sesame@127.0.0.1:65536/store", "port is not a number"),
        ("http://baker:sesame@127.0.0.1:/store", "port is not a number"),
        ("http://127.0.0.1:sesame", "port is not a number"),
        ("http://127.0.0.1:1/sesame@127.0.0.1", "an @ after its host"),
        ("http://baker:sesame@", "is not valid"),
    ] {
        let folder = scratch();
        let fold = || {
            let tool = tool("stack-fold -v --symbol-cache cache").env("ALL_PROXY", &proxy.url);
            tool.in_folder(folder.path("")).stdin(trace())
        };
        let given = fold().args(["--symbols", path]).run().fails(cause);
        let inherited = fold().env("_NT_SYMBOL_PATH", path).run().exits(0).says(cause);
        let messages = given.stderr + &inherited.stderr;
        assert!(!messages.contains("sesame"), "{messages}");
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0, "{path}");
    }
    assert_eq!(proxy.count(""), 0);
}

#[test]
fn a_refusal_is_named_once_and_not_remembered() {
    let forbids = Server::start(|_, _| Reply::Status(403));
    let asks = Server::start(|_, _| Reply::File(SIGN_IN.into()));
    let redirects = Server::start(|target, _| match target {
        "/login" => Reply::File(SIGN_IN.into()),
        _ => Reply::Redirect("/login"),
    });
    for (server, answer) in [(forbids, "HTTP 403"), (asks, "sign in"), (redirects, "sign in")] {
        let cache = scratch();
        let outcome = fold(&server.url, &cache).run().says(answer);
        assert_eq!(outcome.stderr.matches("refused access").count(), 1);
        assert_eq!(outcome.folded(), unnamed());
        assert_eq!(std::fs::read_dir(cache.path("")).unwrap().count(), 0);
    }
}

#[test]
fn a_store_that_answers_403_for_what_it_lacks_has_not_refused() {
    let store = Server::start(|target, _| match target.ends_with("/bakery.pdb") {
        true => Reply::File(pdb()),
        false => Reply::Status(403),
    });
    let outcome = fold(&store.url, &scratch()).run();
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.folded(), named());
}

#[test]
fn the_proxy_variables_are_obeyed() {
    let (origin, proxy) = (server(|_| Reply::Status(404)), server(|_| Reply::File(pdb())));
    let run = |no_proxy| {
        let cache = scratch();
        fold(&origin.url, &cache).env("HTTP_PROXY", &proxy.url).env("NO_PROXY", no_proxy).run()
    };
    assert_eq!((run("").folded(), origin.count("GET")), (named(), 0));
    assert_eq!(run("127.0.0.1").folded(), unnamed());
}

/// A SOCKS 5 proxy that takes every connection to `origin`, and tells the port that was asked for.
fn socks_proxy(origin: &Server) -> (String, Receiver<u16>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let origin = origin.url.replace("http://", "");
    let (sender, ports) = channel();
    let serve = move |mut client: TcpStream| -> io::Result<()> {
        // Version 5, with one method: no password.
        client.read_exact(&mut [0; 3])?;
        client.write_all(&[5, 0])?;
        // Version, command, a reserved byte, the kind of address, an IPv4 address and a port.
        let mut request = [0; 10];
        client.read_exact(&mut request)?;
        assert_eq!(request[4..8], Ipv4Addr::LOCALHOST.octets());
        sender.send(u16::from_be_bytes([request[8], request[9]])).unwrap();
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
        let mut server = TcpStream::connect(&origin)?;
        let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from_client, &mut to_server));
        io::copy(&mut server, &mut client).map(drop)
    };
    thread::spawn(move || listener.incoming().try_for_each(|client| serve(client?)));
    (url, ports)
}

#[test]
fn a_socks_proxy_is_used() {
    let (direct, behind) = (server(|_| Reply::Status(404)), server(|_| Reply::File(pdb())));
    let (proxy, ports) = socks_proxy(&behind);
    assert_eq!(fold(&direct.url, &scratch()).env("ALL_PROXY", proxy).run().folded(), named());
    assert!(direct.url.ends_with(&format!(":{}", ports.try_recv().unwrap())));
    assert_eq!(direct.count("GET"), 0);
}

#[test]
fn a_mistyped_proxy_is_not_bypassed() {
    let server = server(|_| Reply::File(pdb()));
    let proxy = server.url.replace("http://", "soks5://baker:sesame@");
    let outcome = fold(&server.url, &scratch()).env("ALL_PROXY", proxy).run();
    assert!(!outcome.stderr.contains("sesame"), "{}", outcome.stderr);
    assert_eq!(outcome.says("ALL_PROXY is not the address").folded(), unnamed());
    assert_eq!(server.count("GET"), 0);
}

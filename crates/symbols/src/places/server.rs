//! A symbol store behind HTTP. Nothing is set up until a file is asked of it.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use stackpipe_data::Data;
use stackpipe_model::{Note, NoteKind, Setting};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::place::{Candidate, Candidates, SymbolPlace};
use crate::cache::Cache;
use crate::key::SymbolKey;
use crate::observer::Observer;
use crate::url::{ServerUrl, check_host_and_port};

/// Bytes in a file from a server.
const FILE_BYTES: u64 = 32 << 30;
/// The pauses before the second and the third attempt at a file.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A server is given up when so many files have failed all their attempts.
const FAILED_FILES: u32 = 4;
/// In the order in which the HTTP client reads them.
const PROXY_VARIABLES: [&str; 6] =
    ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const FORBIDDEN: u16 = 403;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(crate) struct Server {
    url: ServerUrl,
    cache: Option<Cache>,
    timeout: Duration,
    /// The client, or why there can be none.
    agent: OnceLock<Result<Agent, String>>,
    failed_files: AtomicU32,
    /// The warning that says why the server is asked no more.
    given_up: OnceLock<Note>,
    /// How it first refused a file.
    refused_with: OnceLock<&'static str>,
    has_sent_a_file: AtomicBool,
}

enum Failure {
    /// The server denied this file, with this status.
    Denied(u16),
    /// Another attempt may work.
    Transient(String),
    /// No other file would fare better.
    Permanent(String),
    /// It stayed silent for too long, which is permanent too.
    TimedOut,
}

impl Server {
    pub fn new(url: ServerUrl, cache: Option<Cache>, timeout: Duration) -> Self {
        Self {
            url,
            cache,
            timeout,
            agent: OnceLock::new(),
            failed_files: AtomicU32::new(0),
            given_up: OnceLock::new(),
            refused_with: OnceLock::new(),
            has_sent_a_file: AtomicBool::new(false),
        }
    }

    fn fetch(&self, key: &SymbolKey, observer: &dyn Observer) -> Candidate {
        if self.cache.as_ref().is_some_and(|cache| cache.has_miss(&self.url, key)) {
            return Candidate::Absent("not there when asked less than an hour ago".into());
        }
        let mut statuses = Vec::new();
        for file in key.file_names() {
            let name = utf8_percent_encode(key.name(), ESCAPED);
            let file = utf8_percent_encode(&file, ESCAPED);
            let path = format!("{name}/{}/{file}", key.id());
            let title = format!("{}/{path}", self.url);
            match self.download(&path, key, observer) {
                Ok(content) if is_text(&content) => {
                    return self.refuse("a web page, such as one to sign in");
                }
                Ok(content) => {
                    self.has_sent_a_file.store(true, Relaxed);
                    return Candidate::File { title, content: Ok(content) };
                }
                Err(Failure::Denied(status)) => statuses.push(status),
                Err(Failure::Transient(cause)) => {
                    if self.failed_files.fetch_add(1, Relaxed) + 1 >= FAILED_FILES {
                        return self.give_up(self.final_warning(&cause));
                    }
                    let warning = format!("cannot download {title}: {cause}");
                    return Candidate::Failed(NoteKind::Symbols.note(warning));
                }
                Err(Failure::TimedOut) => {
                    let advice = Setting::SymbolTimeout.advice().so("a longer time");
                    return self
                        .give_up(self.final_warning("it did not answer in time").advise(advice));
                }
                Err(Failure::Permanent(cause)) => return self.give_up(self.final_warning(&cause)),
            }
        }
        if statuses.contains(&FORBIDDEN) {
            return self.refuse("HTTP 403");
        }
        if let Some(cache) = &self.cache {
            // A miss that cannot be written only means asking again.
            let _ = cache.keep_miss(&self.url, key);
        }
        Candidate::Absent(format!("not there (HTTP {})", statuses[0]))
    }

    fn refuse(&self, answer: &'static str) -> Candidate {
        self.refused_with.get_or_init(|| answer);
        Candidate::Refused(answer)
    }

    /// Asks the server no more. Only the first `warning` is kept, and stands for all later files.
    fn give_up(&self, warning: Note) -> Candidate {
        Candidate::Failed(self.given_up.get_or_init(|| warning).clone())
    }

    fn final_warning(&self, cause: &str) -> Note {
        NoteKind::Symbols.note(format!("gave up on the symbol server {}: {cause}", self.url))
    }

    fn download(
        &self,
        path: &str,
        key: &SymbolKey,
        observer: &dyn Observer,
    ) -> Result<Data, Failure> {
        let mut pauses = PAUSES.into_iter();
        loop {
            if self.given_up.get().is_some() {
                return Err(Failure::Permanent(String::new()));
            }
            match (self.attempt(path, key, observer), pauses.next()) {
                (Err(Failure::Transient(_)), Some(pause)) => std::thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    fn attempt(
        &self,
        path: &str,
        key: &SymbolKey,
        observer: &dyn Observer,
    ) -> Result<Data, Failure> {
        let agent = self.agent.get_or_init(|| agent(self.timeout));
        let agent = agent.as_ref().map_err(|cause| Failure::Permanent(cause.clone()))?;
        let response = agent.get(self.url.request(path)).call()?;
        let body = ObservedBody { body: response.into_body().into_reader(), key, observer };
        Ok(crate::unpack::spool(body, FILE_BYTES).map_err(ureq::Error::from)?)
    }
}

/// Every kind of symbol file has a zero byte in its header.
fn is_text(content: &Data) -> bool {
    content.size() > 0 && !content.head(64).contains(&0)
}

impl SymbolPlace for Server {
    fn title(&self) -> String {
        self.url.to_string()
    }

    fn may_hold(&self, _: &SymbolKey) -> bool {
        true
    }

    fn candidates<'a>(&'a self, key: &'a SymbolKey, observer: &'a dyn Observer) -> Candidates<'a> {
        Box::new(std::iter::once(self.fetch(key, observer)))
    }

    fn is_server(&self) -> bool {
        true
    }

    /// Object stores answer 403 for what they lack, so one file sent shows that access is granted.
    fn refusal(&self) -> Option<Note> {
        if self.has_sent_a_file.load(Relaxed) {
            return None;
        }
        Some(NoteKind::Symbols.note(format!(
            "the symbol server {} refused access: it sent no file, and answered with {}; \
             check the password or token in its address, and any proxy (some stores also answer \
             so for files that they lack)",
            self.url,
            self.refused_with.get()?
        )))
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        use ureq::Error::{
            BadUri, Decompress, Io, Protocol, StatusCode, Timeout, TooManyRedirects,
        };
        match error {
            StatusCode(status @ (FORBIDDEN | 404 | 410)) => Self::Denied(status),
            StatusCode(401) => {
                Self::Permanent("it needs a user name and password (HTTP 401)".into())
            }
            StatusCode(407) => {
                Self::Permanent("the proxy needs a user name and password (HTTP 407)".into())
            }
            StatusCode(status) => Self::Transient(format!("HTTP {status}")),
            Timeout(_) => Self::TimedOut,
            Io(cause)
                if matches!(
                    cause.kind(),
                    BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                ) =>
            {
                Self::Transient("the connection broke".into())
            }
            Decompress(..) | TooManyRedirects => Self::Transient(error.to_string()),
            // The texts of these two can quote an address, with its password or token.
            Protocol(_) => Self::Transient("its answer is not valid HTTP".into()),
            BadUri(_) => Self::Permanent("it redirects to an address that is not valid".into()),
            _ => Self::Permanent(error.to_string()),
        }
    }
}

/// The client would pass over a proxy that it cannot parse, and connect directly.
fn check_proxy() -> Result<(), String> {
    for name in PROXY_VARIABLES {
        let value = std::env::var(name).unwrap_or_default();
        if value.is_empty() {
            continue;
        }
        if Proxy::new(&value).is_ok_and(|proxy| check_host_and_port(proxy.uri()).is_ok()) {
            return Ok(());
        }
        return Err(format!("{name} is not the address of an HTTP or SOCKS proxy"));
    }
    Ok(())
}

/// It takes proxies from the environment or from Windows, and trusts what the OS does.
fn agent(timeout: Duration) -> Result<Agent, String> {
    check_proxy()?;
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[cfg(any(windows, target_os = "macos"))]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls);
    #[cfg(not(any(windows, target_os = "macos")))]
    let tls = tls.unversioned_rustls_crypto_provider(rustls_graviola::default_provider().into());
    let timeout = Some(timeout);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("stackpipe/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(timeout)
        .timeout_connect(timeout)
        .timeout_per_write(timeout)
        .timeout_recv_response(timeout)
        .timeout_per_read(timeout);
    Ok(config.build().into())
}

/// A body that tells the observer how much of it has come.
struct ObservedBody<'a, R> {
    body: R,
    key: &'a SymbolKey,
    observer: &'a dyn Observer,
}

impl<R: Read> Read for ObservedBody<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer)?;
        self.observer.downloaded(self.key.name(), count as u64);
        Ok(count)
    }
}

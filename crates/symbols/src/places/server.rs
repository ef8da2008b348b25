//! A symbol store behind HTTP. Nothing is set up until a file is asked of it.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use stackpipe_data::Data;
use stackpipe_model::limits;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::{Candidate, Candidates, Place};
use crate::Observer;
use crate::cache::Cache;
use crate::key::Key;

/// The pauses before the second and the third attempt at a file.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// A server is given up when so many files have failed all their attempts.
const FAILED_FILES: u32 = 4;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(crate) struct Server {
    url: String,
    cache: Option<Cache>,
    timeout: Duration,
    agent: OnceLock<Agent>,
    failed_files: AtomicU32,
    /// The warning that says why the server is asked no more.
    given_up: OnceLock<String>,
}

enum Failure {
    /// The server lacks the file, and said so with this status.
    Missing(u16),
    /// Another attempt may work.
    Passing(String),
    /// No other file would fare better.
    Lasting(String),
}

impl Server {
    pub fn new(url: String, cache: Option<Cache>, timeout: Duration) -> Self {
        let (agent, failed_files, given_up) = Default::default();
        Self { url, cache, timeout, agent, failed_files, given_up }
    }

    fn fetch(&self, key: &Key, observer: &dyn Observer) -> Candidate {
        if self.cache.as_ref().is_some_and(|cache| cache.has_miss(&self.url, key)) {
            return Candidate::Absent("not there when asked less than an hour ago".into());
        }
        let mut last_status = 0;
        for file in key.file_names() {
            let [name, file] = [key.name(), &file].map(|part| utf8_percent_encode(part, ESCAPED));
            let path = format!("{name}/{}/{file}", key.id());
            let title = format!("{}/{path}", self.title());
            match self.download(&path, key, observer) {
                Ok(content) => return Candidate::File(title, Ok(content)),
                Err(Failure::Missing(status)) => last_status = status,
                Err(Failure::Passing(cause)) => {
                    if self.failed_files.fetch_add(1, Relaxed) + 1 >= FAILED_FILES {
                        return self.give_up(&cause);
                    }
                    return Candidate::Failed(format!("cannot download {title}: {cause}"));
                }
                Err(Failure::Lasting(cause)) => return self.give_up(&cause),
            }
        }
        if let Some(cache) = &self.cache {
            // A miss that cannot be written only means asking again.
            let _ = cache.keep_miss(&self.url, key);
        }
        Candidate::Absent(format!("not there (HTTP {last_status})"))
    }

    fn give_up(&self, cause: &str) -> Candidate {
        let warning = || format!("gave up on the symbol server {}: {cause}", self.title());
        Candidate::Failed(self.given_up.get_or_init(warning).clone())
    }

    fn download(&self, path: &str, key: &Key, observer: &dyn Observer) -> Result<Data, Failure> {
        let mut pauses = PAUSES.into_iter();
        loop {
            if self.given_up.get().is_some() {
                return Err(Failure::Lasting(String::new()));
            }
            match (self.attempt(path, key, observer), pauses.next()) {
                (Err(Failure::Passing(_)), Some(pause)) => std::thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    fn attempt(&self, path: &str, key: &Key, observer: &dyn Observer) -> Result<Data, Failure> {
        let agent = self.agent.get_or_init(|| agent(self.timeout));
        let response = agent.get(format!("{}/{path}", self.url)).call()?;
        let body = Reported { body: response.into_body().into_reader(), key, observer };
        Ok(crate::unpack::spool(body, limits::SYMBOL_FILE_BYTES).map_err(ureq::Error::from)?)
    }
}

impl Place for Server {
    /// Without any user name and password.
    fn title(&self) -> String {
        match (self.url.split_once("://"), self.url.rsplit_once('@')) {
            (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
            _ => self.url.clone(),
        }
    }

    fn may_hold(&self, _: &Key) -> bool {
        true
    }

    fn candidates<'a>(&'a self, key: &'a Key, observer: &'a dyn Observer) -> Candidates<'a> {
        Box::new(std::iter::once(self.fetch(key, observer)))
    }

    fn is_server(&self) -> bool {
        true
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        use ureq::Error::{
            BadUri, Decompress, Io, Protocol, StatusCode, Timeout, TooManyRedirects,
        };
        match error {
            // Object stores answer 403 for what they lack.
            StatusCode(status @ (403 | 404 | 410)) => Self::Missing(status),
            StatusCode(401) => Self::Lasting("it needs a user name and password (HTTP 401)".into()),
            StatusCode(status) => Self::Passing(format!("HTTP {status}")),
            Timeout(_) => Self::Lasting("it did not answer in time; see --symbol-timeout".into()),
            Io(cause)
                if matches!(
                    cause.kind(),
                    BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof
                ) =>
            {
                Self::Passing("the connection broke".into())
            }
            Protocol(_) | Decompress(..) | TooManyRedirects => Self::Passing(error.to_string()),
            // Its own text would repeat any password.
            BadUri(_) => Self::Lasting("its address is not valid".into()),
            _ => Self::Lasting(error.to_string()),
        }
    }
}

/// It takes proxies from the environment, and trusts the certificates that the OS does.
fn agent(timeout: Duration) -> Agent {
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
    config.build().into()
}

/// A body that tells the observer how much of it has come.
struct Reported<'a, R> {
    body: R,
    key: &'a Key,
    observer: &'a dyn Observer,
}

impl<R: Read> Read for Reported<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.body.read(buffer)?;
        self.observer.downloaded(self.key.name(), count as u64);
        Ok(count)
    }
}

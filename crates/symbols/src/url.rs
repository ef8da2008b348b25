//! The addresses of servers. They can hold a password or a token, which nothing may show.
//!
//! In an address that is not valid there is no telling which part is secret, so errors quote none.

use std::fmt;

use ureq::http::Uri;

/// What is wrong with an address.
pub(crate) type Invalid = &'static str;

const NOT_HTTP: Invalid = "a server's address must start with https:// or http://";
const MALFORMED: Invalid = "a server's address is not valid";
const BAD_PORT: Invalid = "a server's port is not a number from 1 to 65535";
const STRAY_AT: Invalid = "a server's address has an @ after its host";

/// The root of a symbol store. It prints without user name, password and query.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ServerUrl {
    scheme: String,
    /// Empty, or ends in `@`.
    user: String,
    host_and_path: String,
    /// Empty, or starts with `?`.
    query: String,
}

impl ServerUrl {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.split_once("://").ok_or(NOT_HTTP)?;
        if !matches!(&*scheme.to_ascii_lowercase(), "http" | "https") {
            return Err(NOT_HTTP);
        }
        let (user, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        // The start of such a password would be taken for the host.
        if user.contains(['/', '?', '#']) {
            return Err(STRAY_AT);
        }
        if rest.contains('#') {
            return Err(MALFORMED);
        }
        check_host_and_port(&text.parse().map_err(|_| MALFORMED)?)?;
        let (host_and_path, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        Ok(Self {
            scheme: scheme.into(),
            user: user.into(),
            host_and_path: host_and_path.trim_end_matches('/').into(),
            query: query.into(),
        })
    }

    /// The whole address of the file at `path` in the store. It is for requests only.
    pub fn request(&self, path: &str) -> String {
        let Self { scheme, user, host_and_path, query } = self;
        format!("{scheme}://{user}{host_and_path}/{path}{query}")
    }

    pub fn has_credentials(&self) -> bool {
        !self.user.is_empty() || !self.query.is_empty()
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host_and_path)
    }
}

/// The HTTP client takes a port that it cannot read for the scheme's default one.
pub(crate) fn check_host_and_port(uri: &Uri) -> Result<(), Invalid> {
    let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or(MALFORMED)?;
    let host_and_port = authority.as_str().rsplit('@').next().unwrap_or_default();
    if host_and_port != authority.host() && matches!(authority.port_u16(), None | Some(0)) {
        return Err(BAD_PORT);
    }
    Ok(())
}

/// Whether `text` was meant as an address, valid or not, and so must not be shown as a path.
pub(crate) fn resembles_address(text: &str) -> bool {
    let first_part = text.split(['/', '\\']).next().unwrap_or_default();
    // `https:/…`, `https//…` or `user:pass/word@…`, but not a drive such as `C:`.
    let has_scheme_or_user = first_part.find(':').is_some_and(|colon| colon > 1)
        || text[first_part.len()..].starts_with("//");
    let has_query = text.split_once('?').is_some_and(|(_, query)| query.contains('='));
    text.contains("://")
        || has_query
        || first_part.contains('@')
        || (has_scheme_or_user && !first_part.is_empty() && text.contains('@'))
}

//! Fetches a debug file from a server that the user has named, into the user's cache.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::tls::TlsConfig;

use super::search::shown;
use crate::support::files::folder_of;
use crate::support::staging::{Staged, commit_all};
use crate::{Error, ErrorKind, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

struct Limits {
    bytes: u64,
    /// Until the answer starts. debuginfod may first have to unpack a package.
    answer: Duration,
    whole: Duration,
}

const LIMITS: Limits = Limits { bytes: 8 << 30, answer: Duration::from_secs(90), whole: Duration::from_secs(30 * 60) };

fn cache() -> Option<PathBuf> {
    let chosen = std::env::var_os("DBGFORGE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("dbgforge")))
}

#[cfg(any(windows, target_vendor = "apple"))]
fn tls() -> TlsConfig {
    use ureq::tls::{RootCerts, TlsProvider};
    TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build()
}

#[cfg(not(any(windows, target_vendor = "apple")))]
#[allow(deprecated, reason = "ring only lacks post-quantum key exchange")]
fn tls() -> TlsConfig {
    TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()).build()
}

/// Says whether the server has the file.
fn download(url: &str, mut to: &File, limits: &Limits) -> io::Result<bool> {
    let settings = ureq::Agent::config_builder()
        .user_agent(concat!("dbgforge/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls())
        .timeout_connect(Some(limits.answer))
        .timeout_recv_response(Some(limits.answer))
        .timeout_global(Some(limits.whole));
    let body = match settings.build().new_agent().get(url).call() {
        Err(ureq::Error::StatusCode(404)) => return Ok(false),
        answer => answer.map_err(ureq::Error::into_io)?.into_body(),
    };
    // The second test also holds for what is inflated on the way.
    if body.content_length().is_some_and(|size| size > limits.bytes)
        || io::copy(&mut io::Read::take(body.into_reader(), limits.bytes + 1), &mut to)? > limits.bytes
    {
        return Err(io::Error::other(format!("it has more than {} bytes", limits.bytes)));
    }
    Ok(true)
}

/// `None` if the server lacks the file. Only one that `load` accepts stays in the cache.
pub fn fetch<T>(server: &str, path: &[String], load: &mut impl FnMut(&Path) -> Result<T>) -> Option<Result<T>> {
    let (root, query) = server.split_at(server.find('?').unwrap_or(server.len()));
    let parts = String::from_iter(path.iter().map(|part| format!("/{}", utf8_percent_encode(part, RESERVED))));
    let url = format!("{}{parts}{query}", root.trim_end_matches('/'));
    let failure = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Io, &shown(&url), format_args!("cannot be fetched: {cause}"))
    };
    let mut attempt = || {
        let cache = cache().ok_or_else(|| failure(&"there is no folder for a cache; set DBGFORGE_CACHE"))?;
        let cached = path.iter().fold(cache, |folder, part| folder.join(part));
        if let Ok(found) = load(&cached) {
            return Ok(Some(found));
        }
        std::fs::create_dir_all(folder_of(&cached)).map_err(|error| Error::writing(&cached, error))?;
        let staged = Staged::new(&cached)?;
        if !staged.write(|file| Ok(download(&url, file, &LIMITS)))?.map_err(|cause| failure(&cause))? {
            return Ok(None);
        }
        load(staged.temporary_path()).map_err(|error| error.about(&shown(&url)))?;
        commit_all(vec![staged], &[] as &[&Path])?;
        load(&cached).map(Some)
    };
    attempt().transpose()
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;

    /// Asks a server that answers so, and then keeps silent.
    fn failure_with(answer: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/a", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            client.read_exact(&mut [0; 4]).unwrap();
            client.write_all(answer.as_bytes()).unwrap();
            let _ = client.read_to_end(&mut Vec::new());
        });
        let limits = Limits { bytes: 8, answer: Duration::from_secs(2), whole: Duration::from_secs(2) };
        download(&url, &tempfile::tempfile().unwrap(), &limits).unwrap_err().to_string()
    }

    #[test]
    fn a_download_ends_at_its_limits() {
        assert_eq!(failure_with("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"), "it has more than 8 bytes");
        assert_eq!(failure_with("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n0123456789"), "it has more than 8 bytes");
        assert!(failure_with("HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\n01").contains("timeout"));
    }
}

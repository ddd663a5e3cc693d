//! Fetches a file over HTTP, through the environment's proxy and with the platform's certificates.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use reqwest::Url;

use super::MAX_BYTES;

const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const TOTAL_LIMIT: Duration = Duration::from_mins(30);

/// Why a download failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DownloadError {
    #[error("it is not an address that starts with https:// or http://")]
    Address,
    #[error("the server answered {0}")]
    Status(reqwest::StatusCode),
    #[error("it is over the limit of {} GiB", MAX_BYTES >> 30)]
    TooLarge,
    #[error("{}", root_cause(.0))]
    Http(#[from] reqwest::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// reqwest's own message says only that the request failed.
fn root_cause(error: &reqwest::Error) -> &dyn Error {
    let mut cause: &dyn Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause
}

/// Downloads into a temporary file that has no name.
pub(super) fn download(url: &str) -> Result<File, DownloadError> {
    let url = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or(DownloadError::Address)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut response = client(&url)?.get(url).send().await?;
        if !response.status().is_success() {
            return Err(DownloadError::Status(response.status()));
        }
        if response.content_length().is_some_and(|length| length > MAX_BYTES) {
            return Err(DownloadError::TooLarge);
        }
        let mut file = tempfile::tempfile()?;
        let mut received = 0;
        while let Some(chunk) = response.chunk().await? {
            received += chunk.len() as u64;
            if received > MAX_BYTES {
                return Err(DownloadError::TooLarge);
            }
            file.write_all(&chunk)?;
        }
        Ok(file)
    })
}

fn client(url: &Url) -> reqwest::Result<reqwest::Client> {
    // reqwest panics without a provider. ring builds far faster than the default one.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = || {
        let builder = reqwest::Client::builder();
        // The unit tests' servers are on loopback, which a developer's proxy cannot reach.
        let builder = if cfg!(test) { builder.no_proxy() } else { builder };
        builder
            .user_agent(concat!("hlslkit/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(SILENCE_LIMIT)
            .read_timeout(SILENCE_LIMIT)
            .timeout(TOTAL_LIMIT)
    };
    match builder().build() {
        // reqwest refuses to start on a machine without certificates, though plain HTTP needs none.
        Err(_) if url.scheme() == "http" => builder().tls_certs_only([]).build(),
        client => client,
    }
}

//! The size cap and the shared cache, as options and the environment set them.

use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use crate::files::shown;
use crate::{Digest, environment};

/// The size past which a build evicts the least recently used entries.
const DEFAULT_LIMIT_MIB: u64 = 5120;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// How to use a shared cache. The environment gives whatever is `None`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Sharing {
    /// `s3://BUCKET/PREFIX` or a folder, in place of `HLSLKIT_SHARED_CACHE`. Empty means none.
    pub location: Option<String>,
    /// Whether to write too, in place of `HLSLKIT_SHARED_CACHE_WRITE`. The default is not to.
    pub write: Option<bool>,
    /// How long it may hold a build up, in place of `HLSLKIT_SHARED_CACHE_TIMEOUT`. The default is 5 s.
    pub timeout: Option<Duration>,
}

/// A setting of the cache that is written wrongly. None repeats a location, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SettingError {
    #[error("{name} is `{value}`; it takes {expected}")]
    Variable { name: &'static str, value: String, expected: &'static str },
    #[error(
        "a shared cache is `s3://BUCKET/PREFIX` or the path of a folder; a server's address goes into \
         AWS_ENDPOINT_URL, and keys into AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    )]
    Location,
    #[error("there is no shared cache to write to: name one with --shared-cache or HLSLKIT_SHARED_CACHE")]
    NothingToWrite,
}

/// Where a shared cache is. It holds no credentials.
#[derive(Clone, Debug)]
pub(super) enum StoreLocation {
    Bucket { name: String, prefix: Vec<String> },
    Folder(PathBuf),
}

/// A [`Sharing`] that the environment and the defaults have completed.
pub(super) struct SharedSettings {
    pub(super) location: StoreLocation,
    pub(super) write: bool,
    pub(super) timeout: Duration,
}

pub(crate) fn limit_in_bytes(mib: Option<NonZero<u64>>) -> Result<u64, SettingError> {
    let mib =
        given_or(mib, "HLSLKIT_CACHE_LIMIT_MIB", "a whole number of MiB above 0", |text| text.parse().ok())?;
    Ok(mib.map_or(DEFAULT_LIMIT_MIB, NonZero::get).saturating_mul(1 << 20))
}

/// The value that was given, or else that of the variable `name`. `expected` describes it for the error.
fn given_or<T>(
    given: Option<T>,
    name: &'static str,
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
) -> Result<Option<T>, SettingError> {
    let read = |value: String| parse(value.trim()).ok_or(SettingError::Variable { name, value, expected });
    given.map(Ok).or_else(|| environment::text(name).map(read)).transpose()
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

impl Sharing {
    pub(super) fn resolve(&self) -> Result<Option<SharedSettings>, SettingError> {
        let location = self.location.clone().or_else(|| environment::text("HLSLKIT_SHARED_CACHE"));
        let location = match location.as_deref().map(str::trim) {
            None if self.write == Some(true) => return Err(SettingError::NothingToWrite),
            None | Some("") => return Ok(None),
            Some(text) => StoreLocation::parse(text).ok_or(SettingError::Location)?,
        };
        let write = given_or(self.write, "HLSLKIT_SHARED_CACHE_WRITE", "1 or 0", parse_switch)?;
        let timeout = given_or(
            self.timeout,
            "HLSLKIT_SHARED_CACHE_TIMEOUT",
            "a number of seconds above 0",
            environment::seconds,
        )?;
        Ok(Some(SharedSettings {
            location,
            write: write == Some(true),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        }))
    }
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing")
            .field("location", &self.location.as_deref().and_then(StoreLocation::parse))
            .field("write", &self.write)
            .field("timeout", &self.timeout)
            .finish()
    }
}

impl StoreLocation {
    fn parse(text: &str) -> Option<Self> {
        // One letter before the colon is a drive. `s3:/bucket` must not become a folder named `s3:`.
        let is_scheme = |word: &str| word.len() > 1 && !word.contains(['/', '\\']);
        let Some((scheme, rest)) = text.split_once(':').filter(|(word, _)| is_scheme(word)) else {
            return std::path::absolute(text).ok().map(Self::Folder);
        };
        // These characters would bring in a user and password, a port or a signed query.
        let rest = rest.strip_prefix("//").filter(|rest| !rest.contains(['@', ':', '?', '#', '\\']))?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_bucket =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let prefix = prefix.split('/').filter(|part| !part.is_empty()).map(String::from).collect();
        (scheme.eq_ignore_ascii_case("s3") && is_bucket).then(|| Self::Bucket { name: name.into(), prefix })
    }

    /// A hash that tells it from other locations. A folder counts by its absolute path.
    pub(super) fn digest(&self) -> Digest {
        match self {
            Self::Bucket { name, prefix } => Digest::of_value(&(name, prefix)),
            Self::Folder(path) => Digest::of(path.as_os_str().as_encoded_bytes()),
        }
    }
}

impl fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket { name, prefix } if prefix.is_empty() => write!(f, "s3://{name}"),
            Self::Bucket { name, prefix } => write!(f, "s3://{name}/{}", prefix.join("/")),
            Self::Folder(path) => f.write_str(&shown(path)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_bucket_or_a_folder() {
        let parsed = |text| StoreLocation::parse(text).map(|location| location.to_string());
        assert_eq!(parsed("S3://team-1/a b//c/").as_deref(), Some("s3://team-1/a b/c"));
        assert_eq!(parsed("s3://team").as_deref(), Some("s3://team"));
        for folder in ["cache", "/mnt/a:b", r"C:\cache", r"\\server\cache"] {
            assert!(matches!(StoreLocation::parse(folder), Some(StoreLocation::Folder(_))), "{folder}");
        }
        for wrong in ["s3://", "s3:/team", "s3:///a", "gs://team", "https://host/team", "s3://host:9000/team"]
        {
            assert_eq!(parsed(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_password_in_a_location_is_never_repeated() {
        for location in ["s3://id:hunter2@team", "s3://id:a/hunter2@team", "s3://team/a?token=hunter2"] {
            let sharing = Sharing { location: Some(location.into()), ..Sharing::default() };
            let error = sharing.resolve().err().unwrap();
            assert!(!format!("{sharing:?} {error} {error:?}").contains("hunter2"), "{location}");
        }
    }
}

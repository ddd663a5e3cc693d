//! Runs object_store on a thread of its own, so that a call that hangs can be left behind, and so that the
//! caller may itself be async.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable};
use futures_util::{StreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpError;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig, RetryError};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::timeout::{Answer, StoreError, StoreRequest};
use crate::cache::place_of;
use crate::cache::settings::{SharedSettings, StoreLocation};
use crate::{Digest, environment};

const REQUESTS_AT_ONCE: usize = 16;
/// A limit is needed because object_store reserves whatever size a server claims.
const MAX_ENTRY_BYTES: u64 = 256 << 20;

pub(super) struct StoreThread {
    requests: UnboundedSender<StoreRequest>,
    abort: AbortHandle,
}

impl StoreThread {
    pub(super) fn start(settings: &SharedSettings) -> Result<Self, StoreError> {
        let (location, write) = (settings.location.clone(), settings.write);
        let (requests, mut queue) = unbounded_channel();
        let (abort, registration) = AbortHandle::new_pair();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unusable)?;
        let serve = move || {
            let client = Client::connect(location, write);
            let served = stream::poll_fn(|context| queue.poll_recv(context)).for_each_concurrent(
                REQUESTS_AT_ONCE,
                async |StoreRequest { key, upload, reply }| {
                    let sent = upload.as_ref().map_or(0, Vec::len);
                    let answer = match (&client, upload) {
                        (Err(cause), _) => Err(cause.clone()),
                        (Ok(client), None) => client.get(key).await,
                        (Ok(client), Some(entry)) => client.put(key, entry).await,
                    };
                    let fetched = answer.iter().flatten().map(Vec::len).sum::<usize>();
                    let _ = reply.send((key, sent + fetched, answer));
                },
            );
            let _ = runtime.block_on(Abortable::new(served, registration));
            runtime.shutdown_background();
        };
        std::thread::Builder::new().spawn(serve).map_err(unusable)?;
        Ok(Self { requests, abort })
    }

    pub(super) fn submit(&self, request: StoreRequest) {
        // If the thread has gone, the dropped `reply` says so.
        let _ = self.requests.send(request);
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

struct Client {
    store: Box<dyn ObjectStore>,
    prefix: Path,
}

impl Client {
    fn connect(location: StoreLocation, write: bool) -> Result<Self, StoreError> {
        Ok(match location {
            StoreLocation::Bucket { name, prefix } => {
                // Unlike `Path::from`, this leaves accents as they are typed.
                let prefix = Path::parse(prefix.join("/")).map_err(unusable)?;
                let bucket = s3_builder(&environment::aws_variables())?.with_bucket_name(name).build();
                Self { store: Box::new(bucket.map_err(|error| explain(&error))?), prefix }
            }
            StoreLocation::Folder(folder) => {
                if write {
                    std::fs::create_dir_all(&folder).map_err(unusable)?;
                }
                let store = LocalFileSystem::new_with_prefix(folder).map_err(|error| explain(&error))?;
                Self { store: Box::new(store), prefix: Path::default() }
            }
        })
    }

    fn path(&self, key: Digest) -> Path {
        self.prefix.parts().chain(place_of(key).map(Into::into)).collect()
    }

    async fn get(&self, key: Digest) -> Answer {
        match self.store.get(&self.path(key)).await {
            Ok(found) if found.meta.size > MAX_ENTRY_BYTES => Err(StoreError::Damaged),
            Ok(found) => found.bytes().await.map(|bytes| Some(bytes.into())).map_err(|error| explain(&error)),
            Err(error) => match (&error, s3_code(&error)) {
                (object_store::Error::NotFound { .. }, code) if code != Some("NoSuchBucket") => Ok(None),
                (_, Some("AccessDenied")) => Err(StoreError::Denied),
                _ => Err(explain(&error)),
            },
        }
    }

    async fn put(&self, key: Digest, entry: Vec<u8>) -> Answer {
        if entry.len() as u64 > MAX_ENTRY_BYTES {
            return Err(unusable(format_args!(
                "an entry is over the limit of {} MiB",
                MAX_ENTRY_BYTES >> 20
            )));
        }
        self.store.put(&self.path(key), entry.into()).await.map(|_| None).map_err(|error| explain(&error))
    }
}

fn s3_builder(variables: &BTreeMap<String, String>) -> Result<AmazonS3Builder, StoreError> {
    use AmazonS3ConfigKey as Key;
    // reqwest panics without a provider. If the program has installed one already, that one stays.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let configure = |mut builder: AmazonS3Builder| {
        for (name, value) in variables {
            if let Ok(key) = name.to_lowercase().parse() {
                builder = builder.with_config(key, value);
            }
        }
        builder
    };
    let given = configure(AmazonS3Builder::new());
    let has = |key| given.get_config_value(&key).is_some();
    let endpoint = given.get_config_value(&Key::S3Endpoint).or(given.get_config_value(&Key::Endpoint));
    let is_plain = match endpoint.map(|endpoint| reqwest::Url::parse(&endpoint)) {
        None => false,
        Some(Ok(url)) if ["http", "https"].contains(&url.scheme()) => url.scheme() == "http",
        Some(_) => {
            return Err(unusable("AWS_ENDPOINT_URL is not an address that starts with https:// or http://"));
        }
    };
    if has(Key::AccessKeyId) != has(Key::SecretAccessKey) {
        return Err(unusable("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"));
    }
    let has_web_identity = has(Key::WebIdentityTokenFile) && has(Key::RoleArn);
    let has_credentials = has(Key::AccessKeyId)
        || has_web_identity
        || has(Key::ContainerCredentialsRelativeUri)
        || has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile)
        || has(Key::MetadataEndpoint);

    // `TimedStore` does the timing. Loading the system's certificates is slow, and fails where there are none.
    let options = ClientOptions::new()
        .with_timeout_disabled()
        .with_allow_http(is_plain)
        .with_no_system_certificates(is_plain && !has_web_identity);
    // The default is ten retries in three minutes.
    let backoff = BackoffConfig { max_backoff: Duration::from_millis(400), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 3, ..RetryConfig::default() };
    let mut builder = configure(AmazonS3Builder::new().with_client_options(options)).with_retry(retry);
    if !has_credentials {
        // Without keys, object_store would ask for a cloud's instance metadata, also on a laptop.
        builder = builder.with_access_key_id("").with_secret_access_key("").with_skip_signature(true);
    }
    Ok(builder)
}

fn unusable(reason: impl ToString) -> StoreError {
    StoreError::Unusable(reason.to_string())
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&cause| cause.source())
}

fn failed_request(error: &object_store::Error) -> Option<&RetryError> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// Says what went wrong without object_store's own text. That text has the address and the server's reply,
/// in which S3 repeats the access key and the session token.
fn explain(error: &object_store::Error) -> StoreError {
    if let Some(status) = failed_request(error).and_then(RetryError::status) {
        let code = s3_code(error).map(|code| format!(" ({code})")).unwrap_or_default();
        return unusable(format_args!("the server answered {status}{code}"));
    }
    let is_transport = causes(error).any(|cause| cause.is::<HttpError>() || cause.is::<io::Error>());
    match causes(error).last().filter(|root| is_transport && !root.is::<reqwest::Error>()) {
        Some(root) => unusable(root),
        None => unusable("check AWS_REGION and the other AWS_ variables"),
    }
}

/// The word, such as `NoSuchBucket`, by which S3's reply names an error.
fn s3_code(error: &object_store::Error) -> Option<&str> {
    let (code, _) = failed_request(error)?.body()?.split_once("<Code>")?.1.split_once("</Code>")?;
    code.chars().all(|c| c.is_ascii_alphabetic()).then_some(code)
}

#[cfg(test)]
#[test]
fn without_keys_the_client_gets_empty_ones_and_so_asks_for_none() {
    use AmazonS3ConfigKey::{AccessKeyId, SecretAccessKey, SkipSignature};
    let builder = s3_builder(&BTreeMap::new()).unwrap();
    let settings =
        [AccessKeyId, SecretAccessKey, SkipSignature].map(|key| builder.get_config_value(&key).unwrap());
    assert_eq!(settings, ["", "", "true"]);
}

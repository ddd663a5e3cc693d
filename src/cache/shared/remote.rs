//! object_store, on a thread of its own: a call that hangs can be left behind, and the caller may be async.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable};
use futures_util::{StreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::HttpError;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::link::{Answer, Request, Trouble};
use crate::cache::place_of;
use crate::cache::settings::{Location, Settled};
use crate::{Digest, environment};

const REQUESTS_AT_ONCE: usize = 16;
/// object_store reserves whatever size a server claims.
const MAX_ENTRY_BYTES: u64 = 256 << 20;

pub(super) struct Remote {
    requests: UnboundedSender<Request>,
    abort: AbortHandle,
}

impl Remote {
    pub(super) fn start(settings: &Settled) -> Result<Self, Trouble> {
        let (location, write) = (settings.location.clone(), settings.write);
        let (requests, mut queue) = unbounded_channel();
        let (abort, registration) = AbortHandle::new_pair();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unusable)?;
        let serve = move || {
            let client = Client::connect(location, write);
            let served = stream::poll_fn(|context| queue.poll_recv(context)).for_each_concurrent(
                REQUESTS_AT_ONCE,
                async |Request { key, upload, reply }| {
                    let sent = upload.as_ref().map_or(0, Vec::len);
                    let answer = match (&client, upload) {
                        (Err(trouble), _) => Err(trouble.clone()),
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

    pub(super) fn submit(&self, request: Request) {
        // If the thread has gone, the dropped `reply` says so.
        let _ = self.requests.send(request);
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

struct Client {
    store: Box<dyn ObjectStore>,
    prefix: Path,
}

impl Client {
    fn connect(location: Location, write: bool) -> Result<Self, Trouble> {
        Ok(match location {
            Location::Bucket { name, prefix } => {
                // Unlike `Path::from`, this leaves accents as they are typed.
                let prefix = Path::parse(prefix.join("/")).map_err(unusable)?;
                Self { store: Box::new(bucket(name, &environment::aws_variables())?), prefix }
            }
            Location::Folder(folder) => {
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
            Ok(found) if found.meta.size > MAX_ENTRY_BYTES => Err(Trouble::Damaged),
            Ok(found) => found.bytes().await.map(|bytes| Some(bytes.into())).map_err(|error| explain(&error)),
            Err(error) => match (&error, s3_code(&error.to_string())) {
                (object_store::Error::NotFound { .. }, code) if code != Some("NoSuchBucket") => Ok(None),
                (_, Some("AccessDenied")) => Err(Trouble::Denied),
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

fn bucket(name: String, variables: &BTreeMap<String, String>) -> Result<AmazonS3, Trouble> {
    use AmazonS3ConfigKey as Key;
    // reqwest panics without one. An earlier choice by the program stands.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let configure = |builder: AmazonS3Builder| {
        let settings =
            variables.iter().filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
        settings.fold(builder, |builder, (key, value)| builder.with_config(key, value))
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

    // `Link` does the timing. Loading the system's certificates is slow, and fails where there are none.
    let options = ClientOptions::new()
        .with_timeout_disabled()
        .with_allow_http(is_plain)
        .with_no_system_certificates(is_plain && !has_web_identity);
    // The default is ten retries in three minutes.
    let backoff = BackoffConfig { max_backoff: Duration::from_millis(400), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 3, ..RetryConfig::default() };
    let mut builder = configure(AmazonS3Builder::new().with_client_options(options)).with_retry(retry);
    if !has_credentials {
        // Or object_store would ask for a cloud's instance metadata, also on a laptop.
        builder = builder.with_access_key_id("").with_secret_access_key("").with_skip_signature(true);
    }
    builder.with_bucket_name(name).build().map_err(|error| explain(&error))
}

fn unusable(reason: impl ToString) -> Trouble {
    Trouble::Unusable(reason.to_string())
}

/// Never object_store's own text. That has the address, and the server's reply, in which S3 repeats
/// the access key and the session token.
fn explain(error: &object_store::Error) -> Trouble {
    let text = error.to_string();
    let causes = || std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
    let status = text.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
    if let Some(status) = status.and_then(|status| reqwest::StatusCode::from_u16(status).ok()) {
        let code = s3_code(&text).map(|code| format!(" ({code})")).unwrap_or_default();
        return unusable(format_args!("the server answered {status}{code}"));
    }
    let is_transport = causes().any(|cause| cause.is::<HttpError>() || cause.is::<io::Error>());
    match causes().last().filter(|root| is_transport && !root.is::<reqwest::Error>()) {
        Some(root) => unusable(root),
        None => unusable("check AWS_REGION and the other AWS_ variables"),
    }
}

/// The word, such as `NoSuchBucket`, by which S3 names an error.
fn s3_code(text: &str) -> Option<&str> {
    let (code, _) = text.split_once("<Code>")?.1.split_once("</Code>")?;
    code.chars().all(|c| c.is_ascii_alphabetic()).then_some(code)
}

#[cfg(test)]
#[test]
fn without_keys_the_client_has_nowhere_to_ask_for_any() {
    // It is only built, and sends nothing.
    let variables = [("AWS_ENDPOINT_URL".into(), "http://127.0.0.1:1".into())].into();
    let provider = format!("{:?}", bucket("team".into(), &variables).unwrap().credentials());
    assert!(provider.starts_with("StaticCredentialProvider"), "{provider}");
}

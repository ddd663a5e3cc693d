//! Waits for a store's answers, and gives the store up once it fails or falls behind.
#![cfg_attr(not(feature = "shared-cache"), allow(dead_code))]

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

#[cfg(feature = "shared-cache")]
use super::store::StoreThread;
use crate::cache::settings::SharedSettings;
use crate::{Digest, locked};

/// Each answer and each byte gives back this much of the time that the build will wait. With a store that is
/// slower than that, compiling is faster, and the time runs out.
const CREDIT_PER_ANSWER: Duration = Duration::from_millis(100);
const CREDIT_PER_BYTE: Duration = Duration::from_micros(1);

/// What went wrong, in words that hold nothing secret.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error("an entry is damaged")]
    Damaged,
    #[error(
        "access is denied; check the keys, and allow s3:ListBucket, without which S3 says this of a missing entry"
    )]
    Denied,
    #[error("it has held the build up for {} s, the limit that HLSLKIT_SHARED_CACHE_TIMEOUT sets", .0.as_secs_f64())]
    Slow(Duration),
    #[error("{0}")]
    Unusable(String),
}

/// The entry that was asked for, if the store has it.
pub(super) type Answer = Result<Option<Vec<u8>>, StoreError>;

pub(super) struct StoreRequest {
    pub(super) key: Digest,
    /// The entry to store. Without one it is a request to fetch.
    pub(super) upload: Option<Vec<u8>>,
    /// The channel for the key, the number of bytes that moved, and the answer.
    pub(super) reply: mpsc::Sender<(Digest, usize, Answer)>,
}

/// A store with a limit on how long it may hold the build up.
pub(super) struct TimedStore {
    timeout: Duration,
    connection: Mutex<Connection>,
}

struct Connection {
    /// An error here means that the store was given up, and nothing more is asked of it.
    thread: Result<StoreThread, StoreError>,
    /// How much longer the build will wait. Answers restore it, up to the timeout.
    time_left: Duration,
    /// Waiting before this moment is already deducted, so threads that wait together count it only once.
    last_answer: Instant,
}

impl TimedStore {
    pub(super) fn open(settings: &SharedSettings) -> Self {
        let connection = Connection {
            thread: StoreThread::start(settings),
            time_left: settings.timeout,
            last_answer: Instant::now(),
        };
        Self { timeout: settings.timeout, connection: Mutex::new(connection) }
    }

    /// Sends every request, and hands the answers to `receive` as they come. Gives the first error.
    pub(super) fn exchange(
        &self,
        requests: Vec<(Digest, Option<Vec<u8>>)>,
        mut receive: impl FnMut(Digest, Option<Vec<u8>>) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let (reply, answers) = mpsc::channel();
        let count = requests.len();
        {
            let connection = locked(&self.connection);
            let thread = connection.thread.as_ref().map_err(StoreError::clone)?;
            for (key, upload) in requests {
                thread.submit(StoreRequest { key, upload, reply: reply.clone() });
            }
            drop(reply);
        }
        let mut result = Ok(());
        for _ in 0..count {
            match self.next_answer(&answers).and_then(|(key, answer)| receive(key, answer?)) {
                // These errors concern one entry, so the store is still of use for the others.
                outcome @ (Ok(()) | Err(StoreError::Damaged | StoreError::Denied)) => {
                    result = result.and(outcome)
                }
                Err(cause) => {
                    let thread = &mut locked(&self.connection).thread;
                    let first = thread.as_ref().err().cloned().unwrap_or(cause);
                    *thread = Err(first.clone());
                    return Err(first);
                }
            }
        }
        result
    }

    fn next_answer(
        &self,
        answers: &mpsc::Receiver<(Digest, usize, Answer)>,
    ) -> Result<(Digest, Answer), StoreError> {
        let start = Instant::now();
        let left = |connection: &Connection| {
            connection.time_left.saturating_sub(start.max(connection.last_answer).elapsed())
        };
        loop {
            let wait = left(&locked(&self.connection));
            match answers.recv_timeout(wait) {
                Ok((key, bytes, answer)) => {
                    let connection = &mut *locked(&self.connection);
                    let credit = CREDIT_PER_ANSWER + CREDIT_PER_BYTE * bytes as u32;
                    connection.time_left = left(connection).saturating_add(credit).min(self.timeout);
                    connection.last_answer = Instant::now();
                    return Ok((key, answer));
                }
                Err(RecvTimeoutError::Timeout) if wait.is_zero() => {
                    return Err(StoreError::Slow(self.timeout));
                }
                // Another thread's answer may have given some time back.
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(StoreError::Unusable("the client stopped".into()));
                }
            }
        }
    }
}

#[cfg(not(feature = "shared-cache"))]
enum StoreThread {}

#[cfg(not(feature = "shared-cache"))]
impl StoreThread {
    fn start(_: &SharedSettings) -> Result<Self, StoreError> {
        Err(StoreError::Unusable("this program has hlslkit without its `shared-cache` feature".into()))
    }

    fn submit(&self, _: StoreRequest) {
        match *self {}
    }
}

//! Waits for a store's answers, and gives the store up once it fails or falls behind.
#![cfg_attr(not(feature = "shared-cache"), allow(dead_code))]

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

#[cfg(feature = "shared-cache")]
use super::remote::Remote;
use crate::cache::settings::Settled;
use crate::{Digest, locked};

/// The waiting that an answer makes up for. A store that is slower than this loses to compiling.
const WORTH_OF_AN_ANSWER: Duration = Duration::from_millis(100);
const WORTH_OF_A_BYTE: Duration = Duration::from_micros(1);

/// What went wrong, in words that hold nothing secret.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Trouble {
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
pub(super) type Answer = Result<Option<Vec<u8>>, Trouble>;

pub(super) struct Request {
    pub(super) key: Digest,
    /// The entry to store. Without one it is a request to fetch.
    pub(super) upload: Option<Vec<u8>>,
    /// Takes the key, the number of bytes that moved, and the answer.
    pub(super) reply: mpsc::Sender<(Digest, usize, Answer)>,
}

pub(super) struct Link {
    timeout: Duration,
    state: Mutex<State>,
}

struct State {
    /// Once it is an error, nothing more is asked.
    remote: Result<Remote, Trouble>,
    /// How much longer the build will wait. Answers restore it, up to the timeout.
    patience: Duration,
    /// Threads wait side by side, and the time up to here has been counted.
    last_answer: Instant,
}

impl Link {
    pub(super) fn open(settings: &Settled) -> Self {
        let state = State {
            remote: Remote::start(settings),
            patience: settings.timeout,
            last_answer: Instant::now(),
        };
        Self { timeout: settings.timeout, state: Mutex::new(state) }
    }

    /// Sends every request, and hands the answers to `receive` as they come. Gives the first trouble.
    pub(super) fn exchange(
        &self,
        requests: Vec<(Digest, Option<Vec<u8>>)>,
        mut receive: impl FnMut(Digest, Option<Vec<u8>>) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let (reply, answers) = mpsc::channel();
        let count = requests.len();
        {
            let state = locked(&self.state);
            let remote = state.remote.as_ref().map_err(Trouble::clone)?;
            requests
                .into_iter()
                .for_each(|(key, upload)| remote.submit(Request { key, upload, reply: reply.clone() }));
            drop(reply);
        }
        let mut result = Ok(());
        for _ in 0..count {
            match self.next(&answers).and_then(|(key, answer)| receive(key, answer?)) {
                // These are about one entry.
                outcome @ (Ok(()) | Err(Trouble::Damaged | Trouble::Denied)) => result = result.and(outcome),
                Err(trouble) => {
                    let remote = &mut locked(&self.state).remote;
                    let first = remote.as_ref().err().cloned().unwrap_or(trouble);
                    *remote = Err(first.clone());
                    return Err(first);
                }
            }
        }
        result
    }

    fn next(&self, answers: &mpsc::Receiver<(Digest, usize, Answer)>) -> Result<(Digest, Answer), Trouble> {
        let start = Instant::now();
        let left = |state: &State| state.patience.saturating_sub(start.max(state.last_answer).elapsed());
        loop {
            let wait = left(&locked(&self.state));
            match answers.recv_timeout(wait) {
                Ok((key, bytes, answer)) => {
                    let state = &mut *locked(&self.state);
                    let worth = WORTH_OF_AN_ANSWER + WORTH_OF_A_BYTE * bytes as u32;
                    state.patience = left(state).saturating_add(worth).min(self.timeout);
                    state.last_answer = Instant::now();
                    return Ok((key, answer));
                }
                Err(RecvTimeoutError::Timeout) if wait.is_zero() => return Err(Trouble::Slow(self.timeout)),
                // Another thread's answer may have restored some patience.
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Trouble::Unusable("the client stopped".into()));
                }
            }
        }
    }
}

#[cfg(not(feature = "shared-cache"))]
enum Remote {}

#[cfg(not(feature = "shared-cache"))]
impl Remote {
    fn start(_: &Settled) -> Result<Self, Trouble> {
        Err(Trouble::Unusable("this program has hlslkit without its `shared-cache` feature".into()))
    }

    fn submit(&self, _: Request) {
        match *self {}
    }
}

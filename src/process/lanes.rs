//! Runs one function on several threads, as far as the jobserver of Cargo or Make allows.

use std::sync::mpsc;

/// Calls `lane` on up to `count` threads, and returns when all calls have.
///
/// The first lane runs on this process's own token. The others start as tokens arrive, if they do.
pub(crate) fn in_lanes(count: usize, jobserver: Option<&jobserver::Client>, lane: &(dyn Fn() + Sync)) {
    let (sender, tokens) = mpsc::channel();
    let end_of_tokens = EndOfTokens(sender.clone());
    let helper = jobserver
        .filter(|_| count > 1)
        .map(|client| client.clone().into_helper_thread(move |token| drop(sender.send(token.ok()))));
    std::thread::scope(|scope| {
        match helper {
            Some(Ok(helper)) => {
                scope.spawn(move || {
                    for _ in 1..count {
                        helper.request_token();
                    }
                    while let Ok(Some(token)) = tokens.recv() {
                        scope.spawn(move || {
                            lane();
                            drop(token);
                        });
                    }
                });
            }
            Some(Err(_)) => {}
            None => {
                for _ in 1..count {
                    scope.spawn(lane);
                }
            }
        }
        let _end_of_tokens = end_of_tokens;
        lane();
    });
}

/// Dropping this stops the wait for tokens, also when the first lane panics.
struct EndOfTokens(mpsc::Sender<Option<jobserver::Acquired>>);

impl Drop for EndOfTokens {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

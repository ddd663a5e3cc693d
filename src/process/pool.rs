//! Spreads jobs over long-lived workers.

use std::convert::Infallible;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use super::lanes::in_lanes;
use crate::locked;

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// For work that needs no worker. The results keep the items' order.
pub(crate) fn on_every_core<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let Ok(results) = Pool::<()>::new(cores(), None).map(items, |_, item| Ok::<_, Infallible>(work(item)));
    results
}

pub(crate) struct Pool<W: Send> {
    jobs: usize,
    jobserver: Option<jobserver::Client>,
    idle: Mutex<Vec<W>>,
}

impl<W: Send> Pool<W> {
    pub(crate) fn new(jobs: usize, jobserver: Option<jobserver::Client>) -> Self {
        Self { jobs, jobserver, idle: Mutex::default() }
    }

    /// Starts `work` on the items in order, and stops at the first error.
    ///
    /// `work` fills its slot when it first needs a worker, and empties it when the worker dies.
    pub(crate) fn map<T: Sync, R: Send, E: Send + Sync>(
        &self,
        items: &[T],
        work: impl Fn(&mut Option<W>, &T) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::with_capacity(items.len()));
        let failure = OnceLock::new();
        in_lanes(self.jobs.min(items.len()), self.jobserver.as_ref(), &|| {
            let mut worker = locked(&self.idle).pop();
            while failure.get().is_none() {
                let at = next.fetch_add(1, Ordering::Relaxed);
                match items.get(at).map(|item| work(&mut worker, item)) {
                    Some(Ok(result)) => locked(&results).push((at, result)),
                    Some(Err(error)) => drop(failure.set(error)),
                    None => break,
                }
            }
            locked(&self.idle).extend(worker);
        });
        let mut results = std::mem::take(&mut *locked(&results));
        results.sort_by_key(|(at, _)| *at);
        failure.into_inner().map_or_else(|| Ok(results.into_iter().map(|(_, result)| result).collect()), Err)
    }
}

impl<W: Send> Drop for Pool<W> {
    fn drop(&mut self) {
        drop_in_parallel(std::mem::take(&mut locked(&self.idle)));
    }
}

/// A worker takes milliseconds to die, so many are ended at once.
pub(crate) fn drop_in_parallel<W: Send>(workers: Vec<W>) {
    std::thread::scope(|scope| {
        for worker in workers {
            scope.spawn(|| drop(worker));
        }
    });
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn results_keep_their_order_and_workers_are_reused() {
        let pool = Pool::new(3, None);
        let started = AtomicUsize::new(0);
        let items: Vec<usize> = (0..1000).collect();
        for _ in 0..3 {
            let doubled = pool.map(&items, |worker, item| {
                worker.get_or_insert_with(|| started.fetch_add(1, Ordering::Relaxed));
                Ok::<_, ()>(item * 2)
            });
            assert!(doubled.unwrap().into_iter().eq((0..2000).step_by(2)));
        }
        assert!(started.into_inner() <= 3);
    }

    #[test]
    fn a_jobserver_bounds_the_lanes_and_gets_its_tokens_back() {
        for tokens in [0, 1] {
            let client = jobserver::Client::new(tokens).unwrap();
            let threads = Pool::<()>::new(8, Some(client.clone())).map(&[(); 40], |_, ()| {
                std::thread::sleep(std::time::Duration::from_millis(1));
                Ok::<_, ()>(std::thread::current().id())
            });
            assert!(threads.unwrap().into_iter().collect::<HashSet<_>>().len() <= tokens + 1);
            assert_eq!(client.available().unwrap(), tokens);
        }
    }
}

//! A queue of tasks that several threads work off, where a task may add further ones.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::locked;

/// The task with the highest priority starts first. Equal ones start in the order in which they were added.
pub(crate) struct Queue<Priority, Task> {
    backlog: Mutex<Backlog<Priority, Task>>,
    changed: Condvar,
}

struct Backlog<Priority, Task> {
    waiting: BTreeMap<(Priority, Reverse<usize>), Task>,
    added: usize,
    running: usize,
    /// The threads that wait for a task. Waking none would still cost a system call.
    idle_threads: usize,
    is_cancelled: bool,
}

impl<Priority: Ord, Task> Queue<Priority, Task> {
    pub(crate) fn new() -> Self {
        let backlog =
            Backlog { waiting: BTreeMap::new(), added: 0, running: 0, idle_threads: 0, is_cancelled: false };
        Self { backlog: Mutex::new(backlog), changed: Condvar::new() }
    }

    pub(crate) fn push(&self, priority: Priority, task: Task) {
        let mut backlog = locked(&self.backlog);
        backlog.added += 1;
        let place = (priority, Reverse(backlog.added));
        backlog.waiting.insert(place, task);
        if backlog.idle_threads > 0 {
            self.changed.notify_one();
        }
    }

    /// Runs tasks until none waits and none runs on any thread. An error or a panic stops every thread.
    pub(crate) fn work<Error>(&self, run: impl Fn(Task) -> Result<(), Error>) -> Result<(), Error> {
        while let Some(task) = self.next() {
            let mut running = Running { queue: self, has_succeeded: false };
            run(task)?;
            running.has_succeeded = true;
        }
        Ok(())
    }

    fn next(&self) -> Option<Task> {
        let must_wait = |backlog: &mut Backlog<Priority, Task>| {
            backlog.waiting.is_empty() && backlog.running > 0 && !backlog.is_cancelled
        };
        let mut backlog = locked(&self.backlog);
        backlog.idle_threads += 1;
        backlog = self.changed.wait_while(backlog, must_wait).unwrap_or_else(PoisonError::into_inner);
        backlog.idle_threads -= 1;
        if backlog.is_cancelled {
            return None;
        }
        let (_, task) = backlog.waiting.pop_last()?;
        backlog.running += 1;
        Some(task)
    }
}

/// Dropping this reports the end of a task, however it ended.
struct Running<'a, Priority, Task> {
    queue: &'a Queue<Priority, Task>,
    has_succeeded: bool,
}

impl<Priority, Task> Drop for Running<'_, Priority, Task> {
    fn drop(&mut self) {
        let mut backlog = locked(&self.queue.backlog);
        backlog.running -= 1;
        backlog.is_cancelled |= !self.has_succeeded;
        if backlog.idle_threads > 0 && (backlog.is_cancelled || backlog.running == 0) {
            self.queue.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::in_lanes;

    #[test]
    fn tasks_run_by_priority_and_then_in_order() {
        let (queue, order) = (Queue::new(), Mutex::new(String::new()));
        for (priority, name) in [(1, 'a'), (2, 'b'), (1, 'c')] {
            queue.push(priority, name);
        }
        let result = queue.work(|name| {
            if name == 'a' {
                queue.push(3, 'd');
            }
            locked(&order).push(name);
            Ok::<_, ()>(())
        });
        assert_eq!((result, locked(&order).as_str()), (Ok(()), "badc"));
    }

    #[test]
    fn threads_wait_for_what_running_tasks_add_and_stop_at_an_error() {
        for (failing_depth, leaves) in [(None, 1024), (Some(10), 0)] {
            let (queue, count) = (Queue::new(), Mutex::new(0));
            queue.push((), 10);
            in_lanes(4, None, &|| {
                let _ = queue.work(|depth| {
                    match depth {
                        _ if Some(depth) == failing_depth => return Err(()),
                        0 => *locked(&count) += 1,
                        _ => {
                            queue.push((), depth - 1);
                            queue.push((), depth - 1);
                        }
                    }
                    Ok(())
                });
            });
            assert_eq!(*locked(&count), leaves);
        }
    }
}

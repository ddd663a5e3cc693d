//! Lets one task make the value of a key, without blocking the threads of the other tasks that need it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Mutex;

use crate::locked;

pub(crate) struct OnceMap<Key, Value, Task>(Mutex<HashMap<Key, Slot<Value, Task>>>);

enum Slot<Value, Task> {
    InProgress(Vec<Task>),
    Done(Value),
}

/// What a task that needs a value is to do.
pub(crate) enum Turn<Value, Task> {
    /// Make it, and call [`OnceMap::finish`].
    First(Task),
    /// Nothing, since `finish` will hand the task to the one that makes the value.
    Waiting,
    /// Use it.
    Done(Value, Task),
}

impl<Key: Eq + Hash, Value: Clone, Task> OnceMap<Key, Value, Task> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(crate) fn ask(&self, key: Key, task: Task) -> Turn<Value, Task> {
        match locked(&self.0).entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(Slot::InProgress(Vec::new()));
                Turn::First(task)
            }
            Entry::Occupied(entry) => match entry.into_mut() {
                Slot::InProgress(waiting) => {
                    waiting.push(task);
                    Turn::Waiting
                }
                Slot::Done(value) => Turn::Done(value.clone(), task),
            },
        }
    }

    /// Gives the tasks that have waited for the value.
    pub(crate) fn finish(&self, key: Key, value: Value) -> Vec<Task> {
        match locked(&self.0).insert(key, Slot::Done(value)) {
            Some(Slot::InProgress(waiting)) => waiting,
            _ => Vec::new(),
        }
    }
}

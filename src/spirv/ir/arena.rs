//! Storage that hands out typed indices.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

/// Names an item of an arena. Handles are ordered as their items were added.
pub struct Handle<T>(NonZeroU32, PhantomData<fn() -> T>);

// Deriving these traits would demand them of `T` too.
impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> Handle<T> {
    /// The item's place in its arena, for tables that are kept beside it.
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// Items are never taken out, so a handle stays good for as long as its arena lives.
#[derive(Clone)]
pub(in crate::spirv) struct Arena<T>(Vec<T>);

impl<T> Arena<T> {
    pub(in crate::spirv) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub(in crate::spirv) fn add(&mut self, item: T) -> Handle<T> {
        let number = NonZeroU32::MIN.saturating_add(self.0.len() as u32);
        self.0.push(item);
        Handle(number, PhantomData)
    }

    pub(in crate::spirv) fn len(&self) -> usize {
        self.0.len()
    }
}

impl<T> Index<Handle<T>> for Arena<T> {
    type Output = T;

    fn index(&self, handle: Handle<T>) -> &T {
        &self.0[handle.index()]
    }
}

impl<T> IndexMut<Handle<T>> for Arena<T> {
    fn index_mut(&mut self, handle: Handle<T>) -> &mut T {
        &mut self.0[handle.index()]
    }
}

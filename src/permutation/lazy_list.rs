//! A long list whose items are made only when they are asked for.

use std::sync::OnceLock;

const PAGE_LENGTH: usize = 64;

type Page<T> = OnceLock<Box<[T]>>;

/// It lends out references like a `Vec`, but allocates only the pages that have been read.
#[derive(Clone, Debug)]
pub(crate) struct LazyList<T> {
    len: usize,
    pages: OnceLock<Box<[Page<T>]>>,
}

impl<T> LazyList<T> {
    pub(crate) fn new(len: usize) -> Self {
        Self { len, pages: OnceLock::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The item at `index`, which must be below `len`. `make` must give the same items in every call.
    pub(crate) fn get(&self, index: usize, make: impl Fn(usize) -> T) -> &T {
        let empty_pages = || (0..self.len.div_ceil(PAGE_LENGTH)).map(|_| Page::new()).collect();
        let page = &self.pages.get_or_init(empty_pages)[index / PAGE_LENGTH];
        let start = index - index % PAGE_LENGTH;
        &page.get_or_init(|| (start..self.len.min(start + PAGE_LENGTH)).map(make).collect())[index - start]
    }
}

//! HLSL text: its tokens, its declarations, and what an entry point reaches.

mod reach;

pub(crate) use reach::reach;

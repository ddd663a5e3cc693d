//! Generated text, held against reviewed snapshots.

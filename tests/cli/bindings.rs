//! The generated Rust bindings, held against a reviewed snapshot.

//! What `validate` may call a pass.

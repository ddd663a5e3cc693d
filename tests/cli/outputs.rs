//! What the commands write, and what they leave alone.

//! Times reading and writing modules through the IR.

fn main() {}

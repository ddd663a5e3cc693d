//! Derives the cache's revision from hlslkit's own sources.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    // A cached result must not outlive the code that made it, so every cache key holds this hash.
    let mut hash = FNV_OFFSET;
    for input in ["src", "Cargo.lock"].map(Path::new).into_iter().filter(|input| input.exists()) {
        println!("cargo::rerun-if-changed={}", input.display());
        hash_files(input, &mut hash)?;
    }
    println!("cargo::rustc-env=HLSLKIT_SOURCE_HASH={hash:016x}");
    Ok(())
}

// The hash is FNV-1a, because the standard library's may change with the compiler, and a crate for it would
// have to be built for the host by every program that only reads packs.
const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// Line ends are left out, so that every checkout of one commit can share a cache.
fn hash_files(path: &Path, hash: &mut u64) -> io::Result<()> {
    if path.is_dir() {
        let mut children =
            fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        children.sort();
        for child in &children {
            hash_files(child, hash)?;
        }
    } else if path.extension().is_some_and(|extension| extension == "rs" || extension == "lock") {
        for byte in fs::read(path)?.into_iter().filter(|byte| *byte != b'\r') {
            *hash = (*hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
        }
    }
    Ok(())
}

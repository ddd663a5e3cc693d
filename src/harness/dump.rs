//! `--dump`: a case's buffers as `.npy` files.

use std::path::Path;

use super::check::Ran;
use super::npy::write_npy;
use super::{Case, Truth};
use crate::FileError;
use crate::gpu::Shape;

/// A name as one harmless part of a path. Different names stay different.
pub(super) fn file_name(name: &str) -> String {
    let keep = |c: char| c.is_alphanumeric() || "-_[]".contains(c);
    name.chars().map(|c| if keep(c) { c.to_string() } else { format!("%{:02X}", u32::from(c)) }).collect()
}

/// Writes `NAME.input.npy`, `NAME.got.npy` and `NAME.expected.npy`, where each exists.
pub(super) fn dump(folder: &Path, case: &Case, ran: &Ran) -> Result<(), FileError> {
    for name in case.buffers.keys() {
        let Some((index, layout)) = ran.bound.find(name) else { continue };
        let resource = &ran.bound.dispatch.resources[index];
        let mut shape: Vec<u64> = match resource.shape {
            Shape::Texture(_) => case.buffers[name].size.iter().rev().map(|side| u64::from(*side)).collect(),
            _ => vec![layout.len as u64],
        };
        shape.extend(Some(layout.lanes.len() as u64).filter(|width| *width > 1));
        let storage = layout
            .lanes
            .first()
            .map(|lane| lane.storage)
            .filter(|first| layout.lanes.iter().all(|lane| lane.storage == *first));
        let path = |role: &str| folder.join(format!("{}.{role}.npy", file_name(name)));
        for (role, bytes) in [("input", &resource.start[..]), ("got", &ran.outcome[0][index])] {
            if !bytes.is_empty() {
                write_npy(&path(role), &shape, storage, layout.numbers(bytes))?;
            }
        }
        if let Some(Truth::Numbers(expected)) = case.expect.get(name).and_then(|expect| expect.truth.as_ref())
        {
            let shape = if expected.len() == layout.count() { shape } else { vec![expected.len() as u64] };
            write_npy(&path("expected"), &shape, storage, expected.iter())?;
        }
    }
    Ok(())
}

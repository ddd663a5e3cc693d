//! Writes the loose files: one of each requested kind for each permutation.

use super::OutputFolder;
use crate::files::{self, FileError};
use crate::pack::Module;
use crate::process::Pool;
use crate::{Pack, Target};

/// A file to write for each permutation, as `<shader>/<id>.<kind>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Emit {
    /// The module
    Spv,
    /// Its reflection, and as `<id>.<kind>.json` that of each other kind
    Json,
    /// WGSL, for wgpu and WebGPU
    Wgsl,
    /// The Metal Shading Language
    Msl,
    /// GLSL 4.50, for OpenGL
    Glsl,
    /// DXIL, for Direct3D 12
    Dxil,
}

impl Emit {
    const ALL: [Self; 6] = [Self::Spv, Self::Json, Self::Wgsl, Self::Msl, Self::Glsl, Self::Dxil];

    pub(in crate::build) fn target(self) -> Option<Target> {
        match self {
            Self::Spv | Self::Json => None,
            Self::Wgsl => Some(Target::Wgsl),
            Self::Msl => Some(Target::Msl),
            Self::Glsl => Some(Target::Glsl),
            Self::Dxil => Some(Target::Dxil),
        }
    }
}

/// What a loose file holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    Spirv,
    Reflection,
    Code(Target),
    Interface(Target),
}

impl FileKind {
    pub(super) fn all() -> Vec<Self> {
        Self::requested_by(&Emit::ALL)
    }

    pub(super) fn requested_by(emit: &[Emit]) -> Vec<Self> {
        let mut kinds = Vec::new();
        for &request in emit {
            match request.target() {
                None if request == Emit::Json => kinds.push(Self::Reflection),
                None => kinds.push(Self::Spirv),
                Some(target) if emit.contains(&Emit::Json) => {
                    kinds.extend([Self::Code(target), Self::Interface(target)]);
                }
                Some(target) => kinds.push(Self::Code(target)),
            }
        }
        kinds
    }

    pub(super) fn file_name(self, id: u32) -> String {
        match self {
            Self::Spirv => format!("{id}.spv"),
            Self::Reflection => format!("{id}.json"),
            Self::Code(target) => format!("{id}.{}", target.name()),
            Self::Interface(target) => format!("{id}.{}.json", target.name()),
        }
    }

    /// Gives `None` if the module was not built for this kind's target.
    pub(super) fn bytes(self, module: &Module) -> Option<&[u8]> {
        Some(match self {
            Self::Spirv => module.spirv_bytes(),
            Self::Reflection => module.reflection.bytes(),
            Self::Code(target) => module.translation(target).ok()?.bytes(),
            Self::Interface(target) => module.translation(target).ok()?.interface.bytes(),
        })
    }

    /// The bytes that start every file of this kind that hlslkit writes.
    pub(super) fn signature(self) -> &'static [u8] {
        match self {
            Self::Spirv => const { &::spirv::MAGIC_NUMBER.to_le_bytes() },
            Self::Reflection => b"{\"spirv_version\"",
            Self::Code(Target::Dxil) => b"DXBC",
            Self::Code(_) => Target::TEXT_SIGNATURE.as_bytes(),
            Self::Interface(_) => b"{\"target\"",
        }
    }

    /// Whether other compilers start their files with the same signature.
    pub(super) fn is_standard_binary(self) -> bool {
        matches!(self, Self::Spirv | Self::Code(Target::Dxil))
    }

    /// The id and the kind that a file's name stands for, if it is one of `kinds`.
    pub(super) fn parse(name: &str, kinds: &[Self]) -> Option<(u32, Self)> {
        let id = name.split_once('.')?.0.parse().ok()?;
        Some((id, *kinds.iter().find(|kind| kind.file_name(id) == name)?))
    }
}

pub(super) fn write_loose_files(
    destination: &OutputFolder,
    pack: &Pack,
    kinds: &[FileKind],
    jobs: usize,
) -> Result<(), FileError> {
    if kinds.is_empty() {
        return Ok(());
    }
    let permutations: Vec<_> = pack.permutations().collect();
    // Only one thread at a time can change a folder, so each takes a long run of neighbouring permutations.
    let runs: Vec<_> = permutations.chunks(permutations.len().div_ceil(jobs).max(1)).collect();
    Pool::<()>::new(jobs, None).map(&runs, |_, run| {
        for &(shader, id, module) in *run {
            let folder = destination.folder.join(shader.name());
            for kind in kinds {
                if let Some(bytes) = kind.bytes(module) {
                    let path = folder.join(kind.file_name(id));
                    files::write_unless_refused(&path, bytes, || destination.guard.check("--emit", &path))?;
                }
            }
        }
        Ok::<(), FileError>(())
    })?;
    Ok(())
}

//! Writes a file of each kind for each permutation.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Target;
use crate::build::Build;
use crate::files::{self, FileError};
use crate::pack::{Module, Shader};
use crate::process::Pool;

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

/// The code or the reflection, of SPIR-V or of a target.
#[derive(Clone, Copy)]
struct Kind {
    target: Option<Target>,
    is_reflection: bool,
}

impl Kind {
    fn extension(self) -> String {
        match (self.target, self.is_reflection) {
            (None, false) => "spv".into(),
            (None, true) => "json".into(),
            (Some(target), false) => target.name().into(),
            (Some(target), true) => format!("{}.json", target.name()),
        }
    }

    fn bytes(self, module: &Module) -> Option<&[u8]> {
        let Some(target) = self.target else {
            return Some(if self.is_reflection { module.reflection.bytes() } else { module.spirv_bytes() });
        };
        let translation = module.translation(target).ok()?;
        Some(if self.is_reflection { translation.interface.bytes() } else { translation.bytes() })
    }

    /// How every file of this kind that hlslkit writes starts.
    fn signature(self) -> &'static [u8] {
        match (self.target, self.is_reflection) {
            (None, false) => const { &::spirv::MAGIC_NUMBER.to_le_bytes() },
            (None, true) => b"{\"spirv_version\"",
            (Some(_), true) => b"{\"target\"",
            (Some(Target::Dxil), false) => b"DXBC",
            (Some(_), false) => Target::TEXT_SIGNATURE.as_bytes(),
        }
    }
}

pub(super) fn emit(build: &Build, folder: &Path, emit: &[Emit], jobs: usize) -> Result<(), FileError> {
    let mut kinds: Vec<Kind> =
        emit.iter().map(|kind| Kind { target: kind.target(), is_reflection: *kind == Emit::Json }).collect();
    let targets = emit.iter().filter_map(|kind| kind.target()).filter(|_| emit.contains(&Emit::Json));
    kinds.extend(targets.map(|target| Kind { target: Some(target), is_reflection: true }));
    if kinds.is_empty() {
        return Ok(());
    }
    let path =
        |shader: &str, id: u32, kind: Kind| folder.join(shader).join(format!("{id}.{}", kind.extension()));
    let permutations: Vec<_> = build.pack.permutations().collect();
    // Long runs, so that threads are seldom in one folder, which only one may change at a time.
    let runs: Vec<_> = permutations.chunks(permutations.len().div_ceil(jobs).max(1)).collect();
    Pool::<()>::new(jobs, None).map(&runs, |_, run| {
        let files = run.iter().flat_map(|one| kinds.iter().map(move |kind| (one, *kind)));
        files.into_iter().try_for_each(|(&(shader, id, module), kind)| {
            kind.bytes(module)
                .map_or(Ok(()), |bytes| files::write_if_changed(&path(shader.name(), id, kind), bytes))
        })
    })?;

    // A file left from an earlier build would pass for a current one.
    let failed = build
        .failures
        .iter()
        .flat_map(|failure| kinds.iter().map(|kind| path(&failure.shader, failure.id, *kind)));
    let mut stale: Vec<PathBuf> = failed.filter(|path| path.is_file()).collect();
    for shader in build.pack.shaders().iter().filter(|_| build.pack.is_complete()) {
        stale.extend(leftovers(&folder.join(shader.name()), shader, &kinds));
    }
    stale.iter().try_for_each(|path| fs::remove_file(path).map_err(FileError::during("remove", path)))
}

/// Files that an earlier build wrote for ids which the shader no longer has.
fn leftovers(folder: &Path, shader: &Shader, kinds: &[Kind]) -> Vec<PathBuf> {
    let leftover = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let (id, extension) = name.to_str()?.split_once('.')?;
        shader.ids().binary_search(&id.parse().ok()?).err()?;
        let kind = kinds.iter().find(|kind| kind.extension() == extension)?;
        fs::read(entry.path()).ok()?.starts_with(kind.signature()).then(|| entry.path())
    };
    folder.read_dir().into_iter().flatten().flatten().filter_map(leftover).collect()
}

//! The bytes of a pack, as `docs/pack.md` specifies them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Blob, Module, Pack, PackError, Part, Shader, Translation};
use crate::permutation::{MAX_COMBINATIONS, Space};
use crate::{Digest, Target};

/// The format that this release writes, and the newest that it reads.
pub(super) const VERSION: u32 = 1;
const MAGIC: &[u8; 8] = b"HLSLPACK";

#[derive(Serialize, Deserialize)]
struct PackIndex {
    complete: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part: Option<Part>,
    shaders: Vec<ShaderEntry>,
    modules: Vec<ModuleEntry>,
    blobs: Vec<BlobEntry>,
}

#[derive(Serialize, Deserialize)]
struct ShaderEntry {
    name: String,
    dimensions: Space,
    ids: usize,
    modules: usize,
}

#[derive(Serialize, Deserialize)]
struct ModuleEntry {
    spirv: usize,
    reflection: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    translations: Vec<TranslationEntry>,
}

#[derive(Serialize, Deserialize)]
struct TranslationEntry {
    target: Target,
    code: usize,
    interface: usize,
}

#[derive(Serialize, Deserialize)]
struct BlobEntry {
    size: u32,
    blake3: Digest,
}

pub(super) fn damaged(cause: impl ToString) -> PackError {
    PackError::Damaged(cause.to_string())
}

/// Hands out the next bytes of a stream.
struct Chunks<'a, R> {
    reader: R,
    path: &'a Path,
    buffer: Vec<u8>,
}

impl<R: Read> Chunks<'_, R> {
    /// The buffer grows as data arrives, so that a damaged size cannot exhaust memory.
    fn up_to(&mut self, size: u64) -> Result<&[u8], PackError> {
        self.buffer.clear();
        let read = self.reader.by_ref().take(size).read_to_end(&mut self.buffer);
        read.map_err(|error| PackError::Read(self.path.into(), error))?;
        Ok(&self.buffer)
    }

    fn exactly(&mut self, size: u64) -> Result<&[u8], PackError> {
        let bytes = self.up_to(size)?;
        if bytes.len() as u64 == size { Ok(bytes) } else { Err(damaged("it is cut short")) }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], PackError> {
        self.exactly(N as u64)?.try_into().map_err(damaged)
    }

    fn blob(&mut self, entry: &BlobEntry) -> Result<Blob, PackError> {
        let padded = self.exactly(u64::from(entry.size).next_multiple_of(4))?;
        let (bytes, padding) = padded.split_at(entry.size as usize);
        let blob = Blob::new(bytes);
        if blob.digest != entry.blake3 || padding.iter().any(|&byte| byte != 0) {
            return Err(damaged("a module fails its checksum"));
        }
        Ok(blob)
    }
}

impl Pack {
    /// Reads and verifies the pack of a complete build.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, PackError> {
        Self::open_partial(path)?.require_complete()
    }

    /// Reads and verifies a pack, though a filtered build may have written it.
    pub fn open_partial(path: impl AsRef<Path>) -> Result<Self, PackError> {
        let path = path.as_ref();
        let file = File::open(path).map_err(|error| PackError::Read(path.into(), error))?;
        Self::read(BufReader::with_capacity(1 << 16, file), path)
    }

    /// Verifies the pack of a complete build that is already in memory, at any alignment.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PackError> {
        Self::read(bytes, Path::new(""))?.require_complete()
    }

    fn require_complete(self) -> Result<Self, PackError> {
        if self.complete { Ok(self) } else { Err(PackError::Partial) }
    }

    fn read(reader: impl Read, path: &Path) -> Result<Self, PackError> {
        let mut chunks = Chunks { reader, path, buffer: Vec::new() };
        if chunks.up_to(MAGIC.len() as u64)? != MAGIC {
            return Err(PackError::NotAPack);
        }
        match u32::from_le_bytes(chunks.array()?) {
            VERSION => {}
            0 => return Err(damaged("its version is 0")),
            newer => return Err(PackError::Newer(newer)),
        }
        let index_size = u32::from_le_bytes(chunks.array()?);
        let checksum = Digest(chunks.array()?);
        let index = chunks.exactly(index_size.into())?;
        if Digest::of(index) != checksum {
            return Err(damaged("the index fails its checksum"));
        }
        let index: PackIndex = serde_json::from_slice(index).map_err(damaged)?;
        let blobs: Vec<Blob> =
            index.blobs.iter().map(|entry| chunks.blob(entry)).collect::<Result<_, _>>()?;
        if !chunks.up_to(1)?.is_empty() {
            return Err(damaged("bytes follow its end"));
        }

        let module_count = index.modules.len();
        let shaders = index.shaders.into_iter().map(|entry| entry.resolve(&blobs, module_count)).collect();
        let modules = index.modules.iter().map(|entry| entry.resolve(&blobs)).collect();
        match (shaders, modules) {
            (Some(shaders), Some(modules)) => {
                Ok(Self { complete: index.complete, part: index.part, shaders, modules })
            }
            _ => Err(damaged("the index contradicts itself")),
        }
    }

    /// Writes the pack. Equal packs give equal bytes.
    pub fn write(&self, mut writer: impl Write) -> io::Result<()> {
        let mut blobs = BlobNumbers::default();
        let mut index = PackIndex {
            complete: self.complete,
            part: self.part,
            shaders: self.shaders.iter().map(|shader| ShaderEntry::new(shader, &mut blobs)).collect(),
            modules: self.modules.iter().map(|module| ModuleEntry::new(module, &mut blobs)).collect(),
            blobs: Vec::new(),
        };
        let size = |bytes: usize| u32::try_from(bytes).map_err(io::Error::other);
        for blob in &blobs.in_order {
            index.blobs.push(BlobEntry { size: size(blob.size)?, blake3: blob.digest });
        }
        let mut index = serde_json::to_vec(&index)?;
        index.resize(index.len().next_multiple_of(4), b' ');

        writer.write_all(MAGIC)?;
        writer.write_all(&VERSION.to_le_bytes())?;
        writer.write_all(&size(index.len())?.to_le_bytes())?;
        writer.write_all(&Digest::of(&index).0)?;
        writer.write_all(&index)?;
        for blob in blobs.in_order {
            writer.write_all(bytemuck::cast_slice(blob.words()))?;
        }
        Ok(())
    }
}

/// Numbers the distinct blobs in the order that they are first seen.
#[derive(Default)]
struct BlobNumbers<'a> {
    in_order: Vec<&'a Blob>,
    by_digest: HashMap<Digest, usize>,
}

impl<'a> BlobNumbers<'a> {
    fn number(&mut self, blob: &'a Blob) -> usize {
        *self.by_digest.entry(blob.digest).or_insert_with(|| {
            self.in_order.push(blob);
            self.in_order.len() - 1
        })
    }
}

impl ShaderEntry {
    fn new<'a>(shader: &'a Shader, blobs: &mut BlobNumbers<'a>) -> Self {
        Self {
            name: shader.name.clone(),
            dimensions: shader.dimensions.clone(),
            ids: blobs.number(&shader.ids),
            modules: blobs.number(&shader.modules),
        }
    }

    /// The shader, unless the entry contradicts the rest of the pack.
    fn resolve(self, blobs: &[Blob], module_count: usize) -> Option<Shader> {
        let (ids, modules) = (blobs.get(self.ids)?, blobs.get(self.modules)?);
        let is_consistent = ids.size == modules.size
            && ids.words().is_sorted_by(|a, b| a < b)
            && ids.words().last().is_none_or(|&id| id < self.dimensions.size().min(MAX_COMBINATIONS))
            && modules.words().iter().max().is_none_or(|&module| (module as usize) < module_count);
        is_consistent.then(|| Shader::new(self.name, self.dimensions, ids.clone(), modules.clone()))
    }
}

impl ModuleEntry {
    fn new<'a>(module: &'a Module, blobs: &mut BlobNumbers<'a>) -> Self {
        let (spirv, reflection) = (blobs.number(&module.code), blobs.number(&module.reflection));
        let mut translations = Vec::new();
        for translation in module.translations() {
            translations.push(TranslationEntry {
                target: translation.target(),
                code: blobs.number(&translation.code),
                interface: blobs.number(&translation.interface),
            });
        }
        Self { spirv, reflection, translations }
    }

    /// The module, unless the entry names a blob that the pack lacks.
    fn resolve(&self, blobs: &[Blob]) -> Option<Module> {
        let blob = |number: usize| blobs.get(number).cloned();
        let mut translations = Vec::new();
        for entry in &self.translations {
            translations.push(Translation::new(entry.target, blob(entry.code)?, blob(entry.interface)?));
        }
        Some(Module::new(blob(self.spirv)?, blob(self.reflection)?).with(translations))
    }
}

impl PartialEq for Pack {
    fn eq(&self, other: &Self) -> bool {
        let tables = |shader: &Shader| {
            (shader.name.clone(), shader.dimensions.clone(), shader.ids.digest, shader.modules.digest)
        };
        let digests = |module: &Module| (module.identity, module.reflection.digest);
        (self.complete, self.part) == (other.complete, other.part)
            && self.shaders.iter().map(tables).eq(other.shaders.iter().map(tables))
            && self.modules.iter().map(digests).eq(other.modules.iter().map(digests))
    }
}

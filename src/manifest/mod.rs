//! `permutations.toml`: which shaders there are, and how each permutation is compiled.

pub(crate) mod arguments;
pub(crate) mod case;
mod dimension;
pub(crate) mod parameters;
mod resolve;
mod select;
mod settings;
mod shader;
mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod toml_types;
mod tuning;

use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Mistake, suggest};
use crate::files::{self, FileError};
use crate::source::{Mount, Sources};
pub use select::{Filter, FilterError, Selected};
#[cfg(feature = "validate")]
pub(crate) use settings::WAVE_SIZES;
pub(crate) use settings::macro_name;
pub use settings::{Settings, Vulkan};
#[cfg(feature = "validate")]
pub(crate) use shader::ReferenceName;
pub use shader::Shader;
use toml_types::{At, OneOf};
pub use tuning::{Choices, Tuning, TuningError, Winner};

/// The manifest's usual file name.
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub(crate) const FILE_NAME: &str = "permutations.toml";

/// Why a manifest cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    /// It cannot be read.
    #[error(transparent)]
    Read(#[from] FileError),
    /// It holds a mistake.
    #[error("{0}")]
    Invalid(Box<Diagnostic>),
}

/// A checked manifest.
#[derive(Clone, Debug)]
pub struct Manifest {
    path: PathBuf,
    text: String,
    /// A hash of everything that decides how its permutations compile.
    digest: crate::Digest,
    pub(crate) tuning_file: Option<PathBuf>,
    mounts: Vec<Mount>,
    shaders: Vec<Shader>,
}

impl Manifest {
    /// Reads and checks a manifest.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ManifestError> {
        Self::parse(&files::read_text(path.as_ref())?, path)
    }

    /// Checks `text` as if it were the file at `path`, to which its paths are relative.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, ManifestError> {
        let mut manifest = Self {
            path: path.as_ref().into(),
            text: text.into(),
            digest: crate::Digest::of(text.as_bytes()),
            tuning_file: None,
            mounts: Vec::new(),
            shaders: Vec::new(),
        };
        match manifest.resolve() {
            Ok(()) => Ok(manifest),
            Err(mistake) => Err(manifest.blame(mistake)),
        }
    }

    fn resolve(&mut self) -> Result<(), Mistake> {
        let document: syntax::Document =
            toml::from_str(&self.text).map_err(|error| syntax_mistake(&error, &self.text))?;
        for (prefix, folders) in &document.mounts {
            let folders = match folders {
                OneOf::Plain(folder) => std::slice::from_ref(folder),
                OneOf::List(folders) => folders,
                OneOf::Table(never) => match *never {},
            };
            for folder in folders {
                let folder = settings::path(&At { value: folder.clone(), span: prefix.span.clone() })?;
                let mount = Mount::new(prefix, self.root().join(folder));
                self.mounts.push(mount.map_err(|error| prefix.mistake(error.to_string()))?);
            }
        }
        self.shaders = resolve::shaders(&document, &self.text)?;
        Ok(())
    }

    /// The error for a mistake at some bytes of this manifest.
    pub(crate) fn blame(&self, mistake: Mistake) -> ManifestError {
        ManifestError::Invalid(mistake.locate(&files::shown(&self.path), &self.text).into())
    }

    pub(crate) fn locate(&self, span: std::ops::Range<usize>) -> crate::diagnostic::Location {
        crate::diagnostic::Location::of_span(&files::shown(&self.path), &self.text, span)
    }

    pub(crate) fn digest(&self) -> crate::Digest {
        self.digest
    }

    /// The `.npy` files of its cases, and the words of its reference programs that are files.
    #[cfg(feature = "validate")]
    pub(crate) fn case_files(&self) -> impl Iterator<Item = PathBuf> {
        let mut files = Vec::new();
        for (_, case) in self.shaders.iter().flat_map(|shader| &shader.cases) {
            let inputs = case.buffers.values().flat_map(|buffer| &buffer.npy);
            let outputs = case.expect.values().flat_map(|expect| &expect.npy);
            files.extend(inputs.chain(outputs).map(|file| self.root().join(file)));
        }
        for shader in &self.shaders {
            if let Some((ReferenceName::Program(words), _)) = &shader.reference {
                files.extend(words.iter().map(|word| self.root().join(word)).filter(|path| path.is_file()));
            }
        }
        files.into_iter()
    }

    /// The manifest's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that its paths are relative to.
    pub fn root(&self) -> &Path {
        files::folder_of(&self.path)
    }

    /// A fresh view of its sources. `mounts` are searched before its own.
    pub(crate) fn sources(&self, mounts: &[Mount]) -> Sources {
        Sources::new(self.root(), mounts.iter().chain(&self.mounts).cloned())
    }

    /// Its shaders, in the order written.
    pub fn shaders(&self) -> &[Shader] {
        &self.shaders
    }

    /// The shader with this name.
    pub fn shader(&self, name: &str) -> Option<&Shader> {
        self.shaders.iter().find(|shader| shader.name == name)
    }
}

/// The JSON Schema of a manifest, for editors.
#[cfg(feature = "cli")]
pub(crate) fn json_schema() -> serde_json::Value {
    // TOML has no null, and its editors know draft 7 best.
    let without_null = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        for (key, null) in
            [("type", serde_json::json!("null")), ("anyOf", serde_json::json!({ "type": "null" }))]
        {
            if let Some(serde_json::Value::Array(forms)) = schema.get_mut(key) {
                forms.retain(|form| *form != null);
            }
        }
    });
    let settings = schemars::generate::SchemaSettings::draft07().with_transform(without_null);
    settings.into_generator().into_root_schema_for::<syntax::Document>().into()
}

/// Rewords serde's messages in TOML's terms, with a suggestion for a misspelt word. The toml crate gives
/// nothing but the message and its place, so this has to read the text.
fn syntax_mistake(error: &toml::de::Error, text: &str) -> Mistake {
    let (span, message) = (error.span().unwrap_or(0..0), error.message());
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = [("unknown field", "key"), ("unknown variant", "word")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    // Text pasted from a page brings spaces and quotes that look like plain ones.
    let is_lookalike = |c: &char| !c.is_ascii() && c.is_whitespace() || "“”‘’".contains(*c);
    if let Some(found) = text.get(span.start..).and_then(|rest| rest.chars().next()).filter(is_lookalike) {
        return Mistake::new(span, format!("this is U+{:04X}, not a plain space or quote", u32::from(found)))
            .help("type it again".to_owned());
    }
    match (unknown, quoted.next()) {
        (Some((_, kind)), Some(wrong)) => {
            Mistake::new(span, format!("unknown {kind} `{wrong}`")).help(suggest(wrong, quoted))
        }
        _ if message.contains("escape") || message.contains("unicode") => {
            Mistake::new(span, message).help("in a path write `/`, or use single quotes".to_owned())
        }
        _ => Mistake::new(
            span,
            message
                .replace("missing field", "missing key")
                .replace("a sequence", "an array")
                .replace("a map", "a table"),
        ),
    }
}

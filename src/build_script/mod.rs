//! Builds shaders from `build.rs`, and generates typed bindings for them.
//!
//! ```no_run
//! hlslkit::build_script::Builder::new("permutations.toml").run();
//! ```
//!
//! The crate then takes them in with `include!(concat!(env!("OUT_DIR"), "/shaders.rs"))`.

mod prebuilt;
mod rerun;

use std::path::{Path, PathBuf};

use crate::bindings::{self, BindingsError};
use crate::build::{self, BuildError, Dependencies, Event, Opt, Output};
use crate::diagnostic::{Diagnostic, Severity};
use crate::files::{self, FileError};
use crate::manifest::{ManifestError, Tuning, TuningError};
use crate::pack::PackError;
use crate::source::Mount;
use crate::{Limits, Manifest, Pack, environment};

/// Why a build script fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("OUT_DIR is not set: this must run in a build script")]
    NotABuildScript,
    #[error(transparent)]
    Build(#[from] BuildError),
    /// Shaders did not compile.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
    Shaders(Vec<Diagnostic>),
    #[error(transparent)]
    Tuning(#[from] TuningError),
    #[error(transparent)]
    Bindings(#[from] BindingsError),
    #[error(transparent)]
    Pack(#[from] PackError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "the prebuilt {} is stale: {reason}; refresh it with HLSLKIT_PREBUILT=update cargo build",
        files::shown(pack)
    )]
    Stale { pack: PathBuf, reason: String },
    #[error("HLSLKIT_PREBUILT is `{0}`; it takes `check` or `update`")]
    PrebuiltMode(String),
}

impl From<ManifestError> for Error {
    fn from(error: ManifestError) -> Self {
        Self::Build(error.into())
    }
}

/// Builds a manifest into `$OUT_DIR/shaders.rs`. Paths are relative to the crate.
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `run`"]
pub struct Builder {
    manifest: PathBuf,
    name: String,
    prebuilt: Option<PathBuf>,
    tuning: Option<PathBuf>,
    options: build::Options,
}

impl Builder {
    /// A builder for the manifest at this path.
    pub fn new(manifest: impl Into<PathBuf>) -> Self {
        Self {
            manifest: manifest.into(),
            name: "shaders".into(),
            prebuilt: None,
            tuning: None,
            options: build::Options::default(),
        }
    }

    /// Writes `$OUT_DIR/NAME.rs` instead, for a crate with several manifests.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Searches a folder for a virtual path, before the manifest's folders.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.options.mounts.push(mount);
        self
    }

    /// Builds with the winners that `hlslkit bench --tune` wrote to this file.
    pub fn tuning(mut self, file: impl Into<PathBuf>) -> Self {
        self.tuning = Some(file.into());
        self
    }

    /// How hard to optimise. The default is [`Opt::Release`] under every Cargo profile.
    pub fn opt(mut self, opt: Opt) -> Self {
        self.options.opt = opt;
        self
    }

    /// The time and memory that one compile may take.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// A cache other than the one that the `hlslkit` command uses.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.cache_dir = Some(folder.into());
        self
    }

    /// A cache that a team shares, in place of `HLSLKIT_SHARED_CACHE`: `s3://BUCKET/PREFIX` or a folder.
    ///
    /// It is only read, unless `HLSLKIT_SHARED_CACHE_WRITE` is 1.
    #[cfg(feature = "shared-cache")]
    pub fn shared_cache(mut self, location: impl Into<String>) -> Self {
        self.options.shared_cache.location = Some(location.into());
        self
    }

    /// Uses the pack at this path, and no DXC, for as long as it matches the sources.
    ///
    /// `HLSLKIT_PREBUILT=update` writes it and `PATH.sources` beside it; ship both.
    /// `HLSLKIT_PREBUILT=check` fails if it is stale, which is otherwise a warning and a compile.
    pub fn prebuilt(mut self, pack: impl Into<PathBuf>) -> Self {
        self.prebuilt = Some(pack.into());
        self
    }

    /// Builds. On failure it prints why, and ends the build script.
    pub fn run(self) {
        match self.try_run() {
            Ok(_) => return,
            // A diagnostic prints its own `error:`.
            Err(
                error @ (Error::Shaders(_)
                | Error::Build(
                    BuildError::Manifest(ManifestError::Invalid(_)) | BuildError::Filter(_),
                )),
            ) => eprintln!("{error}"),
            Err(error) => eprintln!("error: {error}"),
        }
        std::process::exit(1);
    }

    /// Builds, and prints only lines for Cargo.
    pub fn try_run(self) -> Result<Pack, Error> {
        let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or(Error::NotABuildScript)?);
        let (pack, dependencies) = match &self.prebuilt {
            Some(path) => self.use_prebuilt(path, &out)?,
            None => self.compile(&self.load()?, &out)?,
        };
        let data_file = format!("{}.bin", self.name);
        let bindings = bindings::generate(&pack, &data_file)?;
        files::write_if_changed(&out.join(data_file), &bindings.data)?;
        files::write_if_changed(&out.join(format!("{}.rs", self.name)), bindings.rust.as_bytes())?;
        for path in rerun::paths(&dependencies, &out.join(format!("{}.absent", self.name)))? {
            println!("cargo::rerun-if-changed={path}");
        }
        for name in environment::variables_read() {
            println!("cargo::rerun-if-env-changed={name}");
        }
        Ok(pack)
    }

    fn load(&self) -> Result<Manifest, Error> {
        let manifest = Manifest::load(&self.manifest)?;
        Ok(match &self.tuning {
            Some(file) => manifest.tuned(&Tuning::load(file)?)?,
            None => manifest,
        })
    }

    fn compile(&self, manifest: &Manifest, out: &Path) -> Result<(Pack, Dependencies), Error> {
        let jobs = std::env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
        let output = Some(Output::new(out.join(&self.name)));
        let options = build::Options {
            jobs,
            jobserver: crate::dxc::inherited_jobserver(),
            output,
            ..self.options.clone()
        };
        let observer = |event: Event| {
            if let Event::Shared(traffic) = event {
                eprintln!("hlslkit: {traffic}");
            } else if let Some(warning) = event.warning() {
                warn(&warning);
            }
        };
        let build = build::run(manifest, &options, &observer)?;
        let mut errors = Vec::new();
        for diagnostic in build.findings.into_iter().map(|finding| finding.diagnostic) {
            match diagnostic.severity {
                Severity::Error => errors.push(diagnostic),
                // Cargo puts its own `warning:` before each line.
                Severity::Warning => warn(&diagnostic.render_without_severity()),
                Severity::Note => warn(&diagnostic.to_string()),
            }
        }
        if !errors.is_empty() {
            return Err(Error::Shaders(errors));
        }
        // Cargo shows this under -vv.
        eprintln!("hlslkit: {} compiled, {} cached", build.compiled, build.cached);
        Ok((build.pack, build.dependencies))
    }
}

/// Has Cargo show a warning. Every line gets the prefix, so that none can pass for another instruction.
fn warn(text: &str) {
    for line in text.lines() {
        println!("cargo::warning={line}");
    }
}

//! Options that several commands share.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use super::CliError;
use crate::build::{Opt, Options};
use crate::cache::Sharing;
use crate::files::{OutputGuard, command_line};
use crate::harness::DeviceChoice;
use crate::manifest::{FILE_NAME, Filter, Manifest, Shader, Tuning};
use crate::pack::Shard;
use crate::source::Mount;
use crate::{Limits, environment};

#[derive(Clone, clap::Args)]
pub(super) struct Selection {
    /// Only these shaders
    #[arg(value_name = "SHADER")]
    shaders: Vec<String>,
    /// Only permutations that meet a condition, such as 'RANK > 4 && OP == "Abs"'
    #[arg(long = "where", value_name = "EXPR")]
    condition: Option<String>,
    /// The manifest, or its folder
    #[arg(short, long, value_name = "FILE", default_value = FILE_NAME)]
    manifest: PathBuf,
}

impl Selection {
    pub(super) fn manifest_path(&self) -> PathBuf {
        if self.manifest.is_dir() { self.manifest.join(FILE_NAME) } else { self.manifest.clone() }
    }

    pub(super) fn filter(&self) -> Filter {
        Filter { shaders: self.shaders.clone(), condition: self.condition.clone() }
    }
}

#[derive(Clone, clap::Args)]
pub(super) struct Common {
    #[command(flatten)]
    pub(super) selection: Selection,
    /// Where the results go [default: out, beside the manifest]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Search a folder for a virtual path, before the manifest's folders
    #[arg(long, value_name = "/Virtual=DIR", value_parser = mount)]
    mount: Vec<Mount>,
    /// How hard to optimise
    #[arg(long, value_enum, default_value_t)]
    opt: Opt,
    /// Give tuning dimensions the winners in this file from `bench --tune`
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Treat tuning dimensions as ordinary ones
    #[arg(long, conflicts_with = "tuning")]
    pub(super) all_tunings: bool,
    /// How many workers to run [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// The time that one compile or one case may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = Limits::default().time.as_secs_f64())]
    timeout: f64,
    /// The memory that one compile may take
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(1..), default_value_t = Limits::default().memory_mib)]
    memory_limit: u64,
    #[command(flatten)]
    cache: CacheDir,
    /// Evict the least recently used entries when the cache grows past this size [default: $HLSLKIT_CACHE_LIMIT_MIB, or 5120]
    #[arg(long, value_name = "MIB")]
    cache_limit: Option<NonZero<u64>>,
    #[command(flatten)]
    shared_cache: SharedCache,
    #[command(flatten)]
    pub(super) device: DeviceOption,
}

#[derive(Clone, clap::Args)]
pub(super) struct CacheDir {
    /// The cache [default: $HLSLKIT_CACHE_DIR, or hlslkit in the user's cache folder]
    #[arg(long = "cache-dir", value_name = "DIR", global = true)]
    pub(super) folder: Option<PathBuf>,
}

/// The library parses the location, because clap would repeat a bad one with any password in it.
#[derive(Clone, clap::Args)]
pub(super) struct SharedCache {
    /// A cache that a team shares: s3://BUCKET/PREFIX or a folder, or '' for none [default: $HLSLKIT_SHARED_CACHE]
    #[arg(long, value_name = "LOCATION")]
    shared_cache: Option<String>,
    /// Also write to the shared cache [default: $HLSLKIT_SHARED_CACHE_WRITE]
    #[arg(long)]
    shared_cache_write: bool,
    /// How long the shared cache may hold a build up [default: $HLSLKIT_SHARED_CACHE_TIMEOUT, or 5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    shared_cache_timeout: Option<f64>,
}

impl SharedCache {
    pub(super) fn sharing(&self) -> Sharing {
        Sharing {
            location: self.shared_cache.clone(),
            write: self.shared_cache_write.then_some(true),
            timeout: self.shared_cache_timeout.map(Duration::from_secs_f64),
        }
    }
}

#[derive(Clone, clap::Args)]
pub(super) struct Share {
    /// Do only part K of N, for `hlslkit merge` to join
    #[arg(long, value_name = "K/N")]
    pub(super) shard: Option<Shard>,
}

#[derive(Clone, clap::Args)]
pub(super) struct DeviceOption {
    /// Where to validate: a number from `hlslkit doctor`, a part of a name, or `simulator` for the simulator alone [default: the first discrete GPU, else the best there is]
    #[arg(long, env = "HLSLKIT_DEVICE")]
    device: Option<String>,
}

impl DeviceOption {
    pub(super) fn choice(&self) -> DeviceChoice {
        DeviceChoice { name: self.device.clone().filter(|name| !name.is_empty()), without_layer: false }
    }
}

/// Refuses a folder that does not exist, because the search would silently go on to the manifest's folders.
pub(super) fn mount(text: &str) -> Result<Mount, String> {
    let mount = text.parse::<Mount>().map_err(|error| error.to_string())?;
    if mount.folder().is_dir() {
        Ok(mount)
    } else {
        Err(format!("there is no folder `{}`", mount.folder().display()))
    }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    environment::seconds(text).map(|time| time.as_secs_f64()).ok_or("expected a number of seconds above 0")
}

impl Common {
    pub(super) fn load(&self) -> Result<Manifest, CliError> {
        let manifest = Manifest::load(self.selection.manifest_path())?;
        let tuned = match &self.tuning {
            Some(file) => Tuning::load(file).and_then(|tuning| manifest.tuned(&tuning)),
            None if self.all_tunings => manifest.with_tuning_searched(),
            None => Ok(manifest),
        };
        tuned.map_err(CliError::usage)
    }

    pub(super) fn options(&self) -> Options {
        Options {
            filter: self.selection.filter(),
            mounts: self.mount.clone(),
            opt: self.opt,
            limits: Limits { time: Duration::from_secs_f64(self.timeout), memory_mib: self.memory_limit },
            jobs: self.jobs,
            cache_dir: self.cache.folder.clone(),
            cache_limit_mib: self.cache_limit,
            shared_cache: self.shared_cache.sharing(),
            ..Options::default()
        }
    }

    /// A guard that knows the inputs which the manifest and these options name. The includes are known only
    /// after the build, from its dependencies.
    pub(super) fn guard(&self, manifest: &Manifest) -> Result<OutputGuard, CliError> {
        let mut guard = OutputGuard::default();
        guard.add_inputs("the manifest", [manifest.path()])?;
        guard.add_inputs("the tuning file", &self.tuning)?;
        let sources = manifest.shaders().iter().map(|shader| manifest.root().join(shader.source()));
        guard.add_inputs("a shader's source", sources)?;
        guard.add_inputs("a case's data or reference program", manifest.case_files())?;
        Ok(guard)
    }

    pub(super) fn out(&self, manifest: &Manifest) -> PathBuf {
        self.out.clone().unwrap_or_else(|| manifest.root().join("out"))
    }

    /// The command line that runs one permutation again, under the options that bear on its result.
    pub(super) fn replay(&self, command: &str, shader: &Shader, id: u32, more: &[String]) -> String {
        let mut words = vec!["hlslkit".to_owned(), command.into()];
        let mut option = |name: &str, value: String, default: &str| {
            if value != default {
                words.extend([name.into(), value]);
            }
        };
        let limits = Limits::default();
        option("--where", shader.values(id).condition(), "");
        option("-m", self.selection.manifest.display().to_string(), FILE_NAME);
        for mount in &self.mount {
            option("--mount", format!("{}={}", mount.prefix(), mount.folder().display()), "");
        }
        option(
            "--opt",
            self.opt.to_possible_value().map_or_else(String::new, |value| value.get_name().into()),
            "release",
        );
        option("--timeout", self.timeout.to_string(), &limits.time.as_secs_f64().to_string());
        option("--memory-limit", self.memory_limit.to_string(), &limits.memory_mib.to_string());
        if let Some(file) = &self.tuning {
            option("--tuning", file.display().to_string(), "");
        }
        words.extend(self.all_tunings.then(|| "--all-tunings".into()));
        words.extend_from_slice(more);
        match shader.name().starts_with('-') {
            true => words.extend(["--".into(), shader.name().into()]),
            false => words.insert(2, shader.name().into()),
        }
        command_line(words)
    }
}

//! `hlslkit import`

use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CliError, ExitStatus, console, init};
use crate::diagnostic::{Severity, counted};
use crate::files::{self, OutputGuard, folder_of, shown};
use crate::import::draft::Imported;
use crate::import::{ImportError, shadermake, unreal};
use crate::manifest::FILE_NAME;
use crate::source::Mount;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Read the global shaders of an Unreal plugin or project from its C++
    Unreal(Unreal),
    /// Read a ShaderMake config. The options and their defaults are ShaderMake's
    Shadermake(ShaderMake),
}

#[derive(clap::Args)]
struct ManifestArgs {
    /// The manifest to write
    #[arg(short, long, value_name = "FILE", default_value = FILE_NAME)]
    output: PathBuf,
    /// Replace the manifest if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(super) struct Unreal {
    /// The plugin's or project's folder
    #[arg(value_name = "DIR", value_parser = folder)]
    folder: PathBuf,
    #[command(flatten)]
    destination: ManifestArgs,
    /// A C++ macro that Unreal's build would define
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// The version of Unreal, for the C++ that tests it
    #[arg(long, value_name = "VERSION", default_value = "5.6", value_parser = engine_version)]
    engine: [u32; 3],
    /// A mount to add to those that the C++ maps
    #[arg(long, value_name = "/Virtual=DIR", value_parser = super::options::mount)]
    mount: Vec<Mount>,
}

#[derive(clap::Args)]
pub(super) struct ShaderMake {
    /// The config
    file: PathBuf,
    #[command(flatten)]
    destination: ManifestArgs,
    /// An include folder
    #[arg(short = 'I', long, value_name = "DIR", value_parser = folder)]
    include: Vec<PathBuf>,
    /// A macro for every shader, and for the config's #ifdef
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// The shader model of lines without -m
    #[arg(short = 'm', long, alias = "shaderModel", value_name = "MODEL", default_value = "6_5")]
    shader_model: shadermake::ShaderModel,
    /// The Vulkan version to target
    #[arg(long, alias = "vulkanVersion", value_name = "VERSION", default_value = "1.3", value_parser = ["1.0", "1.1", "1.1spirv1.4", "1.2", "1.3", "1.4"])]
    vulkan: String,
    /// Added to sampler registers
    #[arg(long, visible_alias = "sRegShift", value_name = "N", default_value_t = 100)]
    s_shift: u32,
    /// Added to texture registers
    #[arg(long, visible_alias = "tRegShift", value_name = "N", default_value_t = 200)]
    t_shift: u32,
    /// Added to constant buffer registers
    #[arg(long, visible_alias = "bRegShift", value_name = "N", default_value_t = 300)]
    b_shift: u32,
    /// Added to writable registers
    #[arg(long, visible_alias = "uRegShift", value_name = "N", default_value_t = 400)]
    u_shift: u32,
    /// Shift no registers
    #[arg(long, visible_alias = "noRegShifts", conflicts_with_all = ["s_shift", "t_shift", "b_shift", "u_shift"])]
    no_shifts: bool,
    /// The optimisation level of lines without -O
    #[arg(short = 'O', long, value_name = "LEVEL", default_value_t = 3, value_parser = clap::value_parser!(u8).range(..=3))]
    optimization: u8,
    /// More arguments for DXC, separated by spaces and quoted as in a shell
    #[arg(short = 'X', long, alias = "compilerOptions", value_name = "ARGS", allow_hyphen_values = true)]
    compiler_options: Vec<String>,
    /// Where the sources are, relative to the config
    #[arg(long, alias = "sourceDir", value_name = "DIR")]
    source_dir: Option<PathBuf>,
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

fn engine_version(text: &str) -> Result<[u32; 3], &'static str> {
    match text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().as_deref() {
        Ok(&[major, minor]) => Ok([major, minor, 0]),
        Ok(&[major, minor, patch]) => Ok([major, minor, patch]),
        _ => Err("expected a version such as 5.4"),
    }
}

impl ShaderMake {
    fn options(&self) -> Result<shadermake::Options, CliError> {
        let mut args = Vec::new();
        for text in &self.compiler_options {
            let unclosed =
                || CliError::usage(format!("`-X {text}` ends inside a quote, or after a backslash"));
            args.extend(shlex::split(text).ok_or_else(unclosed)?);
        }
        let shifts = [("s", self.s_shift), ("t", self.t_shift), ("b", self.b_shift), ("u", self.u_shift)];
        Ok(shadermake::Options {
            source_folder: self.source_dir.as_ref().map(|folder| folder_of(&self.file).join(folder)),
            include: self.include.clone(),
            defines: self.defines.clone(),
            model: self.shader_model,
            vulkan: self.vulkan.clone(),
            shifts: (!self.no_shifts).then_some(shifts),
            optimization: self.optimization,
            args,
        })
    }
}

pub(super) fn run(command: &Command) -> Result<ExitStatus, CliError> {
    match command {
        Command::Unreal(Unreal { folder, destination, defines, engine, mount }) => {
            let options = unreal::Options { defines, engine: *engine, mounts: mount };
            destination.write(None, |output| unreal::import(folder, &options, output))
        }
        Command::Shadermake(args) => {
            let options = args.options()?;
            args.destination
                .write(Some(&args.file), |output| shadermake::import(&args.file, &options, output))
        }
    }
}

impl ManifestArgs {
    fn write(
        &self,
        config: Option<&Path>,
        import: impl FnOnce(&Path) -> Result<Imported, ImportError>,
    ) -> Result<ExitStatus, CliError> {
        let mut guard = OutputGuard::default();
        guard.add_inputs("the config that is being imported", config)?;
        let path = init::destination(&self.output, self.force, &mut guard)?;
        let Imported { text, manifest, gaps } = match import(&path) {
            Ok(imported) => imported,
            Err(ImportError::Read(error)) => return Err(CliError::usage(error)),
            Err(ImportError::Invalid(diagnostic)) => {
                console::diagnose(&diagnostic);
                return Ok(ExitStatus::BadUsage);
            }
        };
        let shaders = manifest.shaders();
        guard.add_inputs(
            "a shader's source",
            shaders.iter().map(|shader| manifest.root().join(shader.source())),
        )?;
        files::write_if_changed(&path, text.as_bytes())?;
        for gap in &gaps {
            console::diagnose(&gap.diagnostic(Severity::Warning));
        }
        let width = shaders.iter().map(|shader| shader.name().len()).max().unwrap_or(0);
        console::print(|out| {
            for shader in shaders {
                writeln!(out, "{:width$}  {}", shader.name(), counted(shader.ids().len(), "permutation"))?;
            }
            let total = counted(shaders.iter().map(|shader| shader.ids().len()).sum(), "permutation");
            writeln!(out, "Wrote {} with {} and {total}.", shown(&path), counted(shaders.len(), "shader"))?;
            if !gaps.is_empty() {
                writeln!(out, "Left open, and marked TODO there: {}.", counted(gaps.len(), "point"))?;
            }
            writeln!(out, "Next: {}", init::build_command(&path))
        })
        .map(|()| ExitStatus::Good)
    }
}

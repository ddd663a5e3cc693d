//! `hlslkit init`

use std::fmt::Write as _;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CliError, ExitStatus, console};
use crate::diagnostic::counted;
use crate::files::{self, OutputGuard, folder_of, shown};
use crate::import::draft::ShaderNames;
use crate::import::entry_points::{self, FoundEntryPoint};
use crate::import::toml::TomlValue;
use crate::manifest::FILE_NAME;

pub(super) const EXAMPLE_NAME: &str = "scale.hlsl";
pub(super) const EXAMPLE_SHADER: &str = include_str!("../../hlsl/starter/scale.hlsl");
pub(super) const EXAMPLE_MANIFEST: &str = include_str!("../../hlsl/starter/permutations.toml");
const SCHEMA_NAME: &str = "permutations.schema.json";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The manifest to write. Its folder is searched for shaders
    #[arg(short, long, value_name = "FILE", default_value = FILE_NAME)]
    output: PathBuf,
    /// Replace the manifest if it exists
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let mut guard = OutputGuard::default();
    let path = destination(&args.output, args.force, &mut guard)?;
    let folder = folder_of(&path);
    let schema = folder.join(SCHEMA_NAME);
    guard.add_output("init", Some(&schema))?;
    let found = entry_points::find(folder);
    let example = folder.join(EXAMPLE_NAME);
    if found.is_empty() && example.exists() {
        return Err(CliError::usage(format!(
            "found no entry point, and the example would replace {}",
            shown(&example)
        )));
    }
    let (body, what) = if found.is_empty() {
        guard.check("init", &example)?;
        files::write_if_changed(&example, EXAMPLE_SHADER.as_bytes())?;
        (EXAMPLE_MANIFEST.into(), format!("the example {}", shown(&example)))
    } else {
        (manifest_for(&found), counted(found.len(), "shader"))
    };
    files::write_if_changed(&schema, format!("{:#}\n", crate::manifest::json_schema()).as_bytes())?;
    files::write_if_changed(&path, format!("#:schema ./{SCHEMA_NAME}\n\n{body}").as_bytes())?;
    let next = build_command(&path);
    console::print(|out| {
        writeln!(out, "Wrote {} with {what}, and {SCHEMA_NAME} for editors.\nNext: {next}", shown(&path))
    })
    .map(|()| ExitStatus::Good)
}

/// The file that `-o` names, unless writing it would lose a manifest or a source.
pub(super) fn destination(output: &Path, force: bool, guard: &mut OutputGuard) -> Result<PathBuf, CliError> {
    let path = if output.is_dir() { output.join(FILE_NAME) } else { output.into() };
    guard.add_output("--output", Some(&path))?;
    if files::real_path(&path).exists() && !force {
        return Err(CliError::usage(format!("{} exists", shown(&path)))
            .help("replace it with `--force`, or write elsewhere with `-o`"));
    }
    Ok(path)
}

pub(super) fn build_command(manifest: &Path) -> String {
    match manifest == Path::new(FILE_NAME) {
        true => "hlslkit build".into(),
        false => files::command_line(["hlslkit", "build", "-m", &shown(manifest)]),
    }
}

fn manifest_for(entry_points: &[FoundEntryPoint]) -> String {
    let mut text = String::from("[compile]\nvulkan = \"1.1\"\ninclude = []\n");
    let mut names = ShaderNames::default();
    for FoundEntryPoint { file, name: entry, stage, open_macros } in entry_points {
        let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
        let is_alone = entry_points.iter().filter(|other| other.file == *file).count() == 1;
        let name = names.take(&[if is_alone { stem.into() } else { format!("{stem}_{entry}") }]);
        let (file, entry) = (TomlValue::from(file.as_str()), TomlValue::from(entry.as_str()));
        let _ =
            write!(text, "\n[shader.{name}]\nsource = {file}\nentry = {entry}\nprofile = \"{stage}_6_0\"\n");
        if !open_macros.is_empty() {
            text +=
                "\n# The source tests these macros and does not define them. Uncomment those that vary.\n";
            let _ = writeln!(text, "[shader.{name}.dimensions]");
        }
        for (name, is_flag) in open_macros {
            let _ = writeln!(text, "# {name} = \"{}\"", if *is_flag { "flag" } else { "bool" });
        }
    }
    text
}

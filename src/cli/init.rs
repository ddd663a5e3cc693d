//! `hlslkit init`

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{CliError, Verdict, console};
use crate::diagnostic::counted;
use crate::files::{self, folder_of, shown};
use crate::import::scan::{self, Found};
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

pub(super) fn run(args: &Args) -> Result<Verdict, CliError> {
    let path = if args.output.is_dir() { args.output.join(FILE_NAME) } else { args.output.clone() };
    let folder = folder_of(&path);
    let found = scan::entry_points(folder);
    let example = folder.join(EXAMPLE_NAME);
    if path.exists() && !args.force {
        return Err(CliError::usage(format!("{} exists", shown(&path)))
            .help("replace it with `--force`, or write elsewhere with `-o`"));
    }
    if found.is_empty() && example.exists() {
        return Err(CliError::usage(format!(
            "found no entry point, and the example would replace {}",
            shown(&example)
        )));
    }
    let (body, what) = if found.is_empty() {
        files::write_if_changed(&example, EXAMPLE_SHADER.as_bytes())?;
        (EXAMPLE_MANIFEST.into(), format!("the example {}", shown(&example)))
    } else {
        (manifest_for(&found), counted(found.len(), "shader"))
    };
    files::write_if_changed(
        &folder.join(SCHEMA_NAME),
        format!("{:#}\n", crate::manifest::json_schema()).as_bytes(),
    )?;
    files::write_if_changed(&path, format!("#:schema ./{SCHEMA_NAME}\n\n{body}").as_bytes())?;
    let next = if path == Path::new(FILE_NAME) {
        "hlslkit build".into()
    } else {
        files::command_line(["hlslkit", "build", "-m", &shown(&path)])
    };
    console::print(|out| {
        writeln!(out, "Wrote {} with {what}, and {SCHEMA_NAME} for editors.\nNext: {next}", shown(&path))
    })
    .map(|()| Verdict::Good)
}

fn manifest_for(found: &[Found]) -> String {
    // JSON's strings are also TOML's.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut text = String::from("[compile]\nvulkan = \"1.1\"\ninclude = []\n");
    let mut taken = HashSet::new();
    for one in found {
        let stem = Path::new(&one.file)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_alone = found.iter().filter(|other| other.file == one.file).count() == 1;
        let wanted = if is_alone { stem } else { format!("{stem}_{}", one.entry) };
        let numbered =
            (1..).map(|number| if number == 1 { wanted.clone() } else { format!("{wanted}_{number}") });
        let name = numbered.into_iter().find(|name| taken.insert(name.to_lowercase())).unwrap_or_default();
        let _ = write!(
            text,
            "\n[shader.{name}]\nsource = {}\nentry = {}\nprofile = \"{}_6_0\"\n",
            quoted(&one.file),
            quoted(&one.entry),
            one.stage
        );
        if !one.open_macros.is_empty() {
            let _ = writeln!(
                text,
                "\n# The source tests these macros and does not define them. Uncomment those that vary.\n[shader.{name}.dimensions]"
            );
            one.open_macros.iter().for_each(|(name, is_flag)| {
                _ = writeln!(text, "# {name} = \"{}\"", if *is_flag { "flag" } else { "bool" })
            });
        }
    }
    text
}

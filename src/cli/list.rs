//! `hlslkit list`

use std::io::Write;

use super::options::Common;
use super::{CliError, ExitStatus, console};
use crate::diagnostic::counted;
use crate::dxc::Invocation;
use crate::files::command_line;
use crate::manifest::Shader;
use crate::report::json::Permutation;

#[derive(clap::Args)]
// A script may pass the same options to every command, so those about compiling are accepted, but hidden.
#[command(mut_args = |arg| { let unused = !["shaders", "condition", "manifest", "json", "commands", "opt", "tuning", "all_tunings"].contains(&arg.get_id().as_str()); arg.hide(unused) })]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    /// Print an array of {shader, id, values}
    #[arg(long)]
    json: bool,
    /// Give each permutation's dxc command line, or its `arguments` in JSON
    #[arg(long)]
    commands: bool,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let manifest = args.common.load()?;
    let selection = manifest.select(&args.common.selection.filter())?;
    let permutations = selection.iter().flat_map(|part| part.ids.iter().map(|&id| (part.shader, id)));
    let opt = args.common.options().opt;
    let arguments =
        |shader: &Shader, id| args.commands.then(|| Invocation::new(&shader.settings(id), opt).arguments());
    if args.json {
        console::print_json(
            &permutations
                .map(|(shader, id)| Permutation {
                    arguments: arguments(shader, id),
                    ..Permutation::new(shader, id)
                })
                .collect::<Vec<_>>(),
        )?;
    } else if args.commands {
        console::print(|out| {
            for (shader, id) in permutations {
                writeln!(out, "dxc {}", command_line(arguments(shader, id).unwrap_or_default()))?;
            }
            Ok(())
        })?;
    } else {
        let name_width = selection.iter().map(|part| part.shader.name().chars().count()).max().unwrap_or(0);
        let id_width =
            selection.iter().filter_map(|part| part.ids.last()).max().map_or(0, |id| id.to_string().len());
        console::print(|out| {
            for (shader, id) in permutations {
                let gap = if shader.space().dimensions().is_empty() { "" } else { "  " };
                writeln!(out, "{:name_width$}  {id:>id_width$}{gap}{}", shader.name(), shader.values(id))?;
            }
            Ok(())
        })?;
        console::say(format_args!(
            "{} in {}",
            counted(selection.iter().map(|part| part.ids.len()).sum(), "permutation"),
            counted(selection.len(), "shader")
        ));
    }
    Ok(ExitStatus::Good)
}

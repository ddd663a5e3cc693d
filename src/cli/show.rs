//! `hlslkit show`

use std::io::{self, Write};

use serde_json::json;

use super::options::Common;
use super::{CliError, ExitStatus, console};
use crate::build::{self, Inspection};
use crate::files::{command_line, shown};
use crate::manifest::{Manifest, Shader};
use crate::reflection::{Reflection, Struct};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    common: Common,
    /// The permutation's id, as `list` prints it
    #[arg(long)]
    id: Option<u32>,
    /// Print one part alone, bare
    #[arg(long, value_enum, value_name = "PART")]
    only: Option<Part>,
    /// Print every part as JSON
    #[arg(long, conflicts_with = "only")]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Defines,
    Command,
    Files,
    Reason,
    Reflection,
    Preprocessed,
    Disassembly,
}

pub(super) fn run(args: &Args) -> Result<ExitStatus, CliError> {
    let manifest = args.common.load()?;
    let (shader, id) = choose(args, &manifest)?;
    let inspection = build::inspect(&manifest, &args.common.options(), shader, id)?;
    let Inspection { build, invocation, preprocessed, files, reason, .. } = &inspection;
    let module = build.pack.modules().first();
    let reflection = module.and_then(|module| module.reflection().ok());
    let disassembly = module.map(|module| {
        crate::khronos::disassemble(module.spirv())
            .unwrap_or_else(|error| format!("; cannot disassemble: {error}\n"))
    });
    let command = command_line(["dxc".into()].into_iter().chain(invocation.arguments()));

    if args.json {
        let defines: serde_json::Map<_, _> =
            invocation.defines.iter().map(|(name, text)| (name.clone(), json!(text))).collect();
        let files: Vec<_> = files.iter().map(|(name, path)| json!({ "name": name, "path": path })).collect();
        console::print_json(&json!({
            "shader": shader.name(), "id": id, "values": shader.values(id), "defines": defines,
            "command": command, "arguments": invocation.arguments(), "files": files, "reason": reason,
            "cacheable": inspection.is_cacheable,
            "reflection": reflection, "preprocessed": preprocessed, "disassembly": disassembly,
        }))?;
    } else {
        let lines =
            |lines: Vec<String>| Some(lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        let file = |(name, path): &(String, String)| {
            if path.ends_with(name.trim_start_matches("./")) {
                path.clone()
            } else {
                format!("{name} = {path}")
            }
        };
        let hint = "; dxc cannot follow virtual paths, so give it the preprocessed text as its source";
        let place = format!(
            "Command, in the folder {}{}",
            shown(manifest.root()),
            if inspection.reads_virtual_paths { hint } else { "" }
        );
        let parts = [
            (
                Part::Defines,
                "Defines",
                lines(
                    invocation.defines.iter().map(|(name, text)| format!("#define {name} {text}")).collect(),
                ),
            ),
            (Part::Command, &place, lines(vec![command])),
            (Part::Files, "Files", lines(files.iter().map(file).collect())),
            (Part::Reason, "Last rebuilt because", lines(vec![reason.clone()])),
            (Part::Reflection, "Reflection", reflection.and_then(|reflection| lines(describe(reflection)))),
            (Part::Preprocessed, "Preprocessed", preprocessed.clone()),
            (Part::Disassembly, "Disassembly", disassembly),
        ];
        console::print(|out| {
            write_parts(out, &format!("{} #{id} {}", shader.name(), shader.values(id)), &parts, args.only)
        })?;
    }
    super::build::diagnose(&args.common, &manifest, build, &[]);
    Ok(ExitStatus::failed_if(module.is_none()))
}

fn write_parts(
    out: &mut impl Write,
    title: &str,
    parts: &[(Part, &str, Option<String>)],
    only: Option<Part>,
) -> io::Result<()> {
    if only.is_none() {
        writeln!(out, "{}", title.trim_end())?;
    }
    for (part, heading, text) in parts {
        match (text, only) {
            (Some(text), None) if !text.is_empty() => write!(out, "\n== {heading}\n{text}")?,
            (Some(text), Some(only)) if only == *part => write!(out, "{text}")?,
            _ => {}
        }
    }
    Ok(())
}

fn choose<'a>(args: &Args, manifest: &'a Manifest) -> Result<(&'a Shader, u32), CliError> {
    let selection = manifest.select(&args.common.selection.filter())?;
    let all = selection.iter().flat_map(|part| part.ids.iter().map(|&id| (part.shader, id)));
    let matching: Vec<(&Shader, u32)> =
        all.filter(|(_, id)| args.id.is_none_or(|wanted| wanted == *id)).collect();
    match matching[..] {
        [permutation] => Ok(permutation),
        [] => {
            Err(CliError::usage("no selected permutation has this id").help("`hlslkit list` prints the ids"))
        }
        [(shader, id), ..] => {
            Err(CliError::usage(format!("{} permutations match, and `show` takes one", matching.len())).help(
                format!(
                    "pick one with `--id` or `--where`, as in: {}",
                    args.common.replay("show", shader, id, &[])
                ),
            ))
        }
    }
}

fn describe(reflection: &Reflection) -> Vec<String> {
    fn word(value: impl serde::Serialize) -> String {
        json!(value).as_str().unwrap_or_default().replace('_', " ")
    }
    fn members(layout: &Struct) -> impl Iterator<Item = String> {
        layout.members.iter().map(|member| {
            format!(
                "  {:>6}  {}: {}{}",
                member.offset,
                if member.name.is_empty() { "elements" } else { &member.name },
                member.ty,
                if member.used { "" } else { " (unused)" }
            )
        })
    }
    let mut lines = Vec::new();
    for entry in &reflection.entry_points {
        let group =
            entry.group_size.map_or_else(String::new, |[x, y, z]| format!(", groups of {x} x {y} x {z}"));
        lines.push(format!("{}: {} stage{group}", entry.name, word(entry.stage)));
        for (direction, variables) in [("in", &entry.inputs), ("out", &entry.outputs)] {
            lines.extend(variables.iter().map(|variable| {
                format!("  {direction} at {}  {}: {}", variable.location, variable.name, variable.ty)
            }));
        }
    }
    for binding in &reflection.bindings {
        let count = binding
            .count
            .map_or("[]".into(), |count| if count == 1 { String::new() } else { format!("[{count}]") });
        let image = binding.image.as_ref().map_or_else(String::new, |image| {
            format!(" of {}, format {}", image.scalar, image.format.as_deref().unwrap_or("any"))
        });
        lines.push(format!(
            "set {} binding {}  {}{count}: {}{image}",
            binding.set,
            binding.binding,
            binding.name,
            word(binding.kind)
        ));
        lines.extend(binding.layout.iter().flat_map(members));
    }
    lines.extend(
        reflection
            .push_constants
            .iter()
            .flat_map(|layout| ["push constants".into()].into_iter().chain(members(layout))),
    );
    lines.extend(reflection.specialization_constants.iter().map(|constant| {
        format!("specialisation constant {}  {}: {}", constant.id, constant.name, constant.scalar)
    }));
    let [major, minor] = reflection.spirv_version;
    lines.push(format!(
        "SPIR-V {major}.{minor}, needs {}",
        [&reflection.capabilities[..], &reflection.extensions].concat().join(", ")
    ));
    lines
}

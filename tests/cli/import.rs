//! `hlslkit import`, the check of parameters, and the engine's stand-ins.

mod parameters;
mod shadermake;
mod stand_ins;
mod unreal;

use hlslkit::Manifest;

use crate::project::Project;

fn manifest_text(project: &Project) -> String {
    String::from_utf8(project.read("permutations.toml")).unwrap()
}

fn manifest(project: &Project) -> Manifest {
    Manifest::load(project.path("permutations.toml")).unwrap()
}

/// Each permutation's defines, sorted, as `A=1 B=2`.
#[track_caller]
fn defines(project: &Project, shader: &str) -> Vec<String> {
    let manifest = manifest(project);
    let shader = manifest.shader(shader).unwrap_or_else(|| panic!("{}", manifest_text(project)));
    let of_permutation = |id: &u32| {
        let mut defines = shader.settings(*id).defines;
        defines.sort();
        defines.iter().map(|(name, text)| format!("{name}={text}")).collect::<Vec<_>>().join(" ")
    };
    shader.ids().iter().map(of_permutation).collect()
}

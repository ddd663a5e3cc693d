//! Rejects what a case gives and its module lacks.
//!
//! DXC drops what a shader never uses, so such a name is a typo, or a sign that code has vanished.

use super::constants::BlockWriter;
use super::{CaseBindings, PreparedModule, array_name};
use crate::diagnostic::likely_meant;
use crate::harness::{Case, FailureKind, Problem};

/// `writers` has an entry for each pass.
pub(super) fn reject(
    module: &PreparedModule,
    case: &Case,
    bindings: &CaseBindings,
    bound_samplers: &[String],
    writers: &[BlockWriter],
) -> Result<(), Problem> {
    let mut allowed: Vec<&str> = module.unused_bindings.iter().map(|binding| binding.name.as_str()).collect();
    let unused_blocks = module.unused_bindings.iter().filter_map(|binding| binding.layout.as_ref());
    for block in unused_blocks.chain(&module.unused_push_constants) {
        allowed.push(&block.name);
        allowed.extend(block.members.iter().map(|member| member.name.as_str()));
    }
    let may_be_missing = |name: &String| case.optional.contains(name) || allowed.contains(&array_name(name));

    for name in case.buffers.keys().chain(case.expect.keys()) {
        if !bindings.buffers.contains_key(name) && !may_be_missing(name) {
            let known = bindings.case.resources.iter().map(|resource| resource.name.as_str());
            return Err(unknown("buffer", name, known));
        }
    }
    for name in case.samplers.keys() {
        if !bound_samplers.contains(name) && !may_be_missing(name) {
            return Err(unknown("sampler", name, bound_samplers.iter().map(String::as_str)));
        }
    }
    for writer in writers {
        if let Some(name) = writer.unused_params().find(|name| !may_be_missing(name)) {
            let constants = module.reflection.specialization_constants.iter();
            let known = writer.member_names().chain(constants.map(|constant| constant.name.as_str()));
            return Err(unknown("parameter", name, known));
        }
    }
    Ok(())
}

fn unknown<'a>(role: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Problem {
    let advice = match likely_meant(name, known.filter(|known| *known != name)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => {
            "DXC drops what a shader never uses; if that is meant, list it in the case's `optional`".into()
        }
    };
    Problem::new(
        FailureKind::UnknownParameter,
        format!("the case gives the {role} `{name}`, which the module lacks; {advice}"),
    )
}

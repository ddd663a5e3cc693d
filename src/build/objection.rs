//! Makes a validator's objection to a module useful: it finds the source line, and says what helps.

use super::check::{self, Concern};
use super::context::Context;
use super::inputs::Inputs;
use super::line_markers::position_of;
use super::{Stop, invoke, preprocess};
use crate::diagnostic::Severity;
use crate::dxc::{Invocation, Step};
use crate::hlsl::{self, Declaration};
use crate::manifest::arguments::Effect;
use crate::pack::Blob;
use crate::process::contain;
use crate::source::{Message, Position};
use crate::spirv::binary;
use crate::spirv::ir::Module;
use crate::spirv::lines::{self, SourceLine};

/// Compiles again with line information, and has a validator object again.
pub(super) fn locate(
    context: &Context,
    invocation: &Invocation,
    inputs: &Inputs,
) -> Result<Option<Position>, Stop> {
    let with_lines = invocation.clone().with_lines();
    let spirv = invoke::dxc(context, Step::CompileUnvalidated, &with_lines, inputs)?.code;
    let Some((objection, instruction)) = object_again(context, &with_lines, inputs, &spirv)? else {
        return Ok(None);
    };
    let module = binary::read(spirv.words()).map_err(check::unreadable)?;
    // A struct has no line in a module, so its member is looked for in the text.
    if let Some((owner, member)) = misplaced_member(&objection, &module) {
        let text = preprocess::plain_text(context, invocation)?.unwrap_or_default();
        if let Some(position) = member_position(&text, &owner, &member) {
            return Ok(Some(position));
        }
    }
    let line = match instruction {
        Some(index) => lines::of_index(spirv.words(), index).map_err(check::unreadable)?,
        None => line_of_quoted_instruction(&objection, &module),
    };
    Ok(line.map(Position::from))
}

/// The objection to a module, with the index of the instruction if our own validator is the one that objects.
#[cfg_attr(not(feature = "spirv-tools"), allow(unused_variables))]
fn object_again(
    context: &Context,
    invocation: &Invocation,
    inputs: &Inputs,
    spirv: &Blob,
) -> Result<Option<(String, Option<usize>)>, Stop> {
    #[cfg(feature = "spirv-tools")]
    {
        let action =
            super::executor::Validate { spirv: spirv.clone(), environment: check::environment(invocation) };
        if let Ok(Err(objection)) = contain(context.executor.run(action)).map_err(Stop::Run)?
            && objection.is_sound
        {
            return Ok(Some((objection.text, objection.instruction)));
        }
    }
    let Err(fault) = contain(invoke::dxc(context, Step::Compile, invocation, inputs)).map_err(Stop::Run)?
    else {
        return Ok(None);
    };
    match fault.concerns.first() {
        Some(Concern::InvalidSpirv { objection, .. }) => Ok(Some((objection.clone(), None))),
        _ => Err(fault.into()),
    }
}

/// The names of the struct and of the member that an objection to a layout is about.
fn misplaced_member(objection: &str, module: &Module) -> Option<(String, String)> {
    let number_after = |label: &str| objection.split_once(label)?.1.split(' ').next()?.parse().ok();
    let (id, member) = (number_after("Structure id ")?, number_after("rules: member ")?);
    // DXC names a buffer's type like `type.ConstantBuffer.Light`.
    let owner = module.name(id).rsplit(['.', ':']).next()?.to_owned();
    Some((owner, module.member_name(id, member).into()))
}

fn member_position(preprocessed: &str, owner: &str, member: &str) -> Option<Position> {
    let all = hlsl::declarations(preprocessed);
    let owner_of =
        |declaration: &Declaration| declaration.parent.map_or("$Globals", |parent| all[parent].name.text);
    let found =
        all.iter().find(|declaration| declaration.name.text == member && owner_of(declaration) == owner)?;
    position_of(preprocessed, found.name.start)
}

/// An objection ends with an instruction, whose ids are numbers, or names with `_` for each mark.
fn line_of_quoted_instruction(objection: &str, module: &Module) -> Option<SourceLine> {
    let is_spelled =
        |name: &str, quoted: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_") == quoted;
    for quoted in objection.lines().last()?.split_whitespace().filter_map(|word| word.strip_prefix('%')) {
        let mut results = module.all_instructions().map(|instruction| instruction.result);
        let named = || results.find(|id| is_spelled(&module.name(*id), quoted));
        if let Some(line) = quoted.parse().ok().or_else(named).and_then(|id| lines::of_id(module, id)) {
            return Some(line);
        }
    }
    None
}

/// `is_fatal` says whether DXC's own validator objects too.
pub(super) fn to_message(objection: &str, is_fatal: bool, invocation: &Invocation) -> Message {
    let mut lines = objection.lines().map(str::trim).filter(|line| !line.is_empty());
    let rule = without_ids(lines.next().unwrap_or_default());
    let mut message = match is_fatal {
        true => Message::error(format!("DXC's SPIR-V is invalid: {rule}")),
        false => Message::new(
            Severity::Warning,
            format!("DXC's SPIR-V breaks a rule that DXC does not check: {rule}"),
        ),
    };
    message.notes.extend(lines.map(String::from));
    message.help.extend(cure(objection, invocation).map(String::from));
    message.with_help(match is_fatal {
        true => {
            "to take the module as it is, add \"-Vd\" to `args`; a driver may then refuse it or misread it"
        }
        false => "a driver may refuse the module or misread it; if yours do not, add \"-Vd\" to `args`",
    })
}

/// Ids mean nothing to the user, and would keep apart permutations that break a rule alike.
fn without_ids(rule: &str) -> String {
    let is_number = |word: &str| word.trim_matches(['<', '>', '\'', '%', '.', ',']).parse::<u32>().is_ok();
    let mut words = Vec::new();
    let mut follows_id = false;
    for word in rule.split_whitespace() {
        // The validator quotes an id as '12[%name]', with the number again where it has no name.
        match word.split_once("[%").and_then(|(_, rest)| rest.split_once(']')) {
            Some((name, _)) if !is_number(name) => words.push(format!("`{name}`")),
            Some(_) => {}
            None if follows_id && is_number(word) || ["id", "ID", "<id>"].contains(&word) => {}
            None => words.push(word.into()),
        }
        follows_id = ["id", "ID", "<id>"].contains(&word);
    }
    words.join(" ")
}

fn cure(objection: &str, invocation: &Invocation) -> Option<&'static str> {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| objection.contains(phrase));
    if mentions(&["layout rules"]) && invocation.options.has(Effect::ScalarLayout) {
        Some(
            "Direct3D packs a member into the last row of a matrix or an array, which Vulkan forbids: \
             move that member, or give the matrix or the array rows of four numbers",
        )
    } else if mentions(&["layout rules"]) {
        Some(
            "align that member as the rule says, or add \"-fvk-use-scalar-layout\" to `args` if your devices have it",
        )
    } else if mentions(&[
        "OpTypeImage",
        "OpTypeSampler",
        "OpTypeAccelerationStructure",
        "memory object",
        "ogical pointer",
    ]) {
        Some(
            "DXC has left a resource in a variable, which Vulkan forbids: name the global resource where it is used, \
             or pass an index into an array of them, and drop any `[noinline]`",
        )
    } else if mentions(&["VariablePointers"]) {
        Some(
            "Vulkan cannot choose between two buffers at run time: branch around the access, and not around the choice",
        )
    } else {
        None
    }
}

#[cfg(test)]
#[test]
fn ids_are_left_out_and_other_numbers_stay() {
    let rule =
        "Structure id 3 and ID <4> of OpStore Pointer <id> '12[%12]' for '7[%Out]': member 3 at offset 76";
    assert_eq!(without_ids(rule), "Structure and of OpStore Pointer for `Out` member 3 at offset 76");
}

//! Turns one shader class into a manifest's tables.

use std::rc::Rc;

use indexmap::IndexMap;

use super::behaviour::{self, Behaviour};
use super::run::{CppValue, Entity, Interpreter, Remark, Setting, is_engine_shader};
use super::tree::FileLine;
use super::{condition, domain, parameters};
use crate::import::draft::{self, ShaderDraft};
use crate::import::toml::{TomlTable, entry};

pub(super) const MODEL: &str = "6_6";
/// Stands for a source or an entry point that is not known.
pub(super) const TODO: &str = "TODO";

const STAGES: [(&str, &str); 12] = [
    ("SF_Compute", "cs"),
    ("SF_Vertex", "vs"),
    ("SF_Pixel", "ps"),
    ("SF_Geometry", "gs"),
    ("SF_Hull", "hs"),
    ("SF_Domain", "ds"),
    ("SF_Mesh", "ms"),
    ("SF_Amplification", "as"),
    ("SF_RayGen", "lib"),
    ("SF_RayMiss", "lib"),
    ("SF_RayHitGroup", "lib"),
    ("SF_RayCallable", "lib"),
];

/// What an `IMPLEMENT_GLOBAL_SHADER` says: the source, the entry point and the stage.
pub(super) type Implementation<'a> = [CppValue<'a>; 3];

/// `place` is that of the implementation, or else of the class.
pub(super) fn draft<'a>(
    interpreter: &mut Interpreter<'a>,
    class: &Entity<'a>,
    implementation: Option<&Implementation<'a>>,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) -> ShaderDraft {
    let mut shader_draft = ShaderDraft::new(interpreter.codebase.tree.origin(place));
    shader_draft.keys = match implementation {
        Some(implementation) => implemented(implementation, place, remarks),
        None => {
            let message = format!(
                "cannot find the IMPLEMENT_GLOBAL_SHADER of `{}`, which gives its source, entry point and stage",
                class.name()
            );
            remarks.push((place, message.into()));
            vec![entry("source", TODO)]
        }
    };
    match class.class() {
        Some(symbol) => check_bases(interpreter, class, symbol.place, remarks),
        None => remarks.push((
            place,
            format!("the class's dimensions and parameters are left out: {}", class.why_missing()).into(),
        )),
    }
    let (dimensions, table) = domain::of(interpreter, class, place, remarks);
    shader_draft.dimensions = table;
    let behaviour = behaviour::of(interpreter, class, &dimensions, place);
    remarks.extend(behaviour.remarks.iter().cloned());
    add_behaviour(&mut shader_draft, &behaviour, place, remarks);
    let types = parameters::of(interpreter, class, place, remarks);
    if types.is_none() && class.class().is_some() {
        shader_draft
            .notes
            .push("It has no SHADER_USE_PARAMETER_STRUCT, so its parameters are not checked.".into());
    }
    shader_draft.parameters =
        types.map(|types| types.into_iter().map(|(name, ty)| (name, ty.into())).collect());
    shader_draft
}

/// The names that would suit a class, best first: `Blur` and `BlurCS` for `FBlurCS`.
pub(super) fn names(written: &str) -> Vec<String> {
    let bare = written.strip_prefix(['F', 'T']).filter(|rest| {
        let mut letters = rest.chars();
        letters.next().is_some_and(char::is_uppercase)
            && (written.starts_with('F') || letters.next().is_some_and(char::is_lowercase))
    });
    let bare = bare.unwrap_or(written);
    [bare.strip_suffix("CS").unwrap_or(bare).trim_end_matches('_'), bare].map(String::from).into()
}

fn implemented(
    [source, entry_point, stage]: &Implementation,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) -> TomlTable {
    let mut known = |what: &str, value: &CppValue, text: Option<&str>| {
        remarks.extend(
            text.is_none()
                .then(|| (place, format!("the {what} is not known: {}", value.why_unknown()).into())),
        );
        text.unwrap_or(TODO).to_owned()
    };
    let mut keys = vec![
        entry("source", known("source", source, source.text())),
        entry("entry", known("entry point", entry_point, entry_point.text())),
    ];
    let profile = STAGES.iter().find(|(name, _)| stage.text() == Some(name)).map(|(_, profile)| *profile);
    let profile = known("stage", stage, profile);
    keys.extend((profile != "cs").then(|| entry("profile", format!("{profile}_{MODEL}"))));
    keys
}

fn check_bases<'a>(
    interpreter: &mut Interpreter<'a>,
    class: &Entity<'a>,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) {
    for base in interpreter.bases(class).iter().filter(|base| !is_engine_shader(&base.key)) {
        let checked = base.class().and_then(|symbol| {
            interpreter.step(|interpreter| check_bases(interpreter, base, symbol.place, remarks))
        });
        if checked.is_none() {
            remarks.push((
                place,
                format!("whatever the base class adds is left out: {}", base.why_missing()).into(),
            ));
        }
    }
}

fn add_behaviour(
    shader_draft: &mut ShaderDraft,
    behaviour: &Behaviour,
    place: FileLine,
    remarks: &mut Vec<Remark>,
) {
    let Behaviour { space, kept, settings, .. } = behaviour;
    let mut spell = |all: &[u32], chosen: &[u32], what: &str| {
        let text = match chosen.len() {
            0 => Some("false".into()),
            count if count == all.len() => Some("true".into()),
            _ => condition::exactly(space, all, chosen),
        };
        remarks.extend(
            text.is_none()
                .then(|| (place, format!("{what} is left out: its condition is too long to write").into())),
        );
        text.map(|text| entry("where", text))
    };
    if kept.len() < space.size() as usize {
        shader_draft.keys.extend(spell(&Vec::from_iter(0..space.size()), kept, "ShouldCompilePermutation"));
    }
    // Settings that hold for the same permutations share a table. One that overrides a dimension's define needs a
    // `when` even if it always holds, because a manifest allows that nowhere else.
    let mut groups: IndexMap<(&[u32], bool), Vec<_>> = IndexMap::new();
    for (setting, ids) in settings {
        let is_dimension =
            |name: &str| shader_draft.dimensions.iter().any(|(dimension, _)| dimension == name);
        let overrides = matches!(&setting.0, Setting::Define(name) if is_dimension(name));
        groups.entry((ids, overrides || ids.len() < kept.len())).or_default().push(setting);
    }
    for ((ids, is_conditional), settings) in groups {
        let table = table_of(&settings, &mut shader_draft.notes);
        if !is_conditional {
            shader_draft.keys.extend(table);
        } else if let Some((first, _)) = table.first() {
            let condition = spell(kept, ids, &format!("a setting of `{first}`"));
            shader_draft.when.extend(condition.map(|condition| [vec![condition], table].concat()));
        }
    }
}

fn table_of(settings: &[&(Setting, Rc<str>)], notes: &mut Vec<String>) -> TomlTable {
    let (mut table, mut defines, mut args) = (TomlTable::new(), Vec::new(), Vec::new());
    for (setting, text) in settings {
        match setting {
            Setting::Define(name) => defines.push((&**name, &**text)),
            Setting::Flag(flag) => match &**flag {
                "CFLAG_HLSL2021" => table.push(entry("hlsl", 2021)),
                "CFLAG_AllowRealTypes" => args.push("-enable-16bit-types"),
                "CFLAG_WarningsAsErrors" => args.push("-WX"),
                _ => notes.push(format!("{flag} is not passed on to DXC.")),
            },
            Setting::Mount(_) => {}
        }
    }
    [table, draft::settings(&defines, &args)].concat()
}

//! One shader class as a manifest's tables.

use std::rc::Rc;

use indexmap::IndexMap;

use super::behaviour::{self, Behaviour};
use super::run::{Entity, Machine, Remark, Setting, Value, is_engine_shader};
use super::tree::Place;
use super::{condition, domain, parameters};
use crate::import::draft::{self, Section, Table, entry, quoted};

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
pub(super) type Implementation<'a> = [Value<'a>; 3];

/// `place` is that of the implementation, or else of the class.
pub(super) fn section<'a>(
    machine: &mut Machine<'a>,
    class: &Entity<'a>,
    implementation: Option<&Implementation<'a>>,
    place: Place,
    remarks: &mut Vec<Remark>,
) -> Section {
    let mut section = Section::new(machine.program.tree.origin(place));
    section.keys = match implementation {
        Some(implementation) => implemented(implementation, place, remarks),
        None => {
            let message = format!(
                "cannot find the IMPLEMENT_GLOBAL_SHADER of `{}`, which gives its source, entry point and stage",
                class.name()
            );
            remarks.push((place, message.into()));
            vec![entry("source", quoted(TODO))]
        }
    };
    match class.class() {
        Some(symbol) => check_bases(machine, class, symbol.place, remarks),
        None => remarks.push((
            place,
            format!("the class's dimensions and parameters are left out: {}", class.why_missing()).into(),
        )),
    }
    let (dimensions, table) = domain::of(machine, class, place, remarks);
    section.dimensions = table;
    let behaviour = behaviour::of(machine, class, &dimensions, place);
    remarks.extend(behaviour.remarks.iter().cloned());
    add_behaviour(&mut section, &behaviour, place, remarks);
    let types = parameters::of(machine, class, place, remarks);
    if types.is_none() && class.class().is_some() {
        section
            .notes
            .push("It has no SHADER_USE_PARAMETER_STRUCT, so its parameters are not checked.".into());
    }
    section.parameters = types.map(|types| types.into_iter().map(|(name, ty)| (name, quoted(&ty))).collect());
    section
}

/// `FBlurCS` is `Blur`, unless that is taken.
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
    place: Place,
    remarks: &mut Vec<Remark>,
) -> Table {
    let mut known = |what: &str, value: &Value, text: Option<&str>| {
        remarks.extend(
            text.is_none()
                .then(|| (place, format!("the {what} is not known: {}", value.why_unknown()).into())),
        );
        text.unwrap_or(TODO).to_owned()
    };
    let mut keys = vec![
        entry("source", quoted(&known("source", source, source.text()))),
        entry("entry", quoted(&known("entry point", entry_point, entry_point.text()))),
    ];
    let profile = STAGES.iter().find(|(name, _)| stage.text() == Some(name)).map(|(_, profile)| *profile);
    let profile = known("stage", stage, profile);
    keys.extend((profile != "cs").then(|| entry("profile", quoted(&format!("{profile}_{MODEL}")))));
    keys
}

fn check_bases<'a>(machine: &mut Machine<'a>, class: &Entity<'a>, place: Place, remarks: &mut Vec<Remark>) {
    for base in machine.bases(class).iter().filter(|base| !is_engine_shader(&base.key)) {
        let checked = base
            .class()
            .and_then(|symbol| machine.step(|machine| check_bases(machine, base, symbol.place, remarks)));
        if checked.is_none() {
            remarks.push((
                place,
                format!("whatever the base class adds is left out: {}", base.why_missing()).into(),
            ));
        }
    }
}

fn add_behaviour(section: &mut Section, behaviour: &Behaviour, place: Place, remarks: &mut Vec<Remark>) {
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
        text.map(|text| entry("where", quoted(&text)))
    };
    if kept.len() < space.size() as usize {
        section.keys.extend(spell(&Vec::from_iter(0..space.size()), kept, "ShouldCompilePermutation"));
    }
    // Only a `when` may override a dimension's define.
    let mut groups: IndexMap<(&[u32], bool), Vec<_>> = IndexMap::new();
    for (setting, ids) in settings {
        let is_dimension = |name: &str| section.dimensions.iter().any(|(own, _)| own == name);
        let overrides = matches!(&setting.0, Setting::Define(name) if is_dimension(name));
        groups.entry((ids, overrides || ids.len() < kept.len())).or_default().push(setting);
    }
    for ((ids, is_conditional), settings) in groups {
        let table = table_of(&settings, &mut section.notes);
        if !is_conditional {
            section.keys.extend(table);
        } else if let Some((first, _)) = table.first() {
            let condition = spell(kept, ids, &format!("a setting of `{first}`"));
            section.when.extend(condition.map(|condition| [vec![condition], table].concat()));
        }
    }
}

fn table_of(settings: &[&(Setting, Rc<str>)], notes: &mut Vec<String>) -> Table {
    let (mut table, mut defines, mut args) = (Table::new(), Vec::new(), Vec::new());
    for (setting, text) in settings {
        match setting {
            Setting::Define(name) => defines.push((&**name, &**text)),
            Setting::Flag(flag) => match &**flag {
                "CFLAG_HLSL2021" => table.push(entry("hlsl", "2021".into())),
                "CFLAG_AllowRealTypes" => args.push("-enable-16bit-types"),
                "CFLAG_WarningsAsErrors" => args.push("-WX"),
                _ => notes.push(format!("{flag} is not passed on to DXC.")),
            },
            Setting::Mount(_) => {}
        }
    }
    [table, draft::settings(&defines, &args)].concat()
}

//! Generated text, held against reviewed snapshots.
//!
//! The snapshots follow the modules of the DXC that `ci/setup` installs from its wheel. After an intended
//! change, run the tests with `INSTA_UPDATE=always` and review the difference.

use std::collections::BTreeMap;
use std::fmt::Write;

use hlslkit::pack::Module;
use hlslkit::{Pack, Target};

use crate::project::Project;

fn built(folder: &str) -> Pack {
    let project = Project::copy_of(folder);
    project.run(&["build"]).exits(0);
    Pack::open(project.path("out/shaders.pack")).unwrap()
}

/// Compares one snapshot for each shader. Permutations that have the same text share a heading.
fn assert_snapshots(pack: &Pack, suffix: &str, text_of: impl Fn(&Module) -> String) {
    let mut shaders: BTreeMap<&str, Vec<(String, Vec<String>)>> = BTreeMap::new();
    for (shader, id, module) in pack.permutations() {
        let (texts, text) = (shaders.entry(shader.name()).or_default(), text_of(module));
        match texts.iter_mut().find(|(known, _)| *known == text) {
            Some((_, ids)) => ids.push(id.to_string()),
            None => texts.push((text, vec![id.to_string()])),
        }
    }
    assert!(!shaders.is_empty());
    for (shader, texts) in shaders {
        let mut snapshot = String::new();
        for (text, ids) in texts {
            writeln!(snapshot, "==== Permutation {} ====\n{text}\n", ids.join(", ")).unwrap();
        }
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(format!("{shader}.{suffix}"), snapshot);
        });
    }
}

/// JSON with a line for each field, and for each item of a list of objects.
fn json_lines(value: &impl serde::Serialize) -> String {
    let mut text = String::new();
    for (name, field) in serde_json::to_value(value).unwrap().as_object().unwrap() {
        match field.as_array().filter(|items| items.iter().any(serde_json::Value::is_object)) {
            Some(items) => {
                for item in items {
                    writeln!(text, "{name}[]: {item}").unwrap();
                }
            }
            None => writeln!(text, "{name}: {field}").unwrap(),
        }
    }
    text
}

#[test]
fn translations_and_their_interfaces() {
    let pack = built("tests/kernels/translation");
    for target in [Target::Wgsl, Target::Msl, Target::Glsl] {
        assert_snapshots(&pack, target.name(), |module| {
            let translation = module.translation(target).unwrap();
            format!("{}\n{}", json_lines(&translation.interface().unwrap()), translation.text().unwrap())
        });
    }
}

#[test]
fn spirv_reflection() {
    for folder in ["resources", "stages", "translation"] {
        let pack = built(&format!("tests/kernels/{folder}"));
        assert_snapshots(&pack, &format!("{folder}.reflection"), |module| {
            json_lines(module.reflection().unwrap())
        });
    }
}

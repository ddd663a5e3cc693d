use proptest::sample::select;

use super::*;
use crate::domain::seeded::count;

fn parse(text: &str) -> Manifest {
    Manifest::parse(text, FILE_NAME).unwrap_or_else(|error| panic!("{error}"))
}

fn defines(shader: &Shader, id: u32) -> String {
    let defines = shader.settings(id).defines.into_iter().map(|(name, text)| format!("{name}={text}"));
    defines.collect::<Vec<_>>().join(" ")
}

const EVERYTHING: &str = r#"
[compile]
profile = "cs_6_2"
include = ["common"]
args = ["-WX"]
defines = { SIZE = 32, SCALE = 1.0 }
shifts = { t = 0, u = 384 }

[[compile.when]]
where = 'KIND == "Half"'
args = ["-enable-16bit-types"]

[dimensions]
QUALITY = ["low", 2]

[shader.A]
source = 'sub\a.hlsl'
include = ["own"]
defines = { SIZE = 64 }
shifts = { u = 1 }
vulkan = 1.2
where = 'FOG || QUALITY == "low"'

[shader.A.dimensions]
FOG = "flag"
QUALITY = "shared"
KIND = { variants = { Full = {}, Half = { T = "half", BITS = 16 } } }
PASS = { entry = ["First", "Second"] }

[[shader.A.when]]
where = 'PASS == "Second" && SIZE == 64'
profile = "ps_6_2"
defines = { SCALE = 2 }

[shader.B]
source = "b.hlsl"

[shader.B.dimensions]
BIAS = "bool"
RANK = { min = -1, max = 1, define = "R" }
OP = { define = "APPLY(X)", variants = { Abs = "abs(X)", Neg = "-(X)" } }
MODE = { variants = ["Off", "On"] }
"#;

#[test]
fn excluded_ids_leave_holes() {
    assert_eq!(parse(EVERYTHING).shaders()[0].ids(), [0, 1, 3, 4, 5, 7, 8, 9, 11, 12, 13, 15]);
}

#[test]
fn each_kind_of_dimension_sets_its_macros() {
    let manifest = parse(EVERYTHING);
    let [a, b] = manifest.shaders() else { panic!("two shaders") };
    assert_eq!(defines(a, 0), "SCALE=1.0 SIZE=64 QUALITY=low");
    assert_eq!(defines(a, 15), "SIZE=64 FOG=1 QUALITY=2 T=half BITS=16 SCALE=2");
    assert_eq!(defines(b, 0), "SIZE=32 SCALE=1.0 BIAS=0 R=-1 APPLY(X)=abs(X) MODE=0");
    assert_eq!(defines(b, 23), "SIZE=32 SCALE=1.0 BIAS=1 R=1 APPLY(X)=-(X) MODE=1");
}

/// With a step for each value, these 2,000 shaders would take billions of steps and exhaust memory.
#[test]
fn a_long_range_costs_only_what_is_selected() {
    let mut text = "dimensions.A = { min = 1, max = 1000000 }\n".to_owned();
    for number in 0..2000 {
        text += &format!(
            "[shader.S{number}]\nsource = 's.hlsl'\ndimensions = {{ ON = 'bool', A = 'shared' }}\n\
             where = 'A <= 100 || A > 999990 && ON'\nwhen = [{{ where = 'A % 500000 == 0', entry = 'last' }}]\n"
        );
    }
    let manifest = parse(&text);
    let filter = Filter { condition: Some("ON && A >= 100".into()), ..Filter::default() };
    for Selected { shader, ids } in manifest.select(&filter).unwrap() {
        assert_eq!((shader.permutation_count(), ids.len(), ids[0], ids[10]), (210, 11, 199, 1_999_999));
    }
    let shader = &manifest.shaders()[0];
    assert_eq!(shader.values(1_999_999).to_string(), "ON=true A=1000000");
    assert_eq!(
        (defines(shader, 1_999_999).as_str(), shader.settings(1_999_999).entry),
        ("ON=1 A=1000000", "last")
    );
}

#[test]
fn later_layers_override_or_extend_earlier_ones() {
    let manifest = parse(EVERYTHING);
    let (first, last) = (manifest.shaders()[0].settings(0), manifest.shaders()[0].settings(15));
    assert_eq!(
        (first.source, first.entry, first.profile, first.vulkan),
        ("sub/a.hlsl", "First", "cs_6_2", Vulkan::V1_2)
    );
    assert_eq!(
        (first.include, first.args, first.shifts),
        (vec!["own", "common"], vec!["-WX"], [None, None, Some(0), Some(1)])
    );
    assert_eq!(
        (last.entry, last.profile, last.args),
        ("Second", "ps_6_2", vec!["-WX", "-enable-16bit-types"])
    );
}

#[test]
fn a_filter_skips_shaders_that_lack_its_names() {
    let manifest = parse(EVERYTHING);
    let select = |shaders: &[&str], text: &str| {
        let filter = Filter {
            shaders: shaders.iter().map(|name| name.to_string()).collect(),
            condition: Some(text.into()),
        };
        manifest
            .select(&filter)
            .map(|selected| selected.iter().map(|part| part.ids.len()).collect::<Vec<_>>())
            .map_err(|error| error.0.message)
    };
    assert_eq!(select(&[], "BIAS"), Ok(vec![12]));
    assert_eq!(select(&["A"], "BIAS").unwrap_err(), "in `A`, there is no dimension `BIAS`");
    assert_eq!(select(&[], "OP == 'Abss'").unwrap_err(), "in `B`, `OP` has no value \"Abss\"");
    assert_eq!(select(&[], "RANK > 5").unwrap_err(), "no permutation meets this condition");
    assert_eq!(select(&["C"], "true").unwrap_err(), "the manifest has no shader `C`");
}

#[test]
fn mistakes_point_at_line_and_column() {
    for (line, column, says) in [
        ("entyr = 'x'", 1, "did you mean `entry`?"),
        ("dimensions.A = 'boll'", 16, "did you mean `bool`?"),
        ("dimensions.A = { mni = 1 }", 18, "did you mean `min`?"),
        ("dimensions.A = { min = 2, max = 1 }", 16, "above `max`"),
        ("dimensions.A = { min = 1 }", 16, "exactly one of"),
        ("dimensions.A = [1, 1]", 16, "twice"),
        ("dimensions.A = true", 16, "expected \"bool\""),
        ("dimensions.A = []", 16, "no values"),
        ("dimensions.A = [1, 0.5]", 20, "in quotes"),
        ("dimensions.A = 'shared'", 12, "has no `A`"),
        ("dimensions.A = { min = 0, max = 1000000000000000000 }", 16, "limit of 1000000"),
        (
            "dimensions = { A = { min = 1, max = 9999 }, B = { min = 1, max = 9999 } }",
            45,
            "limit of 16777216",
        ),
        ("dimensions = { A = 'bool', B = { define = 'A', values = [1] } }", 28, "sets `A`"),
        ("where = 'true && NOPE'", 18, "no dimension `NOPE`"),
        ("tuning.A = { values = [1], default = 2 }", 38, "not among the values"),
        ("dimensions.A = { values = [1], default = 1 }", 42, "under `tuning`"),
        ("where = 'false'", 9, "excludes every permutation"),
        ("when = [{ where = '1 / 0' }]", 20, "divides by zero"),
        ("defines = { 'V 64' = 1 }", 13, "cannot name a macro"),
        ("defines = { V = \"1\\n2\" }", 17, "one line"),
        ("args = ['-WX', '-T', 'ps_6_0']", 16, "set `profile` instead"),
        ("args = ['-P']", 9, "needs the module"),
        ("args = ['-fvk-b-shift 1 0']", 9, "several arguments"),
        ("profile = 'cs'", 11, "cs_6_0"),
        ("vulkan = '1.9'", 10, "no Vulkan version"),
        ("include = [\"a\\tools\"]", 12, "single quotes"),
        ("case = [{ name = 'c', groups = ['N'] }]", 9, "`N` is not a dimension"),
        ("case = [{ name = 'c', expect.Out = { values = [1] } }]", 9, "not among"),
        ("[shader.'../x']\nsource = 'a'", 9, "also a folder's"),
    ] {
        let error = Manifest::parse(&format!("[shader.S]\nsource = 's.hlsl'\n{line}\n"), FILE_NAME)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(&format!("permutations.toml:3:{column}\n")) && error.contains(says),
            "{line}\n{error}"
        );
    }
}

#[test]
fn mutated_manifests_never_panic() {
    let pieces =
        vec!["", "\"", "'", "[", "]", "{", "}", "=", "é", "-1", "0", "\n", ".", "9999999999999999999", "\\"];
    let accepted =
        count(3000, (0..EVERYTHING.len() - 3, 0..3usize, select(pieces)), |(start, length, piece)| {
            let mut text = EVERYTHING.to_owned();
            text.replace_range(start..start + length, piece);
            let Err(error) = Manifest::parse(&text, FILE_NAME) else { return true };
            assert!(error.to_string().contains("permutations.toml:"), "{error}");
            false
        });
    assert!(accepted > 100, "{accepted}");
}

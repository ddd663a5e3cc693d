//! What must run, and what becomes of a case that cannot.

use hlslkit::{Manifest, build, harness};

use super::{assert_fails_with, assert_passes, case, copy_case, four_threads, validate};
use crate::project::{Project, kernel};
use crate::validate::counts;

#[test]
fn a_capability_or_an_extension_that_is_never_used_stops_no_run() {
    let wave_sum = Project::single(&copy_case("c", ""), &four_threads("Out[i] = WaveActiveSum(In[i])"));
    assert_fails_with(&validate(&wave_sum, &[], 1), "mismatch", "got 10.0, expected 1");

    let copy = four_threads("Out[i] = In[i]");
    let declaring =
        |attribute: &str| copy.replace("[numthreads", &format!("[[vk::{attribute}]] [numthreads"));
    for source in [
        format!("[[vk::binding(0, 1)]] Texture2D<float4> NeverUsed[];\n{copy}"),
        declaring(r#"ext_extension("SPV_KHR_compute_shader_derivatives")"#),
        declaring(r#"ext_extension("SPV_KHR_quad_control")"#),
        declaring(r#"ext_extension("SPV_KHR_float_controls")"#),
    ] {
        assert_passes(&Project::single(&format!("vulkan = '1.2'{}", copy_case("c", "")), &source), &[]);
    }
}

#[test]
fn halves_and_specialisation_constants_run_through_wgsl() {
    let table = format!("profile = 'cs_6_2'\nargs = ['-enable-16bit-types']{}", copy_case("c", ""));
    let halves = four_threads("Out[i] = In[i] + In[i] - In[i]").replace("<float>", "<half>");
    assert_passes(&Project::single(&table, &halves), &["--via=wgsl"]);

    let source = format!(
        "[[vk::constant_id(3)]] const float Gain = 7; [[vk::constant_id(4)]] const int Offset = 0;\n{}",
        four_threads("Out[i] = In[i] * Gain + Offset")
    );
    let project = Project::single(&copy_case("c", "params.Gain = 1"), &source);
    assert_passes(&project, &["--via=wgsl"]);
    project.edit("permutations.toml", "params.Gain = 1", "params.Offset = -2");
    assert_fails_with(&validate(&project, &["--via=wgsl"], 1), "mismatch", "got 5.0, expected 1");
}

#[test]
fn a_64_bit_atomic_on_groupshared_memory_runs_or_names_its_feature() {
    let source = "RWStructuredBuffer<uint64_t> Out; groupshared uint64_t Sum;
        [numthreads(1, 1, 1)] void main() { Sum = 1; InterlockedAdd(Sum, Out[0]); Out[0] = Sum; }";
    let table =
        format!("profile = 'cs_6_6'{}", case("c", "buffers.Out.values = [2]\nexpect.Out.values = [3]"));
    let project = Project::single(&table, source);
    assert_passes(&project, &[]);
    let report = validate(&project, &["--allow-skips", "--no-simulator"], 0);
    let reason = report["skips"][0]["message"].as_str().unwrap_or_default();
    assert!(report["passed"] == 1 || reason.contains("shaderSharedInt64Atomics"), "{report:#}");
}

/// One case that passes, and one that no device can dispatch and that would take the simulator years.
fn partly_runnable() -> Project {
    let cases = copy_case("small", "") + &copy_case("big", "groups = [60000, 70000, 60000]");
    Project::single(&cases, &four_threads("Out[i] = In[i]"))
}

#[test]
fn a_skipped_case_fails_unless_skips_are_allowed_and_is_never_a_pass() {
    let project = partly_runnable();
    let ran = project.run(&["validate", "--json", "--junit=strict.xml"]).exits(1).says("`--allow-skips`");
    assert_fails_with(&ran.json(), "skipped", "70000 groups");
    project.paste(&ran.stderr, "replay with: ").exits(1).says("70000 groups");

    let allowed = validate(&project, &["--allow-skips", "--require-cases", "--junit=lenient.xml"], 0);
    assert_eq!((counts(&allowed), &allowed["skips"][0]["case"]), ([0, 0, 0, 1], &"big".into()));
    for (file, element) in [("strict.xml", "<failure "), ("lenient.xml", "<skipped ")] {
        assert!(String::from_utf8(project.read(file)).unwrap().contains(element), "{file}");
    }
}

#[test]
fn bench_and_merge_agree_with_validate_on_skips() {
    let project = partly_runnable();
    for (options, code) in [(&[][..], 1), (&["--allow-skips"], 0)] {
        let timed = project.run(&[&["bench", "--json"], options].concat()).exits(code).json();
        assert_eq!(timed["results"].as_array().unwrap().len(), options.len());
        assert_eq!(timed["validation"]["skips"].as_array().unwrap().len(), options.len());

        let shard = validate(&project, &[&["--shard=1/1", "--junit=shard.xml"], options].concat(), code);
        project.write("shard.json", shard.to_string());
        project.run(&["merge", "shard.json"]).exits(code);
        project.run(&["merge", "shard.xml", "--junit=all.xml"]).exits(code);
    }
}

#[test]
fn the_library_agrees_with_validate_on_skips() {
    let project = partly_runnable();
    let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
    let mut build = build::Options::default();
    build.cache_dir = Some(project.path("cache"));
    for allows_skips in [false, true] {
        let mut options = harness::Options::default();
        options.allows_skips = allows_skips;
        let report = harness::validate(&manifest, &build, &options, &|_| {}).unwrap();
        let assertion = std::panic::AssertUnwindSafe(|| report.assert_all_passed());
        assert_eq!(std::panic::catch_unwind(assertion).is_ok(), allows_skips);
    }
}

#[test]
fn a_pixel_shader_fails_only_if_a_case_is_given_or_required() {
    let project = Project::single("profile = 'ps_6_0'", "float4 main() : SV_Target { return 1; }");
    assert_eq!(counts(&validate(&project, &[], 0)), [0, 0, 0, 1]);
    assert_fails_with(&validate(&project, &["--require-cases"], 1), "skipped", "only compute shaders");
    validate(&project, &["--require-cases", "--allow-skips"], 0);
    project.run(&["validate", "--case=nosuch"]).exits(2).says("has a case `nosuch`");
    project.edit("permutations.toml", "'ps_6_0'", &format!("'ps_6_0'{}", copy_case("c", "")));
    assert_fails_with(&validate(&project, &[], 1), "skipped", "only compute shaders");
}

#[test]
fn a_case_that_no_shard_has_is_a_usage_error() {
    let only_first = case("c", "where = 'N == 1'\nbuffers.Out.len = 1\nexpect.Out.values = [1]");
    let table = format!("reference = ['python3', 'r.py']\ndimensions.N = [1, 2]{only_first}");
    let project = Project::single(&table, &kernel("N"));
    let answer = r#"[{"name": "p", "buffers": {"Out": {"len": 1}}, "expect": {"Out": {"values": [2]}}}]"#;
    let script = format!(
        "import json, sys\nfor line in sys.stdin: print('{answer}' if json.loads(line)['id'] else [])"
    );
    project.write("r.py", script);
    for shard in ["--shard=1/1", "--shard=1/2", "--shard=3/3"] {
        project.run(&["validate", shard, "--case=nosuch"]).exits(2).says("has a case `nosuch`");
    }
    for case in ["--case=c", "--case=p"] {
        let passed = |shard| validate(&project, &[shard, case], 0)["passed"].as_u64().unwrap();
        assert_eq!(passed("--shard=1/2") + passed("--shard=2/2"), 1);
    }
}

#[test]
fn an_unused_declaration_stops_no_run() {
    let table = format!("vulkan = '1.2'\nprofile = 'cs_6_6'\nargs = []{}", copy_case("c", ""));
    for unused in
        ["groupshared float Tile[100000];", "[[vk::binding(3)]] RaytracingAccelerationStructure Scene;"]
    {
        let project = Project::single(&table, &format!("{unused}\n{}", four_threads("Out[i] = In[i]")));
        assert_passes(&project, &["--opt=debug"]);
        assert_passes(&project, &["--opt=debug", "--via=wgsl"]);
        project.edit("permutations.toml", "[]", "['-fspv-preserve-bindings']");
        assert_passes(&project, &[]);
        assert_passes(&project, &["--via=wgsl"]);
    }
    let used =
        format!("groupshared float Tile[100000];\n{}", four_threads("Tile[i] = In[i]; Out[i] = Tile[i]"));
    let report = validate(&Project::single(&table, &used), &["--opt=debug", "--no-simulator"], 1);
    assert_fails_with(&report, "skipped", "400000 bytes of group-shared memory");
}

#[test]
fn a_number_type_that_only_expressions_have_runs_through_wgsl_or_is_named() {
    let table = format!("profile = 'cs_6_2'\nargs = ['-enable-16bit-types']{}", copy_case("c", ""));
    let project = |value: &str| Project::single(&table, &four_threads(&format!("Out[i] = {value}")));
    assert_passes(&project("half(In[i]) * half(In[0])"), &["--via=wgsl"]);
    for (value, construct) in [
        ("double(In[i]) * double(In[0])", "WGSL: `double`"),
        ("uint16_t(In[i]) * uint16_t(In[0])", "WGSL: 16-bit integers"),
        ("uint64_t(In[i]) << i", "a shift of 64-bit integers"),
    ] {
        project(value).run(&["build", "--emit=wgsl"]).exits(1).says(construct).says("use a 32-bit type");
    }
}

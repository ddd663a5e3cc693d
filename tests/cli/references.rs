//! Cases from a program and from Rust.

use hlslkit::harness::{
    self, Buffer, Case, Draw, Expect, FailureKind, Permutation, Reference, ReferenceError, Status,
};
use hlslkit::{Manifest, build};

use crate::project::{Project, ROOT, kernel};
use crate::validate::counts;

#[test]
fn one_numpy_process_serves_every_permutation_and_only_validate_starts_it() {
    let project = Project::copy_of("examples/numpy");
    project.edit(
        "reference.py",
        "    for line in",
        "    with open('starts', 'a') as log:\n        log.write('x')\n    for line in",
    );
    project.run(&["list"]).exits(0);
    project.run(&["build"]).exits(0);
    assert!(!project.path("starts").exists());
    project.run(&["validate"]).exits(0).says("6 passed").says("18 cases passed");
    assert_eq!(project.read("starts"), b"x");

    project.edit("softmax.hlsl", "- log(Sum)", "- log2(Sum)");
    let ran = project.run(&["validate"]).exits(1).says("Softmax fails where LOG");
    project.paste(&ran.stderr, "replay with: ").exits(1).says("mismatch");
}

#[test]
fn a_program_that_misbehaves_fails_with_the_cause() {
    for (script, says) in [
        ("raise ValueError('no luck')", "ValueError: no luck"),
        ("input(); print('debugging')", "it wrote: debugging"),
        ("input(); print('[{\"name\": \"c\", \"bufers\": {}}]')", "bufers"),
        ("input(); input()", "no answer within 5 s"),
    ] {
        let project = Project::single("reference = ['python3', 'r.py']", &kernel("1"));
        project.write("r.py", script);
        let report = project.run(&["validate", "--json", "--timeout", "5"]).exits(1).says(says).json();
        assert_eq!(
            (counts(&report), report["failures"][0]["kind"].as_str()),
            ([0, 1, 0, 0], Some("reference"))
        );
    }
    Project::single("reference = ['no-such-program']", &kernel("1"))
        .run(&["validate"])
        .exits(3)
        .says("cannot start");
    Project::single("reference = 'python3 r.py'", &kernel("1"))
        .run(&["validate"])
        .exits(2)
        .says(r#"["python3", "r.py"]"#);
}

#[test]
fn a_program_may_write_each_answers_files_over_the_last() {
    let project =
        Project::single("reference = ['python3', 'r.py']\ndimensions.N = [1, 2, 3, 4, 5, 6]", &kernel("N"));
    let script = "import json, sys, numpy\nfor line in sys.stdin:
    numpy.save('expected.npy', [json.loads(line)['values']['N']])
    print(json.dumps([{'name': 'c', 'buffers': {'Out': {'len': 1}}, 'expect': {'Out': {'npy': 'expected.npy'}}}]))";
    project.write("r.py", script);
    assert_eq!(counts(&project.run(&["validate", "--json", "-j4"]).exits(0).json()), [6, 0, 0, 0]);
}

/// Validates through the library.
fn validate(project: &Project, options: &harness::Options) -> harness::Report {
    let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
    let mut build = build::Options::default();
    build.cache_dir = Some(project.path("cache"));
    harness::validate(&manifest, &build, options, &|_| {}).unwrap()
}

#[test]
fn the_default_options_know_the_built_in_references() {
    let manifest = Manifest::load(std::path::Path::new(ROOT).join("permutations.toml")).unwrap();
    let (cache, mut build) = (tempfile::tempdir().unwrap(), build::Options::default());
    build.cache_dir = Some(cache.path().into());
    build.filter.condition = Some("OP == 'Abs'".into());
    let report = harness::validate(&manifest, &build, &Default::default(), &|_| {}).unwrap();
    assert_eq!((report.count(Status::Passed), report.verdicts[0].cases_passed), (1, 10));
}

struct Fixed(Case);

impl Reference for Fixed {
    fn cases(&self, _: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        Ok(vec![self.0.clone()])
    }
}

#[test]
fn each_pass_has_its_own_constants_and_sees_what_the_last_wrote() {
    let project = Project::single("", &format!("float Digit;\n{}", kernel("Out[0] * 10 + Digit")));
    let passes = Case::new("digits", [1; 3]).param("Digit", 2.0).pass([1; 3]).param("Digit", 3.0);
    let reference =
        Fixed(passes.buffer("Out", Buffer::values(vec![1.0])).expect("Out", Expect::values(vec![123.0])));
    validate(&project, &harness::Options::default().reference("S", &reference)).assert_all_passed();
}

#[test]
fn an_infinite_tolerance_from_rust_checks_nothing() {
    let project = Project::single("", &kernel("1"));
    let wrong = || Expect::values(vec![2.0]);
    for expect in [wrong().abs(f64::INFINITY), wrong().bounds(vec![f32::INFINITY]), Expect::default()] {
        let reference = Fixed(Case::new("c", [1; 3]).buffer("Out", Buffer::output(1)).expect("Out", expect));
        let report = validate(&project, &harness::Options::default().reference("S", &reference));
        assert_eq!(report.verdicts[0].failures[0].problem.kind, FailureKind::Unchecked);
    }
}

struct Identity;

impl Reference for Identity {
    fn generate(&self, _: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        let len = draw.shape(1)[0];
        let values = draw.floats(len, 1.0..2.0);
        let case = Case::new(format!("{len} elements"), [len as u32, 1, 1])
            .buffer("In", Buffer::values(values.clone()));
        Ok(Some(case.buffer("Out", Buffer::output(len)).expect("Out", Expect::values(values))))
    }
}

#[test]
fn a_generated_failure_shrinks_and_replays_by_name() {
    let source = "Buffer<float> In; RWBuffer<float> Out; [numthreads(1, 1, 1)] void main(uint3 Id : SV_DispatchThreadID) { Out[Id.x] = Id.x < LIMIT ? In[Id.x] : 0; }";
    let project = Project::single("dimensions.LIMIT = [37, 1000000]", source);
    let mut options = harness::Options::default().reference("S", &Identity);

    let report = validate(&project, &options);
    assert_eq!((report.verdicts[1].status(), report.verdicts[1].cases_passed), (Status::Passed, 10));
    let failure = &report.verdicts[0].failures[0];
    assert_eq!(failure.problem.kind, FailureKind::Mismatch);
    assert!(failure.problem.message.ends_with("with 38 elements"), "{}", failure.problem);

    options.case = failure.case.clone();
    let replayed = validate(&project, &options);
    assert_eq!(replayed.verdicts[0].failures[0].problem.message, failure.problem.message);
}

//! Cases from a program and from Rust.

use hlslkit::harness::{
    self, Buffer, Case, Draw, Expect, FailureKind, Permutation, Reference, ReferenceError, Status,
};
use hlslkit::{Manifest, build};

use crate::project::{Project, kernel};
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
    let manifest = Manifest::load(project.path("permutations.toml")).unwrap();
    let mut build = build::Options::default();
    build.cache_dir = Some(project.path("cache"));
    let mut options = harness::Options::default().reference("S", &Identity);

    let report = harness::validate(&manifest, &build, &options, &|_| {}).unwrap();
    assert_eq!((report.verdicts[1].status(), report.verdicts[1].cases_passed), (Status::Passed, 10));
    let failure = &report.verdicts[0].failures[0];
    assert_eq!(failure.problem.kind, FailureKind::Mismatch);
    assert!(failure.problem.message.ends_with("with 38 elements"), "{}", failure.problem);

    options.case = failure.case.clone();
    let replayed = harness::validate(&manifest, &build, &options, &|_| {}).unwrap();
    assert_eq!(replayed.verdicts[0].failures[0].problem.message, failure.problem.message);
}

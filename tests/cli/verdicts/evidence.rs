//! A case passes only if a wrong result would have failed it.

use super::{BUFFERS, assert_fails_with, assert_passes, case, copy_case, four_threads, validate};
use crate::project::Project;
use crate::validate::counts;

fn copier(table: &str) -> Project {
    Project::single(table, &four_threads("Out[i] = In[i]"))
}

#[test]
fn a_case_that_could_not_have_failed_fails_and_says_why() {
    let zeros = "buffers = { In.values = [1, 2, 3, 4], Out = { len = 4, fill = 0 } }";
    for (lines, reason) in [
        (format!("{zeros}\ngroups = ['4/64']"), "it dispatches no group"),
        (format!("{zeros}\ngroups = [1, 0]\nexpect.Out.values = [0, 0, 0, 0]"), "it dispatches no group"),
        (format!("{BUFFERS}\nexpect.In.values = [1, 2, 3, 4]"), "the kernel cannot write to `In`"),
        (format!("{BUFFERS}\nexpect.Out = {{ values = [9, 9, 9, 9], abs = 1e300 }}"), "admits every number"),
        (format!("{BUFFERS}\nexpect.Out = {{ values = [9, 9, 9, 9], rel = 1e40 }}"), "admits every number"),
        (
            format!("{BUFFERS}\nexpect.Out = {{ values = [9, 9, 9, 9], ulp = 4294967296 }}"),
            "admits every number",
        ),
    ] {
        // A sound case beside it is no excuse.
        let project = copier(&(copy_case("sound", "") + &case("idle", &lines)));
        assert_fails_with(&validate(&project, &[], 1), "unchecked", reason);
    }
}

#[test]
fn an_optional_buffer_does_not_excuse_the_only_comparison() {
    let table = format!("dimensions.A = 'bool'{}", copy_case("c", "optional = ['In', 'Out']"));
    let project = Project::single(&table, &four_threads("if (A) Out[i] = In[i]"));
    let report = validate(&project, &[], 1);
    assert_fails_with(&report, "unchecked", "the module never uses `Out`");
    assert_eq!((counts(&report), &report["failures"][0]["values"]["A"]), ([1, 1, 0, 0], &false.into()));
}

#[test]
fn a_case_without_an_expectation_runs_and_is_no_pass() {
    let project = copier(&case("c", BUFFERS));
    let report =
        project.run(&["validate", "--json"]).exits(0).says("has no case that compares a result").json();
    assert_eq!((counts(&report), &report["cases_passed"]), ([0, 0, 1, 0], &0.into()));
    assert_eq!(counts(&validate(&project, &["--case=c"], 0)), [0, 0, 1, 0]);
    assert_fails_with(&validate(&project, &["--require-cases"], 1), "unchecked", "no case that compares");
    assert_eq!(project.run(&["bench", "--json"]).exits(0).json()["results"][0]["case"], "c");
    project.edit("permutations.toml", "Out.len = 4", "Out.len = 5");
    assert_fails_with(&validate(&project, &[], 1), "unwritten", "1 of 5 numbers");
}

#[test]
fn an_empty_case_passes_only_beside_one_that_compares_numbers() {
    let source = format!("uint Num;\n{}", four_threads("if (i < Num) Out[i] = In[i]"));
    for groups in [0, 1] {
        let lines = "params.Num = 0\nbuffers = { In.values = [], Out.len = 0 }\nexpect.Out.values = []";
        let empty = case("empty", &format!("groups = [{groups}]\n{lines}"));
        assert_fails_with(
            &validate(&Project::single(&empty, &source), &[], 1),
            "unchecked",
            "`Out` is empty",
        );
        assert_passes(&Project::single(&(empty + &copy_case("full", "params.Num = 4")), &source), &[]);
    }
}

fn compared_with_8(values: &str, body: &str) -> Project {
    let case = case("c", &format!("{BUFFERS}\nexpect.Out.permutation.T = 8"));
    Project::single(&format!("dimensions.T = {values}{case}"), &four_threads(body))
}

#[test]
fn a_permutation_is_never_confirmed_by_itself() {
    let alone = compared_with_8("[8]", "Out[i] = In[i] * 99");
    assert_fails_with(&validate(&alone, &[], 1), "unchecked", "with this same permutation");

    let agreeing = compared_with_8("[8, 16]", "Out[i] = min(In[i], T)");
    assert_eq!(counts(&validate(&agreeing, &["--require-cases"], 0)), [2, 0, 0, 0]);
    assert_passes(&agreeing, &["--where=T == 8"]);

    let differing = compared_with_8("[8, 16]", "Out[i] = In[i] * T");
    assert_eq!(counts(&validate(&differing, &[], 1)), [0, 1, 1, 0]);
    assert_eq!(counts(&validate(&differing, &["--where=T == 8"], 0)), [0, 0, 1, 0]);

    let same_module = compared_with_8("[8, 16]", "Out[i] = In[i] * 99");
    assert_eq!(counts(&validate(&same_module, &[], 0)), [1, 0, 1, 0]);
    assert_fails_with(&validate(&same_module, &["--require-cases"], 1), "unchecked", "have identical code");
}

#[test]
fn nan_from_another_permutation_confirms_nothing() {
    let all_nan = compared_with_8("[8, 16]", "Out[i] = sqrt(-In[i] * T)");
    let report = validate(&all_nan, &["--where=T == 16"], 1);
    assert_fails_with(&report, "unchecked", "`Out` is all NaN");
    assert_eq!(validate(&all_nan, &[], 1)["passed"], 0);

    let some_nan = compared_with_8("[8, 16]", "Out[i] = sqrt(min(In[i], T) - 2)");
    assert_eq!(counts(&validate(&some_nan, &[], 0)), [2, 0, 0, 0]);
    let stated = case("c", &format!("{BUFFERS}\nexpect.Out.values = [nan, nan, nan, nan]"));
    assert_passes(&Project::single(&stated, &four_threads("Out[i] = sqrt(-In[i])")), &[]);
}

#[test]
fn agreeing_with_another_permutation_on_nothing_is_no_pass() {
    let project = |kind: &str, body: &str, lines: &str| {
        let source = format!(
            "{kind}StructuredBuffer<float> Out; RWStructuredBuffer<uint> Count; float Z;
             [numthreads(1, 1, 1)] void main() {{ Count[0] = Z + T; {body}; }}"
        );
        let common = "params.Z = 0\nbuffers.Count = { len = 1, fill = 0 }\nexpect.Out.permutation.T = 8";
        Project::single(
            &format!("dimensions.T = [8, 16]{}", case("c", &format!("{common}\n{lines}"))),
            &source,
        )
    };
    let (filled, output) = ("buffers.Out = { len = 2, fill = 0 }", "buffers.Out.len = 2");
    let beside_valid = format!("{filled}\nexpect.Count.values = ['T']");
    let unordered = format!("{filled}\nexpect.Out.unordered = true");
    for (kind, body, lines, reason) in [
        ("RW", "Out[0] = Z / Z * T", filled, "`Out` is all NaN"),
        ("RW", "Out[0] = Z / Z * T", &beside_valid, "`Out` is all NaN"),
        ("RW", "Out[T / 16] = Z / Z", &unordered, "`Out` is all NaN"),
        ("Append", "Out.Append(Z / Z * T)", output, "`Out` is all NaN"),
        ("Append", "if (Z > 0) Out.Append(T)", output, "`Out` is empty"),
        ("RW", "if (Z > 0) Out[0] = T", filled, "`Out` still holds what it started with"),
        (
            "RW",
            "if (Z > 0) Out[0] = T",
            "buffers.Out.values = [1, 2]",
            "`Out` still holds what it started with",
        ),
    ] {
        let project = project(kind, body, lines);
        assert_fails_with(&validate(&project, &["--where=T == 16"], 1), "unchecked", reason);
        assert_eq!(counts(&validate(&project, &[], 1)), [0, 2, 0, 0], "{body}");
    }
    for (kind, body, lines) in [("RW", "Out[1] = Z + 1", filled), ("Append", "Out.Append(Z)", output)] {
        assert_eq!(counts(&validate(&project(kind, body, lines), &[], 0)), [2, 0, 0, 0], "{body}");
    }
}

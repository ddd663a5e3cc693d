//! What a validation reads and writes.

use super::{assert_fails_with, case, copy_case, four_threads, validate};
use crate::project::{Project, files_below, kernel};

fn with_two_permutations() -> Project {
    let tuning = "tuning.G = { values = [64, 256], default = 64 }";
    let case = case("c", "buffers.Out.len = 1\nexpect.Out.values = ['N']");
    let project = Project::single(
        &format!("dimensions.N = [1, 2]\n{tuning}{case}"),
        &kernel("N").replace("(1,", "(G,"),
    );
    let winner = r#"{"shader": "S", "values": {"N": 1}, "tuning": {"G": 256}}"#;
    project.write("tuning.json", format!(r#"{{"version": 1, "device": "x", "winners": [{winner}]}}"#));
    project
}

fn contents_of(project: &Project, folder: &str) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for path in files_below(&project.path(folder)) {
        let name = path.strip_prefix(project.path(folder)).unwrap().to_string_lossy().replace('\\', "/");
        files.push((name, std::fs::read(path).unwrap()));
    }
    files.sort();
    files
}

#[test]
fn validate_leaves_what_build_wrote_alone() {
    let project = with_two_permutations();
    for selection in ["--jobs=1", "--where=N == 1", "--shard=1/2"] {
        project.run(&["build", "--tuning=tuning.json", "--emit=wgsl,dxil", selection]).exits(0);
        let built = contents_of(&project, "out");
        validate(&project, &[selection], 0);
        validate(&project, &[selection, "--via=wgsl", "--opt=debug"], 0);
        assert!(contents_of(&project, "out") == built, "{selection}");
    }
}

#[test]
fn the_shards_of_a_validation_merge_to_the_current_pack() {
    let project = with_two_permutations();
    for value in ["N", "N + 100"] {
        project.write("s.hlsl", kernel(value));
        for shard in ["--shard=1/2", "--shard=2/2"] {
            project.run(&["validate", shard]);
        }
        project.run(&["merge", "out", "--out=merged"]).exits(0);
        assert!(project.read("merged/shaders.pack") == project.clean_pack());
    }
}

/// The header of a `.npy` file with `len` numbers.
fn npy_header(descriptor: &str, len: u64) -> Vec<u8> {
    let text = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({len},), }}\n");
    [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

#[test]
fn no_report_and_no_dump_replaces_an_input() {
    let golden = "dump/S/0/c/Out.got.npy";
    let table = copy_case("c", "")
        .replace("expect.Out.values = [1, 2, 3, 4]", &format!("expect.Out.npy = '{golden}'"));
    let project =
        Project::single(&table, &format!("#include \"gain.txt\"\n{}", four_threads("Out[i] = In[i] * GAIN")));
    project.write("gain.txt", "#define GAIN 2");
    project.write(golden, [npy_header("|u1", 4), vec![1, 2, 3, 4]].concat());
    let inputs = || ["permutations.toml", "s.hlsl", "gain.txt", golden].map(|name| project.read(name));
    let before = inputs();
    for output in ["--junit=permutations.toml", "--junit=./s.hlsl", "--junit=gain.txt", "--dump=dump"] {
        project.run(&["validate", output]).exits(2).says("would replace");
    }
    project.edit("permutations.toml", "name = 'c'", "name = 'd'");
    validate(&project, &["--dump=dump"], 1);
    assert!(inputs()[1..] == before[1..]);
}

/// The files in the folder `dump`, without its record.
fn dumped(project: &Project) -> Vec<String> {
    let names = contents_of(project, "dump").into_iter().map(|(name, _)| name);
    names.filter(|name| name != ".hlslkit-dump").collect()
}

#[test]
fn a_dump_replaces_that_of_the_permutations_and_cases_that_ran() {
    let project = with_two_permutations();
    let results = || Vec::from_iter(dumped(&project).into_iter().filter(|name| name.ends_with(".got.npy")));
    validate(&project, &["--dump=dump"], 0);
    project.edit("permutations.toml", "name = 'c'", "name = 'd'");
    validate(&project, &["--dump=dump", "--where=N == 1"], 0);
    assert_eq!(results(), ["S/0/d/Out.got.npy", "S/1/c/Out.got.npy"]);
    validate(&project, &["--dump=dump", "--case=d"], 0);
    assert_eq!(results(), ["S/0/d/Out.got.npy", "S/1/c/Out.got.npy", "S/1/d/Out.got.npy"]);

    let before = contents_of(&project, "dump");
    project.edit("s.hlsl", "= N", "= undeclared");
    validate(&project, &["--dump=dump"], 1);
    assert!(contents_of(&project, "dump") == before);

    project.edit("s.hlsl", "= undeclared", "= 7");
    validate(&project, &["--dump=dump"], 1);
    assert_eq!(results(), ["S/0/d/Out.got.npy", "S/1/d/Out.got.npy"]);
    let result = hlslkit::harness::read_npy(&project.path("dump/S/0/d/Out.got.npy")).unwrap();
    assert_eq!(result.numbers.iter().next().unwrap().as_f64(), 7.0);
}

#[test]
fn a_dump_leaves_the_files_that_it_did_not_write_or_that_have_changed() {
    let project = with_two_permutations();
    let mine = ["dump/conv/3/small/y.expected.npy", "dump/S/0/c/Other.got.npy", "dump/S/0/c/Out.got.npy"];
    project.write(mine[0], "mine");
    project.write(mine[1], "mine");
    validate(&project, &["--dump=dump"], 0);
    project.write(mine[2], "mine");
    project.run(&["validate", "--dump=dump"]).exits(2).says("would replace a file that it did not write");
    project.edit("permutations.toml", "name = 'c'", "name = 'd'");
    validate(&project, &["--dump=dump"], 0);
    assert_eq!(mine.map(|name| project.read(name)), [b"mine"; 3]);
    assert!(!project.path("dump/S/0/c/Out.expected.npy").exists());
}

/// The report of a failing validation, and the most resident memory that any of its processes had, in MiB.
#[cfg(target_os = "linux")]
fn validate_and_measure(project: &Project) -> (serde_json::Value, u64) {
    let script = "import resource, subprocess, sys
subprocess.run(['hlslkit', 'validate', '--json', '--device=lavapipe'], stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024, file=sys.stderr)";
    let ran = crate::project::Ran::of(project.program("python3").args(["-c", script])).exits(0);
    (ran.json(), ran.stderr.trim().parse().unwrap())
}

#[test]
#[cfg(target_os = "linux")]
fn data_that_does_not_fit_is_refused_before_it_takes_memory() {
    use std::io::Write;

    let project = Project::single("", &four_threads("Out[i] = In[i]"));
    for (name, len) in [("huge.npy", 400_000_000), ("large.npy", 250_000_000)] {
        let mut file = std::fs::File::create(project.path(name)).unwrap();
        file.write_all(&npy_header("|u1", len)).and_then(|()| file.set_len(len + 128)).unwrap();
    }
    let answer = r#"[{"name": "c", "buffers": {"In": {"npy": "huge.npy"}, "Out": {"len": 4}}}]"#;
    project.write("r.py", format!("input()\nprint('{answer}')"));
    let written = |buffers: &str| case("c", &format!("buffers = {{ {buffers} }}"));
    for (table, kind, cause) in [
        (written("In.npy = 'huge.npy', Out.len = 4"), "case", "over the limit of 1024 MiB"),
        ("reference = ['python3', 'r.py']".into(), "case", "over the limit of 1024 MiB"),
        (written("In = { npy = 'huge.npy', len = 4 }, Out.len = 4"), "case", "do not make 4 elements"),
        (
            written("In.values = [1], Out.len = 4") + "expect.Out.npy = 'huge.npy'",
            "case",
            "expects 400000000",
        ),
        (written("In.npy = 'large.npy', Out.len = 4"), "skipped", "bytes in `In`"),
        (written("In = { fill = 1, len = 250000000 }, Out.len = 4"), "skipped", "bytes in `In`"),
    ] {
        project.write("permutations.toml", format!("[shader.S]\nsource = 's.hlsl'\n{table}"));
        let (report, peak_mib) = validate_and_measure(&project);
        assert_fails_with(&report, kind, cause);
        assert!(peak_mib < 350, "{peak_mib} MiB for {table}");
    }

    project
        .write("s.hlsl", "RWByteAddressBuffer Out; [numthreads(1, 1, 1)] void main() { Out.Store(0, 1); }");
    let table = written("Out.len = 250000000") + "expect.Out.npy = 'large.npy'";
    project.write("permutations.toml", format!("[shader.S]\nsource = 's.hlsl'\n{table}"));
    let (report, peak_mib) = validate_and_measure(&project);
    assert_fails_with(&report, "skipped", "bytes in `Out`");
    assert!(peak_mib < 350, "{peak_mib} MiB");
}

//! Files as people save them, names as they type them, and input past the stated limits.

use std::fs;

use crate::project::{Project, Ran, files_below, kernel};

const MANIFEST: &str = "# Größe
[shader.S]
source = 'my shaders/größe.hlsl'
include = ['my shaders/é lib']
defines.SUM = '''
N + 1'''
dimensions.N = [1, 2]
";
const HEADER: &str = "#pragma once\n// Größe\n#define TWICE(X) \\\n  (2 * (X))\nfloat Gain() { return 3; }\n";

fn everyday_files() -> [(&'static str, String); 3] {
    [
        ("permutations.toml", MANIFEST.into()),
        ("my shaders/größe.hlsl", format!("#include \"sub/gain.hlsli\"\n{}", kernel("TWICE(SUM) * Gain()"))),
        ("my shaders/é lib/sub/gain.hlsli", HEADER.into()),
    ]
}

fn everyday_project() -> Project {
    let project = Project::new(&[]);
    for (name, text) in everyday_files() {
        project.write(name, text);
    }
    project
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_pack() {
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    }
    type Save = fn(&str) -> Vec<u8>;
    let ways: [(&str, Save); 7] = [
        ("BOM", |text| format!("\u{feff}{text}").into()),
        ("CRLF", |text| text.replace('\n', "\r\n").into()),
        ("CR", |text| text.replace('\n', "\r").into()),
        ("no last line end", |text| text.trim_end().into()),
        ("UTF-16 LE", |text| utf16(text, u16::to_le_bytes)),
        ("UTF-16 BE", |text| utf16(text, u16::to_be_bytes)),
        ("a Latin-1 comment", |text| {
            text.split("Größe").map(str::as_bytes).collect::<Vec<_>>().join(&b"Gr\xf6\xdfe"[..])
        }),
    ];
    let project = everyday_project();
    let pack = project.pack();
    for (way, save) in ways {
        for (name, text) in everyday_files() {
            project.write(name, save(&text));
        }
        assert!(project.clean_pack() == pack, "{way}");
    }
    let (before, after) = MANIFEST.split_once('é').unwrap();
    project.write("permutations.toml", [before.as_bytes(), b"\xe9", after.as_bytes()].concat());
    project.run(&["build"]).exits(1).says("save that file as UTF-8");
    let without_mark = &utf16(MANIFEST, u16::to_le_bytes)[2..];
    project.write("permutations.toml", without_mark);
    project.run(&["build"]).exits(2).says("UTF-16 without a byte order mark");
}

#[test]
fn every_way_of_typing_a_path_gives_the_same_pack() {
    let pack = everyday_project().pack();
    let source = "my shaders/größe.hlsl";
    for (file, from, to) in [
        ("permutations.toml", "my shaders/größe", r".\my shaders\größe"),
        ("permutations.toml", "my shaders/größe.hlsl", "My Shaders/GRÖßE.HLSL"),
        ("permutations.toml", "my shaders/é lib", r"My Shaders\É Lib\"),
        (source, "sub/gain", r"Sub\Gain"),
        (source, "sub/gain", r"sub\\gain"),
        (source, "sub/gain", r"..\my shaders\é lib\.\sub\gain"),
        (source, "\n", "\n#include <SUB/GAIN.hlsli>\n"),
    ] {
        let project = everyday_project();
        project.edit(file, from, to);
        assert!(project.pack() == pack, "{to}");
    }
}

#[test]
#[cfg(unix)]
fn links_are_followed_and_a_new_target_rebuilds() {
    use std::os::unix::fs::symlink;
    let project = everyday_project();
    let pack = project.clean_pack();
    let (folder, alias) = (project.path("my shaders/é lib"), project.path("my shaders/alias.hlsli"));
    fs::rename(&folder, project.path("v1")).unwrap();
    symlink("../v1", &folder).and_then(|()| symlink("é lib/sub/gain.hlsli", &alias)).unwrap();
    project.edit("my shaders/größe.hlsl", "\n", "\n#include \"alias.hlsli\"\n");
    assert!(project.pack() == pack);

    project.write("v2/sub/gain.hlsli", HEADER.replace('3', "4"));
    fs::remove_file(&folder).and_then(|()| symlink("../v2", &folder)).unwrap();
    assert!(project.pack() != pack && project.pack() == project.clean_pack());
    fs::remove_file(&alias).and_then(|()| symlink("alias.hlsli", &alias)).unwrap();
    project.run(&["build"]).exits(1).says("cannot read my shaders/alias.hlsli").says("symbolic links");
}

#[test]
fn an_npy_file_that_does_not_fit_names_the_cause() {
    let source =
        "StructuredBuffer<int> In; RWBuffer<int> Out; [numthreads(1, 1, 1)] void main() { Out[0] = In[0]; }";
    let files = [
        ("scalar", "np.save(f, np.float32(1))", None),
        ("switches", "np.save(f, np.array([True, False]))", None),
        ("version2", "np.lib.format.write_array(f, np.array([1], '>u8'), (2, 0))", None),
        ("version3", "np.lib.format.write_array(f, np.array([1.0]), (3, 0))", None),
        ("fraction", "np.save(f, [1.5])", Some("1.5 does not fit into i32")),
        ("large", "np.save(f, [2**40])", Some("1099511627776 does not fit into i32")),
        ("complex", "np.save(f, [1j])", Some("its type <c16 is not a float")),
        ("text", "np.save(f, ['1'])", Some("its type <U1 is not a float")),
        ("objects", "np.save(f, np.array([1, None]))", Some("is not a float")),
        ("records", "np.save(f, np.zeros(1, 'i4,f4'))", Some("records")),
        ("archive", "np.savez(f, a=[1])", Some("numpy.savez")),
        ("raw", "np.array([1, 2, 3]).tofile(f)", Some("numpy.save")),
        (
            "huge",
            "np.lib.format.write_array_header_1_0(f, dict(descr='<f4', fortran_order=True, shape=(2**32, 2**32)))",
            Some("shape is damaged"),
        ),
        ("nested", "f.write(b'\\x93NUMPY\\1\\0\\0\\x20' + b'[' * 9000)", Some("not a plain array")),
        ("cut", "np.save(f, [1, 2, 3]); f.truncate(f.tell() - 1)", Some("cut short")),
    ];
    let save = |(name, code, _): &(&str, &str, _)| format!("with open('{name}.npy', 'wb') as f: {code}\n");
    let case = |(name, ..): &(&str, _, _)| {
        format!(
            "{{ name = '{name}', buffers = {{ In.npy = '{name}.npy', Out.len = 1 }}, expect.Out.values = [1] }},"
        )
    };
    let project =
        Project::single(&format!("case = [{}]", files.iter().map(case).collect::<String>()), source);
    let script = format!("import numpy as np\n{}", files.iter().map(save).collect::<String>());
    Ran::of(project.program("python3").args(["-c", &script])).exits(0);
    for (name, _, cause) in files {
        let ran = project.run(&["validate", "--case", name]);
        ran.says(cause.unwrap_or("\n1 case passed")).exits(cause.is_some().into());
    }
}

#[test]
fn a_slip_that_is_hard_to_see_is_named() {
    for (table, code, cause) in [
        ("entry =\u{a0}'main'", 2, "U+00A0"),
        ("entry\u{a0}= 'main'", 2, "U+00A0"),
        ("entry = “main”", 2, "U+201C"),
        ("entry = 'Main'", 1, "no function `Main`"),
    ] {
        Project::single(table, &kernel("1")).run(&["build"]).exits(code).says(cause);
    }
}

#[test]
fn a_manifest_past_a_limit_is_refused() {
    let ranges = |count: usize, max: u32| {
        (0..count).map(|at| format!("dimensions.D{at} = {{ min = 1, max = {max} }}\n")).collect::<String>()
    };
    for (table, refusal) in [
        (ranges(18, 10), "limit of 16777216 combinations"),
        (ranges(1, 1_000_001), "limit of 1000000"),
        (ranges(2, 1001), "limit of 1000000 permutations"),
        (format!("where = '{}1{}'", "(".repeat(101), ")".repeat(101)), "limit of 100 operators"),
        (format!("where = '1 in [{}]'", "1,".repeat(100_000)), "limit of 4000"),
        (format!("args = {}", "[".repeat(100_000)), "recurs"),
    ] {
        let ran = Project::single(&table, "").run(&["list"]).exits(2).says(refusal);
        assert!(ran.stderr.len() < 2000, "{refusal}");
    }
}

#[test]
fn a_source_past_a_limit_is_refused() {
    let with_includes = |count: usize, is_nested: bool| {
        let include = |at: usize| format!("#include \"{at}.h\"\n");
        let first: String = (0..if is_nested { 1 } else { count }).map(include).collect();
        let project = Project::single("", &(first + &kernel("1")));
        for at in 0..count {
            project.write(
                format!("{at}.h"),
                if is_nested && at + 1 < count { include(at + 1) } else { "".into() },
            );
        }
        project.run(&["build"])
    };
    with_includes(199, true).exits(0);
    with_includes(200, true).exits(1).says("nested too deeply");
    with_includes(999, false).exits(0);
    with_includes(1000, false).exits(1).says("at most 1000 files");

    let project = Project::single("", "");
    for (file, code) in [("s.hlsl", 1), ("permutations.toml", 2)] {
        fs::File::create(project.path(file)).unwrap().set_len((64 << 20) + 1).unwrap();
        project.run(&["build"]).exits(code).says(&format!("{file}: it is over the limit of 64 MiB"));
    }
}

#[test]
fn no_name_writes_outside_the_output_folder() {
    let project = Project::new(&[("s.hlsl", &kernel("1"))]);
    let validate = |shader: &str, other: &str| {
        let case = format!("{{ name = '{other}', buffers.Out.len = 1, expect.Out.values = [2] }}");
        let table = format!("source = 's.hlsl'\ndimensions.V.variants = ['{other}']\ncase = [{case}]");
        project.write("permutations.toml", format!("[shader.'{shader}']\n{table}"));
        let out = ["--out", "a/b/out"];
        project.run(&[&["build", "--emit", "spv,json"], &out[..]].concat());
        project.run(&[&["validate", "--dump", "a/b/out/dump"], &out[..]].concat())
    };
    for name in ["..", ". .", "../x", r"..\x", "/x", "C:x"] {
        validate(name, "v").exits(2).says("also a folder's");
        validate("~ ..x", name).exits(1).says("got 1.0, expected 2");
    }
    let known = ["a/b/out", "cache", "s.hlsl", "permutations.toml"].map(|path| project.path(path));
    assert!(
        files_below(&project.path("")).iter().all(|file| known.iter().any(|path| file.starts_with(path)))
    );
}

#[test]
#[cfg(unix)]
fn file_names_stay_text_in_a_depfile() {
    let folders =
        ["$(shell touch pwned)", "a;touch pwned", "b#c", "100%", "d=e|f", "[g]*", "h (x86)", "i:j", "k'`l`"];
    let includes: String = (0..folders.len()).map(|at| format!("#include <{at}.h>\n")).collect();
    let project = Project::new(&[
        ("Makefile", "out/shaders.pack:\n\thlslkit build -m in --out out --depfile out/d\n-include out/d\n"),
        ("in/permutations.toml", &format!("[shader.S]\nsource = 's.hlsl'\ninclude = {folders:?}")),
        ("in/s.hlsl", &(includes + &kernel("1"))),
    ]);
    let headers: Vec<String> =
        folders.iter().enumerate().map(|(at, folder)| format!("in/{folder}/{at}.h")).collect();
    for header in &headers {
        project.write(header, "");
    }
    assert!(project.reruns("make") && !project.reruns("make"));
    for header in headers {
        project.write(&header, "// edited");
        assert!(project.reruns("make") && !project.reruns("make"), "{header}");
    }
    assert!(!project.path("pwned").exists());
}

#[test]
fn names_stay_text_in_annotations_and_junit() {
    let name = r"a\n::error::forged\r::stop-commands::x ##[error]forged \u001b[2J\u0000";
    let case = format!("case = [{{ name = \"{name}\", buffers.Out.len = 1, expect.Out.values = [2] }}]");
    let source = format!("// ##[error]forged\n#warning ##[error]forged\n{}", kernel("1"));
    let project = Project::single(&format!("dimensions.V = ['<x y=\"&\">']\n{case}"), &source);
    let ran =
        Ran::of(project.command(&["validate", "--junit", "r.xml"]).env("GITHUB_ACTIONS", "true")).exits(1);
    // As the runner reads a log: a command starts a line, or has the older form anywhere in one.
    let mut commands = Vec::new();
    let mut resume = None;
    for line in ran.stderr.split(['\n', '\r']).map(str::trim_start) {
        match &resume {
            Some(token) => resume = resume.clone().filter(|_| line != format!("::{token}::")),
            None if let Some(token) = line.strip_prefix("::stop-commands::") => {
                resume = Some(token.to_owned())
            }
            None if line.starts_with("::") || line.contains("##[") => commands.push(line),
            None => {}
        }
    }
    assert!(
        matches!(commands[..], [warning, error] if warning.starts_with("::warning file=") && error.contains("got 1.0, expected 2")),
        "{}",
        ran.stderr
    );
    let script = "import xml.etree.ElementTree as E\nprint(E.parse('r.xml').find('.//testcase').get('name'))";
    Ran::of(project.program("python3").args(["-c", script])).exits(0).says("S V=<x y=\"&\">");
}

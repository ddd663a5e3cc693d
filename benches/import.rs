//! Times `hlslkit import unreal` on ever larger trees. The time for each file should stay the same.

mod support;

use std::fs;
use std::path::Path;

use support::{ROOT, hlslkit, median, output, seconds, text};

const PLUGIN: [&str; 6] = [
    "Source/Demo/Public/DemoCommon.h",
    "Source/Demo/Private/DemoBase.cpp",
    "Source/Demo/Private/DemoModule.cpp",
    "Source/Demo/Private/DemoShaders.cpp",
    "Shaders/Private/Demo.usf",
    "Shaders/Shared/Limits.ush",
];
const CPP_FILES_PER_PLUGIN: usize = 4;
const RUNS: usize = 3;

/// Copies of the tests' plugin. They share their names, which is the worst case for looking those up.
fn tree(files: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    // Most of a real file has nothing to do with shaders.
    let filler = |at| {
        format!(
            "int32 Other{at}(const TArray<int32>& All)\n{{\n\treturn All.Num() > {at} ? All[{at}] : 0;\n}}\n"
        )
    };
    let filler: String = (0..100).map(filler).collect();
    for copy in 0..files / CPP_FILES_PER_PLUGIN {
        let plugin = folder.path().join(format!("Demo{copy}"));
        for name in PLUGIN {
            let source = fs::read_to_string(Path::new(ROOT).join("tests/unreal-plugin").join(name)).unwrap();
            let source = source.replace("/Plugin/Demo", &format!("/Plugin/Demo{copy}"));
            fs::create_dir_all(plugin.join(name).parent().unwrap()).unwrap();
            fs::write(plugin.join(name), if name.starts_with("Source") { source + &filler } else { source })
                .unwrap();
        }
        fs::write(plugin.join("Demo.uplugin"), "{}").unwrap();
    }
    folder
}

fn main() {
    println!("| C++ files | Shaders | Seconds | Time a file, against the first row |\n|---|---|---|---|");
    let mut first = None;
    for files in [1000, 2000, 4000, 8000] {
        let tree = tree(files);
        let mut import =
            hlslkit(&["import", "unreal", text(tree.path()), "--force", "-o", text(tree.path())]);
        let report = String::from_utf8(output(&mut import)).unwrap();
        assert!(
            report.contains(&format!("with {files} shaders")) && !report.contains("Left open"),
            "{report}"
        );
        let time = median((0..RUNS).map(|_| seconds(|| drop(output(&mut import)))).collect());
        let each = time / files as f64;
        println!("| {files} | {files} | {time:.2} | {:.2} |", each / *first.get_or_insert(each));
    }
}

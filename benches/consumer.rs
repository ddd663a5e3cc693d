//! Times what a Rust program sees: the build script, the generated bindings and the pack reader.
//!
//! `cargo bench --bench consumer`

mod support;

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;

use hlslkit::Pack;
use support::{ROOT, hlslkit, large_project, median, output, seconds, text};

const TUNED: &str = "[profile.dev.build-override]\nopt-level = 3";
const NAGA_TARGETS: &str = "'wgsl', 'msl', 'glsl'";

const TIME_LOOKUPS: &str = r#"
include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
fn main() {
    let all: Vec<s::Permutation> = s::Permutation::all().collect();
    let scattered: Vec<_> = (0..1_000_000).map(|at| all[at * 7919 % all.len()]).collect();
    let start = std::time::Instant::now();
    for permutation in &scattered {
        let _ = std::hint::black_box(permutation.module());
    }
    print!("{:.0} ns", start.elapsed().as_secs_f64() * 1e3);
}"#;

fn main() {
    println!(
        "| Permutations | Generated source | Typed lookup | `Pack::get` | `Pack::open` |\n|---|---|---|---|---|"
    );
    for thousands in [1, 100] {
        let project = large_project(thousands);
        let folder = project.path();
        output(hlslkit(&["build", "--cache-dir", "cache"]).current_dir(folder));
        let path = folder.join("out/shaders.pack");
        let open = median((0..51).map(|_| seconds(|| drop(black_box(Pack::open(&path).unwrap())))).collect());
        let pack = Pack::open(&path).unwrap();
        let shader = &pack.shaders()[0];
        let key = |at: usize| {
            shader
                .space()
                .values(shader.ids()[at * 7919 % shader.ids().len()])
                .iter()
                .map(|(name, value)| (name, value.clone()))
                .collect::<Vec<_>>()
        };
        let keys: Vec<_> = (0..10_000).map(key).collect();
        let look_up_all = || {
            for key in &keys {
                black_box(pack.get("S", key).unwrap());
            }
        };
        let get = median((0..51).map(|_| seconds(look_up_all)).collect()) / keys.len() as f64;
        let source = hlslkit::bindings::generate(&pack, "shaders.bin").unwrap().rust.len();

        write_crate(
            folder,
            "permutations.toml".as_ref(),
            "'build'",
            "[profile.dev]\nopt-level = 3",
            "Release",
            TIME_LOOKUPS,
        );
        let typed =
            String::from_utf8(output(cargo(folder, "run").env("HLSLKIT_CACHE_DIR", "cache"))).unwrap();
        let size = fs::metadata(&path).unwrap().len() as f64 / 1e6;
        println!(
            "| {thousands},000 | {source} bytes | {typed} | {:.0} ns | {:.1} ms for {size:.1} MB |",
            get * 1e9,
            open * 1e3
        );
    }

    println!(
        "\n| Cold build of the NNE kernels | `hlslkit build` | Build script | Ratio |\n|---|---|---|---|"
    );
    for (name, features, profile, targets, opt) in [
        ("`build`", "'build'", "", "", "Release"),
        ("`build` and `mimalloc`, optimised", "'build', 'mimalloc'", TUNED, "", "Release"),
        ("`Opt::Fast`, `build`", "'build'", "", "", "Fast"),
        ("`Opt::Fast`, `build` and `mimalloc`, optimised", "'build', 'mimalloc'", TUNED, "", "Fast"),
        ("`translate`", "'translate'", "", NAGA_TARGETS, "Release"),
        ("`translate` and `mimalloc`, optimised", "'translate', 'mimalloc'", TUNED, NAGA_TARGETS, "Release"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let manifest = own_kernels(folder.path(), targets);
        write_crate(folder.path(), &manifest, features, profile, opt, "fn main() {}");
        let script = build_script(folder.path());
        let cold = |mut command: Command| {
            let scratch = tempfile::tempdir().unwrap();
            seconds(|| {
                drop(output(
                    command
                        .current_dir(scratch.path())
                        .env("HLSLKIT_CACHE_DIR", "cache")
                        .env("OUT_DIR", scratch.path()),
                ))
            })
        };
        let rounds: Vec<[f64; 2]> = (0..9)
            .map(|_| {
                [
                    cold(hlslkit(&[
                        "build",
                        "-m",
                        text(&manifest),
                        "--out",
                        "out",
                        "--opt",
                        &opt.to_lowercase(),
                    ])),
                    cold(Command::new(&script)),
                ]
            })
            .collect();
        let [cli, script] = [0, 1].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
        println!("| {name} | {cli:.2} s | {script:.2} s | {:.2} |", script / cli);
    }
}

/// The repository's manifest, written into `folder` with these targets.
fn own_kernels(folder: &Path, targets: &str) -> PathBuf {
    let manifest = include_str!("../permutations.toml")
        .replace("[compile]", &format!("[compile]\ntargets = [{targets}]"))
        .replace("\"hlsl/nne\"", &format!("{:?}", Path::new(ROOT).join("hlsl/nne")));
    fs::write(folder.join("permutations.toml"), manifest).unwrap();
    folder.join("permutations.toml")
}

fn write_crate(folder: &Path, manifest: &Path, features: &str, profile: &str, opt: &str, main: &str) {
    let dependency =
        format!("hlslkit = {{ path = {ROOT:?}, default-features = false, features = [{features}] }}");
    fs::create_dir_all(folder.join("src")).unwrap();
    fs::write(
        folder.join("Cargo.toml"),
        format!(
            "[package]\nname = 'timed'\nedition = '2024'\n[build-dependencies]\n{dependency}\n{profile}\n"
        ),
    )
    .unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    fs::write(
        folder.join("build.rs"),
        format!("fn main() {{ hlslkit::build_script::Builder::new({manifest:?}).opt(hlslkit::build::Opt::{opt}).run() }}"),
    )
    .unwrap();
    fs::write(folder.join("src/main.rs"), main).unwrap();
}

fn cargo(folder: &Path, action: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([action, "--quiet"])
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", Path::new(ROOT).join("target/consumer"));
    cargo
}

/// The compiled script, so that rustc's time is not counted.
fn build_script(folder: &Path) -> PathBuf {
    let messages =
        output(cargo(folder, "build").arg("--message-format=json").env("HLSLKIT_CACHE_DIR", "cache"));
    let mut messages =
        serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>().flatten();
    let is_script = |message: &serde_json::Value| {
        message["target"]["kind"][0] == "custom-build"
            && message["package_id"].as_str().unwrap().contains("timed")
    };
    messages.find(is_script).unwrap()["filenames"][0].as_str().unwrap().into()
}

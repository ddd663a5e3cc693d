//! Times builds beside ShaderMake's scheme: one DXC process for each permutation, on every core.
//!
//! `cargo bench --bench build -- [--rounds N] [--unreal DIR] [FOLDER_WITH_A_MANIFEST ...]`

// This program is also the baseline's `dxc`, so it must not link hlslkit and its allocator.
#[path = "../tests/cli/plain_dxc.rs"]
mod plain_dxc;
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{ROOT, cores, hlslkit, json, median, on_every_core, output, seconds, text};

const ROUNDS: usize = 5;

struct Corpus {
    name: String,
    folder: PathBuf,
    /// What `hlslkit` is given to select it.
    arguments: Vec<String>,
    mounts: Vec<(String, PathBuf)>,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let mut rest: &[&str] = &arguments.iter().map(String::as_str).collect::<Vec<_>>();
    if let ["--as-dxc", library, mounts, target, arguments @ ..] = rest {
        let mounts: Vec<(String, PathBuf)> = serde_json::from_str(mounts).unwrap();
        return fs::write(
            target,
            plain_dxc::PlainDxc::load(library.as_ref()).compile(arguments, ".".as_ref(), &mounts),
        )
        .unwrap();
    }
    let mut rounds = ROUNDS;
    if let ["--rounds", count, after @ ..] = rest {
        (rounds, rest) = (count.parse().unwrap(), after);
    }
    let mut corpora = vec![Corpus::own("NNE kernels", None)];
    if let ["--unreal", folder, after @ ..] = rest {
        corpora.push(Corpus::own("Epic's Split", Some(fs::canonicalize(folder).unwrap())));
        rest = after;
    }
    corpora.extend(rest.iter().map(|folder| Corpus::at(fs::canonicalize(folder).unwrap())));

    println!("{} cores; medians of {rounds} rounds; a factor is the baseline's time over ours\n", cores());
    println!(
        "| Corpus | Permutations | Compiled | Baseline | Cold | Cold, `--opt fast` | Nothing changed | Parallel efficiency | Ceiling |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let more: String = corpora.iter().map(|corpus| corpus.measure(rounds)).collect();
    print!(
        "\n| Corpus | Cold, with WGSL, Metal and GLSL | A fresh clone, with a warm shared folder |\n|---|---|---|\n{more}"
    );
    println!(
        "\n| Permutations | `list --json` | Cold | Nothing changed | Peak memory, `list` and no change |\n|---|---|---|---|---|"
    );
    for thousands in [10, 100] {
        measure_scale(thousands);
    }
}

impl Corpus {
    fn at(folder: PathBuf) -> Self {
        Self {
            name: folder.file_name().unwrap().to_string_lossy().into(),
            folder,
            arguments: Vec::new(),
            mounts: Vec::new(),
        }
    }

    fn own(name: &str, originals: Option<PathBuf>) -> Self {
        let arguments = originals
            .iter()
            .flat_map(|folder| ["Split".into(), format!("--mount=/NNEHlslShaders={}", text(folder))])
            .collect();
        let kernels = originals
            .into_iter()
            .chain([Path::new(ROOT).join("hlsl/nne")])
            .map(|folder| ("/NNEHlslShaders".into(), folder));
        let mounts = kernels.chain([("/Engine".into(), Path::new(ROOT).join("hlsl/engine"))]).collect();
        Self { name: name.into(), folder: ROOT.into(), arguments, mounts }
    }

    fn command(&self, arguments: &[&str], scratch: &Path) -> Command {
        let mut command = hlslkit(arguments);
        command
            .args(&self.arguments)
            .current_dir(&self.folder)
            .arg("--cache-dir")
            .arg(scratch.join("cache"))
            .arg("--out")
            .arg(scratch.join("out"));
        command
    }

    fn cold(&self, arguments: &[&str]) -> f64 {
        let scratch = tempfile::tempdir().unwrap();
        seconds(|| drop(output(&mut self.command(arguments, scratch.path()))))
    }

    /// Goes on where some permutations do not translate.
    fn cold_with_targets(&self) -> f64 {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = self.command(&["build", "--emit", "wgsl,msl,glsl"], scratch.path());
        seconds(|| assert!(matches!(command.output().unwrap().status.code(), Some(0 | 1))))
    }

    /// Prints its row of the first table, and gives its row of the second.
    fn measure(&self, rounds: usize) -> String {
        let scratch = tempfile::tempdir().unwrap();
        let scratch = scratch.path();
        let library = String::from_utf8(output(&mut hlslkit(&["dxc", "path"]))).unwrap();
        let listed = json(&mut self.command(&["list", "--commands"], scratch));
        let permutations = listed.as_array().unwrap();
        let file = |folder: &str, permutation: &serde_json::Value, separator: &str| {
            scratch.join(format!(
                "{folder}{}{separator}{}.spv",
                permutation["shader"].as_str().unwrap(),
                permutation["id"]
            ))
        };
        let mounts = serde_json::to_string(&self.mounts).unwrap();
        let baseline = || {
            on_every_core(permutations, |permutation| {
                let mut dxc = Command::new(std::env::current_exe().unwrap());
                dxc.args(["--as-dxc", library.trim(), &mounts, text(&file("", permutation, "-"))])
                    .current_dir(&self.folder);
                output(
                    dxc.args(
                        permutation["arguments"]
                            .as_array()
                            .unwrap()
                            .iter()
                            .map(|argument| argument.as_str().unwrap()),
                    ),
                );
            })
        };

        let built = json(&mut self.command(&["build", "--emit", "spv", "--timings"], scratch));
        let optimising: f64 = built["timings"]["shaders"]
            .as_array()
            .unwrap()
            .iter()
            .map(|shader| shader["milliseconds"].as_f64().unwrap() / 1e3)
            .sum();
        let shared = format!("--shared-cache={}", text(&scratch.join("shared")));
        fs::create_dir(scratch.join("shared")).unwrap();
        output(&mut self.command(&["build", &shared, "--shared-cache-write"], scratch));
        // Interleaved, so that a machine which slows down does so for all alike.
        let rounds: Vec<[f64; 6]> = (0..rounds)
            .map(|_| {
                [
                    seconds(baseline),
                    self.cold(&["build"]),
                    self.cold(&["build", "--opt", "fast"]),
                    self.cold(&["build", "-j1"]),
                    self.cold_with_targets(),
                    self.cold(&["build", &shared]),
                ]
            })
            .collect();
        let [base, cold, fast, one_core, translated, cloned] =
            std::array::from_fn(|column| median(rounds.iter().map(|round| round[column]).collect()));
        let unchanged = median(
            (0..51).map(|_| seconds(|| drop(output(&mut self.command(&["build"], scratch))))).collect(),
        );
        for permutation in permutations {
            assert!(
                fs::read(file("", permutation, "-")).unwrap()
                    == fs::read(file("out/", permutation, "/")).unwrap(),
                "the bytes of {permutation} are not DXC's"
            );
        }
        println!(
            "| {} | {} | {} | {base:.2} s | {cold:.2} s, {:.1}× | {fast:.2} s, {:.1}× | {:.1} ms, 1/{:.0} of cold | {:.0}% | {:.1}× |",
            self.name,
            built["permutations"],
            built["compiled"],
            base / cold,
            base / fast,
            unchanged * 1e3,
            cold / unchanged,
            100.0 * one_core / cold / cores() as f64,
            base / (optimising / cores() as f64),
        );
        format!(
            "| {} | {translated:.2} s, {:+.0}% | {:.0} ms, {:.0}× |\n",
            self.name,
            100.0 * (translated / cold - 1.0),
            cloned * 1e3,
            base / cloned
        )
    }
}

fn measure_scale(thousands: usize) {
    let scratch = support::large_project(thousands);
    let corpus = Corpus::at(scratch.path().into());
    let time = |arguments: &[&str]| seconds(|| drop(output(&mut corpus.command(arguments, scratch.path()))));
    let cold = time(&["build"]);
    let warm: [&[&str]; 2] = [&["list", "--json"], &["build"]];
    let [list, unchanged] = warm.map(|arguments| median((0..ROUNDS).map(|_| time(arguments)).collect()));
    let [list_memory, memory] = warm.map(|arguments| peak_memory(&corpus.command(arguments, scratch.path())));
    println!(
        "| {thousands},000 | {:.0} ms | {cold:.2} s | {:.0} ms | {list_memory} and {memory} |",
        list * 1e3,
        unchanged * 1e3
    );
}

fn peak_memory(command: &Command) -> String {
    let mut timed = Command::new("time");
    timed
        .args(["-f", "%M"])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(command.get_current_dir().unwrap());
    let kib = timed
        .output()
        .ok()
        .and_then(|output| String::from_utf8(output.stderr).ok()?.lines().last()?.parse::<f64>().ok());
    kib.map_or("(needs GNU time)".into(), |kib| format!("{:.0} MB", kib * 1024.0 / 1e6))
}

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
/// A file of Wicked Engine, and an edit to `flatten2D` in it, which about a quarter of the permutations reach.
const EDIT: [&str; 3] = [
    "WickedEngine/shaders/globals.hlsli",
    "return coord.x + coord.y * dim.x;",
    "return coord.y * dim.x + coord.x;",
];

struct Corpus {
    name: String,
    folder: PathBuf,
    /// What `hlslkit` is given to select it.
    arguments: Vec<String>,
    mounts: Vec<(String, PathBuf)>,
}

/// A corpus's rows of the tables after the first.
struct Rows {
    other_builds: String,
    fast: String,
    edit: Option<String>,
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
    let rows: Vec<Rows> = corpora.iter().map(|corpus| corpus.measure(rounds)).collect();
    println!(
        "\n| Corpus | Cold, with WGSL, Metal and GLSL | A fresh clone, with a warm shared folder |\n|---|---|---|"
    );
    for row in &rows {
        println!("{}", row.other_builds);
    }
    println!(
        "\n| Corpus, `--opt fast` | Fallbacks | Size of the modules against `release` | Parallel efficiency |\n|---|---|---|---|"
    );
    for row in &rows {
        println!("{}", row.fast);
    }
    println!(
        "\n| One core, after an edit | Compiled | Build | Beyond its compiles | Cold |\n|---|---|---|---|---|"
    );
    for row in rows.iter().filter_map(|row| row.edit.as_ref()) {
        println!("{row}");
    }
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

    /// Edits a copy of the sources, if they have the file of [`EDIT`]. `scratch` holds a build from before.
    fn measure_edit(&self, scratch: &Path, cold_on_one_core: f64) -> Option<String> {
        let [file, from, to] = EDIT;
        let source =
            fs::read_to_string(self.folder.join(file)).ok().filter(|source| source.contains(from))?;
        let (copy, sources) = (Self::at(scratch.join("edited")), Path::new(file).parent()?);
        copy_folder(&self.folder.join(sources), &copy.folder.join(sources));
        fs::copy(self.folder.join("permutations.toml"), copy.folder.join("permutations.toml")).unwrap();
        fs::write(copy.folder.join(file), source.replace(from, to)).unwrap();
        let mut built = serde_json::Value::Null;
        let time = seconds(|| built = json(&mut copy.command(&["build", "-j1", "--timings"], scratch)));
        let beyond = time - built["timings"]["compiling_milliseconds"].as_f64().unwrap() / 1e3;
        Some(format!(
            "| {} | {} | {time:.2} s | {beyond:.2} s, {:.1}% of cold | {cold_on_one_core:.2} s |",
            self.name,
            built["compiled"],
            100.0 * beyond / cold_on_one_core
        ))
    }

    /// Prints its row of the first table.
    fn measure(&self, rounds: usize) -> Rows {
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
        let optimising = built["timings"]["compiling_milliseconds"].as_f64().unwrap() / 1e3;
        let shared = format!("--shared-cache={}", text(&scratch.join("shared")));
        fs::create_dir(scratch.join("shared")).unwrap();
        output(&mut self.command(&["build", &shared, "--shared-cache-write"], scratch));
        // Interleaved, so that a machine which slows down does so for all alike.
        let rounds: Vec<[f64; 7]> = (0..rounds)
            .map(|_| {
                [
                    seconds(baseline),
                    self.cold(&["build"]),
                    self.cold(&["build", "--opt", "fast"]),
                    self.cold(&["build", "-j1"]),
                    self.cold(&["build", "-j1", "--opt", "fast"]),
                    self.cold_with_targets(),
                    self.cold(&["build", &shared]),
                ]
            })
            .collect();
        let [base, cold, fast, one_core, fast_on_one_core, translated, cloned] =
            std::array::from_fn(|column| median(rounds.iter().map(|round| round[column]).collect()));
        let unchanged = median(
            (0..51).map(|_| seconds(|| drop(output(&mut self.command(&["build"], scratch))))).collect(),
        );
        let built_fast =
            json(&mut self.command(&["build", "--opt", "fast", "--emit", "spv"], &scratch.join("fast")));
        let (mut release_bytes, mut fast_bytes) = (0, 0);
        for permutation in permutations {
            let module = fs::read(file("out/", permutation, "/")).unwrap();
            assert!(
                fs::read(file("", permutation, "-")).unwrap() == module,
                "the bytes of {permutation} are not DXC's"
            );
            release_bytes += module.len() as u64;
            fast_bytes += fs::metadata(file("fast/out/", permutation, "/")).unwrap().len();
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
        let other_builds = format!(
            "| {} | {translated:.2} s, {:+.0}% | {:.0} ms, {:.0}× |",
            self.name,
            100.0 * (translated / cold - 1.0),
            cloned * 1e3,
            base / cloned
        );
        let fast = format!(
            "| {} | {} of {} | {:+.1}% | {:.0}% |",
            self.name,
            built_fast["fallbacks"],
            built_fast["compiled"],
            100.0 * (fast_bytes as f64 / release_bytes as f64 - 1.0),
            100.0 * fast_on_one_core / fast / cores() as f64,
        );
        Rows { other_builds, fast, edit: self.measure_edit(scratch, one_core) }
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let name = entry.unwrap().file_name();
        if from.join(&name).is_dir() {
            copy_folder(&from.join(&name), &to.join(&name));
        } else {
            fs::copy(from.join(&name), to.join(&name)).unwrap();
        }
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

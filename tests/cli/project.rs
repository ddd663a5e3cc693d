//! A scratch folder to run the command in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn dxc_library() -> PathBuf {
    hlslkit::dxc::locate(None).unwrap().path
}

pub fn test_data(folder: &str) -> PathBuf {
    Path::new(&std::env::var_os("HLSLKIT_TEST_DATA").expect("HLSLKIT_TEST_DATA names the test data"))
        .join(folder)
}

/// A compute shader that stores `value`.
pub fn kernel(value: &str) -> String {
    format!("RWBuffer<float> Out;\n[numthreads(1, 1, 1)] void main() {{ Out[0] = {value}; }}\n")
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// Numbers must match whole, so that "120 compiled" does not pass for "0 compiled".
fn has_phrase(text: &str, phrase: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices(phrase).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + phrase.len()..]);
        !(phrase.starts_with(is_digit) && before.ends_with(is_digit)
            || phrase.ends_with(is_digit) && after.starts_with(is_digit))
    })
}

pub struct Project(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        Self {
            code: output.status.code().expect("it was not killed"),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            has_phrase(&self.stderr, text) || has_phrase(&self.stdout, text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stderr.contains(text) && !self.stdout.contains(text),
            "`{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Succeeds with one warning, which holds `text`.
    #[track_caller]
    pub fn warns_once(self, text: &str) -> Self {
        assert_eq!(self.stderr.matches("warning").count(), 1, "{}", self.stderr);
        self.exits(0).says(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::Builder::new().prefix("a é $#").tempdir().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    /// One shader `S`, with more lines for its table.
    pub fn single(table: &str, source: &str) -> Self {
        Self::new(&[
            ("permutations.toml", &format!("[shader.S]\nsource = 's.hlsl'\n{table}\n")),
            ("s.hlsl", source),
        ])
    }

    pub fn copy_of(folder: &str) -> Self {
        Self::new(&[]).with_copy(folder, "")
    }

    /// The repository's own shaders.
    pub fn nne() -> Self {
        Self::new(&[("permutations.toml", include_str!("../../permutations.toml"))])
            .with_copy("hlsl/nne", "hlsl/nne")
    }

    pub fn with_copy(self, folder: &str, to: &str) -> Self {
        let folder = Path::new(ROOT).join(folder);
        for file in files_below(&folder) {
            self.write(Path::new(to).join(file.strip_prefix(&folder).unwrap()), fs::read(&file).unwrap());
        }
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = String::from_utf8(self.read(name)).unwrap();
        assert!(text.contains(from), "no `{from}` in {name}");
        self.write(name, text.replacen(from, to, 1));
    }

    /// Any program, with this project's cache and with `hlslkit` on its path.
    pub fn program(&self, name: impl AsRef<std::ffi::OsStr>) -> Command {
        let folder = Path::new(env!("CARGO_BIN_EXE_hlslkit")).parent().unwrap().to_owned();
        let path = std::env::join_paths(
            [folder].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        )
        .unwrap();
        let mut command = Command::new(name);
        command
            .current_dir(self.0.path())
            .env("HLSLKIT_CACHE_DIR", self.path("cache"))
            .env("PATH", path)
            .env("NO_COLOR", "1")
            .env_remove("GITHUB_ACTIONS");
        // The machine's own bucket, keys and proxies play no part.
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            let settings = ["AWS_", "HLSLKIT_SHARED_CACHE", "HLSLKIT_CACHE_LIMIT"];
            if upper.ends_with("_PROXY") || settings.iter().any(|start| upper.starts_with(start)) {
                command.env_remove(name);
            }
        }
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_hlslkit"));
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Runs the command that follows `label` in some output, as a user would paste it.
    pub fn paste(&self, output: &str, label: &str) -> Ran {
        let line = output
            .lines()
            .find_map(|line| line.split_once(label))
            .unwrap_or_else(|| panic!("no `{label}` in:\n{output}"))
            .1;
        Ran::of(self.program("sh").args(["-c", line]))
    }

    /// Runs Make or Ninja, and says whether it ran a build.
    #[track_caller]
    pub fn reruns(&self, tool: &str) -> bool {
        let reran = Ran::of(&mut self.program(tool)).exits(0).stdout.contains("Built");
        // File systems keep time in ticks.
        std::thread::sleep(Duration::from_millis(30));
        reran
    }

    /// Builds, and says how many optimising compiles that took.
    #[track_caller]
    pub fn compiled(&self) -> u64 {
        self.run(&["build", "--json"]).exits(0).json()["compiled"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn pack(&self) -> Vec<u8> {
        self.run(&["build"]).exits(0);
        self.read("out/shaders.pack")
    }

    /// The pack that an empty cache gives.
    #[track_caller]
    pub fn clean_pack(&self) -> Vec<u8> {
        let scratch = tempfile::tempdir().unwrap();
        Ran::of(self.command(&["build", "--out"]).arg(scratch.path()).arg("--cache-dir").arg(scratch.path()))
            .exits(0);
        fs::read(scratch.path().join("shaders.pack")).unwrap()
    }

    /// Asserts that every emitted module is what DXC gives for the command that `list` prints.
    pub fn assert_bytes_are_dxcs(&self, options: &[&str], mounts: &crate::plain_dxc::Mounts) -> usize {
        self.run(&[&["build", "--emit", "spv"], options].concat()).exits(0);
        let dxc = crate::plain_dxc::PlainDxc::load(&dxc_library());
        let listed = self.run(&[&["list", "--commands", "--json"], options].concat()).exits(0).json();
        for permutation in listed.as_array().unwrap() {
            let arguments: Vec<&str> = permutation["arguments"]
                .as_array()
                .unwrap()
                .iter()
                .map(|word| word.as_str().unwrap())
                .collect();
            let ours = self.read(&format!(
                "out/{}/{}.spv",
                permutation["shader"].as_str().unwrap(),
                permutation["id"]
            ));
            assert!(ours == dxc.compile(&arguments, self.0.path(), mounts), "{permutation}");
        }
        listed.as_array().unwrap().len()
    }
}

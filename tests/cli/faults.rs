//! Processes that die or run side by side, and disks that refuse.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hlslkit::build::{self, Event};
use hlslkit::cache::{Cache, Prune};

use crate::project::{Project, Ran, files_below, kernel, wait_until};

/// It takes many minutes. lavapipe ends an endless loop by itself, so this is many long ones.
const SLOW_WHEN_1: &str = "RWStructuredBuffer<uint> Out;
    [numthreads(64, 1, 1)] void main() { uint X = Out[0]; for (uint I = 0; I < SLOW * 60000; ++I) X = X * X + I; if (X == 12345) Out[0] = X; }";
const SLOW_TABLE: &str = "dimensions.SLOW = [1, 0]\ncase = [{ name = 'c', groups = ['1 + SLOW * 60000', '1 + SLOW * 1000'], buffers.Out = { fill = 2, len = 1 }, expect.Out.values = [2] }]";

/// The running processes of a command's group, with the clock ticks that each has used.
fn group_of(leader: &Child) -> Vec<(u32, u64)> {
    let member = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        (fields[0] != "Z" && fields[2].parse() == Ok(leader.id())).then(|| (id, fields[11].parse().unwrap()))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(member).collect()
}

/// In a group of its own, as a shell starts it.
fn start(command: &mut Command) -> Child {
    command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn busy_worker(parent: &Child) -> u32 {
    let mut found = None;
    wait_until("a worker is busy", || {
        found = group_of(parent).into_iter().find(|&(id, ticks)| id != parent.id() && ticks > 150);
        found.is_some()
    });
    found.unwrap().0
}

fn signal(name: &str, target: impl ToString) {
    Ran::of(Command::new("bash").args(["-c", "kill -s $0 -- $1", name, &target.to_string()])).exits(0);
}

/// Its modules all depend on the header `v.h`.
fn with_header(count: u32) -> Project {
    let table = format!("dimensions.N = {{ min = 1, max = {count} }}");
    let project = Project::single(&table, &format!("#include \"v.h\"\n{}", kernel("N + V")));
    set_version(&project, 0);
    project
}

fn set_version(project: &Project, version: usize) {
    project.write("v.h", format!("#define V {version}00"));
}

fn clean_packs(project: &Project) -> [Vec<u8>; 2] {
    [0, 1].map(|version| {
        set_version(project, version);
        project.clean_pack()
    })
}

/// Builds in this process, with `disturb` running between one compile and the next.
fn build_disturbed(project: &Project, disturb: impl Fn(usize) + Sync) -> Vec<u8> {
    let mut options = build::Options::default();
    options.cache_dir = Some(project.path("cache"));
    options.shared_cache.location = Some(String::new());
    options.output.insert(build::Output::new(project.path("out"))).depfile = Some(project.path("out/d"));
    options.jobs = Some(1.try_into().unwrap());
    let steps = AtomicUsize::new(0);
    let manifest = hlslkit::Manifest::load(project.path("permutations.toml")).unwrap();
    let observer = |event: Event| {
        assert_eq!(event.warning(), None);
        disturb(steps.fetch_add(1, Ordering::Relaxed));
    };
    assert!(build::run(&manifest, &options, &observer).unwrap().failures.is_empty());
    assert!(steps.into_inner() > 4);
    project.read("out/shaders.pack")
}

/// Root without the right to ignore permissions is like any other user.
fn unprivileged(project: &Project, arguments: &[&str]) -> Ran {
    let script = r#"[ "$(id -u)" = 0 ] || exec hlslkit "$@"
        rights=-dac_override,-dac_read_search; exec setpriv --bounding-set=$rights --inh-caps=$rights hlslkit "$@""#;
    Ran::of(project.program("sh").args(["-c", script, "sh"]).args(arguments))
}

fn chmod(project: &Project, arguments: &str) {
    Ran::of(project.program("chmod").args(arguments.split(' '))).exits(0);
}

#[test]
fn sigkill_or_ctrl_c_leaves_no_hung_worker_and_the_last_good_pack() {
    let project = Project::single("defines.RANK = 1", include_str!("../dxc-cases/hang-zero-rank/main.hlsl"));
    let good = project.pack();
    project.edit("permutations.toml", "RANK = 1", "RANK = 0");
    // Ctrl-C reaches the whole group. A background job would inherit a deaf ear for it.
    for (name, number, sign) in [("KILL", 9, ""), ("INT", 2, "-")] {
        let arguments = "--default-signal=INT hlslkit build --timeout 1000 --memory-limit 100000".split(' ');
        let mut build = start(project.program("env").args(arguments));
        busy_worker(&build);
        signal(name, format!("{sign}{}", build.id()));
        assert_eq!(build.wait().unwrap().signal(), Some(number));
        wait_until("the worker has ended", || group_of(&build).is_empty());
        assert!(project.read("out/shaders.pack") == good);
    }
    project.write("s.hlsl", kernel("RANK"));
    assert!(project.pack() == project.clean_pack());
}

#[test]
fn after_sigkill_at_200_moments_the_next_build_is_right() {
    let project = with_header(6);
    let clean = clean_packs(&project);
    let arguments = "build --emit spv --shared-cache shared --shared-cache-write --shared-cache-timeout 100";
    let arguments: Vec<&str> = arguments.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(5);
    let began = Instant::now();
    project.run(&arguments).exits(0);
    let (mut span, mut kills, mut partly_done) = (began.elapsed(), 0, 0);
    for version in [0, 1].into_iter().cycle() {
        set_version(&project, version);
        for folder in ["cache", "shared"] {
            fs::remove_dir_all(project.path(folder)).unwrap();
        }
        let mut build = start(&mut project.command(&arguments));
        std::thread::sleep(span.mul_f64(random.f64()));
        let was_killed = build.kill().and_then(|()| build.wait()).unwrap().signal() == Some(9);
        // The span settles a little above a build's length, whatever the machine's load.
        span = span.mul_f64(if was_killed { 1.02 } else { 0.85 });
        kills += usize::from(was_killed);
        assert!(clean.contains(&project.read("out/shaders.pack")), "after kill {kills}");

        let next = project.run(&arguments).exits(0).never_says("warning");
        partly_done += usize::from(was_killed && !next.stdout.contains("6 compiled"));
        assert!(project.read("out/shaders.pack") == clean[version], "after kill {kills}");
        for (_, id, module) in hlslkit::Pack::from_bytes(&clean[version]).unwrap().permutations() {
            assert!(project.read(&format!("out/S/{id}.spv")) == module.spirv_bytes(), "after kill {kills}");
        }
        for folder in ["cache", "shared"] {
            assert_eq!(Cache::new(Some(&project.path(folder))).verify().unwrap().entries, 0);
        }
        wait_until("the workers have ended", || group_of(&build).is_empty());
        if kills == 200 {
            break;
        }
    }
    assert!(partly_done >= 10, "only {partly_done} kills came after the first write");
}

#[test]
fn four_builds_at_once_share_a_cache_and_an_index() {
    let team = Project::new(&[]);
    let checkouts = [(); 2].map(|()| with_header(20));
    let clean = clean_packs(&checkouts[1]);
    // Two builds in each checkout, whose sources differ under the same index.
    for _ in 0..3 {
        let build = |at: usize| start(checkouts[at].command(&["build", "--cache-dir"]).arg(team.path("")));
        let builds = [0, 1, 0, 1].map(build);
        team.run(&["cache", "prune", "--all", "--cache-dir", "."]).exits(0);
        assert!(builds.into_iter().all(|mut build| build.wait().unwrap().success()));
        for (checkout, clean) in checkouts.iter().zip(&clean) {
            assert!(checkout.read("out/shaders.pack") == *clean);
            fs::remove_dir_all(checkout.path("out")).unwrap();
        }
        team.run(&["cache", "verify", "--cache-dir", "."]).exits(0);
    }
}

#[test]
fn a_cache_that_is_pruned_or_deleted_during_a_build_changes_nothing() {
    let project = with_header(8);
    let clean = project.clean_pack();
    let pack = build_disturbed(&project, |step| match step % 3 {
        2 => fs::remove_dir_all(project.path("cache")).unwrap_or_default(),
        _ => {
            _ = Cache::new(Some(&project.path("cache")))
                .prune(Prune { max_bytes: Some(0), max_age: None })
                .unwrap()
        }
    });
    assert!(pack == clean);
    fs::remove_dir_all(project.path("out")).unwrap();
    assert!(project.pack() == clean);
}

#[test]
fn a_build_sees_one_version_of_a_source_that_is_being_edited() {
    let project = with_header(8);
    let clean = clean_packs(&project);
    set_version(&project, 0);
    // It reads version 0, and the file holds version 1 for most of the compiles.
    let pack = build_disturbed(&project, |step| {
        // File systems keep time in ticks.
        std::thread::sleep(Duration::from_millis(10));
        set_version(&project, step.min(1));
    });
    assert!(pack == clean[0]);
    // Make and Ninja go by this.
    let modified = |name| project.path(name).metadata().unwrap().modified().unwrap();
    assert!(modified("out/shaders.pack") < modified("v.h"));
    assert!(project.pack() == clean[1]);
    set_version(&project, 0);
    assert_eq!(project.compiled(), 0);
    assert!(project.read("out/shaders.pack") == clean[0]);
}

#[test]
fn a_library_that_is_replaced_during_a_build_is_not_used() {
    let project = with_header(2);
    let library = fs::read(crate::project::dxc_library()).unwrap();
    project.write("dxc.so", &library);
    let mut options = build::Options::default();
    (options.cache_dir, options.dxc) = (Some(project.path("cache")), Some(project.path("dxc.so")));
    options.shared_cache.location = Some(String::new());
    let manifest = hlslkit::Manifest::load(project.path("permutations.toml")).unwrap();
    let upgrade = |event: Event| {
        if let Event::Compiling(_) = event {
            project.write("dxc.so", [&library[..], b"newer"].concat());
        }
    };
    let error = build::run(&manifest, &options, &upgrade).unwrap_err().to_string();
    assert!(error.contains("dxc.so was replaced during the build"), "{error}");
    assert_eq!(build::run(&manifest, &options, &|_| {}).unwrap().compiled, 2);
}

#[test]
fn a_full_disk_leaves_the_last_good_pack_and_no_part_of_a_file() {
    let project = with_header(6);
    let clean = clean_packs(&project);
    // Writes fail part of the way, as on a full disk: first the cache's and the pack's, then only the pack's.
    for (bytes, warnings) in [(0, 1), (300, 1), (clean[0].len() - 1, 0)] {
        set_version(&project, 1);
        project.pack();
        fs::remove_dir_all(project.path("cache")).unwrap();
        set_version(&project, 0);
        let script = format!("trap '' XFSZ; exec prlimit --fsize={bytes} hlslkit build");
        let ran = Ran::of(project.program("sh").args(["-c", &script]))
            .exits(3)
            .says("cannot write out/shaders.pack");
        assert_eq!(ran.stderr.matches("warning").count(), warnings, "{}", ran.stderr);
        assert!(project.read("out/shaders.pack") == clean[1]);
        assert!(files_below(&project.path("")).iter().all(|file| !file.to_str().unwrap().contains("-tmp")));
        project.run(&["cache", "verify"]).exits(0);
        assert!(project.pack() == clean[0]);
    }
    Ran::of(project.command(&["list"]).stdout(fs::File::create("/dev/full").unwrap()))
        .exits(3)
        .says("No space left");
}

#[test]
fn a_read_only_cache_serves_and_costs_one_warning() {
    let project = with_header(3);
    project.pack();
    chmod(&project, "-R a-w cache");
    fs::remove_dir_all(project.path("out")).unwrap();
    unprivileged(&project, &["build"]).exits(0).says("0 compiled").never_says("warning");
    project.edit("permutations.toml", "max = 3", "max = 6");
    unprivileged(&project, &["build"]).warns_once("Permission denied").says("3 compiled");
    assert!(project.read("out/shaders.pack") == project.clean_pack());
    chmod(&project, "-R u+w cache");
}

#[test]
fn a_header_that_may_not_be_read_is_an_error_and_not_a_miss() {
    let project = Project::single("include = ['near', 'far']", &format!("#include <v.h>\n{}", kernel("V")));
    project.write("near/v.h", "#define V 1");
    project.write("far/v.h", "#define V 2");
    let good = project.pack();
    for locked in ["near/v.h", "near"] {
        chmod(&project, &format!("a-rx {locked}"));
        unprivileged(&project, &["build"]).exits(1).says("cannot read near/v.h: Permission denied");
        chmod(&project, &format!("u+rx {locked}"));
        assert!(project.pack() == good);
    }
}

#[test]
fn an_endless_kernel_fails_alone() {
    let project = Project::single(SLOW_TABLE, SLOW_WHEN_1);
    let report = project
        .run(&["validate", "--json", "-j1", "--timeout", "5", "--device", "lavapipe", "--no-simulator"])
        .exits(1)
        .json();
    assert_eq!(
        (report["passed"].as_u64(), report["failures"][0]["kind"].as_str()),
        (Some(1), Some("timeout"))
    );
}

#[test]
fn a_driver_crash_fails_alone() {
    let project = Project::single(SLOW_TABLE, SLOW_WHEN_1);
    let validate =
        start(&mut project.command(&["validate", "--json", "-j1", "--device", "lavapipe", "--no-simulator"]));
    signal("SEGV", busy_worker(&validate));
    let report: serde_json::Value =
        serde_json::from_slice(&validate.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((report["passed"].as_u64(), report["failures"][0]["kind"].as_str()), (Some(1), Some("crash")));
    assert!(report["failures"][0]["message"].as_str().unwrap().contains("SIGSEGV"));
}

//! The cache that a team shares: on SeaweedFS, in a folder, and on servers that misbehave.

mod mock;
mod seaweedfs;

use std::fs;
use std::process::Command;
use std::time::Duration;

use crate::project::{Project, Ran, files_below, kernel};
use mock::{Mock, reply};
use seaweedfs::{READER, SeaweedFs, WRITER};

const WRITE: &str = "--shared-cache-write";

/// A checkout with a cache of its own. It has three modules and one index.
fn checkout() -> Project {
    let project =
        Project::single("dimensions.N = [1, 2, 3]", &format!("#include \"v.h\"\n{}", kernel("N + V")));
    project.write("v.h", "#define V 1");
    project
}

fn on_s3(project: &Project, endpoint: &str, (key, secret): (&str, &str), arguments: &[&str]) -> Command {
    let mut command = project.command(arguments);
    command.envs([
        ("HLSLKIT_SHARED_CACHE", "s3://team/shaders é"),
        ("HLSLKIT_SHARED_CACHE_TIMEOUT", "100"),
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ACCESS_KEY_ID", key),
        ("AWS_SECRET_ACCESS_KEY", secret),
    ]);
    command
}

fn in_folder(project: &Project, team: &Project, arguments: &[&str]) -> Ran {
    let mut command = project.command(arguments);
    Ran::of(command.args(["--shared-cache-timeout", "100", "--shared-cache"]).arg(team.path("shared")))
}

/// Follows a team that shares a store, which starts empty. `build` is told whether to write.
fn share(build: impl Fn(&Project, bool) -> Ran, damage: impl Fn(&str)) {
    let build = |project: &Project, write| build(project, write).exits(0);
    let (first, clone) = (checkout(), checkout());
    build(&checkout(), false).says("(3 compiled,").never_says("warning");
    build(&first, true).says("(3 compiled,").says("Shared cache: 0 fetched, 4 stored");
    build(&clone, false)
        .says("(0 compiled,")
        .says("Shared cache: 4 fetched, 0 stored")
        .never_says("Compiling");
    let pack = first.clean_pack();
    assert!(clone.read("out/shaders.pack") == pack);

    // After a pull the clone's own index is out of date, and the team's serves.
    first.write("v.h", "#define V 10");
    clone.write("v.h", "#define V 10");
    build(&first, true).says("(3 compiled,").says(" fetched, 4 stored");
    build(&clone, false).says("(0 compiled,").says("Shared cache: 4 fetched,").never_says("Compiling");
    build(&clone, false).never_says("fetched");
    assert!(clone.read("out/shaders.pack") == first.clean_pack());

    // An index of other sources is not believed.
    let older = checkout();
    build(&older, false).says("(0 compiled,");
    assert!(older.read("out/shaders.pack") == pack);

    for entry in files_below(&first.path("cache")) {
        damage(entry.strip_prefix(first.path("cache")).unwrap().to_str().unwrap());
    }
    let repairer = checkout();
    build(&repairer, true).warns_once("an entry is damaged").says("(3 compiled,");
    assert!(repairer.read("out/shaders.pack") == pack);
    build(&checkout(), false).says("(0 compiled,").never_says("warning");
}

#[test]
fn a_team_shares_a_folder() {
    let team = Project::new(&[("shared/notes.txt", "")]);
    share(
        |project, write| in_folder(project, &team, &["build", WRITE][..1 + usize::from(write)]),
        |entry| team.write(format!("shared/{entry}"), [7; 100]),
    );
}

#[test]
fn a_team_shares_a_bucket_on_seaweedfs() {
    let server = SeaweedFs::start();
    let run = |keys, arguments: &[&str]| Ran::of(&mut on_s3(&checkout(), &server.endpoint, keys, arguments));
    share(
        |project, write| {
            let mut command = on_s3(project, &server.endpoint, WRITER, &["build"]);
            Ran::of(command.env("HLSLKIT_SHARED_CACHE_WRITE", write.to_string()))
        },
        |entry| assert!(server.put(&format!("team/shaders%20%C3%A9/{entry}"), &[7; 100])),
    );
    run(READER, &["build"]).exits(0).says("(0 compiled,");
    run(READER, &["build", WRITE, "--opt", "fast"])
        .warns_once("cannot write to the shared cache s3://team/")
        .says("the server answered 403 Forbidden");
    run(READER, &["doctor"]).exits(0).says("shared cache: s3://team/shaders é, read-only");
    run(READER, &["doctor", WRITE]).exits(3).says("PROBLEM  shared cache");
    run((READER.0, "mistyped"), &["build"])
        .warns_once("SignatureDoesNotMatch")
        .never_says(READER.0)
        .never_says("mistyped");
    run(READER, &["build", "--shared-cache", "s3://absent"]).warns_once("NoSuchBucket");
}

#[test]
fn a_warm_machine_fills_the_store_with_this_project_only() {
    let (team, project) = (Project::new(&[]), checkout());
    project.write("private/permutations.toml", "[shader.P]\nsource = 'p.hlsl'");
    project.write("private/p.hlsl", kernel("77"));
    project.run(&["build", "-m", "private"]).exits(0);
    project.pack();
    in_folder(&project, &team, &["build", WRITE]).exits(0).says("(0 compiled,").says(" fetched, 4 stored");
    assert_eq!(files_below(&team.path("shared")).len(), 4);
    in_folder(&checkout(), &team, &["build"]).exits(0).says("(0 compiled,").never_says("Compiling");

    // The local cache need not work for that, and the folder is looked after like a local cache.
    let cacheless = checkout();
    cacheless.write("cache", "a file, not a folder");
    in_folder(&cacheless, &team, &["build"]).warns_once("without saving").says("(0 compiled,");
    team.run(&["cache", "prune", "--all", "--cache-dir", "shared"]).exits(0).says("Removed: 4 entries");
}

#[test]
fn a_build_with_no_change_sends_nothing_and_only_a_writer_writes() {
    let server =
        Mock::start(|head| reply(if head.starts_with("PUT") { "200 OK" } else { "404 Not Found" }, ""));
    let project = checkout();
    let gets_and_puts = |arguments: &[&str]| {
        Ran::of(&mut on_s3(&project, &server.endpoint, WRITER, arguments)).exits(0).never_says("warning");
        let requests = server.requests();
        let puts = requests.iter().filter(|head| !head.starts_with("GET")).count();
        (requests.len() - puts, puts)
    };
    assert_eq!(gets_and_puts(&["build", "--opt", "fast", "--shared-cache", ""]), (0, 0));
    assert!(matches!(gets_and_puts(&["build"]), (4.., 0)));
    assert_eq!(gets_and_puts(&["build"]), (0, 0));
    assert_eq!(gets_and_puts(&["build", WRITE]), (0, 4));
    assert_eq!(gets_and_puts(&["build", WRITE]), (0, 0));
    project.edit("permutations.toml", "3]", "3, 4]");
    assert!(matches!(gets_and_puts(&["build", WRITE]), (1.., 2)));
}

#[test]
fn a_store_that_fails_costs_one_warning_and_shows_no_credentials() {
    type Case = (fn(&str) -> String, &'static str, &'static str);
    fn echo(status: &str, code: &str, head: &str) -> String {
        reply(
            status,
            &format!("<Error><Code>{code}</Code><CanonicalRequest>{head}</CanonicalRequest></Error>"),
        )
    }
    let cases: [Case; 9] = [
        (|_| String::new(), "0.5", "held the build up for 0.5 s"),
        (|_| reply("200 OK", "a body that stops").replace("stops", ""), "0.5", "held the build up"),
        (|_| "not HTTP\r\n\r\n".into(), "100", "invalid HTTP"),
        (|_| reply("200 OK", "<html>Sign in to this network</html>"), "100", "damaged"),
        (|_| reply("200 OK", "").replace("Length: 0", "Length: 900000000000000"), "100", "damaged"),
        (|_| reply("301 Moved Permanently", ""), "100", "AWS_REGION"),
        (|head| echo("503 Busy", "SlowDown", head), "100", "503 Service Unavailable (SlowDown)"),
        (|head| echo("403 Forbidden", "SignatureDoesNotMatch", head), "100", "SignatureDoesNotMatch"),
        (|head| echo("403 Forbidden", "AccessDenied", head), "100", "s3:ListBucket"),
    ];
    let pack = checkout().pack();
    let fails = |endpoint: &str, token: &str, timeout: &str, cause: &str| {
        let project = checkout();
        let mut command =
            on_s3(&project, endpoint, WRITER, &["build", WRITE, "--shared-cache-timeout", timeout]);
        let ran = Ran::of(command.env("AWS_SESSION_TOKEN", token)).warns_once(cause).says("(3 compiled,");
        ran.never_says(WRITER.0).never_says(WRITER.1).never_says("hunter2").never_says("panicked");
        assert!(project.read("out/shaders.pack") == pack, "{cause}");
    };
    for (answer, timeout, cause) in cases {
        let server = Mock::start(answer);
        fails(&server.endpoint, "hunter2", timeout, cause);
        assert!(server.requests().len() <= 20, "{cause}");
    }
    // A connection's own end holds a port on which nothing listens, so a request to it is refused.
    let server = Mock::start(|_| reply("400 Bad Request", ""));
    let held = std::net::TcpStream::connect(server.endpoint.trim_start_matches("http://")).unwrap();
    fails(&format!("http://{}", held.local_addr().unwrap()), "", "100", "refused");
    fails(&server.endpoint.replace("//", "//me:hunter2@"), "", "100", "cannot read");
    fails(&server.endpoint.replace("http://", "me:hunter2@"), "", "100", "AWS_ENDPOINT_URL");
    fails(&server.endpoint, "hunter2\nhunter2", "100", "cannot read");
}

#[test]
fn a_store_that_answers_but_slowly_is_given_up() {
    let server = Mock::start(|_| {
        std::thread::sleep(Duration::from_millis(400));
        reply("404 Not Found", "")
    });
    // No answer takes as long as the timeout.
    let project = Project::single("dimensions.N = { min = 1, max = 30 }", &kernel("N"));
    let arguments = ["build", "-j1", "--shared-cache-timeout", "1"];
    Ran::of(&mut on_s3(&project, &server.endpoint, READER, &arguments)).warns_once("held the build up");
}

#[test]
fn a_wrong_setting_is_named() {
    let (team, project) = (Project::new(&[]), checkout());
    in_folder(&project, &team, &["build"]).warns_once("No such file");
    assert!(!fs::exists(team.path("shared")).unwrap());
    project.run(&["build", WRITE]).exits(2).says("no shared cache to write to");
    project
        .run(&["build", "--shared-cache", "s3://me:hunter2@team"])
        .exits(2)
        .says("AWS_ACCESS_KEY_ID")
        .never_says("hunter2");
    let mut command = project.command(&["build", "--shared-cache", "shared"]);
    Ran::of(command.env("HLSLKIT_SHARED_CACHE_WRITE", "maybe")).exits(2).says("it takes 1 or 0");

    let server = Mock::start(|_| reply("404 Not Found", ""));
    Ran::of(&mut on_s3(&checkout(), &server.endpoint, (READER.0, ""), &["build"])).warns_once("only one of");
    assert!(server.requests().is_empty());
}

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::project::{Project, Ran, dxc_library, kernel};

/// Runs as a user whose home has no DXC.
fn run(project: &Project, arguments: &[&str], environment: &[(&str, &str)]) -> Ran {
    let mut command = project.command(arguments);
    command.env_clear().env("HOME", project.path("home"));
    Ran::of(command.envs(environment.iter().map(|(name, folder)| (name, project.path(folder)))))
}

/// Answers this many requests on the loopback interface.
fn serve(body: Vec<u8>, requests: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(requests).flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (status, body) = match head[0].split(' ').nth(1).unwrap() {
                "/release" => ("302 Found\r\nLocation: /file", &[][..]),
                "/huge" => ("200 OK\r\nContent-Length: 3000000000\r\n\r\n", &[][..]),
                // A client gives the whole address only to a proxy.
                whole if whole.starts_with("http://") => ("200 OK", &body[..]),
                "/file" => ("200 OK", &body[..]),
                _ => ("404 Not Found", &[][..]),
            };
            let head =
                format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            // A client that refuses the answer hangs up early.
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    address
}

#[test]
fn a_download_is_checked_unpacked_and_then_found() {
    let project = Project::single("", &kernel("1"));
    project.write("top/lib/libdxcompiler.so", std::fs::read(dxc_library()).unwrap());
    project.write("top/bin/dxc", "not wanted");
    let sum = Ran::of(
        project.program("sh").args(["-c", "tar -c top | gzip -1 > dxc.tar.gz && sha256sum dxc.tar.gz"]),
    )
    .exits(0)
    .stdout;
    let server = serve(project.read("dxc.tar.gz"), 7);
    let (release, installed) = (format!("{server}/release"), project.path("home/.local/share/hlslkit/dxc"));

    run(&project, &["dxc", "install", "--url", &format!("{server}/gone")], &[])
        .exits(3)
        .says("the server answered 404 Not Found")
        .never_says("dxc install");
    run(&project, &["dxc", "install", "--url", &format!("{server}/huge")], &[])
        .exits(3)
        .says("over the limit of 2 GiB");
    run(&project, &["dxc", "install", "--url", &release], &[])
        .exits(3)
        .says("not 96faadc7")
        .says("or f2213da1");
    run(&project, &["dxc", "install", "--url", "dxc.tar.gz"], &[]).exits(3).says("it is not an address");
    assert!(!installed.exists());
    run(&project, &["dxc", "install", "--url", &release, "--sha256", &sum[..64]], &[])
        .exits(0)
        .says("Installed DXC 1.");
    assert_eq!(crate::project::files_below(&installed), [installed.join("libdxcompiler.so")]);

    // The server stands in for a proxy here, on a machine that has no certificates.
    let mut through_proxy = project.command(&["dxc", "install", "--url", &format!("{server}/gone")]);
    through_proxy.args(["--sha256", &sum[..64]]).env_clear().env("HOME", project.path("home"));
    project.write("no-certificates.pem", "");
    through_proxy.env("HTTP_PROXY", &server).env("SSL_CERT_FILE", project.path("no-certificates.pem"));
    Ran::of(&mut through_proxy).exits(0).says("Installed DXC 1.");

    run(&project, &["dxc", "install", "--from", "s.hlsl"], &[])
        .exits(3)
        .says("cannot use this file as DXC")
        .never_says("dxc install");
    run(&project, &["dxc", "path"], &[]).exits(0).says(installed.to_str().unwrap());
    run(&project, &["build"], &[]).exits(0);
}

#[test]
fn a_zip_gives_the_library_for_this_processor() {
    let project = Project::new(&[("bin/x86/libdxcompiler.so", "another processor's"), ("other/readme", "")]);
    project.write("bin/libdxcompiler.so", std::fs::read(dxc_library()).unwrap());
    let zip = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as z: [z.write(f) for f in sys.argv[2:]]";
    Ran::of(project.program("python3").args([
        "-c",
        zip,
        "dxc.zip",
        "bin/libdxcompiler.so",
        "bin/x86/libdxcompiler.so",
    ]))
    .exits(0);
    Ran::of(project.program("python3").args(["-c", zip, "empty.zip", "other/readme"])).exits(0);
    run(&project, &["dxc", "install", "--from", "empty.zip"], &[]).exits(3).says("holds no libdxcompiler.so");
    run(&project, &["dxc", "install", "--from", "dxc.zip"], &[]).exits(0);
}

#[test]
fn the_advice_for_a_library_that_does_not_load_fits_how_it_was_found() {
    let project = Project::new(&[("sdk/lib/libdxcompiler.so", "not a library")]);
    for command in [&["dxc", "path"][..], &["doctor"]] {
        run(&project, command, &[("VULKAN_SDK", "sdk")]).exits(3).says("`hlslkit dxc install` downloads");
        run(&project, command, &[("HLSLKIT_DXC", "sdk")])
            .exits(3)
            .says("HLSLKIT_DXC names this library")
            .never_says("dxc install");
    }
}

#[test]
fn each_place_is_searched_in_order() {
    let project = Project::new(&[]);
    let places = [
        ("LD_LIBRARY_PATH", "system"),
        ("CONDA_PREFIX", "conda"),
        ("VULKAN_SDK", "sdk"),
        ("HLSLKIT_DXC", "named"),
    ];
    for (count, (_, folder)) in places.iter().enumerate() {
        std::fs::create_dir_all(project.path(folder).join("lib")).unwrap();
        std::os::unix::fs::symlink(dxc_library(), project.path(folder).join("lib/libdxcompiler.so")).unwrap();
        run(&project, &["dxc", "path"], &places[..=count]).exits(0).says(&format!("{folder}/lib/"));
    }
}

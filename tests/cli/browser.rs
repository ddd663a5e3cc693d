//! Opens a page in headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::project::Ran;

pub struct Browser {
    command: Command,
    _folder: tempfile::TempDir,
}

impl Browser {
    pub fn with_page(page: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("page.html"), page).unwrap();
        // Chromium starts as root only without its sandbox.
        let is_root = Ran::of(Command::new("id").arg("-u")).stdout.trim() == "0";
        let mut command = Command::new("timeout");
        command
            .current_dir(folder.path())
            .args(["300", "chromium", "--headless", "--no-first-run", "--user-data-dir=profile"])
            .args(["--disable-background-networking", "--disable-component-update", "--no-proxy-server"])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .args(is_root.then_some("--no-sandbox"))
            .arg(folder.path().join("page.html"));
        Self { command, _folder: folder }
    }

    /// The page's HTML once its scripts have run.
    pub fn document(mut self) -> String {
        Ran::of(self.command.args(["--disable-gpu", "--dump-dom"])).exits(0).stdout
    }

    /// What the page, with WebGPU on a software device, logs between two `@@`.
    pub fn answer(mut self) -> String {
        let flags = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--enable-logging=stderr"];
        let mut browser = self.command.args(flags).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(browser.stderr.take().unwrap()).lines().map_while(Result::ok);
        let answer = log.find_map(|line| line.split("@@").nth(1).map(String::from));
        // The process is `timeout`, which passes the signal on to Chromium.
        Ran::of(Command::new("sh").args(["-c", &format!("kill {}", browser.id())]));
        browser.wait().unwrap();
        answer.expect("the page answers")
    }
}

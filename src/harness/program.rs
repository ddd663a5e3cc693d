//! A reference program: one process that is asked, line by line, for each permutation's cases.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use super::{Case, Permutation, Reference, ReferenceError, written};
use crate::files::command_line;
use crate::locked;
use crate::manifest::case::CaseSyntax;
use crate::process::log_tail;

pub(super) struct Program {
    command: Vec<String>,
    root: std::path::PathBuf,
    time_limit: Duration,
    /// `None` after a failure. The next request starts it again.
    process: Mutex<Option<Process>>,
}

struct Process {
    child: Child,
    requests: ChildStdin,
    replies: mpsc::Receiver<io::Result<String>>,
    log: File,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Program {
    pub(super) fn start(command: &[String], root: &Path, time_limit: Duration) -> io::Result<Self> {
        let program = Self {
            command: command.into(),
            root: std::path::absolute(root)?,
            time_limit,
            process: Mutex::default(),
        };
        *locked(&program.process) = Some(program.spawn()?);
        Ok(program)
    }

    fn spawn(&self) -> io::Result<Process> {
        let (name, arguments) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let path = if name.contains(['/', '\\']) { self.root.join(name) } else { name.into() };
        let log = tempfile::tempfile()?;
        let mut command = Command::new(path);
        // Python would hold a reply back in its buffer.
        command.args(arguments).current_dir(&self.root).env("PYTHONUNBUFFERED", "1");
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?).spawn()?;
        let (requests, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = mpsc::sync_channel(1);
        std::thread::spawn(move || BufReader::new(output).lines().try_for_each(|line| sender.send(line)));
        Ok(Process { child, requests, replies, log })
    }

    fn ask(&self, process: &mut Process, request: &serde_json::Value) -> Result<Vec<CaseSyntax>, String> {
        // If it has ended, the missing reply says so better.
        let _ = process.requests.write_all(format!("{request}\n").as_bytes());
        match process.replies.recv_timeout(self.time_limit) {
            Ok(line) => {
                let line = line.map_err(|error| format!("wrote no text: {error}"))?;
                serde_json::from_str(&line).map_err(|error| format!("must answer each line with a line that holds a JSON array of cases, but: {error}\nit wrote: {line:.200}"))
            }
            Err(mpsc::RecvTimeoutError::Timeout) => Err(format!(
                "gave no answer within {} s; it must flush after each line",
                self.time_limit.as_secs_f64()
            )),
            Err(mpsc::RecvTimeoutError::Disconnected) => Err(format!(
                "ended without an answer\n{}",
                log_tail(&mut process.log).unwrap_or_default().trim_end()
            )),
        }
    }
}

impl Reference for Program {
    fn cases(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        let folder = tempfile::tempdir()?;
        let defines: serde_json::Map<_, _> =
            permutation.defines().iter().map(|&(name, text)| (name.into(), text.into())).collect();
        let request = serde_json::json!({
            "shader": permutation.shader(), "id": permutation.id(), "values": permutation.values(), "defines": defines,
            "group_size": permutation.group_size(), "seed": permutation.seed(), "thorough": permutation.is_thorough(),
            "folder": folder.path().to_string_lossy(),
        });
        let mut slot = locked(&self.process);
        let mut process = slot.take().map_or_else(|| self.spawn(), Ok)?;
        let cases = self
            .ask(&mut process, &request)
            .map_err(|cause| format!("`{}` {cause}", command_line(&self.command)))?;
        *slot = Some(process);
        // Still under the lock: the program may write the next answer's files over these.
        let case = |syntax: &CaseSyntax| {
            written::case(syntax, permutation, &self.root).map_err(|problem| {
                format!("in the case `{}` from the program, {problem}", syntax.name).into()
            })
        };
        cases.iter().map(case).collect()
    }
}

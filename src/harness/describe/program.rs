//! A reference program: one process that is asked, line by line, for each permutation's cases.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use super::{Case, Contents, Permutation, Reference, ReferenceError, Truth, written};
use crate::files::command_line;
use crate::locked;
use crate::manifest::case::CaseSyntax;
use crate::process::log_tail;

const MAX_ANSWER_BYTES: u64 = 64 << 20;

pub(crate) struct ReferenceProgram {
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
    /// When it started, by the clock that dates files.
    started: SystemTime,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl ReferenceProgram {
    pub(crate) fn start(command: &[String], root: &Path, time_limit: Duration) -> io::Result<Self> {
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
        let started = log.metadata()?.modified()?;
        let mut command = Command::new(path);
        // Python would hold a reply back in its buffer.
        command.args(arguments).current_dir(&self.root).env("PYTHONUNBUFFERED", "1");
        // Python trusts a compiled module after an edit that keeps the size and falls within the same second.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?).spawn()?;
        let (requests, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, replies) = mpsc::sync_channel(1);
        std::thread::spawn(move || forward_lines(output, &sender));
        Ok(Process { child, requests, replies, log, started })
    }

    fn ask(&self, process: &mut Process, request: &serde_json::Value) -> Result<Vec<CaseSyntax>, String> {
        // If the program has ended, the missing reply gives the better message.
        let _ = process.requests.write_all(format!("{request}\n").as_bytes());
        match process.replies.recv_timeout(self.time_limit) {
            Ok(line) => {
                let line = line.map_err(|error| format!("wrote an answer that cannot be read: {error}"))?;
                serde_json::from_str(&line).map_err(|error| {
                    let rule = "must answer each line with a line that holds a JSON array of cases";
                    format!("{rule}, but: {error}\nit wrote: {line:.200}")
                })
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

fn forward_lines(output: ChildStdout, sender: &mpsc::SyncSender<io::Result<String>>) {
    let mut output = BufReader::new(output);
    loop {
        let mut line = String::new();
        let reply = match output.by_ref().take(MAX_ANSWER_BYTES + 1).read_line(&mut line) {
            Ok(0) => return,
            Ok(length) if length as u64 > MAX_ANSWER_BYTES => Err(io::Error::other(format!(
                "it is over the limit of {} MiB; put large arrays into `npy` files",
                MAX_ANSWER_BYTES >> 20
            ))),
            read => read.map(|_| line.trim_end().into()),
        };
        if sender.send(reply).is_err() {
            return;
        }
    }
}

impl Reference for ReferenceProgram {
    fn cases(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        let folder = Arc::new(tempfile::tempdir()?);
        let defines: serde_json::Map<_, _> =
            permutation.defines().iter().map(|&(name, text)| (name.into(), text.into())).collect();
        let request = serde_json::json!({
            "shader": permutation.shader(), "id": permutation.id(), "values": permutation.values(), "defines": defines,
            "group_size": permutation.group_size(), "seed": permutation.seed(), "thorough": permutation.is_thorough(),
            "folder": folder.path().to_string_lossy(),
        });
        let mut slot = locked(&self.process);
        let mut process = slot.take().map_or_else(|| self.spawn(), Ok)?;
        let answer = self
            .ask(&mut process, &request)
            .map_err(|cause| format!("`{}` {cause}", command_line(&self.command)))?;
        let started = process.started;
        *slot = Some(process);
        // The lock is still held, because the program may write its next answer's files over these.
        let mut cases = Vec::new();
        for syntax in &answer {
            let mut case = written::case(syntax, permutation, &self.root)
                .map_err(|problem| format!("in the case `{}` from the program, {problem}", syntax.name))?;
            for buffer in case.buffers.values_mut() {
                if let Contents::File(file) = &mut buffer.contents {
                    file.preserve(&folder, started)?;
                }
            }
            for expect in case.expect.values_mut() {
                if let Some(Truth::File(file)) = &mut expect.truth {
                    file.preserve(&folder, started)?;
                }
            }
            cases.push(case);
        }
        Ok(cases)
    }
}

//! The parent's end of a worker.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Death, Limits, OUT_OF_MEMORY, OUT_OF_TIME, ROLE_VARIABLE};

pub(crate) struct Child {
    process: std::process::Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// A file, because a pipe that nobody drains would block a talkative worker.
    log: File,
    limits: Limits,
}

impl Child {
    pub(crate) fn spawn(
        role: &str,
        limits: Limits,
        configure: impl FnOnce(&mut Command),
    ) -> io::Result<Self> {
        let log = tempfile::tempfile()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env(ROLE_VARIABLE, role)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?);
        configure(&mut command);
        let mut process = command.spawn()?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut child = Self { process, input, output: BufReader::new(output), log, limits };
        child.send(&(limits, std::process::id())).map_err(io::Error::other)?;
        Ok(child)
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) -> Result<(), Death> {
        super::send(&mut self.input, message).map_err(|_| self.post_mortem())
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> Result<T, Death> {
        super::receive(&mut self.output).map_err(|_| self.post_mortem())
    }

    fn post_mortem(&mut self) -> Death {
        // A process that is already dying keeps its own status.
        let _ = self.process.kill();
        let status = self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let log = log_tail(&mut self.log).unwrap_or_default();
        match log.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(OUT_OF_TIME) => Death::Timeout(self.limits.time),
            Some(OUT_OF_MEMORY) => Death::Memory(self.limits.memory_mib),
            Some(last_words) => Death::Crash(format!("{status}: {last_words}")),
            None => Death::Crash(status),
        }
    }
}

/// The last lines that a process wrote to its log.
pub(crate) fn log_tail(log: &mut File) -> io::Result<String> {
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(2000)))?;
    let mut tail = Vec::new();
    log.read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

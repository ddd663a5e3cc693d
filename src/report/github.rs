//! Diagnostics as GitHub Actions annotations.

use std::path::Path;

use crate::Digest;
use crate::diagnostic::{Diagnostic, Severity};

/// Wraps text for the log, if it needs that, so that the runner takes no part of it for a workflow command.
pub(crate) fn inert(text: String) -> String {
    if !text.contains("##[") && !text.split(['\n', '\r']).any(|line| line.trim_start().starts_with("::")) {
        return text;
    }
    // The token must not occur in the text, and no text holds its own hash.
    let token = Digest::of(text.as_bytes());
    format!("::stop-commands::{token}\n{text}\n::{token}::")
}

/// The workflow command that shows a diagnostic. GitHub wants the file relative to `workspace`.
pub(crate) fn annotation(diagnostic: &Diagnostic, workspace: Option<&Path>) -> String {
    let level = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let place = diagnostic.location.as_ref().map_or_else(String::new, |location| {
        let real = dunce::canonicalize(&location.path).ok();
        let relative =
            real.as_ref().zip(workspace).and_then(|(real, workspace)| real.strip_prefix(workspace).ok());
        let file = relative.map_or(location.path.clone(), |path| path.to_string_lossy().replace('\\', "/"));
        format!(
            " file={},line={},col={}",
            data(&file).replace(':', "%3A").replace(',', "%2C"),
            location.line,
            location.column
        )
    });
    let mut lines = vec![diagnostic.message.clone()];
    lines.extend(diagnostic.notes.iter().cloned());
    for related in &diagnostic.related {
        if let Some(location) = &related.location {
            lines.push(format!("{}:{}: {}", location.path, location.line, related.message));
        }
    }
    lines.extend(diagnostic.help.iter().cloned());
    format!("::{level}{place}::{}", data(&lines.join("\n")))
}

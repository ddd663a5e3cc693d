//! Turns DXC's text into diagnostics that name real files.

use crate::diagnostic::{Diagnostic, Location, Severity};
use crate::source::Sources;

const LEVELS: [(&str, Severity); 4] = [
    ("fatal error: ", Severity::Error),
    ("error: ", Severity::Error),
    ("warning: ", Severity::Warning),
    ("note: ", Severity::Note),
];

struct Header<'a> {
    place: Option<(&'a str, usize, usize)>,
    severity: Severity,
    message: &'a str,
}

fn header(line: &str) -> Option<Header<'_>> {
    let mut starts = std::iter::once(0).chain(line.match_indices(": ").map(|(at, _)| at + 2));
    starts.find_map(|start| {
        let (message, severity) = LEVELS
            .iter()
            .find_map(|(level, severity)| Some((line[start..].strip_prefix(level)?, *severity)))?;
        if start == 0 {
            return Some(Header { place: None, severity, message });
        }
        let mut parts = line[..start - 2].rsplitn(3, ':');
        let (column, row) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Header { place: Some((parts.next()?, row, column)), severity, message })
    })
}

fn is_caret(line: &str) -> bool {
    line.contains('^') && line.chars().all(|c| " \t^~".contains(c))
}

pub(crate) fn parse(messages: &str, sources: &Sources) -> Vec<Diagnostic> {
    let mut diagnostics: Vec<Diagnostic> = Vec::new();
    let mut lines = messages
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("In file included from "))
        .peekable();
    while let Some(line) = lines.next() {
        let Some(Header { place, severity, message }) = header(line) else {
            match diagnostics.last_mut() {
                // Beside a snippet, loose lines are its fix-it text.
                Some(last) if last.location.is_some() => {}
                Some(last) => last.notes.push(line.trim().into()),
                None => diagnostics.push(Diagnostic::error(line.trim())),
            }
            continue;
        };
        let mut ahead = lines.clone();
        let snippet = ahead.next().filter(|_| ahead.next().is_some_and(is_caret));
        if snippet.is_some() {
            lines = ahead;
        }
        let mut diagnostic = Diagnostic::new(severity, message);
        match place {
            Some(("<built-in>" | "<command line>" | "<scratch space>", ..)) => {
                let define = snippet.and_then(|snippet| snippet.strip_prefix("#define "));
                let note = define.map(|define| format!("the manifest defines `{define}`"));
                if let (Severity::Note, Some(last)) = (severity, diagnostics.last_mut()) {
                    last.notes.extend(note);
                    continue;
                }
                diagnostic.notes.extend(note);
            }
            Some((name, row, column)) => {
                let lookup = sources.lookup(name);
                let text = lookup.source().map(|source| source.text.as_str());
                diagnostic.location = Some(Location::of_word(&sources.shown(name), text, row, column));
                diagnostic.help.extend(missing_include_help(message, sources));
                diagnostic.help.extend(missing_name(message).and_then(|name| sources.engine_help(name)));
            }
            None => {}
        }
        match diagnostics.last_mut() {
            Some(last) if severity == Severity::Note => last.related.push(diagnostic),
            _ => diagnostics.push(diagnostic),
        }
    }
    diagnostics
}

fn missing_name(message: &str) -> Option<&str> {
    let starts = ["use of undeclared identifier '", "unknown type name '"];
    starts.iter().find_map(|start| message.strip_prefix(start))?.split('\'').next()
}

fn missing_include_help(message: &str, sources: &Sources) -> Option<String> {
    let name = message.strip_prefix('\'')?.strip_suffix("' file not found")?;
    Some(if name.starts_with("/Engine/Generated/") {
        "Unreal writes this header while it compiles, so no engine has it on disk: supply one with `--mount /Engine/Generated=DIR`".into()
    } else if name.starts_with("/Engine/") {
        format!("hlslkit has no stand-in for this header: {}", Sources::MOUNT_AN_ENGINE)
    } else if name.starts_with('/') && !sources.is_virtual(name) {
        "no mount covers this path: add one to `[mounts]`".into()
    } else if name.starts_with('/') {
        format!(
            "tried {}",
            sources
                .lookup(name)
                .missed
                .iter()
                .map(|path| crate::files::shown(path))
                .collect::<Vec<_>>()
                .join(", ")
        )
    } else {
        "includes are searched for beside the including file, then in the manifest's `include` folders".into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(messages: &str) -> Vec<Diagnostic> {
        parse(messages, &Sources::new("nowhere".as_ref(), []))
    }

    #[test]
    fn notes_join_their_error_and_snippets_are_not_mistaken_for_messages() {
        let messages = "In file included from a.hlsl:1:\nC:\\x: y\\b.h:4:44: error: no 'zork'\nerror: zork;\n       ^~~\n       for\n\
                        <built-in>:66:11: note: expanded from here\n#define Q zork\n          ^\nb.h:1:2: note: declared here\n";
        let [error] = &parsed(messages)[..] else { panic!("one error") };
        let location = error.location.as_ref().unwrap();
        assert_eq!((location.path.as_str(), location.line, location.column), ("C:\\x: y\\b.h", 4, 44));
        assert_eq!(error.notes, ["the manifest defines `Q zork`"]);
        assert_eq!(error.related[0].message, "declared here");
    }

    #[test]
    fn text_without_a_level_is_an_error() {
        assert_eq!(parsed("Unknown argument: '-foo'"), [Diagnostic::error("Unknown argument: '-foo'")]);
    }
}

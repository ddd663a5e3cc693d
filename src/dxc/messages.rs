//! Reads the text that DXC prints into messages.

use crate::diagnostic::Severity;
use crate::source::{Message, Position};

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

/// DXC's error for a source without its entry point.
pub(crate) fn missing_entry(entry: &str) -> Message {
    Message::error(format!(
        "the source has no function `{entry}`, which the manifest names as its entry point"
    ))
}

/// `entry` is the entry point, which DXC does not name when it misses it.
pub(super) fn parse(printed: &str, entry: &str) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let mut lines = printed
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with("In file included from "))
        .peekable();
    while let Some(line) = lines.next() {
        let Some(Header { place, severity, message: text }) = header(line) else {
            match messages.last_mut() {
                // Beside a snippet, loose lines are its fix-it text.
                Some(last) if last.position.is_some() => {}
                Some(last) => last.notes.push(line.trim().into()),
                None => messages.push(Message::error(line.trim())),
            }
            continue;
        };
        let mut ahead = lines.clone();
        let snippet = ahead.next().filter(|_| ahead.next().is_some_and(is_caret));
        if snippet.is_some() {
            lines = ahead;
        }
        let mut message = Message::new(severity, text);
        match place {
            Some(("<built-in>" | "<command line>" | "<scratch space>", ..)) => {
                let define = snippet.and_then(|snippet| snippet.strip_prefix("#define "));
                let note = define.map(|define| format!("the manifest defines `{define}`"));
                if let (Severity::Note, Some(last)) = (severity, messages.last_mut()) {
                    last.notes.extend(note);
                    continue;
                }
                message.notes.extend(note);
                message.is_in_define = true;
            }
            Some((file, line, column)) => {
                message.position = Some(Position { file: file.into(), line, column })
            }
            None if text == "missing entry point definition" => message = missing_entry(entry),
            None => {}
        }
        match messages.last_mut() {
            Some(last) if severity == Severity::Note => last.related.push(message),
            _ => messages.push(message),
        }
    }
    messages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_join_their_error_and_snippets_are_not_mistaken_for_messages() {
        let printed = "In file included from a.hlsl:1:\nC:\\x: y\\b.h:4:44: error: no 'zork'\nerror: zork;\n       ^~~\n       for\n\
                        <built-in>:66:11: note: expanded from here\n#define Q zork\n          ^\nb.h:1:2: note: declared here\n";
        let [error] = &parse(printed, "main")[..] else { panic!("there should be one error") };
        assert_eq!(error.position, Some(Position { file: "C:\\x: y\\b.h".into(), line: 4, column: 44 }));
        assert_eq!(error.notes, ["the manifest defines `Q zork`"]);
        assert_eq!(error.related[0].text, "declared here");
    }

    #[test]
    fn text_without_a_level_is_an_error() {
        assert_eq!(parse("Unknown argument: '-foo'", "main"), [Message::error("Unknown argument: '-foo'")]);
    }
}

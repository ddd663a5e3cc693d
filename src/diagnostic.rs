//! Messages that point into a file, drawn as rustc draws them.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A place in a file, with the line to show.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The real file.
    pub path: String,
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    excerpt: Option<(String, Range<usize>)>,
}

impl Location {
    /// The bytes `span` of `text`, cut off at the end of their first line.
    pub(crate) fn of_span(path: &str, text: &str, span: Range<usize>) -> Self {
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |newline| start + newline);
        let end = text.floor_char_boundary(span.end.clamp(start, line_end));
        Self {
            path: path.into(),
            line: text[..start].matches('\n').count() + 1,
            column: text[line_start..start].chars().count() + 1,
            excerpt: Some((text[line_start..line_end].into(), start - line_start..end - line_start)),
        }
    }

    /// The word at a line and byte column, as a compiler gives them.
    pub(crate) fn of_word(path: &str, text: Option<&str>, line: usize, column: usize) -> Self {
        let Some(text) = text.and_then(|text| text.lines().nth(line.checked_sub(1)?)) else {
            return Self { path: path.into(), line, column, excerpt: None };
        };
        let start = text.floor_char_boundary(column.saturating_sub(1));
        let rest = &text[start..];
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map(|end| end + 2),
            None => rest.find(|c: char| !c.is_alphanumeric() && c != '_'),
        };
        Self { line, ..Self::of_span(path, text, start..start + length.unwrap_or(rest.len())) }
    }
}

/// An error or a warning, ready to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// Where it is wrong.
    pub location: Option<Location>,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Vec<String>,
    /// Other places that explain it.
    pub related: Vec<Diagnostic>,
}

impl Diagnostic {
    /// A diagnostic with no location yet.
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            severity,
            message: message.into(),
            location: None,
            notes: Vec::new(),
            help: Vec::new(),
            related: Vec::new(),
        }
    }

    /// An error with no location yet.
    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    /// Draws it, with ANSI colours or without.
    pub fn render(&self, colour: bool) -> String {
        self.render_as(self.level(), if colour { Renderer::styled() } else { Renderer::plain() })
    }

    /// Draws it without colours and without its first word, for a tool that names the severity itself.
    pub(crate) fn render_without_severity(&self) -> String {
        self.render_as(self.level().no_name(), Renderer::plain())
    }

    fn render_as(&self, level: Level<'static>, renderer: Renderer) -> String {
        let mut groups = vec![self.group(level)];
        groups.extend(self.related.iter().map(|related| related.group(related.level())));
        renderer.render(&groups)
    }

    fn level(&self) -> Level<'static> {
        match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        }
    }

    fn group(&self, level: Level<'static>) -> Group<'_> {
        let mut group = Group::with_title(match self.severity {
            Severity::Error | Severity::Warning => level.primary_title(&self.message),
            Severity::Note => level.secondary_title(&self.message),
        });
        match &self.location {
            Some(Location { path, line, excerpt: Some((text, span)), .. }) => {
                let snippet = Snippet::source(text).path(path).line_start(*line);
                group = group.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())));
            }
            Some(Location { path, line, column, .. }) => {
                group = group.element(Origin::path(path).line(*line).char_column(*column))
            }
            None => {}
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        group.elements(notes.chain(self.help.iter().map(|help| Level::HELP.message(help))))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// The known name that `wrong` is likely a typo of.
pub(crate) fn likely_meant<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |name: &str| strsim::osa_distance(&wrong.to_lowercase(), &name.to_lowercase());
    let nearest = known.into_iter().min_by_key(|name| distance(name))?;
    (distance(nearest) <= wrong.len().div_ceil(3)).then_some(nearest)
}

/// "did you mean …?" for a likely typo, or else the list of what there is.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const MOST_LISTED: usize = 16;
    let known: Vec<&str> = known.into_iter().collect();
    if known.is_empty() {
        return None;
    }
    if let Some(meant) = likely_meant(wrong, known.iter().copied()) {
        return Some(format!("did you mean `{meant}`?"));
    }
    let listed: Vec<String> = known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
    Some(format!(
        "the choices are {}{}",
        listed.join(", "),
        if known.len() > MOST_LISTED { ", …" } else { "" }
    ))
}

/// As in "8, 16 or 32".
pub(crate) fn either_of(choices: &[impl ToString]) -> String {
    let names: Vec<String> = choices.iter().map(ToString::to_string).collect();
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A count with its noun, as in "1 file" and "2 files".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A mistake at a range of bytes in some text.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Mistake {
    /// The bytes at fault.
    pub(crate) span: Range<usize>,
    /// What is wrong.
    pub(crate) message: String,
    /// What to do about it.
    pub(crate) help: Option<String>,
}

impl Mistake {
    pub(crate) fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// The mistake as a diagnostic about `text`, which is the content of `path`.
    pub(crate) fn locate(self, path: &str, text: &str) -> Diagnostic {
        Diagnostic {
            location: Some(Location::of_span(path, text, self.span)),
            help: self.help.into_iter().collect(),
            ..Diagnostic::error(self.message)
        }
    }
}

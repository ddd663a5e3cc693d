//! Makes preprocessed text fit for tree-sitter, keeping every token on its line.
//!
//! Calls of macros that nothing defines are removed, because they are not C++. Function bodies are set aside: they
//! are most of a tree's text, and few are ever run.

use std::collections::HashMap;

use super::lexer::{CppToken, closing, spell};
use super::preprocess::may_declare_shader;
use super::{Doubt, FileSummary};

pub(super) struct Outline {
    pub(super) text: String,
    /// The function bodies, by the offset of the `{;}` that stands for each in `text`.
    pub(super) bodies: HashMap<usize, String>,
    /// The lines where the prelude put a `__shader`, to report any shader that a syntax error hides.
    pub(super) shader_lines: Vec<usize>,
}

struct Writer {
    text: String,
    line: usize,
}

impl Writer {
    fn push(&mut self, token: &CppToken) {
        let is_joined = |last: char| token.is_word() && (last.is_alphanumeric() || last == '_');
        self.text.extend((self.line..token.line).map(|_| '\n'));
        if token.follows_blank || self.text.ends_with(is_joined) {
            self.text.push(' ');
        }
        self.text += &token.text;
        self.line = self.line.max(token.line) + token.text.bytes().filter(|byte| *byte == b'\n').count();
    }
}

fn looks_like_macro(word: &str) -> bool {
    word.len() > 3 && !word.contains(|c: char| c.is_lowercase())
        || word.starts_with("DECLARE_")
        || word.starts_with("IMPLEMENT_")
}

pub(super) fn of(tokens: &[CppToken], summary: &mut FileSummary) -> Outline {
    let (mut writer, mut bodies) = (Writer { text: String::new(), line: 1 }, HashMap::new());
    summary.namespaces = used_namespaces(tokens).collect();
    let (mut rest, mut previous, mut is_balanced) = (tokens, ";", true);
    while let [token, after @ ..] = rest {
        let starts_declaration = [";", "{", "}", ":"].contains(&previous);
        let is_call = after.first().is_some_and(|next| next.text == "(");
        let mut group = |tokens: &[CppToken], brackets| {
            let end = is_balanced.then(|| closing(tokens.iter(), brackets)).flatten();
            is_balanced = end.is_some();
            end
        };
        if starts_declaration
            && is_call
            && token.is_word()
            && looks_like_macro(&token.text)
            && let Some(end) = group(after, ["(", ")"])
        {
            note_macro(token, &after[1..end], summary);
            rest = &after[end + 1..];
        } else if token.text == "{"
            && previous == ")"
            && let Some(end) = group(rest, ["{", "}"])
        {
            let mut body = Writer { text: String::new(), line: token.line };
            for token in &rest[..=end] {
                body.push(token);
            }
            writer.push(token);
            bodies.insert(writer.text.len() - 1, body.text);
            // With nothing in them, the braces could be an initialiser.
            writer.text.push(';');
            writer.push(&rest[end]);
            (rest, previous) = (&rest[end + 1..], "}");
        } else {
            rest = after;
            if token.text.ends_with("_API") || token.text == ";" && previous == ";" {
                continue;
            }

            writer.push(token);
            if previous != ")" || !["const", "override", "final", "noexcept"].contains(&&*token.text) {
                previous = &token.text;
            }
        }
    }
    let shaders = tokens.iter().filter(|token| token.text == "__shader");
    Outline { text: writer.text, bodies, shader_lines: shaders.map(|token| token.line).collect() }
}

/// Wherever a `using namespace` stands, it counts for its whole file.
fn used_namespaces(tokens: &[CppToken]) -> impl Iterator<Item = String> {
    tokens.split(|token| token.text == "using").skip(1).filter_map(|rest| {
        let (_, name) = rest.split_first().filter(|(first, _)| first.text == "namespace")?;
        let name = name.iter().take_while(|token| token.text == "::" || token.is_word());
        Some(name.map(|token| &*token.text).collect::<String>().trim_start_matches(':').into())
    })
}

/// Records the call of a macro that nothing defines, if it may bear on a shader.
fn note_macro(token: &CppToken, arguments: &[CppToken], summary: &mut FileSummary) {
    let name = &*token.text;
    let is_buffer = name.starts_with("IMPLEMENT_")
        && ["UNIFORM_BUFFER_STRUCT", "PARAMETER_STRUCT", "UB_STRUCT"].iter().any(|kind| name.contains(kind));
    let message = if is_buffer {
        let mut arguments = arguments.split(|token| token.text == ",").map(spell);
        let (ty, buffer) =
            (arguments.next().unwrap_or_default(), arguments.next().unwrap_or_default().replace('"', ""));
        let message = format!(
            "Unreal generates the HLSL of the uniform buffer `{buffer}`, so a shader that reads it needs a header that declares it"
        );
        summary.buffer_names.push((ty, buffer));
        message
    } else if name.contains("SHADER") && !name.contains("PIPELINE") && !name.starts_with("DECLARE_") {
        format!("`{name}` is neither known nor defined in these files, so what it declares is left out")
    } else {
        return;
    };
    summary.doubts.push(Doubt {
        lines: token.line..=token.line,
        message,
        is_always_reported: is_buffer || may_declare_shader(name),
    });
}

//! Finds the entry points that a folder's sources declare plainly: compute, vertex and pixel.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use crate::files::{self, has_extension};
use crate::hlsl::{self, Declaration, DeclarationKind, Token, TokenKind};

const MAX_DEPTH: usize = 8;
const SKIPPED_FOLDERS: [&str; 4] = ["target", "node_modules", "Intermediate", "Saved"];

pub(crate) struct FoundEntryPoint {
    /// Relative to the folder, with forward slashes.
    pub(crate) file: String,
    pub(crate) name: String,
    /// As a profile starts, such as `cs`.
    pub(crate) stage: &'static str,
    /// The macros that the file tests and does not define, each with whether it only asks if they are defined.
    pub(crate) open_macros: IndexMap<String, bool>,
}

pub(crate) fn find(folder: &Path) -> Vec<FoundEntryPoint> {
    let mut found = Vec::new();
    for file in sources(folder, MAX_DEPTH) {
        let text = files::read_text(&folder.join(&file)).unwrap_or_default();
        for (name, stage) in stages_by_name(&text) {
            found.push(FoundEntryPoint {
                file: file.clone(),
                name: name.into(),
                stage,
                open_macros: open_macros(&text),
            });
        }
    }
    found
}

fn sources(folder: &Path, depth: usize) -> Vec<String> {
    let mut found = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(has_extension(Path::new(&name), &["hlsl", "usf"]).then_some(name));
        } else if depth > 0 && !name.starts_with('.') && !SKIPPED_FOLDERS.contains(&name.as_str()) {
            found.extend(sources(&entry.path(), depth - 1).iter().map(|below| format!("{name}/{below}")));
        }
    }
    found.sort();
    found
}

fn stages_by_name(text: &str) -> IndexMap<&str, &'static str> {
    let declarations = hlsl::declarations(text);
    let directives: Vec<Vec<Token>> = hlsl::directives(text).collect();
    let mut stages = IndexMap::new();
    for function in &declarations {
        if function.kind == DeclarationKind::Function
            && function.body.is_some()
            && function.parent.is_none()
            && let Some(stage) = stage_of(function, &declarations, &directives, text)
        {
            stages.insert(function.name.text, stage);
        }
    }
    stages
}

fn stage_of(
    function: &Declaration,
    declarations: &[Declaration],
    directives: &[Vec<Token>],
    text: &str,
) -> Option<&'static str> {
    let before_name: Vec<Token> = hlsl::tokens(&text[function.range.start..function.name.start]).collect();
    // A macro of this file may stand for the attributes.
    let mut attributes = before_name.clone();
    for directive in directives {
        if let [keyword, name, replacement @ ..] = &directive[..]
            && keyword.text == "define"
            && before_name.iter().any(|token| token.text == name.text)
        {
            attributes.extend(replacement);
        }
    }
    if mentions(&attributes, "numthreads") {
        // A mesh shader has a group size too.
        return (!mentions(&attributes, "outputtopology")).then_some("cs");
    }
    // Other attributes belong to the stages that are not looked for.
    if mentions(&before_name, "[") && !mentions(&before_name, "earlydepthstencil") {
        return None;
    }
    let outputs = outputs(function, before_name.last()?.text, declarations, text);
    let (_, stage) = [("sv_target", "ps"), ("sv_position", "vs")]
        .into_iter()
        .find(|(semantic, _)| outputs.iter().any(|token| token.text.to_lowercase().starts_with(semantic)))?;
    let all_tokens = hlsl::tokens(text).chain(directives.iter().flatten().copied());
    let is_called = all_tokens.filter(|token| token.text == function.name.text).count() > 1;
    (!is_called).then_some(stage)
}

/// The tokens that hold a function's output semantics: those after its parameters, those of its `out`
/// parameters, and those of the struct that it returns.
fn outputs<'a>(
    function: &Declaration,
    return_type: &str,
    declarations: &[Declaration],
    text: &'a str,
) -> Vec<Token<'a>> {
    let signature: Vec<Token> = hlsl::tokens(&text[function.name.start..function.head().end]).collect();
    let parameters_end = signature.iter().rposition(|token| token.text == ")").unwrap_or(0);
    let mut outputs = signature[parameters_end..].to_vec();
    for parameter in signature[..parameters_end].split(|token| token.text == ",") {
        if mentions(parameter, "out") || mentions(parameter, "inout") {
            outputs.extend(parameter);
        }
    }
    let is_returned =
        |other: &&Declaration| other.kind == DeclarationKind::Type && other.name.text == return_type;
    if let Some(structure) = declarations.iter().find(is_returned) {
        outputs.extend(hlsl::tokens(&text[structure.range.clone()]));
    }
    outputs
}

fn mentions(tokens: &[Token], wanted: &str) -> bool {
    tokens.iter().any(|token| token.text.eq_ignore_ascii_case(wanted))
}

fn open_macros(text: &str) -> IndexMap<String, bool> {
    let (mut tested, mut defined) = (IndexMap::new(), HashSet::new());
    for mut directive in hlsl::directives(text) {
        directive.retain(|token| token.kind == TokenKind::Word);
        match directive.first().map(|keyword| keyword.text) {
            Some("define") => defined.extend(directive.get(1).map(Token::spelling)),
            Some("if" | "elif" | "ifdef" | "ifndef") => {
                for (previous, name) in directive.iter().zip(&directive[1..]) {
                    // A name that starts with `_` is the compiler's.
                    if name.text != "defined" && name.text.starts_with(|c: char| c.is_ascii_alphabetic()) {
                        *tested.entry(name.spelling().into_owned()).or_insert(true) &=
                            ["defined", "ifdef", "ifndef"].contains(&previous.text);
                    }
                }
            }
            _ => {}
        }
    }
    tested.retain(|name, _| !defined.contains(name.as_str()));
    tested
}

//! Judges global variables, for pruning that need only preserve a module's interface.

use super::tokens::{Token, TokenKind, identifiers, tokens};
use super::units::{Role, Unit, Units};

/// How the names of DXC's resource types start.
const RESOURCE_TYPES: [&str; 9] = [
    "Buffer",
    "ByteAddressBuffer",
    "ConstantBuffer",
    "RW",
    "RasterizerOrdered",
    "RaytracingAccelerationStructure",
    "Sampler",
    "StructuredBuffer",
    "Texture",
];
/// The names of DXC's number types, without their sizes and dimensions.
const NUMBER_TYPES: [&str; 10] =
    ["bool", "double", "dword", "float", "half", "int", "matrix", "min", "uint", "vector"];
/// The other built-in words that are common in constants, and have no effect.
const INERT_WORDS: [&str; 16] = [
    "abs",
    "asfloat",
    "asuint",
    "cos",
    "exp",
    "exp2",
    "false",
    "log",
    "log2",
    "max",
    "normalize",
    "pow",
    "rcp",
    "sin",
    "sqrt",
    "true",
];

/// How a resource gets its binding.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Explicit,
    /// DXC chooses it, or the declaration has a form that leaves this open.
    FirstFree,
}

/// `None` if the unit declares no resource and no member of `$Globals`.
pub(super) fn binding_of(units: &Units, unit: &Unit) -> Option<Binding> {
    let text = &units.code[unit.range.clone()];
    let (attributes, head) = attributes_and_head(text);
    let mut words = identifiers(head).map(|(_, word)| word).skip_while(|word| is_qualifier(word));
    let first = words.next()?;
    if unit.role != Role::Variable {
        // Variables may follow the braces of a type.
        let has_declarator =
            text.trim_end_matches(';').rsplit_once('}').is_some_and(|(_, rest)| !rest.trim().is_empty());
        return (has_declarator && first != "typedef").then_some(Binding::FirstFree);
    }
    let has_attribute = |wanted| identifiers(attributes).any(|(_, word)| word == wanted);
    if is_private(head) || has_attribute("push_constant") || has_attribute("constant_id") {
        return None;
    }
    let is_buffer = ["cbuffer", "tbuffer"].contains(&first);
    let is_resource = units.named(first).is_empty() && RESOURCE_TYPES.iter().any(|ty| first.starts_with(ty));
    let is_register = |word: &str| {
        matches!(word.to_ascii_lowercase().as_bytes(), [b'b' | b's' | b't' | b'u', b'0'..=b'9', ..])
    };
    let has_register = words.skip_while(|word| *word != "register").nth(1).is_some_and(is_register);
    let is_alone = is_buffer || !declares_several(head);
    let is_explicit = (is_buffer || is_resource) && is_alone && (has_register || has_attribute("binding"));
    Some(if is_explicit { Binding::Explicit } else { Binding::FirstFree })
}

/// Whether the unit declares variables that do nothing unless they are named, but for taking up a binding.
pub(super) fn is_removable(units: &Units, unit: &Unit, has_operators: bool) -> bool {
    let text = &units.code[unit.range.clone()];
    let (attributes, head) = attributes_and_head(text);
    let is_known =
        |word: Token| word.kind != TokenKind::Word || ["vk", "binding", "image_format"].contains(&word.text);
    let is_special =
        |(_, word)| ["struct", "class", "enum", "interface", "namespace", "template"].contains(&word);
    let rest = &text[attributes.len()..];
    if unit.role != Role::Variable
        || !tokens(attributes).all(is_known)
        || rest.contains("[[")
        || head.contains("::")
        || identifiers(head).any(is_special)
    {
        return false;
    }
    if !is_private(head) {
        return !unit.keywords.static_or_enum && !rest.contains('=');
    }
    let Some((_, initialiser)) = rest.split_once('=') else { return true };
    let mut words = tokens(initialiser).filter(|token| token.kind == TokenKind::Word);
    words.all(|word| is_inert(units, word.text, has_operators))
}

/// Whether a word in an initialiser can neither change anything nor call what might.
fn is_inert(units: &Units, word: &str, has_operators: bool) -> bool {
    let declarers = units.named(word);
    if declarers.is_empty() {
        return is_number_type(word) || INERT_WORDS.contains(&word);
    }
    let is_constant = |unit: &Unit| {
        let (_, head) = attributes_and_head(&units.code[unit.range.clone()]);
        let mut words = identifiers(head).map(|(_, word)| word);
        let starts_right = matches!(
            [words.next(), words.next()],
            [Some("static"), Some("const")] | [Some("const"), Some("static")]
        );
        starts_right && words.next().is_some_and(is_number_type)
    };
    declarers.iter().map(|&index| &units.units[index]).all(|unit| match unit.role {
        Role::Type => !has_operators,
        Role::Variable => is_constant(unit),
        Role::Function | Role::Other => false,
    })
}

fn is_number_type(word: &str) -> bool {
    NUMBER_TYPES.contains(&word.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default())
}

/// The leading `[[…]]`, and what follows up to an initialiser or the members.
fn attributes_and_head(text: &str) -> (&str, &str) {
    let mut rest = text;
    while let Some((_, after)) = rest.split_once("]]").filter(|_| rest.starts_with("[[")) {
        rest = after.trim_ascii_start();
    }
    (&text[..text.len() - rest.len()], rest.split(['=', '{']).next().unwrap_or_default())
}

fn is_private(head: &str) -> bool {
    identifiers(head).any(|(_, word)| word == "static" || word == "groupshared")
}

fn is_qualifier(word: &str) -> bool {
    ["const", "extern", "globallycoherent", "uniform"].contains(&word)
}

fn declares_several(head: &str) -> bool {
    let mut depth = 0;
    for byte in head.bytes() {
        match byte {
            b'(' | b'<' => depth += 1,
            b')' | b'>' => depth -= 1,
            b',' if depth == 0 => return true,
            _ => {}
        }
    }
    false
}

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

/// Whether a unit may declare a resource, or a member of `$Globals`.
pub(super) fn may_be_bound(units: &Units, index: usize) -> bool {
    let unit = &units.units[index];
    let text = &units.code[unit.range.clone()];
    match unit.role {
        Role::Function | Role::Type => false,
        Role::Variable => {
            let (attributes, head) = attributes_and_head(text);
            !is_private(head) && !has_word(attributes, &["push_constant", "constant_id"])
        }
        // Variables may follow the braces of a type.
        Role::Other => {
            let after_braces = text.trim_end_matches(';').rsplit_once('}').map_or("", |(_, rest)| rest);
            !after_braces.trim().is_empty() && !text.starts_with("typedef")
        }
    }
}

/// Whether DXC may have to choose a binding for something in a unit.
pub(super) fn may_take_free_binding(units: &Units, index: usize) -> bool {
    units.units[index].keywords.hidden_resource || may_be_bound(units, index) && !has_binding(units, index)
}

/// Whether a unit is one resource or one constant buffer, with a register or a `[[vk::binding]]`.
fn has_binding(units: &Units, index: usize) -> bool {
    let (attributes, head) = attributes_and_head(&units.code[units.units[index].range.clone()]);
    let mut words = identifiers(head).map(|(_, word)| word).skip_while(|word| is_qualifier(word));
    let is_resource_type = |word: &str| {
        RESOURCE_TYPES.iter().any(|start| word.starts_with(start)) && units.named(word).is_empty()
    };
    let is_one_resource = match words.next() {
        // A resource or a buffer among the members has a binding of its own.
        Some("cbuffer" | "tbuffer") => {
            let with_types = units.closure(vec![index]).text();
            let is_bound =
                |(_, word): &(usize, &str)| ["cbuffer", "tbuffer"].contains(word) || is_resource_type(word);
            identifiers(&with_types).filter(is_bound).count() == 1
        }
        first => first.is_some_and(is_resource_type) && !declares_several(head),
    };
    let is_register = |word: &str| {
        matches!(word.to_ascii_lowercase().as_bytes(), [b'b' | b's' | b't' | b'u', b'0'..=b'9', ..])
    };
    let has_register = words.skip_while(|word| *word != "register").nth(1).is_some_and(is_register);
    is_one_resource && (has_register || has_word(attributes, &["binding"]))
}

/// Whether the unit declares variables that do nothing unless they are named, but for taking up a binding.
pub(super) fn is_removable(units: &Units, unit: &Unit, has_operators: bool) -> bool {
    let text = &units.code[unit.range.clone()];
    let (attributes, head) = attributes_and_head(text);
    let is_known =
        |word: Token| word.kind != TokenKind::Word || ["vk", "binding", "image_format"].contains(&word.text);
    let rest = &text[attributes.len()..];
    if unit.role != Role::Variable
        || !tokens(attributes).all(is_known)
        || rest.contains("[[")
        || head.contains("::")
        || has_word(head, &["struct", "class", "enum", "interface", "namespace", "template"])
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
    has_word(head, &["static", "groupshared"])
}

fn has_word(text: &str, wanted: &[&str]) -> bool {
    identifiers(text).any(|(_, word)| wanted.contains(&word))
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

//! Divides preprocessed code into units, which are the parts that can be left out whole, and links them by name.
//!
//! A word links to every unit that declares it, whatever the scope or the overload, so the links err towards too
//! many. A statement is given a role only if it has one of a few plain forms.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::declarations::{Declaration, DeclarationKind, declarations};
use super::tokens::{TokenKind, identifiers, tokens};

/// The index of the unit that holds what lies between the others: namespaces, `using namespace` and directives.
pub(super) const FRAME: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A function or a method, with or without a body. It is no operator.
    Function,
    /// A struct or a class without its methods, or a `typedef`.
    Type,
    /// Global variables, or a constant buffer.
    Variable,
    Other,
}

/// A statement outside any function or type, or a method of a struct.
pub(super) struct Unit {
    pub(super) role: Role,
    pub(super) range: Range<usize>,
    /// The struct of a method. A struct's methods follow it directly.
    pub(super) owner: Option<usize>,
    /// The index of the first name that it declares.
    pub(super) name: Option<usize>,
    /// The indexes of the declared names that its own text holds.
    pub(super) mentions: Vec<usize>,
    pub(super) keywords: Keywords,
}

impl Unit {
    /// Whether DXC may emit something for it without a use, as it does for a struct's static members.
    pub(super) fn is_always_emitted(&self) -> bool {
        match self.role {
            Role::Function => false,
            Role::Type => self.keywords.static_or_enum,
            Role::Variable | Role::Other => true,
        }
    }
}

/// Which of the words that bear on pruning a unit's own text holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Keywords {
    pub(super) template: bool,
    pub(super) static_or_enum: bool,
    pub(super) operator: bool,
    pub(super) tessellation_factor: bool,
    /// A word that makes DXC add a counter or a heap, at the first free binding.
    pub(super) hidden_resource: bool,
}

/// A stretch of text that belongs to one unit.
pub(super) struct Segment {
    pub(super) range: Range<usize>,
    pub(super) unit: usize,
}

/// The units of one text.
pub(crate) struct Units<'a> {
    pub(super) code: &'a str,
    /// In the order of the text, after the frame.
    pub(super) units: Vec<Unit>,
    /// They cover the text in order, but for blanks.
    pub(super) segments: Vec<Segment>,
    pub(super) name_indexes: FxHashMap<&'a str, usize>,
    /// For each name, the units that declare it, ascending.
    pub(super) declarers: Vec<Vec<usize>>,
}

impl<'a> Units<'a> {
    /// `code` has no comments, and each directive starts its line. `None` if some of it is no declaration.
    pub(crate) fn new(code: &'a str) -> Option<Self> {
        let mut units = Self {
            code,
            units: Vec::new(),
            segments: Vec::new(),
            name_indexes: FxHashMap::default(),
            declarers: Vec::new(),
        };
        units.add_unit(Role::Other, 0..0, None);
        units.divide(&declarations(code))?;
        units.link();
        Some(units)
    }

    /// The units that declare a name.
    pub(super) fn named(&self, name: &str) -> &[usize] {
        self.name_indexes.get(name).map_or(&[], |&index| &self.declarers[index])
    }

    pub(super) fn methods_of(&self, owner: usize) -> Range<usize> {
        let count = self.units[owner + 1..].iter().take_while(|unit| unit.owner == Some(owner)).count();
        owner + 1..owner + 1 + count
    }

    fn divide(&mut self, all: &[Declaration<'a>]) -> Option<()> {
        let (mut first, mut end) = (0, 0);
        while let Some(declaration) = all.get(first) {
            let is_global =
                declaration.parent.is_none_or(|parent| all[parent].kind == DeclarationKind::Namespace);
            if !is_global {
                return None;
            }
            self.add_gap(end..declaration.range.start)?;
            let start = declaration.range.start;
            let mut next = first + 1;
            if declaration.kind == DeclarationKind::Namespace {
                end = declaration.body? + 1;
                self.add_text(start..end, FRAME);
            } else {
                end = declaration.range.end;
                while let Some(part) = all.get(next).filter(|part| part.range.start < end) {
                    end = end.max(part.range.end);
                    next += 1;
                }
                if self.code[end..].trim_ascii_start().starts_with(';') {
                    end += self.code[end..].find(';')? + 1;
                }
                self.add_statement(start..end, first, &all[first..next])?;
            }
            first = next;
        }
        self.add_gap(end..self.code.len())
    }

    fn add_gap(&mut self, gap: Range<usize>) -> Option<()> {
        let mut between = tokens(self.code.get(gap.clone())?);
        let is_plain =
            between.all(|token| token.kind == TokenKind::Directive || ["}", ";"].contains(&token.text));
        is_plain.then(|| self.add_text(gap, FRAME))
    }

    /// `parts` are the statement's declarations, members included, and `index` is the first one's among all.
    fn add_statement(&mut self, range: Range<usize>, index: usize, parts: &[Declaration<'a>]) -> Option<()> {
        let text = &self.code[range.clone()];
        if identifiers(text).map(|(_, word)| word).take(2).eq(["using", "namespace"]) {
            self.add_text(range, FRAME);
            return Some(());
        }
        let role = role_of(self.code, parts);
        let unit = self.add_unit(role, range.clone(), None);
        let mut end = range.start;
        if role == Role::Type {
            self.declare(parts[0].name.text, unit);
            for method in
                parts.iter().filter(|part| part.parent == Some(index) && is_function(self.code, part))
            {
                if method.range.start < end {
                    return None;
                }
                self.add_text(end..method.range.start, unit);
                let method_unit = self.add_unit(Role::Function, method.range.clone(), Some(unit));
                self.declare(method.name.text, method_unit);
                self.add_text(method.range.clone(), method_unit);
                end = method.range.end;
            }
        } else {
            for part in parts {
                self.declare(part.name.text, unit);
            }
        }
        self.add_text(end..range.end, unit);
        Some(())
    }

    fn add_unit(&mut self, role: Role, range: Range<usize>, owner: Option<usize>) -> usize {
        let keywords = Keywords::default();
        self.units.push(Unit { role, range, owner, name: None, mentions: Vec::new(), keywords });
        self.units.len() - 1
    }

    fn declare(&mut self, name: &'a str, unit: usize) {
        let index = *self.name_indexes.entry(name).or_insert(self.declarers.len());
        if index == self.declarers.len() {
            self.declarers.push(Vec::new());
        }
        self.declarers[index].push(unit);
        self.units[unit].name.get_or_insert(index);
    }

    /// A directive acts on all that follows it, so it goes to the frame even from inside a function.
    fn add_text(&mut self, mut range: Range<usize>, unit: usize) {
        while let Some(distance) = self.find_directive(range.clone()) {
            let start = range.start + distance;
            let end = self.code[start..range.end].find('\n').map_or(range.end, |length| start + length);
            self.add_segment(range.start..start, unit);
            self.add_segment(start..end, FRAME);
            range.start = end;
        }
        self.add_segment(range, unit);
    }

    fn find_directive(&self, range: Range<usize>) -> Option<usize> {
        let bytes = self.code.as_bytes();
        memchr::memchr_iter(b'#', &bytes[range.clone()])
            .find(|distance| bytes[..range.start + distance].last().is_none_or(|before| *before == b'\n'))
    }

    fn add_segment(&mut self, range: Range<usize>, unit: usize) {
        let text = self.code[range.clone()].trim_ascii_start();
        let start = range.end - text.len();
        if !text.is_empty() {
            self.segments.push(Segment { range: start..start + text.trim_ascii_end().len(), unit });
        }
    }

    fn link(&mut self) {
        let mut last_mentioner = vec![usize::MAX; self.declarers.len()];
        for segment in &self.segments {
            let text = &self.code[segment.range.clone()];
            if text.starts_with('#') {
                continue;
            }
            let statement = self.units[segment.unit].owner.unwrap_or(segment.unit);
            let (statement_end, in_template) =
                (self.units[statement].range.end, self.units[statement].keywords.template);
            let mut keywords = self.units[segment.unit].keywords;
            let mut mentions = std::mem::take(&mut self.units[segment.unit].mentions);
            for (offset, word) in identifiers(text) {
                keywords.note(word);
                let Some(&name) = self.name_indexes.get(word) else { continue };
                // Only a template, and a string as in `[patchconstantfunc("F")]`, can name what comes later.
                let is_visible = self.units[self.declarers[name][0]].range.start < statement_end
                    || in_template
                    || keywords.template
                    || segment.unit == FRAME
                    || text[..offset].ends_with('"');
                if is_visible && std::mem::replace(&mut last_mentioner[name], segment.unit) != segment.unit {
                    mentions.push(name);
                }
            }
            (self.units[segment.unit].keywords, self.units[segment.unit].mentions) = (keywords, mentions);
        }
    }
}

impl Keywords {
    fn note(&mut self, word: &str) {
        match word {
            "template" => self.template = true,
            "static" | "enum" => self.static_or_enum = true,
            "operator" => self.operator = true,
            "IncrementCounter"
            | "DecrementCounter"
            | "AppendStructuredBuffer"
            | "ConsumeStructuredBuffer"
            | "ResourceDescriptorHeap"
            | "SamplerDescriptorHeap" => self.hidden_resource = true,
            _ if word.as_bytes().get(2) == Some(&b'_') => {
                let is_factor = |factor: &str| {
                    word.get(..factor.len()).is_some_and(|start| start.eq_ignore_ascii_case(factor))
                };
                self.tessellation_factor |= is_factor("SV_TessFactor") || is_factor("SV_InsideTessFactor");
            }
            _ => {}
        }
    }
}

fn role_of(code: &str, parts: &[Declaration]) -> Role {
    let first = &parts[0];
    let has_later_declarator = parts[1..].iter().any(|part| part.parent == first.parent);
    let before_name = &code[first.range.start..first.name.start];
    let word_before = before_name.trim_ascii_end();
    let is_plain = !has_later_declarator && !before_name.contains(['[', '{']);
    match first.kind {
        DeclarationKind::Function if parts.len() == 1 && is_function(code, first) => Role::Function,
        DeclarationKind::Type
            if is_plain
                && !word_before.contains("enum")
                && identifiers(word_before)
                    .last()
                    .is_some_and(|(_, word)| ["struct", "class"].contains(&word)) =>
        {
            Role::Type
        }
        DeclarationKind::Alias if is_plain && before_name.starts_with("typedef") => Role::Type,
        DeclarationKind::Variable | DeclarationKind::Buffer => Role::Variable,
        _ => Role::Other,
    }
}

/// Whether a declaration is a function that DXC compiles only if something calls it.
fn is_function(code: &str, declaration: &Declaration) -> bool {
    let head = &code[declaration.head()];
    let is_special = |(offset, word): (usize, &str)| {
        let is_before_name = declaration.range.start + offset < declaration.name.start;
        word.starts_with("__") || is_before_name && ["export", "shader", "friend", "typedef"].contains(&word)
    };
    declaration.kind == DeclarationKind::Function
        && declaration.name.start > declaration.range.start
        && declaration.name.text != "operator"
        && !head.contains('{')
        && !identifiers(head).any(is_special)
}

//! C++'s name lookup: scopes, bases, aliases and templates.

use std::rc::Rc;

use super::{CppValue, Frame, Interpreter, TemplateBindings};
use crate::import::unreal::cpp::syntax::{CppExpr, QualifiedName};
use crate::import::unreal::cpp::{Symbol, SymbolKind, join_key, outwards, split_key};

/// What a name leads to, with aliases followed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entity<'a> {
    /// Its qualified name, or if it is not found, the name as written.
    pub(crate) key: String,
    /// Its declarations in one file. A namespace has none.
    pub(crate) symbols: &'a [Symbol],
    pub(crate) is_found: bool,
    /// Its own template arguments.
    pub(crate) arguments: Vec<CppValue<'a>>,
    /// The template parameters that its text can name.
    pub(super) bindings: TemplateBindings<'a>,
}

impl<'a> Entity<'a> {
    fn missing(key: String) -> Self {
        Self { key, ..Self::default() }
    }

    /// A symbol that was not reached by name.
    pub(crate) fn of(symbol: &'a Symbol) -> Self {
        Self {
            key: symbol.key.clone(),
            symbols: std::slice::from_ref(symbol),
            is_found: true,
            ..Self::default()
        }
    }

    pub(crate) fn name(&self) -> &str {
        split_key(&self.key).1
    }

    /// Its class, if it is exactly one. A template with specialisations is several.
    pub(crate) fn class(&self) -> Option<&'a Symbol> {
        match self.symbols {
            [class @ Symbol { kind: SymbolKind::Class { .. }, .. }] => Some(class),
            _ => None,
        }
    }

    pub(crate) fn why_missing(&self) -> String {
        match self.symbols.len() {
            0 | 1 => format!("cannot find `{}`", self.key),
            _ => format!("`{}` has several definitions", self.key),
        }
    }
}

impl<'a> Interpreter<'a> {
    pub(crate) fn look_up(&mut self, name: &'a QualifiedName, frame: &mut Frame<'a>) -> Rc<Entity<'a>> {
        let is_fixed = frame.bindings.is_empty()
            && name.words.iter().all(|(word, arguments)| arguments.is_empty() && frame.bound(word).is_none());
        if let Some(known) = self.names.get(&std::ptr::from_ref(name)).filter(|_| is_fixed) {
            return known.clone();
        }
        let words = name.words.iter().map(|(word, arguments)| (word.as_str(), &arguments[..]));
        let entity = Rc::new(self.look_up_words(words, frame));
        if is_fixed {
            self.names.insert(name, entity.clone());
        }
        entity
    }

    /// Looks up a name such as `A::B` that is given as a string.
    pub(crate) fn look_up_text(&mut self, text: &str, frame: &mut Frame<'a>) -> Entity<'a> {
        self.look_up_words(text.split("::").map(|word| (word.trim(), &[][..])), frame)
    }

    fn look_up_words<'w>(
        &mut self,
        words: impl Iterator<Item = (&'w str, &'a [CppExpr])>,
        frame: &mut Frame<'a>,
    ) -> Entity<'a> {
        let mut entity: Option<Entity> = None;
        for (word, arguments) in words {
            let found = match (&entity, frame.bound(word)) {
                (Some(owner), _) => self.declared_member(owner, word, frame.place.file),
                (None, Some(CppValue::Type(bound))) => Entity::clone(bound),
                (None, _) => self.unqualified(word, frame),
            };
            let arguments =
                arguments.iter().map(|argument| self.template_argument(argument, frame)).collect();
            entity = Some(self.instance(found, arguments));
        }
        let entity = entity.unwrap_or_default();
        for symbol in entity.symbols {
            self.touch(symbol);
        }
        entity
    }

    /// A member of a class or of its bases. A missing member gets the scope of a missing base, such as
    /// `FGlobalShader`, so that the engine's functions can be recognised.
    pub(crate) fn member(&mut self, owner: &Entity<'a>, word: &str, file: usize) -> Entity<'a> {
        let found = self.declared_member(owner, word, file);
        for symbol in found.symbols {
            self.touch(symbol);
        }
        self.instance(found, Vec::new())
    }

    pub(crate) fn declares(&mut self, owner: &Entity<'a>, word: &str, file: usize) -> bool {
        self.declared_member(owner, word, file).is_found
    }

    pub(crate) fn bases(&mut self, class: &Entity<'a>) -> Vec<Rc<Entity<'a>>> {
        let Some(symbol @ Symbol { kind: SymbolKind::Class { bases }, .. }) = class.class() else {
            return Vec::new();
        };
        bases.iter().map(|base| self.look_up(base, &mut Frame::of(symbol, Some(class)))).collect()
    }

    fn unqualified(&mut self, word: &str, frame: &Frame<'a>) -> Entity<'a> {
        let (codebase, file) = (self.codebase, frame.place.file);
        for key in codebase.searched(frame.scope, file) {
            let symbols = codebase.seen_from(&key, file);
            let bindings = if symbols.is_empty() { Vec::new() } else { frame.bindings.clone() };
            let scope = Entity { key, symbols, is_found: true, arguments: Vec::new(), bindings };
            let mut found = self.declared_member(&scope, word, file);
            if found.is_found {
                // Within a template, its bare name is the present instance.
                if outwards(frame.scope).any(|enclosing| enclosing == found.key) {
                    found.bindings = frame.bindings.clone();
                }
                return found;
            }
        }
        Entity::missing(word.into())
    }

    fn declared_member(&mut self, owner: &Entity<'a>, word: &str, file: usize) -> Entity<'a> {
        let key = join_key(&owner.key, word);
        let symbols = match owner.symbols {
            [] if owner.is_found => self.codebase.seen_from(&key, file),
            [only] => self.codebase.in_file(&key, only.place.file),
            _ => return Entity::missing(key),
        };
        if !symbols.is_empty() || owner.symbols.is_empty() && self.codebase.is_scope(&key) {
            return Entity {
                key,
                symbols,
                is_found: true,
                arguments: Vec::new(),
                bindings: owner.bindings.clone(),
            };
        }
        let inherited = self.step(|interpreter| {
            let bases = interpreter.bases(owner);
            let mut members: Vec<Entity> =
                bases.iter().map(|base| interpreter.declared_member(base, word, file)).collect();
            let best = members.iter().position(|member| member.is_found).unwrap_or(0);
            (!members.is_empty()).then(|| members.swap_remove(best))
        });
        inherited.flatten().unwrap_or(Entity::missing(key))
    }

    /// Binds a template's parameters, and follows an alias.
    fn instance(&mut self, mut entity: Entity<'a>, arguments: Vec<CppValue<'a>>) -> Entity<'a> {
        if !arguments.is_empty() {
            entity.arguments = arguments;
        }
        let [symbol @ Symbol { kind: SymbolKind::Alias(_) | SymbolKind::Class { .. }, .. }] = entity.symbols
        else {
            return entity;
        };
        for (at, (name, default)) in symbol.template.iter().enumerate() {
            let is_bound = entity.bindings.iter().any(|(bound, _)| bound == name);
            let value = entity.arguments.get(at).cloned().or_else(|| {
                let default = default.as_ref().filter(|_| !is_bound)?;
                Some(self.template_argument(default, &mut Frame::of(symbol, Some(&entity))))
            });
            entity.bindings.extend(value.map(|value| (name.as_str(), value)));
        }
        let SymbolKind::Alias(target) = &symbol.kind else { return entity };
        self.touch(symbol);
        let target =
            self.step(|interpreter| interpreter.look_up(target, &mut Frame::of(symbol, Some(&entity))));
        target.map_or(Entity::missing(entity.key), Rc::unwrap_or_clone)
    }

    /// Evaluates a template argument. A name that is not found is taken for one of the engine's types.
    pub(super) fn template_argument(&mut self, argument: &'a CppExpr, frame: &mut Frame<'a>) -> CppValue<'a> {
        match (argument, self.evaluate(argument, frame)) {
            (CppExpr::Name(name), unknown @ CppValue::Unknown(_)) if frame.bound(name.last()).is_none() => {
                let entity = self.step(|interpreter| interpreter.look_up(name, frame));
                entity.filter(|entity| !entity.is_found).map_or(unknown, CppValue::Type)
            }
            (_, value) => value,
        }
    }

    /// The dimensions of a `TShaderPermutationDomain`, with nested ones in place. `None` for another type.
    pub(crate) fn dimensions(&mut self, domain: &Entity<'a>) -> Option<Vec<Rc<Entity<'a>>>> {
        let nested = |interpreter: &mut Self| match domain.name() {
            "FShaderPermutationNone" => Some(Vec::new()),
            "TShaderPermutationDomain" => {
                let part = |argument: &CppValue<'a>| match argument {
                    CppValue::Type(entity) => {
                        Some(interpreter.dimensions(entity).unwrap_or_else(|| vec![entity.clone()]))
                    }
                    _ => None,
                };
                Some(domain.arguments.iter().map(part).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => interpreter.bases(domain).iter().find_map(|base| interpreter.dimensions(base)),
        };
        self.step(nested).flatten()
    }
}

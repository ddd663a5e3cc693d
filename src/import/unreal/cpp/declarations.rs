//! Collects what a file declares, under qualified names.

use std::cell::OnceCell;

use tree_sitter::Node;

use super::outline::Outline;
use super::syntax::{
    self, CppExpr, CppStatement, CppVariable, NodeReader, QualifiedName, children, declarators,
};
use super::{Doubt, FileSummary, join_key, split_key};
use crate::import::unreal::tree::FileLine;

#[derive(Debug)]
pub(crate) struct Symbol {
    pub(crate) key: String,
    pub(crate) place: FileLine,
    pub(crate) last_line: usize,
    /// Its template parameters, each with its default.
    pub(crate) template: Vec<(String, Option<CppExpr>)>,
    /// For `int A::B = 1;`, the scope that this is written in.
    pub(crate) qualified_in: Option<String>,
    pub(crate) kind: SymbolKind,
}

#[derive(Debug)]
pub(crate) enum SymbolKind {
    Variable(CppVariable),
    Function(CppFunction),
    Alias(QualifiedName),
    Class { bases: Vec<QualifiedName> },
    Enum { enumerators: Vec<String> },
}

#[derive(Debug)]
pub(crate) struct CppFunction {
    pub(crate) returns: QualifiedName,
    pub(crate) parameters: Vec<CppVariable>,
    /// Its first line and its text.
    pub(crate) body: Option<(usize, String)>,
    statements: OnceCell<Vec<CppStatement>>,
}

impl CppFunction {
    pub(crate) fn statements(&self) -> &[CppStatement] {
        self.statements
            .get_or_init(|| self.body.as_ref().map(|(_, text)| syntax::body(text)).unwrap_or_default())
    }
}

impl Symbol {
    pub(crate) fn scope(&self) -> &str {
        split_key(&self.key).0
    }

    pub(crate) fn name(&self) -> &str {
        split_key(&self.key).1
    }

    pub(super) fn is_definition(&self) -> bool {
        match &self.kind {
            SymbolKind::Variable(variable) => variable.arguments.is_some(),
            SymbolKind::Function(function) => function.body.is_some(),
            _ => true,
        }
    }
}

struct Collector<'a> {
    file: usize,
    bodies: &'a mut std::collections::HashMap<usize, String>,
    doubts: &'a mut Vec<Doubt>,
    symbols: Vec<Symbol>,
    /// The parameters of the `template` that was read last, until a symbol takes them.
    template: Vec<(String, Option<CppExpr>)>,
}

pub(super) fn collect(file: usize, outline: Outline, summary: &mut FileSummary) -> Vec<Symbol> {
    let Outline { text, mut bodies, mut shader_lines } = outline;
    let mut collector = Collector {
        file,
        bodies: &mut bodies,
        doubts: &mut summary.doubts,
        symbols: Vec::new(),
        template: Vec::new(),
    };
    if let Some(tree) = syntax::parse(&text) {
        collector.members(NodeReader::new(&text), tree.root_node(), "");
    }
    let symbols = collector.symbols;
    for symbol in symbols.iter().filter(|symbol| symbol.name() == "__shader") {
        if let Some(at) = shader_lines.iter().position(|line| *line == symbol.last_line) {
            shader_lines.swap_remove(at);
        }
    }
    let lost = |line| Doubt {
        lines: line..=line,
        message: "cannot parse the C++ around this shader".into(),
        is_always_reported: true,
    };
    summary.doubts.extend(shader_lines.into_iter().map(lost));
    symbols
}

fn lines(node: Node) -> (usize, usize) {
    (node.start_position().row + 1, node.end_position().row + 1)
}

impl Collector<'_> {
    fn add(&mut self, node: Node, scope: &str, name: &QualifiedName, kind: SymbolKind) {
        let (line, last_line) = lines(node);
        self.symbols.push(Symbol {
            key: join_key(scope, &name.key()),
            place: FileLine { file: self.file, line },
            last_line,
            template: std::mem::take(&mut self.template),
            qualified_in: (name.words.len() > 1).then(|| scope.into()),
            kind,
        });
    }

    fn doubt(&mut self, node: Node) {
        let (first, last) = lines(node);
        self.doubts.push(Doubt {
            lines: first..=last,
            message: "cannot parse this C++".into(),
            is_always_reported: false,
        });
    }

    fn members(&mut self, reader: NodeReader, list: Node, scope: &str) {
        let Some(reader) = reader.deeper() else { return self.doubt(list) };
        for node in children(list) {
            self.member(reader, node, scope);
            self.template.clear();
        }
    }

    fn member(&mut self, reader: NodeReader, node: Node, scope: &str) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        match node.kind() {
            "ERROR" => {
                self.doubt(node);
                self.members(reader, node, scope);
            }
            "linkage_specification" | "declaration_list" | "compound_statement" => {
                self.members(reader, node, scope)
            }
            "namespace_definition" => {
                let name = field("name").filter(|_| !reader.text(node).starts_with("inline"));
                let inner = name.map(|name| join_key(scope, &QualifiedName::plain(reader.text(name)).key()));
                self.members(reader, field("body")?, inner.as_deref().unwrap_or(scope));
            }
            "template_declaration" => {
                self.template.extend(
                    children(field("parameters")?).into_iter().map(|node| template_parameter(reader, node)),
                );
                self.member(reader.deeper()?, children(node).pop()?, scope);
            }
            "class_specifier" | "struct_specifier" => {
                let (name, body) = (reader.name(field("name")?), field("body")?);
                let clause = children(node).into_iter().filter(|child| child.kind() == "base_class_clause");
                let bases = clause.flat_map(children).filter(|base| base.kind() != "access_specifier");
                self.add(
                    node,
                    scope,
                    &name,
                    SymbolKind::Class { bases: bases.map(|base| reader.name(base)).collect() },
                );
                self.members(reader, body, &join_key(scope, &name.key()));
            }
            "enum_specifier" => self.enumeration(reader, node, scope)?,
            "alias_declaration" | "type_definition" => {
                let (name, ty) = reader.alias(node)?;
                if name != ty.key() {
                    self.add(node, scope, &QualifiedName::plain(&name), SymbolKind::Alias(ty));
                }
                self.member(reader, field("type")?, scope);
            }
            "namespace_alias_definition" => {
                let target = QualifiedName::plain(reader.text(children(node).pop()?));
                self.add(node, scope, &reader.name(field("name")?), SymbolKind::Alias(target));
            }
            "using_declaration" => {
                let target =
                    reader.name(node.named_child(0).filter(|_| !reader.text(node).contains("namespace "))?);
                self.add(
                    node,
                    scope,
                    &QualifiedName::plain(target.last()),
                    SymbolKind::Alias(target.clone()),
                );
            }
            "declaration" | "field_declaration" | "function_definition" => {
                let defines_type = field("type").filter(|ty| ty.child_by_field_name("body").is_some());
                match defines_type {
                    Some(ty) => drop(self.member(reader, ty, scope)),
                    None if node.has_error() => self.doubt(node),
                    None => {}
                }
                for declarator in declarators(node) {
                    self.declarator(reader, node, declarator, scope);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn declarator(&mut self, reader: NodeReader, node: Node, declarator: Node, scope: &str) {
        let (variable, parameters) = reader.variable(node, Some(declarator));
        let Some(parameters) = parameters else {
            return self.add(node, scope, &variable.name.clone(), SymbolKind::Variable(variable));
        };
        // A constructor would hide its class's name.
        if variable.ty.words.is_empty() {
            return;
        }
        let parameter = |node: Node| reader.variable(node, node.child_by_field_name("declarator")).0;
        let mut parameters: Vec<CppVariable> = children(parameters).into_iter().map(parameter).collect();
        parameters.retain(|parameter| parameter.ty.last() != "void" || !parameter.name.words.is_empty());
        let body = node.child_by_field_name("body").map(|body| {
            (
                lines(body).0,
                self.bodies.remove(&body.start_byte()).unwrap_or_else(|| reader.text(body).into()),
            )
        });
        let function = CppFunction { returns: variable.ty, parameters, body, statements: OnceCell::new() };
        self.add(node, scope, &variable.name, SymbolKind::Function(function));
    }

    fn enumeration(&mut self, reader: NodeReader, node: Node, scope: &str) -> Option<()> {
        let body = node.child_by_field_name("body")?;
        if body.has_error() {
            self.doubt(body);
            return None;
        }
        let name = node.child_by_field_name("name").map(|name| reader.name(name));
        let is_scoped = node.child(1).is_some_and(|word| ["class", "struct"].contains(&word.kind()));
        let enum_scope = name.as_ref().map(|name| join_key(scope, &name.key()));
        let scopes: Vec<&str> =
            enum_scope.as_deref().into_iter().chain((!is_scoped).then_some(scope)).collect();
        let mut enumerators: Vec<String> = Vec::new();
        // An enumerator counts on from the last one that has a value.
        let (mut base, mut offset) = (CppExpr::Int(0), 0);
        for enumerator in children(body) {
            let enumerator_name = reader.name(enumerator.child_by_field_name("name")?);
            let counted = CppExpr::Binary("+".into(), [base.clone(), CppExpr::Int(offset)].into());
            let written = enumerator.child_by_field_name("value").map(|value| reader.expression(value));
            if written.is_some() {
                (base, offset) = (CppExpr::Name(enumerator_name.clone()), 0);
            }
            offset += 1;
            let arguments = Some(vec![written.unwrap_or(counted)]);
            let variable = CppVariable {
                ty: QualifiedName::plain("auto"),
                is_const: true,
                arguments,
                ..CppVariable::default()
            };
            for scope in &scopes {
                self.add(enumerator, scope, &enumerator_name, SymbolKind::Variable(variable.clone()));
            }
            enumerators.push(enumerator_name.key());
        }
        self.add(node, scope, &name?, SymbolKind::Enum { enumerators });
        Some(())
    }
}

fn template_parameter(reader: NodeReader, node: Node) -> (String, Option<CppExpr>) {
    let field = |name| node.child_by_field_name(name);
    let name = field("declarator").or(field("name")).or(node.named_child(0));
    let default = field("default_value").or(field("default_type"));
    (name.map_or("", |name| reader.text(name)).into(), default.map(|default| reader.expression(default)))
}

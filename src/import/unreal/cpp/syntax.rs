//! The part of C++ that can be run here, taken from tree-sitter's nodes. The rest is `Unread`.

use std::cell::RefCell;

use tree_sitter::{Node, Parser, Tree};

const MAX_DEPTH: usize = 150;

#[derive(Clone, Debug, Default)]
pub(crate) struct QualifiedName {
    /// The parts between `::`, each with its template arguments.
    pub(crate) words: Vec<(String, Vec<CppExpr>)>,
}

#[derive(Clone, Debug)]
pub(crate) enum CppExpr {
    /// A number as the source spells it, in lower case.
    Number(String),
    Int(i64),
    Text(String),
    Name(QualifiedName),
    Unary(String, Box<CppExpr>),
    Binary(String, Box<[CppExpr; 2]>),
    /// `a ? b : c`.
    Conditional(Box<[CppExpr; 3]>),
    /// The operator is empty for a plain `=`.
    Assign(String, Box<[CppExpr; 2]>),
    Index(Box<[CppExpr; 2]>),
    Field(Box<CppExpr>, QualifiedName),
    Call(Box<CppExpr>, Vec<CppExpr>),
    Cast(QualifiedName, Box<CppExpr>),
    List(Vec<CppExpr>),
    Unread(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CppVariable {
    pub(crate) name: QualifiedName,
    pub(crate) ty: QualifiedName,
    pub(crate) is_const: bool,
    pub(crate) is_reference: bool,
    pub(crate) is_pointer: bool,
    /// For an array, its length if one is written.
    pub(crate) array: Option<Option<CppExpr>>,
    /// What it is constructed from.
    pub(crate) arguments: Option<Vec<CppExpr>>,
}

#[derive(Debug)]
pub(crate) struct CppStatement {
    /// Its line, counted from the body's first line, which is 0.
    pub(crate) line: usize,
    pub(crate) action: Action,
}

#[derive(Debug)]
pub(crate) enum Action {
    Block(Vec<CppStatement>),
    Declare(Vec<CppVariable>),
    Alias(String, QualifiedName),
    Do(CppExpr),
    If(CppExpr, Vec<CppStatement>, Vec<CppStatement>),
    /// The condition, the body and the step.
    Loop(CppExpr, Vec<CppStatement>, Option<CppExpr>),
    /// Each label has its value, or none for `default`.
    Switch(CppExpr, Vec<(Option<CppExpr>, Vec<CppStatement>)>),
    Return(Option<CppExpr>),
    Break,
    Continue,
    Unread,
}

impl QualifiedName {
    /// Splits text such as `A::B`.
    pub(crate) fn plain(text: &str) -> Self {
        Self { words: text.split("::").map(|word| (word.trim().into(), Vec::new())).collect() }
    }

    pub(crate) fn last(&self) -> &str {
        self.words.last().map_or("", |(word, _)| word)
    }

    /// The qualified name, without template arguments.
    pub(crate) fn key(&self) -> String {
        self.words.iter().map(|(word, _)| word.as_str()).collect::<Vec<_>>().join("::")
    }
}

pub(super) fn parse(text: &str) -> Option<Tree> {
    thread_local!(static PARSER: RefCell<Parser> = RefCell::new(Parser::new()));
    PARSER.with_borrow_mut(|parser| {
        if parser.language().is_none() {
            parser.set_language(&tree_sitter_cpp::LANGUAGE.into()).ok()?;
        }
        parser.parse(text, None)
    })
}

/// The statements of a function's body, which has its braces.
pub(super) fn body(text: &str) -> Vec<CppStatement> {
    let text = format!("void f() {text}");
    let tree = parse(&text);
    let function = tree.as_ref().and_then(|tree| tree.root_node().named_child(0));
    let body = function
        .filter(|function| function.end_byte() == text.len())
        .and_then(|function| function.child_by_field_name("body"));
    body.map_or_else(
        || vec![CppStatement { line: 0, action: Action::Unread }],
        |body| NodeReader::new(&text).statements(children(body)),
    )
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

pub(super) fn declarators(node: Node) -> Vec<Node> {
    node.children_by_field_name("declarator", &mut node.walk()).collect()
}

#[derive(Clone, Copy)]
pub(super) struct NodeReader<'a> {
    text: &'a str,
    depth: usize,
}

impl<'a> NodeReader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, depth: 0 }
    }

    pub(super) fn deeper(self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }

    pub(super) fn text(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The name of a type or a value. Pointers and qualifiers are dropped.
    pub(super) fn name(self, node: Node) -> QualifiedName {
        let mut name = QualifiedName::default();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            let field = |name| node.child_by_field_name(name);
            match node.kind() {
                "qualified_identifier" => pending.extend(field("name").into_iter().chain(field("scope"))),
                "type_descriptor" => pending.extend(field("type")),
                "dependent_name" | "dependent_type" => pending.extend(node.named_child(0)),
                "class_specifier" | "struct_specifier" | "enum_specifier" => pending.extend(field("name")),
                "template_type" | "template_function" | "template_method" => {
                    let word = field("name").map_or("", |word| self.text(word));
                    name.words.push((word.into(), self.expressions(field("arguments"))));
                }
                _ => name
                    .words
                    .push((self.text(node).split_whitespace().collect::<Vec<_>>().join(" "), Vec::new())),
            }
        }
        name
    }

    fn expressions(self, list: Option<Node>) -> Vec<CppExpr> {
        list.map(children).into_iter().flatten().map(|node| self.expression(node)).collect()
    }

    pub(super) fn expression(self, node: Node) -> CppExpr {
        let read =
            self.deeper().filter(|_| !node.has_error()).and_then(|reader| reader.known_expression(node));
        read.unwrap_or_else(|| {
            CppExpr::Unread(self.text(node).split_whitespace().take(8).collect::<Vec<_>>().join(" "))
        })
    }

    fn known_expression(self, node: Node) -> Option<CppExpr> {
        let field = |name| node.child_by_field_name(name);
        let part = |name| field(name).map(|part| self.expression(part));
        let operator = || field("operator").map(|operator| self.text(operator).to_owned());
        Some(match node.kind() {
            "number_literal" => CppExpr::Number(self.text(node).replace('\'', "").to_lowercase()),
            "true" => CppExpr::Int(1),
            "false" | "null" => CppExpr::Int(0),
            "string_literal" | "raw_string_literal" | "concatenated_string" => {
                CppExpr::Text(self.string(node)?)
            }
            "identifier"
            | "qualified_identifier"
            | "template_function"
            | "type_descriptor"
            | "primitive_type"
            | "template_type"
            | "type_identifier" => CppExpr::Name(self.name(node)),
            "parenthesized_expression" => self.expression(node.named_child(0)?),
            "condition_clause" if field("initializer").is_none() => part("value")?,
            "unary_expression" | "pointer_expression" => {
                CppExpr::Unary(operator()?, part("argument")?.into())
            }
            "binary_expression" => CppExpr::Binary(operator()?, [part("left")?, part("right")?].into()),
            "conditional_expression" => {
                CppExpr::Conditional([part("condition")?, part("consequence")?, part("alternative")?].into())
            }
            "assignment_expression" => {
                CppExpr::Assign(operator()?.strip_suffix('=')?.into(), [part("left")?, part("right")?].into())
            }
            "update_expression" => {
                let sign = &operator()?[..1];
                let updated = CppExpr::Assign(sign.into(), [part("argument")?, CppExpr::Int(1)].into());
                let is_prefix = field("operator")?.start_byte() == node.start_byte();
                if is_prefix {
                    updated
                } else {
                    CppExpr::Binary(
                        if sign == "+" { "-" } else { "+" }.into(),
                        [updated, CppExpr::Int(1)].into(),
                    )
                }
            }
            "subscript_expression" => {
                CppExpr::Index([part("argument")?, self.expressions(field("indices")).pop()?].into())
            }
            "field_expression" => CppExpr::Field(part("argument")?.into(), self.name(field("field")?)),
            "call_expression" => match (part("function")?, self.expressions(field("arguments"))) {
                (CppExpr::Name(mut cast), mut arguments) if cast.last() == "static_cast" => {
                    let CppExpr::Name(ty) = cast.words.pop()?.1.pop()? else { return None };
                    CppExpr::Cast(ty, arguments.pop()?.into())
                }
                (function, arguments) => CppExpr::Call(function.into(), arguments),
            },
            "compound_literal_expression" => CppExpr::Call(
                CppExpr::Name(self.name(field("type")?)).into(),
                self.expressions(field("value")),
            ),
            "cast_expression" => CppExpr::Cast(self.name(field("type")?), part("value")?.into()),
            "initializer_list" => CppExpr::List(self.expressions(Some(node))),
            _ => return None,
        })
    }

    fn string(self, node: Node) -> Option<String> {
        let piece = |part: Node| match (part.kind(), self.text(part)) {
            ("string_content" | "raw_string_content", text) => Some(text.to_owned()),
            ("escape_sequence", text @ (r"\\" | "\\\"" | r"\'")) => Some(text[1..].into()),
            ("escape_sequence", r"\t") => Some("\t".into()),
            ("escape_sequence", r"\n") => Some("\n".into()),
            ("raw_string_delimiter", _) => Some(String::new()),
            ("string_literal" | "raw_string_literal", _) => self.string(part),
            _ => None,
        };
        children(node).into_iter().map(piece).collect()
    }

    /// One declarator of a declaration. For a function, also the node of its parameters.
    pub(super) fn variable<'t>(
        self,
        declaration: Node<'t>,
        declarator: Option<Node<'t>>,
    ) -> (CppVariable, Option<Node<'t>>) {
        let is_const = |node: &Node| node.kind() == "type_qualifier" && self.text(*node).starts_with("const");
        let mut variable = CppVariable {
            ty: declaration.child_by_field_name("type").map(|ty| self.name(ty)).unwrap_or_default(),
            is_const: children(declaration).iter().any(is_const),
            ..CppVariable::default()
        };
        // A member's value is a later sibling, and a variable's is in its declarator.
        let sibling = declarator
            .filter(|_| declaration.kind() == "field_declaration")
            .and_then(|node| node.next_named_sibling());
        let mut value = sibling.filter(|next| {
            declaration
                .children_by_field_name("default_value", &mut declaration.walk())
                .any(|default| default == *next)
        });
        let (mut next, mut parameters) = (declarator, None);
        while let Some(node) = next.take() {
            next = node.child_by_field_name("declarator");
            match node.kind() {
                "init_declarator" => value = node.child_by_field_name("value"),
                "function_declarator" => parameters = node.child_by_field_name("parameters"),
                "array_declarator" => {
                    variable.array = Some(node.child_by_field_name("size").map(|size| self.expression(size)))
                }
                "reference_declarator" => (variable.is_reference, next) = (true, node.named_child(0)),
                "pointer_declarator" => variable.is_pointer = true,
                _ => variable.name = self.name(node),
            }
        }
        variable.arguments = value.map(|value| match value.kind() {
            "argument_list" | "initializer_list" => self.expressions(Some(value)),
            _ => vec![self.expression(value)],
        });
        (variable, parameters)
    }

    /// The name that a `using` or a `typedef` declares, and its type.
    pub(super) fn alias(self, node: Node) -> Option<(String, QualifiedName)> {
        let name = node.child_by_field_name("name").or(node.child_by_field_name("declarator"))?;
        Some((self.text(name).into(), self.name(node.child_by_field_name("type")?)))
    }

    fn statements<'t>(self, nodes: impl IntoIterator<Item = Node<'t>>) -> Vec<CppStatement> {
        let statement = |node: Node| {
            let is_sound = node.kind() == "compound_statement" || !node.has_error();
            let action = self.deeper().filter(|_| is_sound).and_then(|reader| reader.action(node));
            CppStatement { line: node.start_position().row, action: action.unwrap_or(Action::Unread) }
        };
        nodes.into_iter().map(statement).collect()
    }

    fn action(self, node: Node) -> Option<Action> {
        let field = |name| node.child_by_field_name(name);
        let part = |name| field(name).map(|part| self.expression(part));
        let only_child = || node.named_child(0).map(|child| self.expression(child));
        let after = |mut start: Vec<CppStatement>, action| {
            start.push(CppStatement { line: node.start_position().row, action });
            Action::Block(start)
        };
        Some(match node.kind() {
            "compound_statement" | "else_clause" => Action::Block(self.statements(children(node))),
            "using_declaration" => Action::Block(Vec::new()),
            "attributed_statement" => self.action(children(node).pop()?)?,
            "expression_statement" => only_child().map_or(Action::Block(Vec::new()), Action::Do),
            "assignment_expression" => Action::Do(self.expression(node)),
            "declaration" => {
                let local = |declarator| {
                    let (variable, parameters) = self.variable(node, Some(declarator));
                    // `T x(a);` parses as a function that takes an `a`.
                    let named = |parameter: Node| CppExpr::Name(self.variable(parameter, None).0.ty);
                    let arguments = parameters.map(|list| children(list).into_iter().map(named).collect());
                    CppVariable { arguments: arguments.or(variable.arguments), ..variable }
                };
                Action::Declare(declarators(node).into_iter().map(local).collect())
            }
            "alias_declaration" | "type_definition" => {
                self.alias(node).map(|(name, ty)| Action::Alias(name, ty))?
            }
            "if_statement" => {
                let (then, otherwise) =
                    (self.statements(field("consequence")), self.statements(field("alternative")));
                let condition = field("condition")?.child_by_field_name("value")?;
                match condition.kind() {
                    "declaration" => {
                        let mut variable = self.variable(condition, declarators(condition).pop()).0;
                        variable.arguments =
                            Some(vec![self.expression(condition.child_by_field_name("value")?)]);
                        let test = Action::If(CppExpr::Name(variable.name.clone()), then, otherwise);
                        after(
                            vec![CppStatement {
                                line: node.start_position().row,
                                action: Action::Declare(vec![variable]),
                            }],
                            test,
                        )
                    }
                    _ => Action::If(part("condition")?, then, otherwise),
                }
            }
            "for_statement" | "while_statement" => {
                let repeated =
                    Action::Loop(part("condition")?, self.statements(field("body")), part("update"));
                after(self.statements(field("initializer")), repeated)
            }
            "switch_statement" => {
                let case = |case: Node| {
                    let value = case.child_by_field_name("value");
                    let statements =
                        self.statements(children(case).into_iter().skip(usize::from(value.is_some())));
                    (case.kind() == "case_statement")
                        .then(|| (value.map(|value| self.expression(value)), statements))
                };
                Action::Switch(
                    part("condition")?,
                    children(field("body")?).into_iter().map(case).collect::<Option<_>>()?,
                )
            }
            "return_statement" => Action::Return(only_child()),
            "break_statement" => Action::Break,
            "continue_statement" => Action::Continue,
            _ => return None,
        })
    }
}

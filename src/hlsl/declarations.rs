//! Finds what a text declares outside its functions.

use std::ops::Range;

use super::tokens::{Token, TokenKind, Tokens, tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeclarationKind {
    /// A function or a method, with or without a body. Every operator has the name `operator`.
    Function,
    /// A global, a field or an enumerator.
    Variable,
    /// A `typedef` or a `using`.
    Alias,
    /// A `struct`, a `class`, an `interface` or an `enum`.
    Type,
    /// A `cbuffer` or a `tbuffer`.
    Buffer,
    Namespace,
}

/// One name that a text declares. The names of `float a, b;` are two declarations with one range.
#[derive(Clone, Debug)]
pub(crate) struct Declaration<'a> {
    pub(crate) kind: DeclarationKind,
    /// For a type or a namespace without a name, this is its keyword.
    pub(crate) name: Token<'a>,
    /// From its first attribute or keyword through its `;`, or through the `}` of its body.
    pub(crate) range: Range<usize>,
    /// The offset of the `{` that opens its body or its members.
    pub(crate) body: Option<usize>,
    /// The index of the type, buffer or namespace that it is a member of.
    pub(crate) parent: Option<usize>,
}

impl Declaration<'_> {
    /// The range before its body or its members.
    pub(crate) fn head(&self) -> Range<usize> {
        self.range.start..self.body.unwrap_or(self.range.end)
    }
}

/// A place in a text. Both numbers count from 1, and the column counts bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LineColumn {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

/// The global variables and constant buffers of this name, in any namespace, among all of a text's declarations.
pub(crate) fn globals_named<'d, 'a>(
    all: &'d [Declaration<'a>],
    name: &'d str,
) -> impl Iterator<Item = &'d Declaration<'a>> {
    all.iter().filter(move |declaration| {
        declaration.name.spelling() == name
            && matches!(declaration.kind, DeclarationKind::Variable | DeclarationKind::Buffer)
            && declaration.parent.is_none_or(|parent| all[parent].kind != DeclarationKind::Type)
    })
}

/// Where a text first declares a global variable or a constant buffer of this name.
pub(crate) fn find_global(text: &str, name: &str) -> Option<LineColumn> {
    if !text.contains(name) {
        return None;
    }
    let before = &text[..globals_named(&declarations(text), name).next()?.name.start];
    let line_start = before.rfind('\n').map_or(0, |at| at + 1);
    Some(LineColumn { line: before.matches('\n').count() + 1, column: before.len() - line_start + 1 })
}

/// The declarations in the order written, each before its members. Directives are passed over, so in a source
/// file every branch of an `#if` counts.
pub(crate) fn declarations(text: &str) -> Vec<Declaration<'_>> {
    let mut scanner = Scanner {
        tokens: tokens(text),
        found: Vec::new(),
        scopes: Vec::new(),
        statement: OpenStatement::default(),
    };
    while let Some(token) = scanner.tokens.next() {
        scanner.read(token);
    }
    scanner.found
}

struct Scanner<'a> {
    tokens: Tokens<'a>,
    found: Vec<Declaration<'a>>,
    /// The types, buffers and namespaces whose `}` has not come yet.
    scopes: Vec<usize>,
    statement: OpenStatement<'a>,
}

/// What has been read of the statement that the scanner is in.
#[derive(Default)]
struct OpenStatement<'a> {
    start: Option<usize>,
    /// What a keyword such as `struct` or `typedef` has announced.
    announced: Option<DeclarationKind>,
    /// The last word that could be the name of the present declarator.
    name: Option<Token<'a>>,
    /// The names of the declarators before the present one.
    earlier_names: Vec<Token<'a>>,
    part: StatementPart,
    /// Whether a parameter list follows `name`.
    has_parameters: bool,
    /// Whether `name` is that of an enum, whose members are separated by commas.
    is_enum: bool,
    /// How many `<` of template arguments are open.
    angle_depth: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum StatementPart {
    /// The attributes, the type and the name.
    #[default]
    Head,
    /// After a `:`, which starts a semantic, a register or a list of bases.
    Annotation,
    /// After a `=`.
    Initialiser,
}

impl<'a> Scanner<'a> {
    fn read(&mut self, token: Token<'a>) {
        if token.kind == TokenKind::Directive {
            return;
        }
        let statement = &mut self.statement;
        statement.start.get_or_insert(token.start);
        let is_in_head = statement.part == StatementPart::Head && statement.angle_depth == 0;
        match token.text {
            ";" => self.end_statement(None),
            "{" => self.open_braces(token),
            "}" => self.close_scope(),
            "[" => self.tokens.skip_group(b'[', b']'),
            "(" => {
                statement.has_parameters |= is_in_head;
                self.tokens.skip_group(b'(', b')');
            }
            "<" if statement.part != StatementPart::Initialiser => statement.angle_depth += 1,
            ">" => statement.angle_depth = statement.angle_depth.saturating_sub(1),
            _ if statement.angle_depth > 0 => {}
            ":" if is_in_head => statement.part = StatementPart::Annotation,
            "=" => statement.part = StatementPart::Initialiser,
            "," => self.next_declarator(),
            _ if token.kind == TokenKind::Word && is_in_head => self.read_word(token),
            _ => {}
        }
    }

    fn read_word(&mut self, word: Token<'a>) {
        let statement = &mut self.statement;
        let announced = match word.text {
            "const" if statement.has_parameters => return,
            "struct" | "class" | "interface" | "enum" => Some(DeclarationKind::Type),
            "cbuffer" | "tbuffer" => Some(DeclarationKind::Buffer),
            "namespace" => Some(DeclarationKind::Namespace),
            "typedef" | "using" => Some(DeclarationKind::Alias),
            _ => None,
        };
        statement.announced = statement.announced.or(announced);
        statement.is_enum |= word.text == "enum";
        // Brackets that a further word follows held the arguments of a macro, and no parameters.
        (statement.name, statement.has_parameters) = (Some(word), false);
        if word.text == "operator" {
            // The operator's symbol could be taken for a bracket or an initialiser.
            while let Some(token) = self.tokens.clone().next()
                && !["(", ";", "{", "}"].contains(&token.text)
            {
                self.tokens.next();
            }
        }
    }

    fn next_declarator(&mut self) {
        let statement = &mut self.statement;
        // Commas also separate a type's bases, and the template arguments in an initialiser.
        let mut following = self.tokens.clone();
        let is_declarator = match statement.part {
            StatementPart::Head => true,
            StatementPart::Annotation => statement.announced != Some(DeclarationKind::Type),
            StatementPart::Initialiser => {
                following.next().is_some_and(|token| token.kind == TokenKind::Word)
                    && following
                        .next()
                        .is_some_and(|token| [",", ";", "=", "[", ":", "}"].contains(&token.text))
            }
        };
        if is_declarator {
            statement.earlier_names.extend(statement.name.take());
            (statement.part, statement.has_parameters) = (StatementPart::Head, false);
        }
    }

    fn open_braces(&mut self, brace: Token<'a>) {
        let statement = &self.statement;
        let scope = match (statement.announced, statement.name) {
            _ if statement.part == StatementPart::Initialiser => None,
            // A function has a type before its name, so this is a macro such as `CBUFFER(Name, 0) { … }`.
            (_, Some(name)) if statement.has_parameters && statement.start == Some(name.start) => {
                Some((DeclarationKind::Buffer, name))
            }
            _ if statement.has_parameters => {
                self.tokens.skip_group(b'{', b'}');
                return self.end_statement(Some(brace.start));
            }
            (Some(DeclarationKind::Alias), Some(name)) => Some((DeclarationKind::Type, name)),
            (Some(kind), Some(name)) => Some((kind, name)),
            _ => None,
        };
        let Some((kind, name)) = scope else { return self.tokens.skip_group(b'{', b'}') };
        let OpenStatement { start, is_enum, .. } = std::mem::take(&mut self.statement);
        self.add(kind, name, start.unwrap_or(name.start), Some(brace.start));
        self.scopes.push(self.found.len() - 1);
        // An enumerator's value depends on those before it, so together they make one statement.
        self.statement.is_enum = is_enum;
    }

    fn close_scope(&mut self) {
        if self.statement.is_enum {
            self.end_statement(None);
        }
        self.statement = OpenStatement::default();
        let Some(scope) = self.scopes.pop().map(|index| &mut self.found[index]) else { return };
        scope.range.end = self.tokens.offset();
        // The variable in `struct S { … } s;` has the whole definition as its type.
        if scope.kind == DeclarationKind::Type {
            self.statement.start = Some(scope.range.start);
        }
    }

    fn end_statement(&mut self, body: Option<usize>) {
        let statement = std::mem::take(&mut self.statement);
        let kind = match statement.announced {
            _ if statement.has_parameters => DeclarationKind::Function,
            Some(DeclarationKind::Alias) => DeclarationKind::Alias,
            _ => DeclarationKind::Variable,
        };
        for name in statement.earlier_names.into_iter().chain(statement.name) {
            self.add(kind, name, statement.start.unwrap_or(name.start), body);
        }
    }

    fn add(&mut self, kind: DeclarationKind, name: Token<'a>, start: usize, body: Option<usize>) {
        let (range, parent) = (start..self.tokens.offset(), self.scopes.last().copied());
        self.found.push(Declaration { kind, name, range, body, parent });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each declaration as its kind's first letter and its qualified name.
    fn outline(text: &str) -> String {
        let all = declarations(text);
        let mut lines = Vec::new();
        for declaration in &all {
            let letter = match declaration.kind {
                DeclarationKind::Function => 'f',
                DeclarationKind::Variable => 'v',
                DeclarationKind::Alias => 'a',
                DeclarationKind::Type => 't',
                DeclarationKind::Buffer => 'b',
                DeclarationKind::Namespace => 'n',
            };
            let parent = declaration.parent.map_or(String::new(), |at| format!("{}.", all[at].name.text));
            lines.push(format!("{letter}:{parent}{}", declaration.name.text));
        }
        lines.join(" ")
    }

    #[test]
    fn every_form_of_declaration_has_its_name() {
        for (text, expected) in [
            ("[[vk::binding(0, 1)]] Texture2D<vector<float, 4> > A[2] : register(t0), B;", "v:A v:B"),
            ("static const float2 A = vector<float, 2>(1, 2), B[1] = { {1, 2} }, C = A < 1;", "v:A v:B v:C"),
            ("cbuffer K : register(b0) { float A : packoffset(c0); } float B;", "b:K v:K.A v:B"),
            ("struct S : P, Q { int A; int F() const { return '}'; } } s;", "t:S v:S.A f:S.F v:s"),
            ("template <typename T, int N = 2> T F(T x) { return x; } float G();", "f:F f:G"),
            (
                "struct V { bool operator<(V o) { return 1; } V operator()(int i) {} };",
                "t:V f:V.operator f:V.operator",
            ),
            ("namespace n { enum class E : uint { A = 1 << 2, B }; }", "n:n t:n.E v:E.A v:E.B"),
            ("typedef float4 Row[2]; using Pair = vector<int, 2>;", "a:Row a:Pair"),
            ("[numthreads(1, 1, 1)] void main() : SV_Target { if (1) { /* } */ } }", "f:main"),
            ("SamplerState S { Filter = POINT; }; float A;", "v:S v:A"),
            ("#define X {\nBIND(0) float A; CBUFFER(K, 0) { float B; };", "v:A b:CBUFFER v:CBUFFER.B"),
        ] {
            assert_eq!(outline(text), expected, "{text}");
        }
    }

    #[test]
    fn a_range_covers_the_attributes_and_the_body() {
        let text = "float A;\n[unroll] void F() { {} }\nstruct S { int B; };";
        let ranges: Vec<&str> = declarations(text).into_iter().map(|found| &text[found.range]).collect();
        assert_eq!(ranges, ["float A;", "[unroll] void F() { {} }", "struct S { int B; }", "int B;"]);
    }

    #[test]
    fn a_global_is_told_from_fields_locals_and_comments() {
        let text =
            "// float X;\nstruct S { float X; };\nvoid F(float X) { float Y; }\ncbuffer K {\n  float W, X; }";
        let find = |name| find_global(text, name).map(|position| (position.line, position.column));
        assert_eq!(["X", "K", "Y", "F"].map(find), [Some((5, 12)), Some((4, 9)), None, None]);
    }
}

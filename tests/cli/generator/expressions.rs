//! Expressions, which have no side effects.
//!
//! Most come from templates. `{T}` is the result's type, `{same}` an operand of that type, and `{mask}` one of as
//! many `bool`s. `{bool}` and `{uint}` are scalars.

use super::types::{Scalar, Type};
use super::{Access, Generator, Variable};

const BOOLS: &[&str] = &[
    "!{same}",
    "and({same}, {same})",
    "or({same}, {same})",
    "{same} != {same}",
    "{bool} && {bool}",
    "{bool} || {bool}",
];
const NUMBERS: &[&str] = &[
    "min({same}, {same})",
    "max({same}, {same})",
    "select({mask}, {same}, {same})",
    "{bool} ? {same} : {same}",
    "{mask}",
];
const INTEGERS: &[&str] = &[
    "{same} + {same}",
    "{same} - {same}",
    "{same} * {same}",
    "{same} & {same}",
    "{same} | {same}",
    "{same} ^ {same}",
    "~{same}",
    "{same} << ({same} & ({T})15)",
    "{same} >> ({same} & ({T})15)",
    "{same} / (({same} & ({T})255) + ({T})1)",
    "({same} & ({T})32767) % (({same} & ({T})63) + ({T})1)",
    "clamp({same}, ({T})3, ({T})900)",
];
const SIGNED: &[&str] = &["-{same}", "abs({same} >> ({T})1)"];
const UINTS: &[&str] = &[
    "countbits({same})",
    "reversebits({same})",
    "firstbitlow({same})",
    "firstbithigh({same})",
    "mad({same}, {same}, {same})",
];
/// The results of these are brought back into the range of floats.
const FLOATS: &[&str] = &[
    "{same} + {same}",
    "{same} - {same} * {same}",
    "mad({same}, {same}, {same})",
    "-{same}",
    "abs({same})",
    "clamp({same}, ({T})-3, ({T})7)",
    "dot({same}, {same})",
];
/// HLSL has no form of these for a `double`.
const SHORT_FLOATS: &[&str] = &[
    "floor({same} * ({T})0.25)",
    "ceil({same} * ({T})0.25)",
    "trunc({same} * ({T})0.75)",
    "round({same} * ({T})0.25 + ({T})0.125)",
    "frac({same} * ({T})0.125) * ({T})8",
    "saturate({same} * ({T})0.125) * ({T})8",
    "step({same}, {same})",
];

impl Generator {
    /// `depth` bounds the nesting. At 0 the result is a literal.
    pub(super) fn expression(&mut self, ty: &Type, depth: u32) -> String {
        if depth > 0
            && (depth == 1 || self.one_in(4) || matches!(ty, Type::Struct(_)))
            && !self.one_in(8)
            && let Some((place, _)) = self.place(ty, Access::Buffer, depth - 1)
        {
            return place;
        }
        match *ty {
            Type::Vector(scalar, width) if depth > 1 => self.operation(scalar, width, depth - 1),
            Type::Matrix(rows, columns) if depth > 1 && !self.one_in(3) => {
                self.matrix_operation(rows, columns, depth - 1)
            }
            Type::Vector(scalar, width) if depth == 1 && scalar != Scalar::Uint && !self.one_in(3) => {
                let bits = self.expression(&Type::Vector(Scalar::Uint, width), 1);
                match scalar {
                    Scalar::Bool => format!("({bits} % 2u == 0u)"),
                    _ => convert(&bits, Scalar::Uint, scalar, width),
                }
            }
            Type::Vector(scalar, 1) => self.literal(scalar),
            Type::Struct(_) => format!("({})0", ty.name()),
            _ => format!("{}({})", ty.name(), self.part_list(ty, depth.saturating_sub(1))),
        }
    }

    /// What a declaration may have after its `=`. Unlike an expression, it may be an array.
    pub(super) fn initialiser(&mut self, ty: &Type, depth: u32) -> String {
        match ty {
            Type::Struct(_) if depth > 0 && self.one_in(2) => self.expression(ty, depth),
            Type::Struct(_) | Type::Array(..) => {
                // DXC 1.8 gives a list the memory layout of a buffer that it reads, which makes the module invalid.
                let all = self.variables.clone();
                self.variables.retain(|variable| variable.access != Access::Buffer);
                let list = self.part_list(ty, depth.min(1));
                self.variables = all;
                format!("{{ {list} }}")
            }
            _ => self.expression(ty, depth),
        }
    }

    fn part_list(&mut self, ty: &Type, depth: u32) -> String {
        let parts: Vec<String> =
            self.parts(ty).iter().map(|(_, part)| self.initialiser(part, depth)).collect();
        parts.join(", ")
    }

    fn literal(&mut self, scalar: Scalar) -> String {
        let bits = self.random.u64(..) >> self.pick(&[0, 32, 56, 61, 62, 63]);
        match scalar {
            Scalar::Bool => (bits & 1 == 1).to_string(),
            Scalar::Int16 => format!("int16_t({})", bits as i16),
            Scalar::Uint16 => format!("uint16_t({})", bits as u16),
            Scalar::Int => format!("int({})", bits as i32),
            Scalar::Uint => format!("{}u", bits as u32),
            Scalar::Int64 => format!("int64_t({}ll)", bits as i64),
            Scalar::Uint64 => format!("uint64_t({bits}ull)"),
            _ => format!("{}({})", Type::Vector(scalar, 1).name(), self.random.i32(-16..=16)),
        }
    }

    /// A variable or a part of one, with the variable's name. It allows at least `access`.
    pub(super) fn place(&mut self, wanted: &Type, access: Access, depth: u32) -> Option<(String, String)> {
        let is_suitable =
            |variable: &&Variable| variable.access >= access && self.holds(&variable.ty, wanted);
        let candidates: Vec<Variable> = self.variables.iter().filter(is_suitable).cloned().collect();
        if candidates.is_empty() {
            return None;
        }
        let Variable { name, mut ty, .. } = self.pick(&candidates);
        let mut text = name.clone();
        while ty != *wanted {
            if let (&Type::Vector(_, width), &Type::Vector(_, wanted_width)) = (&ty, wanted)
                && (wanted_width > 1 || !self.one_in(4))
            {
                let mut letters: Vec<char> = "xyzw".chars().take(width as usize).collect();
                self.random.shuffle(&mut letters);
                return Some((
                    format!("{text}.{}", String::from_iter(&letters[..wanted_width as usize])),
                    name,
                ));
            }
            let mut parts = self.parts(&ty);
            parts.retain(|(_, part)| self.holds(part, wanted));
            let (selector, part) = self.pick(&parts);
            text += &match ty {
                Type::Struct(_) => selector,
                _ if self.one_in(2) => selector,
                _ => format!("[{}]", self.index(parts.len() as u32, depth)),
            };
            ty = part;
        }
        Some((text, name))
    }

    /// A number below `len` that is known only at run time.
    pub(super) fn index(&mut self, len: u32, depth: u32) -> String {
        match depth {
            0 => format!("{} % {len}u", self.pick(&["Thread", "Thread / 3u", "Hash", "Local"])),
            _ => format!("{} % {len}u", self.expression(&Type::UINT, depth)),
        }
    }

    /// A condition that is seldom the same for all threads, or known while compiling.
    pub(super) fn condition(&mut self) -> String {
        match self.one_in(2) {
            true => {
                format!("({} + Thread) % {}u == 0u", self.expression(&Type::UINT, 2), self.random.u32(2..6))
            }
            false => self.expression(&Type::BOOL, 3),
        }
    }

    fn operation(&mut self, scalar: Scalar, width: u32, depth: u32) -> String {
        let ty = Type::Vector(scalar, width);
        let choice = self.random.u32(..12);
        let text = match scalar {
            Scalar::Bool if choice < 7 => {
                let operands = Type::Vector(self.number_scalar(), width);
                let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
                self.expand(&format!("{{same}} {comparison} {{same}}"), &operands, depth)
            }
            Scalar::Bool if choice < 9 => {
                let operand = Type::Vector(Scalar::Bool, self.random.u32(2..5));
                format!("{}({})", self.pick(&["any", "all"]), self.expression(&operand, depth))
            }
            Scalar::Bool => self.expand_any(BOOLS, &ty, depth),
            _ if choice < 2 => {
                let from = self.number_scalar();
                let operand = self.expression(&Type::Vector(from, width), depth);
                return convert(&operand, from, scalar, width);
            }
            _ if choice == 2 && width > 1 => format!("{}({})", ty.name(), self.part_list(&ty, depth)),
            _ if choice < 5 => self.expand_any(NUMBERS, &ty, depth),
            Scalar::Float if choice < 7 && width > 1 => return self.matrix_times_vector(width, depth),
            // DXC 1.8 folds a `lerp` of constant halves into an invalid module.
            Scalar::Float if choice == 7 => {
                let mixed = self.expand("(lerp({same}, {same}, ({T})0.25) * 4)", &ty, depth);
                return convert(&mixed, scalar, scalar, width);
            }
            Scalar::Half | Scalar::Float | Scalar::Double => {
                let templates = if choice < 9 && scalar != Scalar::Double { SHORT_FLOATS } else { FLOATS };
                let operand = format!("({})({})", ty.name(), self.expand_any(templates, &ty, depth));
                return convert(&operand, scalar, scalar, width);
            }
            Scalar::Uint if choice == 5 => self.expand_any(UINTS, &ty, depth),
            Scalar::Int16 | Scalar::Int | Scalar::Int64 if choice == 5 => self.expand_any(SIGNED, &ty, depth),
            _ => self.expand_any(INTEGERS, &ty, depth),
        };
        format!("({})({text})", ty.name())
    }

    fn matrix_times_vector(&mut self, width: u32, depth: u32) -> String {
        let inner = self.random.u32(2..5);
        let vector = Type::Vector(Scalar::Float, inner);
        let operands = match self.one_in(2) {
            true => [Type::Matrix(width, inner), vector],
            false => [vector, Type::Matrix(inner, width)],
        };
        let [left, right] = operands.map(|ty| self.expression(&ty, depth));
        convert(&format!("mul({left}, {right})"), Scalar::Float, Scalar::Float, width)
    }

    fn matrix_operation(&mut self, rows: u32, columns: u32, depth: u32) -> String {
        let text = match self.random.u32(..3) {
            0 => return format!("transpose({})", self.expression(&Type::Matrix(columns, rows), depth)),
            1 => {
                let inner = self.random.u32(2..5);
                let [left, right] = [Type::Matrix(rows, inner), Type::Matrix(inner, columns)]
                    .map(|ty| self.expression(&ty, depth));
                format!("mul({left}, {right})")
            }
            _ => self.expand_any(
                &["{same} + {same}", "{same} * {same}", "{same} * 3"],
                &Type::Matrix(rows, columns),
                depth,
            ),
        };
        format!("clamp({text}, -16, 16)")
    }

    fn expand_any(&mut self, templates: &[&str], ty: &Type, depth: u32) -> String {
        let template = self.pick(templates);
        self.expand(template, ty, depth)
    }

    /// Replaces each placeholder of a template.
    pub(super) fn expand(&mut self, template: &str, ty: &Type, depth: u32) -> String {
        let mut text = String::new();
        for (at, piece) in template.split(['{', '}']).enumerate() {
            text += &match (piece, ty) {
                _ if at % 2 == 0 => piece.into(),
                ("T", _) => ty.name(),
                ("same", _) => self.expression(ty, depth),
                ("mask", &Type::Vector(_, width)) => {
                    self.expression(&Type::Vector(Scalar::Bool, width), depth)
                }
                ("bool", _) => self.expression(&Type::BOOL, depth),
                ("uint", _) => self.expression(&Type::UINT, depth),
                _ => panic!("no placeholder `{piece}`"),
            };
        }
        text
    }
}

/// A conversion that is defined for every operand, and that gives a float from -16 to 15.
pub(super) fn convert(operand: &str, from: Scalar, to: Scalar, width: u32) -> String {
    let [int, result] = [Scalar::Int, to].map(|scalar| Type::Vector(scalar, width).name());
    if to.is_float() {
        format!("({result})((({int}){operand} & 31) - 16)")
    } else if from.is_float() {
        format!("({result})({int}){operand}")
    } else {
        format!("({result}){operand}")
    }
}

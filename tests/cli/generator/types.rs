//! The types of a generated kernel.

use super::Generator;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Bool,
    Int16,
    Uint16,
    Int,
    Uint,
    Int64,
    Uint64,
    Half,
    Float,
    Double,
}

impl Scalar {
    fn name(self) -> &'static str {
        ["bool", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t", "half", "float", "double"]
            [self as usize]
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    /// A width of 1 is a scalar.
    Vector(Scalar, u32),
    /// Rows and columns of `float`.
    Matrix(u32, u32),
    Array(Box<Type>, u32),
    Struct(usize),
}

impl Type {
    pub(super) const BOOL: Self = Self::Vector(Scalar::Bool, 1);
    pub(super) const UINT: Self = Self::Vector(Scalar::Uint, 1);

    /// An array has its elements' name.
    pub(super) fn name(&self) -> String {
        match self {
            Self::Vector(scalar, 1) => scalar.name().into(),
            Self::Vector(scalar, width) => format!("{}{width}", scalar.name()),
            Self::Matrix(rows, columns) => format!("float{rows}x{columns}"),
            Self::Array(element, _) => element.name(),
            Self::Struct(index) => format!("S{index}"),
        }
    }

    pub(super) fn declare(&self, variable: &str) -> String {
        match self {
            Self::Array(element, len) => element.declare(&format!("{variable}[{len}]")),
            _ => format!("{} {variable}", self.name()),
        }
    }
}

impl Generator {
    pub(super) fn number_scalar(&mut self) -> Scalar {
        let mut choices = vec![Scalar::Int, Scalar::Uint, Scalar::Uint, Scalar::Float];
        if self.features.types_16_bit {
            choices.extend([Scalar::Int16, Scalar::Uint16, Scalar::Half]);
        }
        if self.features.types_64_bit {
            choices.extend([Scalar::Int64, Scalar::Uint64, Scalar::Double]);
        }
        self.pick(&choices)
    }

    pub(super) fn width(&mut self) -> u32 {
        self.pick(&[1, 1, 1, 2, 3, 4])
    }

    /// A type that a buffer can hold.
    pub(super) fn member_type(&mut self) -> Type {
        match self.random.u32(..10) {
            0 => Type::Matrix(self.random.u32(2..5), self.random.u32(2..5)),
            1 | 2 => {
                Type::Array(Type::Vector(self.number_scalar(), self.width()).into(), self.random.u32(2..5))
            }
            3 if !self.structs.is_empty() => Type::Struct(0),
            _ => Type::Vector(self.number_scalar(), self.width()),
        }
    }

    pub(super) fn any_type(&mut self) -> Type {
        match self.random.u32(..12) {
            0 => Type::Vector(Scalar::Bool, self.width()),
            1 => Type::Struct(self.random.u32(..self.structs.len() as u32) as usize),
            2 => Type::Array(self.member_type().into(), self.random.u32(2..4)),
            _ => self.member_type(),
        }
    }

    /// Each direct part of a value, with the text that selects it.
    pub(super) fn parts(&self, ty: &Type) -> Vec<(String, Type)> {
        let elements =
            |element: Type, len: u32| (0..len).map(|at| (format!("[{at}]"), element.clone())).collect();
        match *ty {
            Type::Vector(_, 1) => Vec::new(),
            Type::Vector(scalar, width) => elements(Type::Vector(scalar, 1), width),
            Type::Matrix(rows, columns) => elements(Type::Vector(Scalar::Float, columns), rows),
            Type::Array(ref element, len) => elements((**element).clone(), len),
            Type::Struct(index) => self.structs[index]
                .iter()
                .enumerate()
                .map(|(at, ty)| (format!(".m{at}"), ty.clone()))
                .collect(),
        }
    }

    pub(super) fn component_count(&self, ty: &Type) -> u32 {
        self.parts(ty).iter().map(|(_, part)| self.component_count(part)).sum::<u32>().max(1)
    }

    /// Whether a part of a `whole`, or a swizzle of one, is a `wanted`.
    pub(super) fn holds(&self, whole: &Type, wanted: &Type) -> bool {
        match (whole, wanted) {
            (Type::Vector(scalar, width), Type::Vector(wanted_scalar, wanted_width)) => {
                scalar == wanted_scalar && width >= wanted_width
            }
            _ => whole == wanted || self.parts(whole).iter().any(|(_, part)| self.holds(part, wanted)),
        }
    }
}

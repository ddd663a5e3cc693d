//! Values, and C++'s operators on them.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Entity;

const MAX_TEXT_BYTES: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) enum CppValue<'a> {
    /// A signed integer, a `bool` or an enumerator.
    Int(i64),
    Uint(u32),
    Float(f64),
    Text(Rc<str>),
    List(Rc<Vec<Self>>),
    /// An `FIntPoint`, an `FIntVector` or a like type.
    Point(Vec<Self>),
    Type(Rc<Entity<'a>>),
    /// A permutation vector: axes, each with its value unless that is the permutation's own.
    Vector(Vec<(usize, Option<i64>)>),
    Engine(EngineObject),
    /// A value that could not be worked out, with the reason.
    Unknown(Rc<str>),
}

/// An object of the engine's. It has no contents here, and `engine` implements its methods.
#[derive(Clone, Debug)]
pub(crate) enum EngineObject {
    Parameters,
    PermutationId,
    Environment,
    CompilerFlags,
    PluginManager,
    Plugin(Rc<str>),
}

impl From<bool> for CppValue<'_> {
    fn from(holds: bool) -> Self {
        Self::Int(holds.into())
    }
}

impl<'a> CppValue<'a> {
    pub(crate) fn unknown(reason: impl Into<Rc<str>>) -> Self {
        Self::Unknown(reason.into())
    }

    /// The first of `inputs` that is unknown, or else a new unknown.
    pub(super) fn unknown_from(inputs: &[Self], reason: impl FnOnce() -> String) -> Self {
        inputs
            .iter()
            .find(|input| matches!(input, Self::Unknown(_)))
            .cloned()
            .unwrap_or_else(|| Self::unknown(reason()))
    }

    pub(crate) fn why_unknown(&self) -> Rc<str> {
        match self {
            Self::Unknown(reason) => reason.clone(),
            Self::Type(entity) if !entity.is_found => entity.why_missing().into(),
            _ => "this value is not of the kind that is needed here".into(),
        }
    }

    /// Reads a number literal that is in lower case.
    pub(super) fn number(text: &str) -> Option<Self> {
        if let Some(positive) = text.strip_prefix('-') {
            return Self::number(positive)?.unary("-");
        }
        let text = text.trim_start_matches('+');
        let digits = text.trim_end_matches(['u', 'l', 'z']);
        let (digits, radix) = match digits.split_at_checked(2) {
            Some(("0x", rest)) => (rest, 16),
            Some(("0b", rest)) => (rest, 2),
            _ if text.contains(['.', 'e']) => {
                let float = Self::Float(text.trim_end_matches(['f', 'l']).parse().ok()?);
                return Some(if text.ends_with('f') { float.convert("float") } else { float });
            }
            _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        let number = i64::from_str_radix(digits, radix).ok()?;
        let is_unsigned = text.contains('u') || radix != 10 && number > i32::MAX.into();
        Some(
            u32::try_from(number)
                .ok()
                .filter(|_| is_unsigned && !text.contains('l'))
                .map_or(Self::Int(number), Self::Uint),
        )
    }

    pub(crate) fn int(&self) -> Option<i64> {
        match *self {
            Self::Int(number) => Some(number),
            Self::Uint(number) => Some(number.into()),
            _ => None,
        }
    }

    fn float(&self) -> Option<f64> {
        if let Self::Float(number) = *self { Some(number) } else { self.int().map(|number| number as f64) }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn of_text(text: String) -> Option<Self> {
        (text.len() <= MAX_TEXT_BYTES).then(|| Self::Text(text.into()))
    }

    pub(super) fn truth(&self) -> Option<bool> {
        match self {
            Self::Engine(_) => Some(true),
            _ => self.float().map(|number| number != 0.0),
        }
    }

    /// The value as the text of a define. Unreal's `SetDefine` narrows a float to 32 bits.
    pub(super) fn spelled(&self) -> Option<Rc<str>> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Float(number) => Some(*number as f32)
                .filter(|single| single.is_finite())
                .map(|single| format!("{single:?}").into()),
            _ => self.int().map(|number| number.to_string().into()),
        }
    }

    /// The value converted to `ty`, or `None` if that is not a number type.
    pub(super) fn converted(&self, ty: &str) -> Option<Self> {
        let whole = || self.int().or(self.float().map(|number| number as i64));
        let converted = match ty.trim_end_matches("_t") {
            "bool" => self.truth().map(Self::from),
            "float" => self.float().map(|number| Self::Float(f64::from(number as f32))),
            "double" => self.float().map(Self::Float),
            "int8" => whole().map(|number| Self::Int((number as i8).into())),
            "uint8" => whole().map(|number| Self::Int((number as u8).into())),
            "int16" | "short" => whole().map(|number| Self::Int((number as i16).into())),
            "uint16" => whole().map(|number| Self::Int((number as u16).into())),
            "int" | "int32" => whole().map(|number| Self::Int((number as i32).into())),
            "unsigned" | "unsigned int" | "uint32" | "uint" => {
                whole().map(|number| Self::Uint(number as u32))
            }
            "int64" | "long long" => whole().map(Self::Int),
            "uint64" | "size" | "SIZE_T" => whole().filter(|number| *number >= 0).map(Self::Int),
            _ => return None,
        };
        Some(converted.unwrap_or_else(|| Self::Unknown(self.why_unknown())))
    }

    pub(super) fn convert(self, ty: &str) -> Self {
        self.converted(ty).unwrap_or(self)
    }

    pub(super) fn unary(&self, operator: &str) -> Option<Self> {
        match (operator, self) {
            ("!" | "not", _) => self.truth().map(|holds| (!holds).into()),
            ("-", Self::Float(number)) => Some(Self::Float(-number)),
            ("-", _) => Self::Int(0).binary("-", self),
            ("~", _) => Self::Int(-1).binary("^", self),
            ("+", _) | ("*", Self::Text(_)) | ("*" | "&", Self::Engine(_)) => Some(self.clone()),
            _ => None,
        }
    }

    pub(super) fn binary(&self, operator: &str, other: &Self) -> Option<Self> {
        if let (Self::Text(left), Self::Text(right)) = (self, other) {
            return match operator {
                "+" => Self::of_text(format!("{left}{right}")),
                "/" => {
                    Self::of_text(format!("{}/{}", left.trim_end_matches('/'), right.trim_start_matches('/')))
                }
                // FString and FName ignore letter case when they are compared.
                _ => compared(operator, left.to_lowercase().cmp(&right.to_lowercase())),
            };
        }
        let (Some(mut left), Some(mut right)) = (self.int(), other.int()) else {
            let (left, right) = (self.float()?, other.float()?);
            return match operator {
                "+" => Some(Self::Float(left + right)),
                "-" => Some(Self::Float(left - right)),
                "*" => Some(Self::Float(left * right)),
                "/" => Some(Self::Float(left / right)),
                _ => compared(operator, left.partial_cmp(&right)?),
            };
        };
        let is_shift = ["<<", ">>"].contains(&operator);
        let is_unsigned = (matches!(self, Self::Uint(_)) || !is_shift && matches!(other, Self::Uint(_)))
            && [left, right].iter().all(|number| (i64::from(i32::MIN)..=u32::MAX.into()).contains(number));
        if is_unsigned {
            (left, right) = ((left as u32).into(), (right as u32).into());
        }
        let number = match operator {
            "+" => left.checked_add(right)?,
            "-" => left.checked_sub(right)?,
            "*" => left.checked_mul(right)?,
            "/" => left.checked_div(right)?,
            "%" => left.checked_rem(right)?,
            "&" => left & right,
            "|" => left | right,
            "^" => left ^ right,
            "<<" => left.checked_shl(right.try_into().ok()?)?,
            ">>" => left.checked_shr(right.try_into().ok()?)?,
            _ => return compared(operator, left.cmp(&right)),
        };
        Some(if is_unsigned { Self::Uint(number as u32) } else { Self::Int(number) })
    }
}

fn compared<'a>(operator: &str, order: Ordering) -> Option<CppValue<'a>> {
    Some(CppValue::from(match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    }))
}

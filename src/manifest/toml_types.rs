//! TOML values that remember where they were written. serde's untagged enums would lose the positions.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use crate::diagnostic::Mistake;

/// A value with the bytes of the manifest that it came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct At<T> {
    pub(crate) value: T,
    pub(crate) span: Range<usize>,
}

impl<T> At<T> {
    pub(crate) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.span.clone(), message)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        toml::Spanned::<T>::deserialize(deserializer)
            .map(|spanned| Self { span: spanned.span(), value: spanned.into_inner() })
    }
}

/// A key that takes a plain value, an array or a table. Use [`Never`] for a form that it lacks.
#[derive(Clone, Debug)]
pub(crate) enum OneOf<P, L, T> {
    Plain(P),
    List(L),
    Table(T),
}

/// A value that is not an array or a table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Plain {
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
}

/// A type that no TOML value deserialises to.
#[derive(Clone, Debug)]
pub(crate) enum Never {}

impl<'de> Deserialize<'de> for Never {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(de::Error::custom("this kind of value is not allowed here"))
    }
}

/// Implements the visits of plain values, each as `|value| body`.
macro_rules! visit_plain {
    ($($method:ident($ty:ty) = |$value:ident| $body:expr;)*) => {$(
        fn $method<E: de::Error>(self, $value: $ty) -> Result<Self::Value, E> {
            $body
        }
    )*};
}

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PlainVisitor;
        impl Visitor<'_> for PlainVisitor {
            type Value = Plain;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a number, a string, true or false")
            }

            visit_plain! {
                visit_bool(bool) = |value| Ok(Plain::Bool(value));
                visit_i64(i64) = |value| Ok(Plain::Int(value.into()));
                visit_u64(u64) = |value| Ok(Plain::Int(value.into()));
                visit_f64(f64) = |value| Ok(Plain::Float(value));
                visit_str(&str) = |value| Ok(Plain::Text(value.into()));
            }
        }
        deserializer.deserialize_any(PlainVisitor)
    }
}

impl<'de, P: Deserialize<'de>, L: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for OneOf<P, L, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FormVisitor<P, L, T>(PhantomData<(P, L, T)>);
        impl<'de, P: Deserialize<'de>, L: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de>
            for FormVisitor<P, L, T>
        {
            type Value = OneOf<P, L, T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a value, an array or a table")
            }

            visit_plain! {
                visit_bool(bool) = |value| P::deserialize(value.into_deserializer()).map(OneOf::Plain);
                visit_i64(i64) = |value| P::deserialize(value.into_deserializer()).map(OneOf::Plain);
                visit_u64(u64) = |value| P::deserialize(value.into_deserializer()).map(OneOf::Plain);
                visit_f64(f64) = |value| P::deserialize(value.into_deserializer()).map(OneOf::Plain);
                visit_str(&str) = |value| P::deserialize(value.into_deserializer()).map(OneOf::Plain);
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                L::deserialize(SeqAccessDeserializer::new(items)).map(OneOf::List)
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(entries)).map(OneOf::Table)
            }
        }
        deserializer.deserialize_any(FormVisitor(PhantomData))
    }
}

#[cfg(feature = "cli")]
mod json_schema {
    use std::borrow::Cow;

    use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

    use super::{At, Never, OneOf, Plain};

    macro_rules! inline_schema {
        ($name:ident $(<$($parameter:ident),*>)?, |$generator:pat_param| $schema:expr) => {
            impl $(<$($parameter: JsonSchema),*>)? JsonSchema for $name $(<$($parameter),*>)? {
                fn schema_name() -> Cow<'static, str> {
                    std::any::type_name::<Self>().into()
                }

                fn inline_schema() -> bool {
                    true
                }

                fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                    $schema
                }
            }
        };
    }

    inline_schema!(At<T>, |generator| generator.subschema_for::<T>());
    inline_schema!(Never, |_| false.into());
    inline_schema!(Plain, |_| json_schema!({ "type": ["boolean", "number", "string"] }));
    inline_schema!(OneOf<P, L, T>, |generator| {
        let mut forms =
            vec![generator.subschema_for::<P>(), generator.subschema_for::<L>(), generator.subschema_for::<T>()];
        forms.retain(|form| form.as_bool() != Some(false));
        json_schema!({ "anyOf": forms })
    });
}

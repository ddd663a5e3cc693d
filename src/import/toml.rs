//! The TOML that an import writes: each value on one line, with tables inline.

use std::fmt::{self, Display};

use toml_writer::{TomlKeyBuilder, TomlStringBuilder, TomlWrite, WriteTomlValue};

#[derive(Clone)]
pub(crate) enum TomlValue {
    Text(String),
    Integer(i64),
    /// A float as its source spells it, since a macro must get back the same text.
    Float(String),
    Array(Vec<Self>),
    Table(TomlTable),
}

/// Keys with their values, in the order in which they are written.
pub(crate) type TomlTable = Vec<(String, TomlValue)>;

impl TomlValue {
    pub(super) fn array(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }

    pub(super) fn table(entries: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Self>)>) -> Self {
        Self::Table(entries.into_iter().map(|(key, value)| entry(key.as_ref(), value)).collect())
    }

    /// A macro's text, as a number if the manifest would give the same text back.
    pub(super) fn of_macro(text: &str) -> Self {
        match (text.parse::<i64>(), text.parse::<f64>()) {
            (Ok(number), _) if number.to_string() == text => Self::Integer(number),
            (_, Ok(number)) if number.is_finite() && format!("{number:?}") == text => {
                Self::Float(text.into())
            }
            _ => text.into(),
        }
    }
}

impl From<&str> for TomlValue {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for TomlValue {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<i64> for TomlValue {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

pub(super) fn entry(key: &str, value: impl Into<TomlValue>) -> (String, TomlValue) {
    (key.into(), value.into())
}

/// A table under its header, after a blank line.
pub(super) fn section(header: &str, table: &TomlTable) -> String {
    let mut text = format!("\n{header}\n");
    for (key, value) in table {
        text += &format!("{}\n", KeyValue(key, value));
    }
    text
}

struct KeyValue<'a>(&'a str, &'a TomlValue);

impl Display for KeyValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(key, value) = *self;
        match TomlKeyBuilder::new(key).as_unquoted() {
            Some(bare) => f.key(bare)?,
            None => f.value(TomlValue::from(key))?,
        }
        write!(f, " = {value}")
    }
}

impl WriteTomlValue for TomlValue {
    fn write_toml_value<W: TomlWrite + ?Sized>(&self, writer: &mut W) -> fmt::Result {
        match self {
            // Single quotes are used only where they save escaping double ones, as in a condition.
            Self::Text(text) => {
                let builder = TomlStringBuilder::new(text);
                writer
                    .value(builder.as_literal().filter(|_| text.contains('"')).unwrap_or(builder.as_basic()))
            }
            Self::Integer(number) => writer.value(number),
            Self::Float(text) => writer.write_str(text),
            Self::Array(items) => writer.value(items.as_slice()),
            Self::Table(entries) if entries.is_empty() => writer.write_str("{}"),
            Self::Table(entries) => {
                let entries: Vec<String> =
                    entries.iter().map(|(key, value)| KeyValue(key, value).to_string()).collect();
                write!(writer, "{{ {} }}", entries.join(", "))
            }
        }
    }
}

impl Display for TomlValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.value(self)
    }
}

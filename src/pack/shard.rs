//! A build that is spread over several machines, and how its parts are known to belong together.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The most shards of one build.
const MAX_SHARDS: u32 = 10_000;

/// One of several parts, written `K/N` and counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    number: u32,
    count: u32,
}

/// Shards that are written wrongly, or that do not make one whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ShardError {
    #[error("expected K/N with K from 1 to N, such as 2/4, and N at most {MAX_SHARDS}")]
    Syntax,
    #[error("{0} is not a shard; build it with `--shard K/N`")]
    NotAShard(String),
    #[error(
        "{first} and {second} are not of one run: the sources, the manifest, the options, DXC or the number of shards differ"
    )]
    Mismatched { first: String, second: String },
    #[error("{first} and {second} are both shard {shard}")]
    Repeated { first: String, second: String, shard: Shard },
    #[error("{}", describe_missing(numbers, *count))]
    Missing { numbers: Vec<u32>, count: u32 },
}

fn describe_missing(numbers: &[u32], count: u32) -> String {
    const MOST_NAMED: usize = 10;
    let named = numbers
        .iter()
        .take(MOST_NAMED)
        .map(|number| format!("{number}/{count}"))
        .collect::<Vec<_>>()
        .join(", ");
    match numbers.len() {
        0 => "there is no shard".into(),
        1 => format!("shard {named} is missing"),
        many => format!("{many} shards are missing: {named}{}", if many > MOST_NAMED { ", …" } else { "" }),
    }
}

impl Shard {
    /// Part `number` of `count`.
    pub fn new(number: u32, count: u32) -> Result<Self, ShardError> {
        ((1..=count).contains(&number) && count <= MAX_SHARDS)
            .then_some(Self { number, count })
            .ok_or(ShardError::Syntax)
    }

    /// Which part it is, counted from 1.
    pub fn number(self) -> u32 {
        self.number
    }

    /// How many parts there are.
    pub fn count(self) -> u32 {
        self.count
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.trim().parse().ok().zip(count.trim().parse().ok()));
        numbers.map_or(Err(ShardError::Syntax), |(number, count)| Self::new(number, count))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// What a shard's pack or report says about itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// Which one it is.
    pub shard: Shard,
    /// The hash of all that decides the result and how it is divided. It is equal in the shards of one run.
    pub plan: Digest,
    /// Whether all the shards together hold every permutation of the manifest.
    pub unfiltered: bool,
}

impl Part {
    /// Checks that these are all the shards of one run, each once. Each comes with its name for messages.
    #[cfg(feature = "build")]
    pub(crate) fn require_all<'a>(
        parts: impl IntoIterator<Item = (&'a str, Option<Self>)>,
    ) -> Result<Self, ShardError> {
        let mut first: Option<(&str, Self)> = None;
        let mut names = std::collections::HashMap::new();
        for (name, part) in parts {
            let part = part.ok_or_else(|| ShardError::NotAShard(name.into()))?;
            let (first_name, expected) = *first.get_or_insert((name, part));
            if (part.plan, part.shard.count) != (expected.plan, expected.shard.count) {
                return Err(ShardError::Mismatched { first: first_name.into(), second: name.into() });
            }
            if let Some(other) = names.insert(part.shard.number, name) {
                return Err(ShardError::Repeated {
                    first: other.into(),
                    second: name.into(),
                    shard: part.shard,
                });
            }
        }
        let count = first.map_or(0, |(_, part)| part.shard.count);
        let numbers: Vec<u32> = (1..=count).filter(|number| !names.contains_key(number)).collect();
        match first {
            Some((_, part)) if numbers.is_empty() => Ok(part),
            _ => Err(ShardError::Missing { numbers, count }),
        }
    }
}

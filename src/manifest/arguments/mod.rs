//! DXC's arguments, split into options and their values as DXC splits them.

mod options;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::toml_types::At;
use crate::diagnostic::Mistake;
pub(crate) use options::Effect;
use options::{DxcOption, OPTIONS, ValueForm};

/// An option with its values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Argument {
    /// `None` is a word that the table does not know.
    option: Option<&'static DxcOption>,
    /// As the user wrote them.
    words: Vec<String>,
}

impl Argument {
    fn effect(&self) -> Effect {
        self.option.map_or(Effect::Unknown, |option| option.effect)
    }

    /// The first value, whether it is joined to the name or follows it.
    fn value(&self) -> &str {
        match (self.words.get(1), self.option) {
            (Some(separate), _) => separate,
            (None, Some(option)) => &self.words[0][1 + option.name.len()..],
            (None, None) => "",
        }
    }
}

/// A list of arguments. Nothing else looks into an argument's text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Arguments(Vec<Argument>);

/// The option that DXC takes a word for: the one with the longest name that fits.
fn option_of(word: &str) -> Option<&'static DxcOption> {
    let text = word.strip_prefix(['-', '/'])?;
    let fits = |option: &&DxcOption| {
        let name_fits = match option.form {
            ValueForm::Flag | ValueForm::Separate(_) => text == option.name,
            ValueForm::Joined | ValueForm::JoinedOrSeparate => text.starts_with(option.name),
        };
        name_fits && (option.takes_slash || word.starts_with('-'))
    };
    OPTIONS.iter().filter(fits).max_by_key(|option| option.name.len())
}

/// Whether DXC would take a path for an option, as it takes `/Demo/a.usf` for `-D emo/a.usf`.
pub(crate) fn reads_as_option(path: &str) -> bool {
    option_of(path).is_some()
}

/// Refuses what DXC would ignore, and what would make it return something other than a module.
pub(super) fn check(words: &[At<String>]) -> Result<(), Mistake> {
    if let Some(word) = words.iter().find(|word| word.contains(char::is_control)) {
        return Err(word.mistake("an argument cannot hold a control character"));
    }
    let mut start = 0;
    for argument in Arguments::parse(words.iter().map(|word| word.value.as_str())).0 {
        let first = &words[start];
        start += argument.words.len();
        let name = argument.option.map_or("", |option| option.name);
        let has_space =
            first.starts_with('-') && first.split(['=', '(']).next().is_some_and(|name| name.contains(' '));
        match argument.effect() {
            Effect::Setting(key) => {
                let mistake = first.mistake(format!("hlslkit passes `{}` itself", first.value));
                return Err(mistake.help(format!("set `{key}` instead")));
            }
            Effect::NoModule => {
                let message =
                    format!("`{}` changes what DXC outputs, and hlslkit needs the module", first.value);
                return Err(first
                    .mistake(message)
                    .help("see `hlslkit build --emit`, `--depfile` and `hlslkit show`".to_owned()));
            }
            // A folder may have a space in its name.
            _ if has_space && name != "I" => {
                let apart: Vec<&str> = first.split_whitespace().collect();
                return Err(first
                    .mistake("this is several arguments in one string")
                    .help(format!("write {apart:?}")));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Arguments {
    pub(crate) fn parse<Word: Into<String>>(words: impl IntoIterator<Item = Word>) -> Self {
        let mut arguments = Self::default();
        arguments.extend(words);
        arguments
    }

    pub(crate) fn extend<Word: Into<String>>(&mut self, words: impl IntoIterator<Item = Word>) {
        let mut words = words.into_iter().map(Word::into);
        while let Some(first) = words.next() {
            let option = option_of(&first);
            let value_count = option.map_or(0, |option| match option.form {
                ValueForm::Separate(count) => count,
                ValueForm::JoinedOrSeparate if first.len() == 1 + option.name.len() => 1,
                _ => 0,
            });
            let words = [first].into_iter().chain(words.by_ref().take(value_count)).collect();
            self.0.push(Argument { option, words });
        }
    }

    /// The words to give DXC.
    pub(crate) fn words(&self) -> Vec<String> {
        let mut words = Vec::with_capacity(2 * self.0.len());
        for argument in &self.0 {
            // DXC's library drops each word that starts like `-E` or `-T`, even the folder in `-I /Engine`.
            let would_be_dropped = matches!(argument.value().as_bytes(), [b'-' | b'/', b'E' | b'T', ..]);
            if would_be_dropped
                && argument.option.is_some_and(|option| option.form == ValueForm::JoinedOrSeparate)
            {
                words.push(argument.words.concat());
            } else {
                words.extend_from_slice(&argument.words);
            }
        }
        words
    }

    /// The words without the options for Vulkan's bindings and layouts, which define no macro.
    pub(crate) fn preprocessor_words(&self) -> Vec<String> {
        let is_for_vulkan = |argument: &&Argument| {
            argument.effect() != Effect::Unknown && argument.words[0].starts_with("-fvk-")
        };
        Self(self.0.iter().filter(|argument| !is_for_vulkan(argument)).cloned().collect()).words()
    }

    pub(crate) fn has(&self, effect: Effect) -> bool {
        self.0.iter().any(|argument| argument.effect() == effect)
    }

    pub(crate) fn has_option(&self, name: &str) -> bool {
        self.0.iter().any(|argument| argument.option.is_some_and(|option| option.name == name))
    }

    /// The value of each option with this effect.
    pub(crate) fn values(&self, effect: Effect) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |argument| argument.effect() == effect).map(Argument::value)
    }

    pub(crate) fn remove(&mut self, effect: Effect) {
        self.0.retain(|argument| argument.effect() != effect);
    }

    pub(crate) fn remove_spirv_options(&mut self) {
        self.0.retain(|argument| !argument.option.is_some_and(|option| option.is_spirv_only));
    }
}

impl Serialize for Arguments {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.words().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::parse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        Arguments::parse(line.split(' '))
    }

    #[test]
    fn a_value_is_never_an_option() {
        let arguments = parse("-I /Vd -I/Zi -D -Od -Fd /Zs -exports -Vd");
        for effect in [Effect::NoValidation, Effect::DebugInfo, Effect::KeepsUnused] {
            assert!(!arguments.has(effect), "{effect:?}");
        }
        assert!(parse("-I /Shaders /Vd").has(Effect::NoValidation));
    }

    #[test]
    fn values_are_found_joined_or_apart() {
        let arguments = parse("-DA=1 /D B -rootsig-define RS -setprivateblob.bin");
        assert!(arguments.values(Effect::Define).eq(["A=1", "B"]));
        assert!(arguments.values(Effect::ReadsMacro).eq(["RS"]));
        assert!(arguments.values(Effect::ReadsBinaryFile).eq(["blob.bin"]));
    }

    #[test]
    fn the_longest_name_wins_and_a_flag_must_match_whole() {
        assert!(!parse("-Wno-conversion -WX -fvk-invert-y").has(Effect::Unknown));
        for unknown in ["-Weverything", "-Vdx", "/spirv", "-fspv-next-year", "-verify", "stray", "-"] {
            assert!(parse(unknown).has(Effect::Unknown), "{unknown}");
        }
    }

    #[test]
    fn spirv_options_leave_with_their_values() {
        let mut arguments = parse("-spirv -vkbr t0 0 1 2 -Zpr -fvk-b-shift 1 all -I /fvk-x -fspv-next-year");
        arguments.remove_spirv_options();
        assert_eq!(arguments.words(), ["-Zpr", "-I", "/fvk-x"]);
    }
}

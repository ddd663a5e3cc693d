//! Gathers permutations that DXC would see as the same text, preprocessing as few as it can.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Fault;
use super::inputs::Inputs;
use super::session::{Job, Session};
use crate::Digest;
use crate::dxc::{DxcError, Invocation, Output, Step};
use crate::hlsl::reach;
use crate::manifest::{Shader, macro_name};
use crate::process::Child;
use crate::source::Source;
use crate::source::vocabulary::{Vocabulary, words};

/// Permutations that one compile serves.
pub(super) struct Batch {
    /// Equal only where DXC sees the same text under the same options.
    pub(super) key: Digest,
    /// The same without line numbers and blank lines, if the text is all that DXC goes by.
    pub(super) code: Option<Digest>,
    /// Equal where the front end's output is likely to be.
    pub(super) reach: Digest,
    /// Indexes of jobs, with what they read. The first is the one to compile.
    pub(super) members: Vec<(usize, Arc<Inputs>)>,
    /// Bytes of preprocessed text, the best guess at how long it will take.
    pub(super) size: usize,
    /// Its text may hold the time of day.
    pub(super) is_volatile: bool,
    /// DXC acts on `[[vk::combinedImageSampler]]` after the front end, whose output lacks it.
    pub(super) outruns_front_end: bool,
    /// The preprocessor died, so there is no point in going on.
    pub(super) fault: Option<Fault>,
}

/// Jobs of one shader that may turn out alike, with the words that the manifest adds to it.
type Group<'a> = (Vec<usize>, &'a Vocabulary);

impl Session<'_> {
    pub(super) fn batches(&self, jobs: &[Job]) -> Result<Vec<Batch>, DxcError> {
        let all: Vec<usize> = (0..jobs.len()).collect();
        let by_shader: Vec<&[usize]> =
            all.chunk_by(|&a, &b| std::ptr::eq(jobs[a].shader, jobs[b].shader)).collect();
        let vocabularies: Vec<Vocabulary> =
            by_shader.iter().map(|group| manifest_vocabulary(jobs[group[0]].shader)).collect();
        let mut groups: Vec<Group> =
            by_shader.iter().map(|group| group.to_vec()).zip(&vocabularies).collect();

        let mut batches: IndexMap<Digest, Batch> = IndexMap::new();
        while !groups.is_empty() {
            let settled = self.pool.map(&groups, |worker, group| self.settle_first(worker, jobs, group))?;
            groups.clear();
            for (batch, rest) in settled {
                groups.extend(rest);
                match batches.get_mut(&batch.key) {
                    Some(equal) => {
                        equal.members.extend(batch.members);
                        equal.is_volatile |= batch.is_volatile;
                    }
                    None => _ = batches.insert(batch.key, batch),
                }
            }
        }
        Ok(batches.into_values().collect())
    }

    /// Preprocesses a group's first job. Those that differ from it only in macros which nothing
    /// it read can name must read the same; the rest are regrouped by the macros that can be named.
    fn settle_first<'a>(
        &self,
        worker: &mut Option<Child>,
        jobs: &[Job],
        (group, manifest_words): &Group<'a>,
    ) -> Result<(Batch, Vec<Group<'a>>), DxcError> {
        let first = &jobs[group[0]];
        let invocation = self.invocation(first);
        let (output, fault) = match self.dxc().run(worker, Step::Preprocess, &invocation)? {
            Ok(output) => (output, None),
            Err(death) => (
                Output { bytes: None, messages: String::new(), names: vec![invocation.source.clone()] },
                Some(Fault::of("DXC", death)),
            ),
        };
        let text = String::from_utf8_lossy(output.bytes.as_deref().unwrap_or_default());
        let inputs = Arc::new(Inputs::observe(output.names.iter().map(String::as_str), &self.sources));
        let files: Vec<Arc<Source>> =
            inputs.names().filter_map(|name| self.sources.lookup(name).source().cloned()).collect();
        let texts: Vec<&Vocabulary> =
            files.iter().map(|file| file.vocabulary()).chain([*manifest_words]).collect();

        let saw_everything =
            fault.is_none() && !invocation.embeds_source() && names_only(&text, &output.names);
        let macros: HashSet<&str> = first.shader.all_defines().map(|(name, _)| name.as_str()).collect();
        let unread: HashSet<&str> = macros
            .iter()
            .copied()
            .filter(|name| saw_everything && !Vocabulary::may_use(&texts, macro_name(name)))
            .collect();
        let mut parts: IndexMap<Digest, Vec<usize>> = IndexMap::new();
        for &job in group {
            let mut settings = jobs[job].shader.settings(jobs[job].id);
            settings.defines.retain(|(name, _)| !unread.contains(name));
            parts.entry(Digest::of_value(&settings)).or_default().push(job);
        }
        let mut parts = parts.into_iter();
        let (read_settings, members) = parts.next().expect("a group has a first job");

        // The preprocessor leaves macros in a pragma unexpanded, and the compiler expands them.
        let is_macro = |word: &str| {
            macros.iter().any(|name| macro_name(name) == word)
                || invocation.has("D")
                || Vocabulary::may_define(&texts, word)
        };
        let pragma_has_macro =
            text.lines().filter_map(|line| line.strip_prefix("#pragma")).flat_map(words).any(is_macro);
        let text_is_all = output.bytes.is_some() && !pragma_has_macro && !invocation.embeds_source();
        let Invocation { entry, profile, options, .. } = &invocation;
        let beyond_text = (!text_is_all).then_some((read_settings, &inputs));
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with("#line ");
        let code: String =
            text.lines().map(str::trim_ascii).filter(is_code).flat_map(|line| [line, "\n"]).collect();
        let batch = Batch {
            code: (text_is_all && output.messages.is_empty())
                .then(|| Digest::of_value(&(entry, profile, options, Digest::of(code.as_bytes())))),
            reach: Digest::of_value(&(profile, options, reach(&code, entry))),
            key: Digest::of_value(&(
                entry,
                profile,
                options,
                Digest::of(text.as_bytes()),
                &output.messages,
                beyond_text,
            )),
            members: members.into_iter().map(|job| (job, inputs.clone())).collect(),
            size: text.len(),
            is_volatile: ["__TIME__", "__DATE__", "__TIMESTAMP__"]
                .iter()
                .any(|clock| Vocabulary::may_use(&texts, clock)),
            outruns_front_end: text.contains("combinedImageSampler"),
            fault,
        };
        Ok((batch, parts.map(|(_, part)| (part, *manifest_words)).collect()))
    }
}

fn manifest_vocabulary(shader: &Shader) -> Vocabulary {
    let define_arguments =
        shader.all_args().map(|argument| argument.trim_start_matches("-D").trim_start_matches("/D"));
    let texts: HashSet<&str> =
        shader.all_defines().map(|(_, text)| text.as_str()).chain(define_arguments).collect();
    Vocabulary::of(&texts.into_iter().collect::<Vec<_>>().join(";\n"))
}

/// Whether all of the text came from these files, and none from a header built into DXC.
fn names_only(text: &str, names: &[String]) -> bool {
    let bare = |name: &str| name.replace(r"\\", "/").replace('\\', "/").trim_start_matches("./").to_owned();
    let marked: HashSet<&str> =
        text.lines().filter_map(|line| line.strip_prefix("#line ")?.split('"').nth(1)).collect();
    let names: HashSet<String> = names.iter().map(|name| bare(name)).collect();
    marked.into_iter().all(|name| names.contains(&bare(name)))
}

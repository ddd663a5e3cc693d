//! The preprocess stage: gathers the jobs that DXC would see alike, and preprocesses as few of them as it can.
//!
//! Its output is not cached, since finding out which files it depends on is the work itself.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use super::context::Context;
use super::executor::Preprocess;
use super::inputs::Inputs;
use super::outcome::Fault;
use super::prune::{self, Pruned};
use super::select::Job;
use super::{FailureKind, Stop};
use crate::dxc::{Backend, CLOCK_MACROS, CLOCK_MARKER, DxcError, DxcOutput, Invocation, Step};
use crate::hlsl::words;
use crate::manifest::arguments::Effect;
use crate::manifest::macro_name;
use crate::process::contain;
use crate::source::{Message, Source, Vocabulary};
use crate::{Digest, locked};

/// DXC gives up after this many files, and says that the next is not found.
const MAX_INCLUDES: usize = 1000;

/// Jobs for which DXC gives the same module and the same messages.
pub(super) struct PreprocessedGroup {
    /// Indexes of the jobs, ascending.
    pub(super) jobs: Vec<usize>,
    pub(super) backend: Backend,
    /// The invocation of the first job, which stands for all.
    pub(super) invocation: Invocation,
    pub(super) inputs: Arc<Inputs>,
    /// The hash of all that DXC depends on: the files' bytes, the options, and the defines that may be expanded.
    pub(super) exact: Digest,
    pub(super) pruned: Pruned,
    /// Whether the text holds the date or the time.
    pub(super) reads_clock: bool,
    /// How many texts of its source file differ in code and have this one's [`Pruned::reach`]. If there are
    /// several, running the front end may spare a compile.
    pub(super) texts_with_same_reach: usize,
    /// Why DXC cannot go on with it.
    pub(super) fault: Option<Fault>,
}

/// The input of one preprocessor run: jobs of one shader and back end that may turn out alike.
pub(super) struct JobsToPreprocess {
    family: usize,
    jobs: Vec<usize>,
}

/// What one preprocessor run leads to.
pub(super) struct Preprocessed {
    /// The jobs that turned out to differ from the first.
    pub(super) remaining: Vec<JobsToPreprocess>,
    /// All groups of a source file, once its last run has ended.
    pub(super) finished: Vec<PreprocessedGroup>,
}

/// The jobs of one source file and back end. None of their groups is compiled until all
/// are known, so that the grouping does not depend on timing.
#[derive(Default)]
struct SourceFileJobs {
    unfinished_runs: usize,
    groups: HashMap<Digest, PreprocessedGroup>,
}

pub(super) struct PreprocessStage<'a> {
    context: &'a Context<'a>,
    jobs: &'a [Job<'a>],
    families: Vec<Mutex<SourceFileJobs>>,
    /// Whether the words of some text so far could spell a clock macro.
    marks_clock: AtomicBool,
}

impl<'a> PreprocessStage<'a> {
    /// Gives the stage and its first runs, one for each shader and back end.
    pub(super) fn new(context: &'a Context<'a>, jobs: &'a [Job<'a>]) -> (Self, Vec<JobsToPreprocess>) {
        let mut families: IndexMap<(&str, Backend), SourceFileJobs> = IndexMap::new();
        let mut runs = Vec::new();
        let mut start = 0;
        for alike in jobs.chunk_by(|a, b| std::ptr::eq(a.shader, b.shader) && a.backend == b.backend) {
            let entry = families.entry((alike[0].shader.source(), alike[0].backend));
            runs.push(JobsToPreprocess {
                family: entry.index(),
                jobs: (start..start + alike.len()).collect(),
            });
            entry.or_default().unfinished_runs += 1;
            start += alike.len();
        }
        let families = families.into_values().map(Mutex::new).collect();
        (Self { context, jobs, families, marks_clock: AtomicBool::new(false) }, runs)
    }

    /// Preprocesses the first candidate. The others join it if they differ only in macros that nothing it read
    /// can name, and the rest are divided by the macros that can be named.
    pub(super) fn run(&self, candidates: JobsToPreprocess) -> Result<Preprocessed, DxcError> {
        let first = &self.jobs[candidates.jobs[0]];
        let text = self.preprocess(first)?;
        let mut is_read = HashMap::new();
        let mut divided: IndexMap<Digest, Vec<usize>> = IndexMap::new();
        for &index in &candidates.jobs {
            let mut settings = self.jobs[index].shader.settings(self.jobs[index].id);
            settings.defines.retain(|&(name, _)| *is_read.entry(name).or_insert_with(|| text.may_read(name)));
            divided.entry(Digest::of_value(&settings)).or_default().push(index);
        }
        let mut divided = divided.into_values();
        let jobs = divided.next().expect("there is a first candidate");
        let remaining: Vec<_> =
            divided.map(|jobs| JobsToPreprocess { family: candidates.family, jobs }).collect();

        let (exact, family) = (text.exact_digest(), &self.families[candidates.family]);
        // Pruning takes time, so only the first text of a group gets it, and outside the lock.
        let is_new = !locked(family).groups.contains_key(&exact);
        let new_group = is_new.then(|| text.to_group(self.context, first.backend, exact));
        let mut family = locked(family);
        let group =
            family.groups.entry(exact).or_insert_with(|| new_group.expect("a group is never removed"));
        if group.jobs.first().is_none_or(|lowest| jobs[0] < *lowest) {
            group.invocation = text.invocation;
            group.jobs.splice(..0, jobs);
        } else {
            group.jobs.extend(jobs);
        }
        family.unfinished_runs += remaining.len();
        family.unfinished_runs -= 1;
        let finished = if family.unfinished_runs == 0 { family.take_groups() } else { Vec::new() };
        Ok(Preprocessed { remaining, finished })
    }

    /// Marking the clock slows DXC down, and changes only a text that uses it, so it starts when one might.
    fn preprocess(&self, job: &Job) -> Result<PreprocessedText, DxcError> {
        if !self.marks_clock.load(Ordering::Relaxed) {
            let text = PreprocessedText::of(self.context, job, false)?;
            let vocabularies = text.vocabularies();
            if !CLOCK_MACROS.iter().any(|clock| Vocabulary::may_use(&vocabularies, clock)) {
                return Ok(text);
            }
            self.marks_clock.store(true, Ordering::Relaxed);
        }
        PreprocessedText::of(self.context, job, true)
    }
}

impl SourceFileJobs {
    fn take_groups(&mut self) -> Vec<PreprocessedGroup> {
        let mut groups: Vec<_> = self.groups.drain().map(|(_, group)| group).collect();
        // Groups with the same code share a module anyway, so each code counts once.
        let codes: HashSet<_> = groups
            .iter()
            .map(|group| (group.pruned.reach, group.pruned.code.unwrap_or(group.exact)))
            .collect();
        let mut counts: HashMap<Digest, usize> = HashMap::new();
        for (reach, _) in codes {
            *counts.entry(reach).or_default() += 1;
        }
        for group in &mut groups {
            group.jobs.sort_unstable();
            group.texts_with_same_reach = counts[&group.pruned.reach];
        }
        groups.sort_by_key(|group| group.jobs[0]);
        groups
    }
}

/// The text as `dxc -P` gives it, unless preprocessing fails.
pub(super) fn plain_text(context: &Context, invocation: &Invocation) -> Result<Option<String>, Stop> {
    let output =
        context.executor.run(Preprocess { step: Step::Preprocess, invocation: invocation.clone() })?;
    Ok(output.bytes.map(|text| String::from_utf8_lossy(&text).into()))
}

/// One job's text, with what went into it.
struct PreprocessedText {
    invocation: Invocation,
    /// Empty if the preprocessor failed.
    text: String,
    messages: Vec<Message>,
    inputs: Arc<Inputs>,
    files: Vec<Arc<Source>>,
    /// The words that the command line adds to those of the files.
    command_line: Vocabulary,
    /// Whether the preprocessor succeeded, and DXC reads the sources only through it.
    allows_shortcuts: bool,
    /// Whether a part of the text comes from a header that is built into DXC, whose words are unknown.
    has_built_in_header: bool,
    fault: Option<Fault>,
}

impl PreprocessedText {
    fn of(context: &Context, job: &Job, marks_clock: bool) -> Result<Self, DxcError> {
        let sources = &*context.sources;
        let invocation = context.invocation(job.shader, job.id, job.backend);
        let action =
            Preprocess { step: Step::PreprocessForKey { marks_clock }, invocation: invocation.clone() };
        let (output, death) = match contain(context.executor.run(action))? {
            Ok(output) => (output, None),
            Err(death) => {
                let names = vec![invocation.source.clone()];
                (DxcOutput { bytes: None, messages: Vec::new(), names }, Some(death))
            }
        };
        let inputs = Arc::new(Inputs::observe(output.names, sources));
        let files: Vec<_> =
            inputs.names().filter_map(|name| sources.lookup(name).source().cloned()).collect();
        // DXC takes every failure to include for a missing file, and may go on with another of that name.
        let has_too_many = output.bytes.is_none() && files.len() >= MAX_INCLUDES;
        let refusal = inputs
            .read_error(sources)
            .or_else(|| has_too_many.then(|| format!("one compile can read at most {MAX_INCLUDES} files")));

        let options = &invocation.options;
        let define_texts = invocation.defines.iter().map(|(_, text)| text.as_str());
        let named = options.values(Effect::Define).chain(options.values(Effect::ReadsMacro));
        let command_line = Vocabulary::of_macro_texts(define_texts.chain(named));
        // The preprocessor alone answers `__has_builtin` differently from a compile.
        let is_text_true = !files
            .iter()
            .map(|file| file.vocabulary())
            .chain([&command_line])
            .any(|vocabulary| vocabulary.has("__has_builtin"));
        let allows_shortcuts = output.bytes.is_some() && is_text_true && !invocation.forbids_shortcuts();
        let text = String::from_utf8(output.bytes.unwrap_or_default()).expect("the worker sends text");
        Ok(Self {
            has_built_in_header: prune::names_other_files(&text, &inputs),
            messages: output.messages,
            fault: death.or(refusal.map(|cause| Fault::error(FailureKind::Error, cause))),
            invocation,
            text,
            inputs,
            files,
            command_line,
            allows_shortcuts,
        })
    }

    fn vocabularies(&self) -> Vec<&Vocabulary> {
        self.files.iter().map(|file| file.vocabulary()).chain([&self.command_line]).collect()
    }

    /// Whether a macro may matter although no file names it.
    fn hides_uses_of(&self, name: &str) -> bool {
        // DXC warns when one of its own macros, which all start like this, is defined again.
        !self.allows_shortcuts || self.has_built_in_header || name.starts_with("__")
    }

    /// Whether a define may bear on anything.
    fn may_read(&self, define: &str) -> bool {
        self.hides_uses_of(define) || Vocabulary::may_use(&self.vocabularies(), macro_name(define))
    }

    /// The defines that may bear on how macros expand. The others at most choose between blocks of code,
    /// and the text shows which they chose.
    fn expanded_defines(&self) -> Vec<&(String, String)> {
        let vocabularies = self.vocabularies();
        let may_expand =
            |name: &str| self.hides_uses_of(name) || Vocabulary::may_expand(&vocabularies, macro_name(name));
        self.invocation.defines.iter().filter(|(name, _)| may_expand(name)).collect()
    }

    fn exact_digest(&self) -> Digest {
        let Invocation { source, entry, profile, options, .. } = &self.invocation;
        let text = Digest::of(self.text.as_bytes());
        Digest::of_value(&(
            source,
            entry,
            profile,
            options,
            self.expanded_defines(),
            &self.inputs,
            text,
            &self.messages,
        ))
    }

    /// The preprocessor leaves a macro in a `#pragma` unexpanded, and the compiler expands it.
    fn has_macro_in_pragma(&self) -> bool {
        let vocabularies = self.vocabularies();
        let is_macro =
            |word: &str| self.invocation.defines_macro(word) || Vocabulary::may_define(&vocabularies, word);
        self.text.lines().filter_map(|line| line.strip_prefix("#pragma")).flat_map(words).any(is_macro)
    }

    fn to_group(&self, context: &Context, backend: Backend, exact: Digest) -> PreprocessedGroup {
        let mut pruned = prune::run(
            &self.text,
            &self.invocation,
            &self.inputs,
            &self.expanded_defines(),
            &context.sources,
        );
        if !self.allows_shortcuts || self.has_macro_in_pragma() {
            pruned.code = None;
        }
        if pruned.code.is_none() || !self.messages.is_empty() {
            pruned.spelling = None;
        }
        PreprocessedGroup {
            jobs: Vec::new(),
            backend,
            invocation: self.invocation.clone(),
            inputs: self.inputs.clone(),
            exact,
            pruned,
            reads_clock: self.text.contains(CLOCK_MARKER)
                || self.messages.iter().any(|message| message.text.contains(CLOCK_MARKER)),
            texts_with_same_reach: 1,
            fault: self.fault.clone(),
        }
    }
}

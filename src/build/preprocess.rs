//! The preprocess stage: gathers the jobs that DXC would see alike, and preprocesses as few of them as it can.
//!
//! Its output is not cached, since finding out which files it depends on is the work itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;

use super::context::Context;
use super::executor::Preprocess;
use super::inputs::Inputs;
use super::outcome::Fault;
use super::select::Job;
use super::{FailureKind, Stop, line_markers};
use crate::Digest;
use crate::dxc::{Backend, CLOCK_MACROS, DxcError, DxcOutput, Invocation, Step};
use crate::manifest::arguments::Effect;
use crate::manifest::macro_name;
use crate::process::contain;
use crate::source::{Message, Source, Vocabulary};

/// DXC gives up after this many files, and says that the next is not found.
const MAX_INCLUDES: usize = 1000;

/// What one preprocessor run leads to.
pub(super) struct Preprocessed {
    pub(super) text: PreprocessedText,
    /// The indexes of the jobs that have this text, ascending.
    pub(super) jobs: Vec<usize>,
    /// The candidates for further runs.
    pub(super) remaining: Vec<Vec<usize>>,
}

pub(super) struct PreprocessStage<'a> {
    context: &'a Context<'a>,
    jobs: &'a [Job<'a>],
    /// Whether the words of some text so far could spell a clock macro.
    marks_clock: AtomicBool,
}

impl<'a> PreprocessStage<'a> {
    pub(super) fn new(context: &'a Context<'a>, jobs: &'a [Job<'a>]) -> Self {
        Self { context, jobs, marks_clock: AtomicBool::new(false) }
    }

    /// The candidates for the first runs, which are the jobs of each shader and back end.
    pub(super) fn first_runs(&self) -> Vec<Vec<usize>> {
        let mut indexes = 0..;
        let alike = self.jobs.chunk_by(|a, b| std::ptr::eq(a.shader, b.shader) && a.backend == b.backend);
        alike.map(|jobs| indexes.by_ref().take(jobs.len()).collect()).collect()
    }

    /// Preprocesses the first candidate. The others join it if they differ only in macros that nothing it read
    /// can name, and the rest are divided by the macros that can be named.
    pub(super) fn run(&self, candidates: Vec<usize>) -> Result<Preprocessed, DxcError> {
        let text = self.preprocess(&self.jobs[candidates[0]])?;
        if candidates.len() == 1 {
            return Ok(Preprocessed { text, jobs: candidates, remaining: Vec::new() });
        }
        let mut is_read = HashMap::new();
        let mut divided: IndexMap<Digest, Vec<usize>> = IndexMap::new();
        for index in candidates {
            let mut settings = self.jobs[index].shader.settings(self.jobs[index].id);
            settings.defines.retain(|&(name, _)| *is_read.entry(name).or_insert_with(|| text.may_read(name)));
            divided.entry(Digest::of_value(&settings)).or_default().push(index);
        }
        let mut divided = divided.into_values();
        let jobs = divided.next().expect("there is a first candidate");
        Ok(Preprocessed { text, jobs, remaining: divided.collect() })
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

/// The text as `dxc -P` gives it, unless preprocessing fails.
pub(super) fn plain_text(context: &Context, invocation: &Invocation) -> Result<Option<String>, Stop> {
    let output =
        context.executor.run(Preprocess { step: Step::Preprocess, invocation: invocation.clone() })?;
    Ok(output.bytes.map(|text| String::from_utf8_lossy(&text).into()))
}

/// One job's text, with what went into it.
pub(super) struct PreprocessedText {
    pub(super) backend: Backend,
    pub(super) invocation: Invocation,
    /// Empty if the preprocessor failed.
    pub(super) text: String,
    pub(super) messages: Vec<Message>,
    pub(super) inputs: Arc<Inputs>,
    files: Vec<Arc<Source>>,
    /// The words that the command line adds to those of the files.
    command_line: Vocabulary,
    /// Whether the preprocessor succeeded, and DXC reads the sources only through it.
    pub(super) allows_shortcuts: bool,
    /// Whether a part of the text comes from a header that is built into DXC, whose words are unknown.
    has_built_in_header: bool,
    /// Why DXC cannot go on with it.
    pub(super) fault: Option<Fault>,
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
            backend: job.backend,
            has_built_in_header: line_markers::names_other_files(&text, &inputs),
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

    /// The hash of all that DXC depends on: the files' bytes, the options, and the defines that may be expanded.
    pub(super) fn exact_digest(&self) -> Digest {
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

    /// Whether the command line or a file may define or undefine a macro.
    pub(super) fn may_define(&self, name: &str) -> bool {
        self.invocation.defines_macro(name) || Vocabulary::may_define(&self.vocabularies(), name)
    }
}

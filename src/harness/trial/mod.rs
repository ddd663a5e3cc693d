//! Runs every case of one permutation, wherever the case comes from, and comes to a verdict.

mod generated;
mod peers;

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use super::bind::{PreparedModule, bind};
use super::describe::written;
use super::dispatcher::{CaseResult, Dispatcher};
use super::judge::{Evidence, Execution, Expected};
use super::run::Run;
use super::{Case, Failure, FailureKind, Permutation, Problem, Reference, Truth, ValidateError, Verdict};
use crate::manifest::Shader;
use crate::pack::Module;
use crate::process::{Child, Stop, contain};
use crate::{Digest, locked};

/// One permutation on one worker.
struct Trial<'a> {
    run: &'a Run<'a>,
    dispatcher: Dispatcher<'a>,
    permutation: Permutation<'a>,
    module: &'a Module,
    /// Its own module and those that it is compared with, by their hashes.
    prepared: HashMap<Digest, Result<Rc<PreparedModule>, Problem>>,
    /// For each resource that a case has bound in another format, whether the source declares the module's.
    declared_formats: HashMap<String, bool>,
    verdict: Verdict,
    has_case: bool,
    has_compared: bool,
    /// Why the permutations that are compared with this one do not confirm it.
    unconfirmed: Option<&'static str>,
    /// The cases that compared nothing, and that pass only beside a case that compares something.
    provisional: Vec<Failure>,
}

/// What became of one case. A case that did not get to run has no execution.
struct Attempt {
    execution: Option<Execution>,
    result: Result<Evidence, Problem>,
}

pub(super) fn try_permutation(
    run: &Run,
    worker: &mut Option<Child>,
    shader: &Shader,
    id: u32,
    module: &Module,
) -> Result<Verdict, ValidateError> {
    let start = Instant::now();
    let mut trial = Trial {
        run,
        dispatcher: Dispatcher { gpu: &run.gpu, worker },
        permutation: Permutation::new(shader, id, module, run.options, run.is_software),
        module,
        prepared: HashMap::new(),
        declared_formats: HashMap::new(),
        verdict: Verdict::new(shader.name(), id),
        has_case: false,
        has_compared: false,
        unconfirmed: None,
        provisional: Vec::new(),
    };
    trial.try_written_cases()?;
    for reference in run.suppliers.of(shader) {
        trial.try_fixed_cases(reference)?;
        trial.try_generated_cases(reference)?;
    }
    trial.conclude()?;
    Ok(Verdict { time: start.elapsed(), ..trial.verdict })
}

fn nothing_checked(reason: impl std::fmt::Display) -> Problem {
    Problem::new(FailureKind::Unchecked, format!("the case checks nothing: {reason}"))
}

fn only_nan(name: &str) -> String {
    format!("the result in `{name}` is all NaN, here and in the permutation that it is compared with")
}

impl Trial<'_> {
    fn try_written_cases(&mut self) -> Result<(), ValidateError> {
        for syntax in self.permutation.written_cases().filter(|syntax| self.run.options.wants(&syntax.name)) {
            match written::case(syntax, &self.permutation, self.run.manifest.root()) {
                Ok(case) => self.try_fixed_case(&case)?,
                Err(problem) => self.verdict.add(Some(&syntax.name), problem, self.run.options),
            }
        }
        Ok(())
    }

    fn try_fixed_cases(&mut self, reference: &dyn Reference) -> Result<(), ValidateError> {
        match reference.cases(&self.permutation) {
            Ok(cases) => {
                for case in cases.iter().filter(|case| self.run.options.wants(&case.name)) {
                    self.try_fixed_case(case)?;
                }
            }
            Err(error) => self.verdict.add(None, Problem::reference(error), self.run.options),
        }
        Ok(())
    }

    fn try_fixed_case(&mut self, case: &Case) -> Result<(), ValidateError> {
        if self.has_lost_a_worker() {
            return Ok(());
        }
        let mut attempt = self.attempt(case)?;
        match &attempt.result {
            Ok(Evidence::Vacuous(reason)) => attempt.result = Err(nothing_checked(reason)),
            Ok(Evidence::OnlyNan(name)) => {
                attempt.result = Err(Problem::new(FailureKind::Unchecked, only_nan(name)));
            }
            _ => {}
        }
        self.record(case, attempt)
    }

    /// After that, each further case would cost another time limit or another worker.
    fn has_lost_a_worker(&self) -> bool {
        self.verdict.has_failure(FailureKind::Crash) || self.verdict.has_failure(FailureKind::Timeout)
    }

    fn record(&mut self, case: &Case, attempt: Attempt) -> Result<(), ValidateError> {
        self.has_case = true;
        if let (Some(dump), Some(execution)) = (&self.run.dump, &attempt.execution) {
            dump.add(&self.permutation, case, execution)?;
        }
        let reason = match attempt.result {
            Err(problem) => {
                self.verdict.add(Some(&case.name), case.described(problem), self.run.options);
                return Ok(());
            }
            Ok(Evidence::Unconfirmed(reason)) => {
                self.unconfirmed = Some(reason);
                self.verdict.cases_unchecked += 1;
                return Ok(());
            }
            Ok(Evidence::NoExpectation) => {
                self.verdict.cases_unchecked += 1;
                return Ok(());
            }
            Ok(Evidence::Compared) => {
                self.verdict.cases_passed += 1;
                self.has_compared = true;
                return Ok(());
            }
            Ok(Evidence::Empty(name)) => format!("`{name}` is empty"),
            Ok(Evidence::Vacuous(reason)) => reason,
            Ok(Evidence::OnlyNan(name)) => only_nan(&name),
        };
        let problem =
            case.described(nothing_checked(format_args!("{reason}, and no other case compares a result")));
        self.provisional.push(Failure { case: Some(case.name.clone()), problem });
        Ok(())
    }

    fn conclude(&mut self) -> Result<(), ValidateError> {
        let options = self.run.options;
        if self.has_compared {
            self.verdict.cases_passed += self.provisional.len();
            return Ok(());
        }
        if !self.verdict.failures.is_empty() || !self.verdict.skips.is_empty() {
            return Ok(());
        }
        if let Some(Failure { case, problem }) = self.provisional.drain(..).next() {
            self.verdict.add(case.as_deref(), problem, options);
        } else if self.has_case {
            if options.requires_cases {
                let reason = self.unconfirmed.unwrap_or("it has no case that compares a result");
                let problem = Problem::new(FailureKind::Unchecked, reason);
                self.verdict.add(None, problem, options);
            }
        } else if options.case.is_none() {
            let module = self.prepare(self.module);
            let created =
                module.map_err(Stop::Job).and_then(|module| self.dispatcher.create_pipeline(&module));
            match contain(created)? {
                Err(problem) => self.verdict.add(None, problem, options),
                Ok(()) if options.requires_cases => {
                    self.verdict.add(None, Problem::new(FailureKind::Unchecked, "it has no case"), options)
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn prepare(&mut self, module: &Module) -> Result<Rc<PreparedModule>, Problem> {
        let prepare = || PreparedModule::new(module, self.run.options.via()).map(Rc::new);
        self.prepared.entry(module.digest()).or_insert_with(prepare).clone()
    }

    fn attempt(&mut self, case: &Case) -> Result<Attempt, ValidateError> {
        locked(&self.run.inputs)
            .files
            .extend(case.files().filter_map(|file| std::path::absolute(file.input_path()?).ok()));
        Ok(match contain(self.execute(case))? {
            Ok(execution) => {
                Attempt { result: contain(self.judge(case, &execution))?, execution: Some(execution) }
            }
            Err(problem) => Attempt { result: Err(problem), execution: None },
        })
    }

    fn execute(&mut self, case: &Case) -> CaseResult<Execution> {
        let bindings = bind(&*self.prepare(self.module)?, case)?;
        // A host dispatches no group for an empty tensor, and a case may follow it in that.
        let is_empty =
            |name: &String| bindings.buffers.get(name).is_some_and(|buffer| buffer.layout.len == 0);
        let is_for_empty_buffers = !case.expect.is_empty() && case.expect.keys().all(is_empty);
        if case.passes.iter().all(|pass| pass.groups.contains(&0)) && !is_for_empty_buffers {
            let advice = "`/` rounds down, and `div_ceil` rounds up";
            return Err(nothing_checked(format_args!(
                "it dispatches no group, so the kernel never runs\n{advice}"
            ))
            .into());
        }
        for mismatch in &bindings.format_mismatches {
            self.verdict.is_reusable = false;
            let is_known = self.declared_formats.contains_key(&mismatch.name);
            if !is_known {
                let is_declared =
                    self.run.declares_format(&self.permutation, &mismatch.name).map_err(Stop::Run)?;
                self.declared_formats.insert(mismatch.name.clone(), is_declared);
            }
            if self.declared_formats[&mismatch.name] {
                return Err(mismatch.against_declaration().into());
            }
            if !is_known {
                self.verdict
                    .warnings
                    .push(Failure { case: Some(case.name.clone()), problem: mismatch.against_guess() });
            }
        }
        self.dispatcher.run(case, bindings)
    }

    fn judge(&mut self, case: &Case, execution: &Execution) -> CaseResult<Evidence> {
        execution.check_soundness(case)?;
        let mut evidence = Evidence::NoExpectation;
        for (name, expect) in &case.expect {
            let Some(buffer) = execution.buffer(case, name) else {
                let reason = format!(
                    "the module never uses `{name}`\ngive the case a `where` that leaves this permutation out"
                );
                evidence = evidence.max(Evidence::Vacuous(reason));
                continue;
            };
            if let Some(counter) = expect.counter {
                buffer.check_counter(counter)?;
                evidence = evidence.max(Evidence::Compared);
            }
            evidence = evidence.max(match &expect.truth {
                Some(Truth::Permutation(values)) => {
                    self.compare_with_permutation(case, name, &buffer, values)?
                }
                Some(truth) if let Some(source) = truth.source() => {
                    buffer.check_numbers(Expected::Numbers(&source.load()?), expect)?
                }
                _ => Evidence::Vacuous(format!("it does not say what `{name}` must hold")),
            });
        }
        Ok(evidence)
    }
}

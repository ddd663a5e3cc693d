//! Runs every case of one permutation, wherever the case comes from, and comes to a verdict.

mod devices;
mod generated;
mod hazards;
mod peers;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Instant;

use super::bind::{CaseBindings, PreparedModule, Purpose, bind};
use super::describe::written;
use super::dispatcher::{CaseResult, Dispatcher};
use super::judge::{Evidence, Execution, Expected};
use super::run::Run;
use super::simulation::{FoundHazard, MOST_SIMULATED_BYTES, Simulator, too_large};
use super::{Case, Failure, FailureKind, Permutation, Problem, Reference, Truth, ValidateError, Verdict};
use crate::gpu::Assumptions;
use crate::locked;
use crate::manifest::Shader;
use crate::pack::Module;
use crate::process::{Child, Stop, contain};
pub(super) use hazards::ProbeResult;

/// One permutation on one worker.
struct Trial<'a> {
    run: &'a Run<'a>,
    /// There is none if the simulator runs alone.
    dispatcher: Option<Dispatcher<'a>>,
    simulator: Simulator,
    permutation: Permutation<'a>,
    module: &'a Module,
    /// Its own module and those that it is compared with, by their permutations.
    prepared: HashMap<u32, Result<Rc<PreparedModule>, Problem>>,
    /// It is built for the first hazard, and holds `None` if that fails.
    module_with_lines: Option<Option<Module>>,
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

/// What became of one case.
struct Attempt {
    result: Result<Evidence, Problem>,
    notes: AttemptNotes,
}

#[derive(Default)]
struct AttemptNotes {
    /// The run that decided the result. A case that did not get to run has none.
    execution: Option<Execution>,
    /// The hazard behind the result's problem, which has no lines yet.
    finding: Option<FoundHazard>,
    /// Why the Vulkan device could not judge the case.
    simulator_only: Option<Problem>,
    /// Why the simulator could not run it.
    not_simulated: Option<Problem>,
    /// Whether only some of its groups were simulated.
    is_sampled: bool,
}

pub(super) fn try_permutation(
    run: &Run,
    worker: &Mutex<Option<Child>>,
    shader: &Shader,
    id: u32,
    module: &Module,
) -> Result<Verdict, ValidateError> {
    let start = Instant::now();
    let mut trial = Trial {
        run,
        dispatcher: run.gpu.as_ref().map(|gpu| Dispatcher { gpu, worker }),
        simulator: Simulator::new(run.build_options.limits.time),
        permutation: Permutation::new(shader, id, module, run.options, run.device.is_software),
        module,
        prepared: HashMap::new(),
        module_with_lines: None,
        declared_formats: HashMap::new(),
        verdict: Verdict::new(shader.name(), id),
        has_case: false,
        has_compared: false,
        unconfirmed: None,
        provisional: Vec::new(),
    };
    trial.simulator.retries_endless_loops = trial.device_runs_loops_in_full();
    trial.try_written_cases()?;
    for reference in run.suppliers.of(shader) {
        trial.try_fixed_cases(reference)?;
        trial.try_generated_cases(reference)?;
    }
    trial.conclude()?;
    Ok(Verdict {
        time: start.elapsed(),
        lane_instructions: trial.simulator.lane_instructions,
        ..trial.verdict
    })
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
        let Attempt { mut result, notes } = attempt;
        if let (Some(dump), Some(execution)) = (&self.run.dump, &notes.execution) {
            dump.add(&self.permutation, case, execution)?;
        }
        if let Some(finding) = notes.finding {
            result = Err(self.locate(case, finding)?);
        }
        self.verdict.cases_sampled += usize::from(notes.is_sampled);
        if let Some(problem) = notes.simulator_only {
            self.verdict.simulator_only.push(Failure { case: Some(case.name.clone()), problem });
        }
        if let Some(problem) = notes.not_simulated {
            self.verdict.cases_not_simulated += 1;
            if self.verdict.warnings.iter().all(|earlier| earlier.problem.message != problem.message) {
                self.verdict.warnings.push(Failure { case: Some(case.name.clone()), problem });
            }
        }
        let reason = match result {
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
            match contain(self.try_without_case())? {
                Err(problem) => self.verdict.add(None, problem, options),
                Ok(()) if options.requires_cases => {
                    self.verdict.add(None, Problem::new(FailureKind::Unchecked, "it has no case"), options)
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Creates the pipeline, and runs the module on made-up inputs. One of the two is enough to rule out a skip.
    fn try_without_case(&mut self) -> CaseResult<()> {
        let options = self.run.options;
        let is_probed = !options.without_simulator && options.uses_made_up_inputs;
        let probed = is_probed.then(|| contain(self.try_made_up_inputs())).transpose().map_err(Stop::Run)?;
        let kernel = self.prepare(self.permutation.id, self.module)?.kernel_without_case()?;
        let Some(dispatcher) = &self.dispatcher else { return Ok(probed.unwrap_or(Ok(()))?) };
        match (contain(dispatcher.create_pipeline(&kernel)).map_err(Stop::Run)?, probed) {
            (Err(refusal), Some(Ok(()))) if refusal.kind == FailureKind::Skipped => {
                self.verdict.simulator_only.push(Failure { case: None, problem: refusal });
                Ok(())
            }
            (Err(refusal), Some(Err(lack))) if refusal.kind == FailureKind::Skipped => {
                Err(self.nothing_can_run(refusal, &lack).into())
            }
            (Ok(()), Some(Err(lack))) => {
                let problem = Problem::new(lack.kind, format!("{lack}, so hazards were not looked for"));
                self.verdict.warnings.push(Failure { case: None, problem });
                Ok(())
            }
            (created, _) => Ok(created?),
        }
    }

    fn assumptions(&mut self, id: u32, module: &Module) -> CaseResult<Assumptions> {
        let permutation = Permutation::new(
            self.permutation.shader,
            id,
            module,
            self.run.options,
            self.run.device.is_software,
        );
        let assumptions = self.run.inspector.assumptions(&permutation, module)?;
        // An edit to `[WaveSize]` leaves the module as it is.
        self.verdict.is_reusable &= assumptions.wave_sizes.is_empty();
        Ok(assumptions)
    }

    /// `module` is that of the permutation `id`, which is this one or one that it is compared with.
    fn prepare(&mut self, id: u32, module: &Module) -> CaseResult<Rc<PreparedModule>> {
        if !self.prepared.contains_key(&id) {
            let assumptions = contain(self.assumptions(id, module)).map_err(Stop::Run)?;
            let prepared = assumptions
                .and_then(|assumptions| PreparedModule::new(module, self.run.options.via(), assumptions));
            self.prepared.insert(id, prepared.map(Rc::new));
        }
        Ok(self.prepared[&id].clone()?)
    }

    fn attempt(&mut self, case: &Case) -> Result<Attempt, ValidateError> {
        locked(&self.run.inputs)
            .files
            .extend(case.files().filter_map(|file| std::path::absolute(file.input_path()?).ok()));
        let mut notes = AttemptNotes::default();
        let result = self.bind_own(case).and_then(|bindings| self.run_and_judge(case, &bindings, &mut notes));
        Ok(Attempt { result: contain(result)?, notes })
    }

    /// Makes the contents of a case's buffers, unless it is too large for whatever might run it.
    fn fill(&self, mut bindings: CaseBindings, case: &Case) -> CaseResult<Rc<CaseBindings>> {
        if self.run.options.without_simulator || bindings.case.size() > MOST_SIMULATED_BYTES {
            match &self.dispatcher {
                Some(dispatcher) => dispatcher.check_limits_if_large(&bindings.case)?,
                None => return Err(self.simulator.describe(&too_large().into()).into()),
            }
        }
        bindings.fill(case, Purpose::Checking)?;
        Ok(Rc::new(bindings))
    }

    fn bind_own(&mut self, case: &Case) -> CaseResult<Rc<CaseBindings>> {
        let bindings = bind(&*self.prepare(self.permutation.id, self.module)?, case)?;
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
                let is_declared = self
                    .run
                    .inspector
                    .declares_format(&self.permutation, &mismatch.name)
                    .map_err(Stop::Run)?;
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
        self.fill(bindings, case)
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
                    self.compare_with_permutation(case, name, &buffer, execution.runner, values)?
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

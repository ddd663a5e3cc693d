//! Runs every case of one permutation, wherever the case comes from.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use super::bind::{Purpose, bare_program, bind};
use super::check::Ran;
use super::draw::{Flavour, shrink};
use super::stand_in::StandIns;
use super::{
    Case, Draw, FailureKind, Numbers, Options, Permutation, Problem, Reference, Status, Storage,
    ValidateError, Verdict, dump, written,
};
use crate::gpu::{Answer, Dispatch, Gpu, Outcome, Program, Refusal};
use crate::manifest::{Manifest, Shader};
use crate::pack::{Module, Pack};
use crate::process::contain;
use crate::process::{Child, Death};
use crate::{Digest, Value, build, locked};

/// Starts the name of a generated case, which its choices follow.
const GENERATED: &str = "generated:";

pub(super) struct Runner<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) build_options: &'a build::Options,
    pub(super) options: &'a Options<'a>,
    pub(super) pack: &'a Pack,
    pub(super) gpu: Gpu<'a>,
    pub(super) is_software: bool,
    /// Modules to compare with that the filter left out of the build.
    pub(super) others: Mutex<HashMap<(String, u32), Option<Module>>>,
    /// Held during a huge case, each of which takes gigabytes.
    pub(super) huge: Mutex<()>,
}

type Stop = crate::process::Stop<Problem, ValidateError>;

/// One permutation on one worker.
struct Trial<'a> {
    runner: &'a Runner<'a>,
    worker: &'a mut Option<Child>,
    permutation: Permutation<'a>,
    module: &'a Module,
    stand_ins: StandIns,
    verdict: Verdict,
}

impl Runner<'_> {
    pub(super) fn permutation(
        &self,
        worker: &mut Option<Child>,
        shader: &Shader,
        id: u32,
        module: &Module,
        references: &[&dyn Reference],
    ) -> Result<Verdict, ValidateError> {
        let start = Instant::now();
        let permutation = Permutation::new(shader, id, module, self.options, self.is_software);
        let mut trial = Trial {
            runner: self,
            worker,
            permutation,
            module,
            stand_ins: StandIns::new(self.options),
            verdict: Verdict::new(shader.name(), id),
        };
        match trial.stand_ins.of(module, None).and_then(|module| bare_program(&module)) {
            Ok(program) => trial.run(&program, references)?,
            Err(problem) => trial.verdict.add(None, problem),
        }
        Ok(Verdict { time: start.elapsed(), ..trial.verdict })
    }

    fn module(&self, shader: &Shader, id: u32) -> Result<Option<Module>, ValidateError> {
        if let Ok(module) = self.pack.get_by_id(shader.name(), id) {
            return Ok(Some(module.clone()));
        }
        let (mut others, key) = (locked(&self.others), (shader.name().to_owned(), id));
        if !others.contains_key(&key) {
            others.insert(
                key.clone(),
                build::inspect(self.manifest, self.build_options, shader, id)?
                    .build
                    .pack
                    .modules()
                    .first()
                    .cloned(),
            );
        }
        Ok(others[&key].clone())
    }
}

impl Trial<'_> {
    fn run(&mut self, bare: &Program, references: &[&dyn Reference]) -> Result<(), ValidateError> {
        let Runner { options, manifest, .. } = self.runner;
        let is_wanted = |name: &str| options.case.as_ref().is_none_or(|wanted| wanted == name);
        for syntax in self.permutation.written_cases().filter(|syntax| is_wanted(&syntax.name)) {
            match written::case(syntax, &self.permutation, manifest.root()) {
                Ok(case) => self.fixed(&case)?,
                Err(problem) => self.verdict.add(Some(&syntax.name), problem),
            }
        }
        for reference in references {
            match reference.cases(&self.permutation) {
                Ok(cases) => {
                    cases.iter().filter(|case| is_wanted(&case.name)).try_for_each(|case| self.fixed(case))?
                }
                Err(error) => self.verdict.add(None, Problem::new(FailureKind::Reference, error.to_string())),
            }
            self.generated(*reference)?;
        }
        if self.verdict.status() == Status::Unchecked && options.case.is_none() {
            match contain(self.submit(bare, None))? {
                Err(problem) => self.verdict.add(None, problem),
                Ok(_) if options.requires_cases => {
                    self.verdict.add(None, Problem::new(FailureKind::Unchecked, "it has no case"))
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// Each further case would cost another time limit, or another worker.
    fn is_beyond_hope(&self) -> bool {
        self.verdict
            .failures
            .iter()
            .any(|failure| matches!(failure.problem.kind, FailureKind::Crash | FailureKind::Timeout))
    }

    fn fixed(&mut self, case: &Case) -> Result<(), ValidateError> {
        if self.is_beyond_hope() {
            return Ok(());
        }
        let (ran, judgement) = self.judge(case)?;
        self.conclude(case, ran.as_ref(), judgement)
    }

    fn conclude(
        &mut self,
        case: &Case,
        ran: Option<&Ran>,
        judgement: Result<(), Problem>,
    ) -> Result<(), ValidateError> {
        if let (Some(folder), Some(ran)) = (&self.runner.options.dump, ran) {
            dump::dump(
                &folder
                    .join(self.permutation.shader())
                    .join(self.permutation.id.to_string())
                    .join(dump::file_name(&case.name)),
                case,
                ran,
            )?;
        }
        match judgement {
            Ok(()) => self.verdict.cases_passed += 1,
            Err(problem) => self.verdict.add(Some(&case.name), problem),
        }
        Ok(())
    }

    fn generate(&self, reference: &dyn Reference, draw: &mut Draw) -> Result<Option<Case>, Problem> {
        let case = reference
            .generate(&self.permutation, draw)
            .map_err(|error| Problem::new(FailureKind::Reference, error.to_string()))?;
        let choices: Vec<String> = draw.choices.iter().map(u64::to_string).collect();
        Ok(case.map(|case| Case {
            about: case.name,
            name: format!("{GENERATED}{}", choices.join("-")),
            ..case
        }))
    }

    fn generated(&mut self, reference: &dyn Reference) -> Result<(), ValidateError> {
        let Permutation { shader, id, seed, is_thorough, group_size, .. } = self.permutation;
        let draws: Vec<(Draw, bool)> = match &self.runner.options.case {
            Some(name) => {
                let choices = name.strip_prefix(GENERATED).and_then(|choices| {
                    choices.split_terminator('-').map(|choice| choice.parse().ok()).collect()
                });
                choices.map(|choices| (Draw::replaying(choices), false)).into_iter().collect()
            }
            None => {
                let basic = Flavour::sequence(false).len();
                let seed = |number: usize| {
                    Storage::U64.read(&Digest::of_value(&(seed, shader.name(), id, number)).0)
                };
                let threads = group_size.iter().map(|side| *side as usize).product();
                let draw = |(number, flavour)| {
                    (Draw::new(seed(number), flavour, threads, number >= basic), flavour == Flavour::Huge)
                };
                Flavour::sequence(is_thorough).into_iter().enumerate().map(draw).collect()
            }
        };
        for (mut draw, is_huge) in draws {
            if self.is_beyond_hope() {
                break;
            }
            let _alone = is_huge.then(|| locked(&self.runner.huge));
            let case = match self.generate(reference, &mut draw) {
                Ok(Some(case)) => case,
                Ok(None) => continue,
                Err(problem) => {
                    self.verdict.add(None, problem);
                    break;
                }
            };
            match self.judge(&case)? {
                (ran, judgement) if self.runner.options.case.is_some() => {
                    self.conclude(&case, ran.as_ref(), judgement)?
                }
                (Some(ran), Err(problem)) => {
                    return self.shrink(reference, draw.choices, (case, Some(ran), problem));
                }
                (_, judgement) => self.conclude(&case, None, judgement)?,
            }
            if !self.verdict.failures.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn shrink(
        &mut self,
        reference: &dyn Reference,
        choices: Vec<u64>,
        mut smallest: (Case, Option<Ran>, Problem),
    ) -> Result<(), ValidateError> {
        shrink(choices, |candidate| {
            let mut draw = Draw::replaying(candidate);
            let Ok(Some(case)) = self.generate(reference, &mut draw) else {
                return Ok::<_, ValidateError>(None);
            };
            Ok(match self.judge(&case)? {
                (ran, Err(problem)) if problem.kind == smallest.2.kind => {
                    smallest = (case, ran, problem);
                    Some(draw.choices)
                }
                _ => None,
            })
        })?;
        let (case, ran, problem) = smallest;
        self.conclude(&case, ran.as_ref(), Err(problem))
    }

    fn judge(&mut self, case: &Case) -> Result<(Option<Ran>, Result<(), Problem>), ValidateError> {
        let (ran, judgement) = match contain(self.execute(self.module, case))? {
            Ok(ran) => {
                let judgement = ran.check_soundness(case).map_err(Stop::Job).and_then(|()| {
                    ran.check_expected(case, |values, name| self.result_of(values, case, name))
                });
                (Some(ran), contain(judgement)?)
            }
            Err(problem) => (None, Err(problem)),
        };
        let describe = |problem: Problem| {
            if case.about.is_empty() {
                problem
            } else {
                Problem { message: format!("{}\nwith {}", problem.message, case.about), ..problem }
            }
        };
        Ok((ran, judgement.map_err(describe)))
    }

    /// Runs the same case on another permutation, with that one's group counts.
    fn result_of(&mut self, values: &[(String, Value)], case: &Case, name: &str) -> Result<Numbers, Stop> {
        let Permutation { shader, id, .. } = self.permutation;
        let values: Vec<(&str, Value)> =
            values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        let id = shader
            .space()
            .vary(id, &values)
            .map_err(|error| Problem::case(format!("in `expect.{name}.permutation`: {error}")))?;
        let blame = |cause: &dyn std::fmt::Display| {
            format!("the permutation to compare with, {}, {cause}", shader.values(id))
        };
        if shader.ids().binary_search(&id).is_err() {
            return Err(Problem::case(blame(&"is excluded by `where`")).into());
        }
        let module = self
            .runner
            .module(shader, id)
            .map_err(Stop::Run)?
            .ok_or_else(|| Problem::case(blame(&"does not build")))?;
        let other = Permutation { id, settings: shader.settings(id), ..self.permutation };
        let rewritten = shader
            .cases
            .iter()
            .find(|(_, syntax)| syntax.name == case.name)
            .map(|(_, syntax)| written::case(syntax, &other, self.runner.manifest.root()))
            .transpose()?;
        let case = rewritten.as_ref().unwrap_or(case);
        let ran = contain(self.execute(&module, case))
            .map_err(Stop::Run)?
            .and_then(|ran| ran.check_soundness(case).map(|()| ran));
        let ran =
            ran.map_err(|problem| Problem { message: blame(&format_args!("fails: {problem}")), ..problem })?;
        Ok(ran.result(case, name).ok_or_else(|| Problem::case(blame(&format_args!("has no `{name}`"))))?)
    }

    fn execute(&mut self, module: &Module, case: &Case) -> Result<Ran, Stop> {
        let bound = bind(&self.stand_ins.of(module, Some(case))?, case, Purpose::Checking)?;
        Ok(Ran { outcome: self.submit(&bound.program, Some(&bound.dispatch))?, bound })
    }

    fn submit(&mut self, program: &Program, dispatch: Option<&Dispatch>) -> Result<Outcome, Stop> {
        Ok(problem_of(
            self.runner.gpu.run(self.worker, program, dispatch).map_err(|error| Stop::Run(error.into()))?,
        )?)
    }
}

pub(super) fn problem_of<T>(answer: Answer<T>) -> Result<T, Problem> {
    let (kind, message) = match answer {
        Ok(Ok(outcome)) => return Ok(outcome),
        Ok(Err(Refusal::Unsupported(reason))) => (FailureKind::Skipped, reason),
        Ok(Err(Refusal::Layer(messages))) => {
            (FailureKind::Layer, format!("the validation layer complains\n{}", messages.join("\n")))
        }
        Ok(Err(Refusal::Lost)) => {
            (FailureKind::Crash, "the device was lost, as after a stray access or an endless kernel".into())
        }
        Ok(Err(Refusal::Failed(cause))) => (FailureKind::Device, cause),
        Err(death @ Death::Timeout(_)) => (FailureKind::Timeout, format!("the kernel {death}")),
        Err(death) => (FailureKind::Crash, format!("the driver {death}")),
    };
    Err(Problem::new(kind, message))
}

//! Finds the HLSL lines of a hazard, and looks for hazards in a permutation that has no case.
//!
//! A module in a pack has no lines. So where there is a hazard, the permutation is compiled again with them, and run again.

use super::Trial;
use crate::gpu::Assumptions;
use crate::harness::bind::{PreparedModule, Purpose, bind};
use crate::harness::dispatcher::CaseResult;
use crate::harness::simulation::FoundHazard;
use crate::harness::{Case, Failure, FailureKind, Problem, ValidateError};
use crate::locked;
use crate::pack::Module;
use crate::process::{Stop, contain};
use crate::reflection::Stage;
use crate::simulator::{self, Executable, Hazard, SimulatorError};

/// The warnings that made-up inputs raise, or why the simulator cannot run the module.
pub(in crate::harness) type ProbeResult = Result<Vec<Problem>, SimulatorError>;

impl Trial<'_> {
    /// The problem of a hazard that `case` shows, with its lines if they can be found.
    pub(super) fn locate(&mut self, case: &Case, mut finding: FoundHazard) -> Result<Problem, ValidateError> {
        if !finding.has_lines() {
            let mut with_lines =
                contain(self.hazards_with_lines(case, &finding.options))?.unwrap_or_default();
            finding.take_lines_from(&mut with_lines);
        }
        let mut problem = finding.to_problem(Some(self.run.sources()));
        if !finding.has_lines() && self.run.options.via().is_some() {
            problem.message +=
                "\nthe hazard is in the WGSL, and not in the SPIR-V that it was translated from";
        }
        Ok(problem)
    }

    fn hazards_with_lines(&mut self, case: &Case, options: &simulator::Options) -> CaseResult<Vec<Hazard>> {
        let Some(module) = self.module_with_lines().map_err(Stop::Run)? else { return Ok(Vec::new()) };
        let assumptions = Assumptions { is_robust: options.is_robust, wave_sizes: Vec::new() };
        let mut bindings = bind(&PreparedModule::new(&module, None, assumptions)?, case)?;
        bindings.fill(case, Purpose::Checking)?;
        Ok(self
            .simulator
            .run_once(&bindings.case, options)
            .map_or(Vec::new(), |simulation| simulation.hazards))
    }

    fn module_with_lines(&mut self) -> Result<Option<Module>, ValidateError> {
        if self.module_with_lines.is_none() {
            self.module_with_lines = Some(self.run.inspector.module_with_lines(&self.permutation)?);
        }
        Ok(self.module_with_lines.clone().flatten())
    }

    /// Runs the module on made-up inputs, and warns of its hazards.
    pub(super) fn try_made_up_inputs(&mut self) -> CaseResult<()> {
        let is_simulated = |stage| matches!(stage, Stage::Compute | Stage::Vertex | Stage::Fragment);
        let entry_points = self.module.reflection().map_or(&[][..], |reflection| &reflection.entry_points);
        if !matches!(entry_points, [entry] if is_simulated(entry.stage)) {
            return Ok(());
        }
        let assumptions = self.assumptions(self.permutation.id, self.module)?;
        let key = (self.permutation.shader().to_owned(), self.module.digest(), assumptions);
        let known = locked(&self.run.probes).get(&key).cloned();
        let result = match known {
            Some(result) => result,
            None => self.probe(&key.2).map_err(Stop::Run)?,
        };
        locked(&self.run.probes).insert(key, result.clone());
        let problems = result.map_err(|error| Problem::new(FailureKind::Skipped, error.to_string()))?;
        // An edit can move a line and leave the module as it is.
        self.verdict.is_reusable &= problems.is_empty();
        self.verdict.warnings.extend(problems.into_iter().map(|problem| Failure { case: None, problem }));
        Ok(())
    }

    fn probe(&mut self, assumptions: &Assumptions) -> Result<ProbeResult, ValidateError> {
        let mut findings = match self.simulator.probe(self.module.spirv(), assumptions) {
            Ok(findings) => findings,
            Err(error) => return Ok(Err(error)),
        };
        if let Some(first) = findings.first().filter(|finding| !finding.has_lines())
            && let Some(module) = self.module_with_lines()?
        {
            let executable = Executable::new(module.spirv(), &[]);
            let hazards = executable.and_then(|executable| simulator::probe(&executable, &first.options));
            let mut with_lines = hazards.unwrap_or_default();
            for finding in &mut findings {
                finding.take_lines_from(&mut with_lines);
            }
        }
        Ok(Ok(findings.iter().map(|finding| finding.to_problem(Some(self.run.sources()))).collect()))
    }
}

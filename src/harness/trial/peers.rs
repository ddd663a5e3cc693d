//! Compares a permutation's result with that of another permutation of the same shader.

use super::Trial;
use super::devices::near_loop_limit;
use crate::Value;
use crate::harness::bind::bind;
use crate::harness::describe::written;
use crate::harness::dispatcher::CaseResult;
use crate::harness::judge::{BufferResult, Evidence, Execution, Expected, Runner};
use crate::harness::{Case, FailureKind, Permutation, Problem};
use crate::pack::Module;
use crate::process::{Stop, contain};

const IDENTICAL_CODE: &str = "the permutations that are compared with it have identical code, so they do not confirm it\n\
                              give the case `values` or an `npy` to expect";
const NO_AGREEMENT: &str = "no permutation with different code agrees with it";

impl Trial<'_> {
    /// `buffer` is this permutation's result for `name`, and `values` say how the other permutation differs.
    /// The other runs where this one did, so that the two round alike.
    pub(super) fn compare_with_permutation(
        &mut self,
        case: &Case,
        name: &str,
        buffer: &BufferResult,
        runner: Runner,
        values: &[(String, Value)],
    ) -> CaseResult<Evidence> {
        self.verdict.is_reusable = false;
        let Permutation { shader, id, .. } = self.permutation;
        let values: Vec<(&str, Value)> =
            values.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        let baseline = shader.space().vary(id, &values);
        let baseline =
            baseline.map_err(|error| Problem::case(format!("in `expect.{name}.permutation`: {error}")))?;
        if baseline != id {
            let module = self.peer_module(baseline)?;
            return self.compare_with_peer(case, name, buffer, runner, baseline, &module);
        }

        // This is the permutation that the others are compared with. Any of them that agrees confirms it. One that
        // does not is blamed in its own verdict.
        let is_written = shader.cases.iter().any(|(_, syntax)| syntax.name == case.name);
        let (mut unconfirmed, mut refusal) = (None, None);
        for &peer in shader.ids() {
            if peer == id
                || shader.space().vary(peer, &values).ok() != Some(id)
                || is_written && written::applying_to(shader, peer).all(|syntax| syntax.name != case.name)
            {
                continue;
            }
            let module = contain(self.peer_module(peer)).map_err(Stop::Run)?;
            if module.as_ref().is_ok_and(|module| module.digest() == self.module.digest()) {
                unconfirmed.get_or_insert(IDENTICAL_CODE);
                continue;
            }
            unconfirmed = Some(NO_AGREEMENT);
            let Ok(module) = module else { continue };
            let result = contain(self.compare_with_peer(case, name, buffer, runner, peer, &module))
                .map_err(Stop::Run)?;
            match result {
                Ok(found) => return Ok(found),
                Err(problem) if problem.kind == FailureKind::Skipped => refusal = Some(problem),
                Err(_) => {}
            }
        }
        // The simulator may be able to run a peer that the device cannot.
        if let Some(refusal) =
            refusal.filter(|_| runner == Runner::Device && !self.run.options.without_simulator)
        {
            return Err(refusal.into());
        }
        Ok(match unconfirmed {
            Some(reason) => Evidence::Unconfirmed(reason),
            None => Evidence::Vacuous(format!(
                "it compares `{name}` with this same permutation, and no other permutation is compared with this one"
            )),
        })
    }

    fn blame_peer(&self, peer: u32, cause: impl std::fmt::Display) -> String {
        format!("the permutation to compare with, {}, {cause}", self.permutation.shader.values(peer))
    }

    fn peer_module(&self, peer: u32) -> CaseResult<Module> {
        let shader = self.permutation.shader;
        if shader.ids().binary_search(&peer).is_err() {
            return Err(Problem::case(self.blame_peer(peer, "is excluded by `where`")).into());
        }
        let module = self.run.module(shader, peer).map_err(Stop::Run)?;
        Ok(module.ok_or_else(|| Problem::case(self.blame_peer(peer, "does not build")))?)
    }

    /// A case from the manifest is made anew for the peer, so that it has the peer's group counts.
    fn compare_with_peer(
        &mut self,
        case: &Case,
        name: &str,
        buffer: &BufferResult,
        runner: Runner,
        peer: u32,
        module: &Module,
    ) -> CaseResult<Evidence> {
        let shader = self.permutation.shader;
        let permutation =
            Permutation::new(shader, peer, module, self.run.options, self.run.device.is_software);
        let syntax = shader.cases.iter().find(|(_, syntax)| syntax.name == case.name);
        let rewritten = syntax
            .map(|(_, syntax)| written::case(syntax, &permutation, self.run.manifest.root()))
            .transpose()?;
        let peers_case = rewritten.as_ref().unwrap_or(case);
        let execution = contain(self.execute_soundly(peer, module, peers_case, runner)).map_err(Stop::Run)?;
        let execution = execution.map_err(|problem| {
            Problem::new(problem.kind, self.blame_peer(peer, format_args!("fails: {problem}")))
        })?;
        let theirs = execution.buffer(peers_case, name);
        let theirs =
            theirs.ok_or_else(|| Problem::case(self.blame_peer(peer, format_args!("has no `{name}`"))))?;
        let result = buffer.check_numbers(Expected::Result(&theirs), &case.expect[name]);
        if result.is_err()
            && runner == Runner::Device
            && !self.run.options.without_simulator
            && let Ok(sample) = self.simulator.run(&execution.bindings.case, Some(0))
            && let Some(doubt) = near_loop_limit(&self.run.device, sample.most_rounds)
        {
            return Err(doubt.into());
        }
        Ok(result?)
    }

    fn execute_soundly(
        &mut self,
        id: u32,
        module: &Module,
        case: &Case,
        runner: Runner,
    ) -> CaseResult<Execution> {
        let bindings = bind(&*self.prepare(id, module)?, case)?;
        let execution = self.execute_on(runner, &self.fill(bindings, case)?)?;
        execution.check_soundness(case)?;
        Ok(execution)
    }
}

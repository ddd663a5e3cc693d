//! Compares a permutation's result with that of another permutation of the same shader.

use super::Trial;
use crate::Value;
use crate::harness::bind::bind;
use crate::harness::describe::written;
use crate::harness::dispatcher::CaseResult;
use crate::harness::judge::{BufferResult, Evidence, Execution, Expected};
use crate::harness::{Case, Permutation, Problem};
use crate::pack::Module;
use crate::process::{Stop, contain};

const IDENTICAL_CODE: &str = "the permutations that are compared with it have identical code, so they do not confirm it\n\
                              give the case `values` or an `npy` to expect";
const NO_AGREEMENT: &str = "no permutation with different code agrees with it";

impl Trial<'_> {
    /// `buffer` is this permutation's result for `name`, and `values` say how the other permutation differs.
    pub(super) fn compare_with_permutation(
        &mut self,
        case: &Case,
        name: &str,
        buffer: &BufferResult,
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
            return self.compare_with_peer(case, name, buffer, baseline, &module);
        }

        // This is the permutation that the others are compared with. Any of them that agrees confirms it. One that
        // does not is blamed in its own verdict.
        let is_written = shader.cases.iter().any(|(_, syntax)| syntax.name == case.name);
        let mut unconfirmed = None;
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
            let result =
                contain(self.compare_with_peer(case, name, buffer, peer, &module)).map_err(Stop::Run)?;
            if let Ok(found) = result {
                return Ok(found);
            }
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
        peer: u32,
        module: &Module,
    ) -> CaseResult<Evidence> {
        let shader = self.permutation.shader;
        let permutation = Permutation::new(shader, peer, module, self.run.options, self.run.is_software);
        let syntax = shader.cases.iter().find(|(_, syntax)| syntax.name == case.name);
        let rewritten = syntax
            .map(|(_, syntax)| written::case(syntax, &permutation, self.run.manifest.root()))
            .transpose()?;
        let peers_case = rewritten.as_ref().unwrap_or(case);
        let execution = contain(self.execute_soundly(module, peers_case)).map_err(Stop::Run)?;
        let execution = execution.map_err(|problem| {
            Problem::new(problem.kind, self.blame_peer(peer, format_args!("fails: {problem}")))
        })?;
        let theirs = execution.buffer(peers_case, name);
        let theirs =
            theirs.ok_or_else(|| Problem::case(self.blame_peer(peer, format_args!("has no `{name}`"))))?;
        Ok(buffer.check_numbers(Expected::Result(&theirs), &case.expect[name])?)
    }

    fn execute_soundly(&mut self, module: &Module, case: &Case) -> CaseResult<Execution> {
        let bindings = bind(&*self.prepare(module)?, case)?;
        let execution = self.dispatcher.run(case, bindings)?;
        execution.check_soundness(case)?;
        Ok(execution)
    }
}

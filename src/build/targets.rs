//! Adds WGSL, Metal, GLSL and DXIL to the permutations that have built.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::index::Product;
use super::session::{Outcome, Resolved, Session};
use super::translations::{Request, Translated};
use super::{BuildError, Fault};
use crate::dxc::Backend;
use crate::manifest::{Selected, Shader};
use crate::pack::{Module, Translation};
use crate::{Digest, Target};

impl Session<'_> {
    pub(super) fn targets(&self, shader: &Shader) -> BTreeSet<Target> {
        let emitted =
            self.options.output.iter().flat_map(|output| &output.emit).filter_map(|kind| kind.target());
        shader.targets().iter().chain(&self.options.targets).copied().chain(emitted).collect()
    }

    /// A permutation that lacks one of its targets fails.
    pub(super) fn add_targets(&self, resolved: &mut Resolved) -> Result<(), BuildError> {
        let targets: Vec<BTreeSet<Target>> =
            resolved.shaders.iter().map(|(shader, _)| self.targets(shader)).collect();
        if targets.iter().all(BTreeSet::is_empty) {
            return Ok(());
        }
        let mut dxil = self.dxil(resolved, &targets)?;
        let requests = self.requests(resolved, &targets);
        let translated = self.translate(requests.values(), &resolved.modules)?;

        let mut distinct: HashMap<(&Request, Option<Digest>), Arc<Module>> = HashMap::new();
        for (part, (shader, outcomes)) in
            resolved.shaders.iter_mut().enumerate().filter(|(part, _)| !targets[*part].is_empty())
        {
            let dxil_outcomes = dxil.shaders.iter_mut().find(|(own, _)| own.name() == shader.name());
            let mut dxil_outcomes =
                dxil_outcomes.map(|(_, outcomes)| std::mem::take(outcomes)).unwrap_or_default().into_iter();
            for (id, outcome) in outcomes {
                let Some(request) = requests.get(&(part, *id)) else { continue };
                let second = dxil_outcomes.next().map(|(_, outcome)| outcome);
                resolved.other_inputs.extend(second.iter().map(|second| second.inputs().clone()));
                let Translated { texts, fault } = &translated[request];
                let dxil_code = match join(outcome, second, fault.as_ref()) {
                    Ok(code) => code,
                    Err(fault) => {
                        outcome.fail(fault);
                        continue;
                    }
                };
                let module = distinct.entry((request, dxil_code)).or_insert_with(|| {
                    let dxil = dxil_code.map(|code| &dxil.modules[&code]);
                    let dxil = dxil.map(|dxil| {
                        Translation::new(Target::Dxil, dxil.code.clone(), dxil.reflection.clone())
                    });
                    resolved.modules[&request.spirv].with(texts.iter().cloned().chain(dxil).collect()).into()
                });
                resolved.with_targets.insert((part, *id), module.clone());
            }
        }
        Ok(())
    }

    /// DXC makes it from the source, which may read differently without `__spirv__`.
    fn dxil<'a>(
        &'a self,
        spirv: &Resolved<'a>,
        targets: &[BTreeSet<Target>],
    ) -> Result<Resolved<'a>, BuildError> {
        let wanted = spirv.shaders.iter().zip(targets).filter(|(_, targets)| targets.contains(&Target::Dxil));
        let built = |((shader, outcomes), _): (&(&'a Shader, Vec<(u32, Outcome)>), _)| Selected {
            shader,
            ids: outcomes
                .iter()
                .filter(|(_, outcome)| matches!(outcome, Outcome::Built { .. }))
                .map(|(id, _)| *id)
                .collect(),
        };
        self.resolve(&wanted.map(built).collect::<Vec<_>>(), Backend::Dxil, None)
    }

    /// For each permutation that built and has targets, by its shader's place and its id.
    fn requests(&self, resolved: &Resolved, targets: &[BTreeSet<Target>]) -> HashMap<(usize, u32), Request> {
        let mut requests = HashMap::new();
        for (part, (shader, outcomes)) in
            resolved.shaders.iter().enumerate().filter(|(part, _)| !targets[*part].is_empty())
        {
            let texts: Arc<[Target]> =
                targets[part].iter().copied().filter(|target| *target != Target::Dxil).collect();
            for (id, outcome) in outcomes {
                if let Outcome::Built { record, .. } = outcome {
                    requests.insert(
                        (part, *id),
                        Request::new(record.product.code, texts.clone(), &shader.settings(*id)),
                    );
                }
            }
        }
        requests
    }
}

/// Takes the DXIL compile's warnings and time into a permutation's outcome, and gives the hash of its code.
fn join(
    outcome: &mut Outcome,
    dxil: Option<Outcome>,
    untranslated: Option<&Fault>,
) -> Result<Option<Digest>, Fault> {
    match (outcome, dxil, untranslated) {
        (_, Some(Outcome::Failed { fault, .. }), _) => {
            let messages = [
                fault.messages.replace("error: ", "error: for DXIL: ").as_str(),
                untranslated.map_or("", |other| &other.messages),
            ]
            .join("\n");
            Err(Fault { messages: messages.into(), ..fault })
        }
        (.., Some(fault)) => Err(fault.clone()),
        (
            Outcome::Built { record, compiles, .. },
            Some(Outcome::Built { record: second, compiles: more, .. }),
            None,
        ) => {
            let (own, other) = (&record.product, &second.product);
            let warnings = format!("{}{}", own.warnings, other.warnings).into();
            record.product = Product { warnings, time: own.time + other.time, ..**own }.into();
            *compiles += more;
            Ok(Some(other.code))
        }
        _ => Ok(None),
    }
}

//! Joins each permutation's SPIR-V, DXIL and translations into a module with all its targets, or a failure.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::check::Concern;
use super::context::Context;
use super::inputs::Inputs;
use super::outcome::{Fault, Outcome, Product};
use super::pipeline::Finished;
use super::select::{BackendPlan, Plan, ShaderPlan};
use super::translate::TranslationRequest;
use super::{FailureKind, parameters};
use crate::diagnostic::Severity;
use crate::manifest::Shader;
use crate::pack::{Module, Translation};
use crate::source::Message;
use crate::{Digest, Target};

/// The result and the messages that some permutations of one shader share.
pub(super) struct Artefact<'a> {
    pub(super) shader: &'a Shader,
    /// The lowest id that has this artefact, and what it read for SPIR-V.
    pub(super) id: u32,
    pub(super) inputs: Arc<Inputs>,
    pub(super) result: Result<Module, FailureKind>,
    pub(super) messages: Vec<Message>,
    /// The explain stage turns these into messages.
    pub(super) concerns: Vec<Concern>,
    pub(super) time: Duration,
}

pub(super) struct AssembledPermutation {
    pub(super) id: u32,
    /// An index of [`Assembled::artefacts`].
    pub(super) artefact: usize,
    pub(super) spirv: Outcome,
    /// `None` also if there is no SPIR-V, since its errors would only come twice.
    pub(super) dxil: Option<Outcome>,
}

impl AssembledPermutation {
    pub(super) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        [&self.spirv].into_iter().chain(&self.dxil)
    }
}

pub(super) struct Assembled<'a> {
    /// Each shader's permutations ascend by id.
    pub(super) shaders: Vec<(&'a Shader, Vec<AssembledPermutation>)>,
    pub(super) artefacts: Vec<Artefact<'a>>,
}

pub(super) fn run<'a>(context: &Context, plan: Plan<'a>, mut finished: Finished) -> Assembled<'a> {
    for (digest, module) in plan.modules {
        finished.modules.entry(digest).or_insert(module);
    }
    let mut assembled = Assembled { shaders: Vec::new(), artefacts: Vec::new() };
    let mut indexes = Vec::new();
    for ShaderPlan { shader, ids, spirv, dxil } in plan.shaders {
        let mut outcomes_of = |backend: BackendPlan| {
            let (outcomes, index) =
                backend.into_outcomes(context, shader, &ids, &plan.jobs, &finished.outcomes);
            indexes.extend(index);
            outcomes
        };
        let spirv = outcomes_of(spirv);
        let mut dxil = dxil.map(outcomes_of).into_iter().flatten();
        let mut known = HashMap::new();
        let mut permutations = Vec::with_capacity(ids.len());
        for (id, spirv) in ids.into_iter().zip(spirv) {
            let dxil = dxil.next().filter(|_| spirv.result.is_ok());
            let code = spirv.result.as_ref().ok().map(|product| product.code);
            let request = code.and_then(|code| TranslationRequest::new(context, shader, id, code));
            let identity = (spirv.result_address(), dxil.as_ref().map(Outcome::result_address), request);
            let artefact = *known.entry(identity).or_insert_with_key(|(.., request)| {
                let mut artefact = Artefact::new(shader, id, &spirv);
                artefact.result = artefact.join(context, &finished, &spirv, dxil.as_ref(), request.as_ref());
                assembled.artefacts.push(artefact);
                assembled.artefacts.len() - 1
            });
            permutations.push(AssembledPermutation { id, artefact, spirv, dxil });
        }
        assembled.shaders.push((shader, permutations));
    }
    context.store.put_all(&indexes, context.options.job_count());
    assembled
}

impl<'a> Artefact<'a> {
    fn new(shader: &'a Shader, id: u32, spirv: &Outcome) -> Self {
        Self {
            shader,
            id,
            inputs: spirv.inputs.clone(),
            result: Err(FailureKind::Error),
            messages: Vec::new(),
            concerns: Vec::new(),
            time: Duration::ZERO,
        }
    }

    /// Takes in the messages of each part, and gives the module with all its targets.
    fn join(
        &mut self,
        context: &Context,
        finished: &Finished,
        spirv: &Outcome,
        dxil: Option<&Outcome>,
        request: Option<&TranslationRequest>,
    ) -> Result<Module, FailureKind> {
        let product = spirv.result.as_ref().map_err(|fault| self.take_fault(fault, ""))?;
        let module = &finished.modules[&self.take_product(product)];
        let complaints = parameters::check(context, self.shader, self.id, module, &self.inputs);
        let has_errors = complaints.iter().any(|complaint| complaint.severity == Severity::Error);
        self.messages.extend(complaints);
        if has_errors {
            return Err(FailureKind::Error);
        }

        let dxil = dxil.map(|outcome| match &outcome.result {
            Ok(product) => Ok(&finished.modules[&self.take_product(product)]),
            Err(fault) => Err(self.take_fault(fault, "for DXIL: ")),
        });
        let texts = request.map(|request| {
            finished.translations[request].as_ref().map_err(|fault| self.take_fault(fault, ""))
        });
        let dxil = dxil
            .transpose()?
            .map(|dxil| Translation::new(Target::Dxil, dxil.code.clone(), dxil.reflection.clone()));
        Ok(module.with(texts.transpose()?.into_iter().flatten().cloned().chain(dxil).collect()))
    }

    /// Gives the hash of its code.
    fn take_product(&mut self, product: &Product) -> Digest {
        self.messages.extend_from_slice(&product.warnings);
        self.concerns.extend_from_slice(&product.concerns);
        self.time += product.time;
        product.code
    }

    /// `prefix` goes before the text of each error.
    fn take_fault(&mut self, fault: &Fault, prefix: &str) -> FailureKind {
        for message in &fault.messages {
            let prefix = if message.severity == Severity::Error { prefix } else { "" };
            self.messages.push(Message { text: format!("{prefix}{}", message.text), ..message.clone() });
        }
        self.concerns.extend_from_slice(&fault.concerns);
        fault.kind
    }
}

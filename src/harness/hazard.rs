//! Turns what the simulator finds into problems that point at HLSL lines.

use serde::Serialize;

use super::simulation::FoundHazard;
use super::{FailureKind, Problem};
use crate::diagnostic::{Location, Severity};
use crate::simulator::{Hazard, HazardKind};
use crate::source::{Message, Sources};

/// What a report says of a hazard beyond its sentence. It is also the `hazard` of the JSON report.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct HazardDetails {
    resource: Option<String>,
    element: Option<String>,
    /// There is none if the kernel has no wave operation.
    wave_size: Option<u32>,
    /// In the order in which they ran.
    pub(crate) accesses: Vec<LocatedAccess>,
    pub(crate) help: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct LocatedAccess {
    pub(crate) label: String,
    group: [u32; 3],
    thread: [u32; 3],
    #[serde(flatten, serialize_with = "serialize_location")]
    pub(crate) location: Option<Location>,
}

fn serialize_location<S: serde::Serializer>(
    location: &Option<Location>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let fields = match location {
        Some(Location { path, line, column, .. }) => {
            serde_json::json!({ "file": path, "line": line, "column": column })
        }
        None => serde_json::json!({ "file": null, "line": null, "column": null }),
    };
    fields.serialize(serializer)
}

impl From<HazardKind> for FailureKind {
    fn from(kind: HazardKind) -> Self {
        match kind {
            HazardKind::OutOfBounds => Self::OutOfBounds,
            HazardKind::Overrun => Self::Overrun,
            HazardKind::Uninitialised => Self::Uninitialised,
            HazardKind::Race => Self::Race,
            HazardKind::DivergentBarrier => Self::DivergentBarrier,
            HazardKind::EndlessLoop => Self::Timeout,
        }
    }
}

pub(super) const WAVE_SIZE_HELP: &str = "if the kernel is not meant for such waves, say so with `[WaveSize]`, or with `wave_sizes` in the manifest";

impl FoundHazard {
    /// Takes the same hazard from a run of the module with lines, if that run shows it.
    pub(super) fn take_lines_from(&mut self, with_lines: &mut Vec<Hazard>) {
        let own = &self.hazard;
        let same_place =
            with_lines.iter().position(|other| (other.kind, &other.resource) == (own.kind, &own.resource));
        // A translation may have renamed the resource.
        if let Some(index) = same_place.or_else(|| with_lines.iter().position(|other| other.kind == own.kind))
        {
            self.hazard = with_lines.remove(index);
        }
    }

    pub(super) fn has_lines(&self) -> bool {
        self.hazard.accesses.iter().any(|access| access.line.is_some())
    }

    /// Without `sources` the accesses have no location.
    pub(super) fn to_problem(&self, sources: Option<&Sources>) -> Problem {
        let Hazard { kind, message, resource, element, help, .. } = self.hazard.clone();
        let mut accesses = Vec::new();
        for access in &self.hazard.accesses {
            let note = Message::new(Severity::Note, "").at(access.line.clone().map(Into::into));
            accesses.push(LocatedAccess {
                label: access.label.clone(),
                group: access.thread.group,
                thread: access.thread.id,
                location: sources.and_then(|sources| note.to_diagnostic(sources).location),
            });
        }
        let wave_size = self.depends_on_wave_size.then_some(self.options.wave_size);
        let message = match wave_size {
            Some(size) => format!("{message}\nwith waves of {size} lanes"),
            None => message,
        };
        let mut help = vec![help];
        help.extend(self.is_sound_at_another_size.then_some(WAVE_SIZE_HELP));
        let details = HazardDetails { resource, element, wave_size, accesses, help };
        Problem { hazard: Some(details.into()), ..Problem::new(kind.into(), message) }
    }
}

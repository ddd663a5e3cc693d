//! Saved timings, and the rules that tell a difference from noise.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{DeviceInfo, Estimate};
use crate::Value;
use crate::files::{self, FileError, shown};
use crate::permutation::Values;

/// The format of `bench --json` and `--save`.
pub(crate) const VERSION: u32 = 1;

/// Why a baseline cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BaselineError {
    #[error(transparent)]
    Read(#[from] FileError),
    #[error("{path} is not a baseline of version {VERSION}: {cause}")]
    Format { path: String, cause: String },
    #[error(
        "the baseline was measured on {then}, and this is {now}: times from two devices cannot be compared"
    )]
    OtherDevice { then: String, now: String },
}

/// The timings of an earlier run.
#[derive(Debug)]
pub struct Baseline {
    device: String,
    /// Each result's estimate, and the whole result as the file has it.
    results: IndexMap<CaseKey, (Estimate, serde_json::Value)>,
}

/// Names a timed case by its permutation's values, because ids move when a manifest changes.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
struct CaseKey {
    shader: String,
    values: BTreeMap<String, Value>,
    case: String,
}

impl CaseKey {
    fn new(shader: &str, values: Values, case: &str) -> Self {
        let values = values.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        Self { shader: shader.into(), values, case: case.into() }
    }
}

impl Baseline {
    /// Reads what `bench --save` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct Document {
            version: u32,
            device: String,
            results: Vec<serde_json::Value>,
        }
        let path = path.as_ref();
        let malformed =
            |cause: &dyn ToString| BaselineError::Format { path: shown(path), cause: cause.to_string() };
        let document: Document =
            serde_json::from_str(&files::read_text(path)?).map_err(|error| malformed(&error))?;
        if document.version != VERSION {
            return Err(malformed(&format!("its version is {}", document.version)));
        }
        let mut results = IndexMap::new();
        for result in document.results {
            let key = CaseKey::deserialize(&result).map_err(|error| malformed(&error))?;
            let estimate = Estimate::deserialize(&result).map_err(|error| malformed(&error))?;
            results.insert(key, (estimate, result));
        }
        Ok(Self { device: document.device, results })
    }

    /// The name of the device that it was measured on.
    #[cfg(feature = "cli")]
    pub(crate) fn device(&self) -> &str {
        &self.device
    }

    /// The results, as the file has them, of the cases that `measurements` lack.
    #[cfg(feature = "cli")]
    pub(crate) fn results_not_in(
        self,
        manifest: &crate::Manifest,
        measurements: &[super::Measurement],
    ) -> Vec<serde_json::Value> {
        let mut measured = std::collections::HashSet::new();
        for measurement in measurements {
            if let Some(shader) = manifest.shader(&measurement.shader) {
                measured.insert(CaseKey::new(
                    shader.name(),
                    shader.values(measurement.id),
                    &measurement.case,
                ));
            }
        }
        let others = self.results.into_iter().filter(|(key, _)| !measured.contains(key));
        others.map(|(_, (_, result))| result).collect()
    }

    pub(super) fn require_device(&self, device: &DeviceInfo) -> Result<(), BaselineError> {
        if self.device == device.name {
            Ok(())
        } else {
            Err(BaselineError::OtherDevice { then: self.device.clone(), now: device.name.clone() })
        }
    }

    pub(super) fn find(&self, shader: &str, values: Values, case: &str) -> Option<Estimate> {
        self.results.get(&CaseKey::new(shader, values, case)).map(|(estimate, _)| *estimate)
    }
}

impl Estimate {
    /// Whether it is slower than `other` by more than `share`, by more than both intervals, and by more than a launch's own jitter.
    fn exceeds(&self, other: &Self, share: f64, jitter_ns: f64) -> bool {
        self.median_ns > other.median_ns * (1.0 + share.max(self.spread() + other.spread())) + jitter_ns
    }

    /// Whether it is slower than an earlier run. The margin is wider than within one run, because memory placement
    /// and clock speeds differ between runs, and on a CPU so does the load.
    pub(super) fn has_regressed_from(&self, before: &Self, is_software: bool) -> bool {
        if is_software { self.exceeds(before, 0.3, 100_000.0) } else { self.exceeds(before, 0.05, 1000.0) }
    }

    /// Whether it is too close to a faster estimate of the same run to tell the two apart.
    pub(super) fn ties_with(&self, faster: &Self) -> bool {
        !self.exceeds(faster, 0.01, 250.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn microseconds(median: f64, half_width: f64) -> Estimate {
        Estimate {
            median_ns: median * 1e3,
            low_ns: (median - half_width) * 1e3,
            high_ns: (median + half_width) * 1e3,
            samples: 32,
        }
    }

    #[test]
    fn a_regression_must_stand_out_from_every_kind_of_noise() {
        let regressed = |now: Estimate, before| now.has_regressed_from(&before, false);
        assert!(regressed(microseconds(110.0, 0.3), microseconds(100.0, 0.3)));
        assert!(!regressed(microseconds(104.0, 0.3), microseconds(100.0, 0.3)));
        assert!(!regressed(microseconds(110.0, 8.0), microseconds(100.0, 8.0)));
        assert!(!regressed(microseconds(3.0, 0.0), microseconds(2.5, 0.0)));
    }
}

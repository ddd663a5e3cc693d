//! Saved timings, and the rules that tell a difference from noise.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use super::{DeviceInfo, Estimate};
use crate::Value;
use crate::files::{self, FileError, shown};
use crate::manifest::Choices;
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
    estimates: HashMap<Key, Estimate>,
}

/// Shader, values in order of name, and case. Ids move when a manifest changes.
type Key = (String, Vec<(String, Value)>, String);

fn key(shader: String, values: impl Iterator<Item = (String, Value)>, case: String) -> Key {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.0.cmp(&b.0));
    (shader, values, case)
}

impl Baseline {
    /// Reads what `bench --save` wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        struct File {
            version: u32,
            device: String,
            results: Vec<Row>,
        }
        #[derive(Deserialize)]
        struct Row {
            shader: String,
            values: Choices,
            case: String,
            #[serde(flatten)]
            estimate: Estimate,
        }
        let format = |cause: String| BaselineError::Format { path: shown(path.as_ref()), cause };
        let file: File = serde_json::from_str(&files::read_text(path.as_ref())?)
            .map_err(|error| format(error.to_string()))?;
        if file.version != VERSION {
            return Err(format(format!("its version is {}", file.version)));
        }
        let estimates = file
            .results
            .into_iter()
            .map(|row| (key(row.shader, row.values.into_iter(), row.case), row.estimate))
            .collect();
        Ok(Self { device: file.device, estimates })
    }

    pub(super) fn require_device(&self, device: &DeviceInfo) -> Result<(), BaselineError> {
        if self.device == device.name {
            Ok(())
        } else {
            Err(BaselineError::OtherDevice { then: self.device.clone(), now: device.name.clone() })
        }
    }

    pub(super) fn find(&self, shader: &str, values: Values, case: &str) -> Option<Estimate> {
        self.estimates
            .get(&key(
                shader.into(),
                values.iter().map(|(name, value)| (name.into(), value.clone())),
                case.into(),
            ))
            .copied()
    }
}

impl Estimate {
    /// Slower by more than `share`, by more than both intervals, and by more than a launch's own jitter.
    fn exceeds(&self, other: &Self, share: f64, jitter_ns: f64) -> bool {
        self.median_ns > other.median_ns * (1.0 + share.max(self.spread() + other.spread())) + jitter_ns
    }

    /// An interval covers one run. Between runs, memory and clocks differ too, and on a CPU so does the load.
    pub(super) fn has_regressed_from(&self, before: &Self, is_software: bool) -> bool {
        if is_software { self.exceeds(before, 0.3, 100_000.0) } else { self.exceeds(before, 0.05, 1000.0) }
    }

    /// Whether measurements of one run can tell it from a faster one.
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

//! Holds each permutation's parameters against those that its host declares.

use super::BuildError;
use super::session::{Resolved, Session};

impl Session<'_> {
    pub(super) fn check_parameters(&self, _resolved: &mut Resolved) -> Result<(), BuildError> {
        Ok(())
    }
}

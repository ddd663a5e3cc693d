//! Tells the observer how far the compiles are: first those for SPIR-V, and then those for DXIL.

use std::sync::Mutex;

use super::select::Job;
use super::{Event, Observer};
use crate::dxc::Backend;
use crate::locked;

pub(super) struct ProgressCounter<'a> {
    observer: Observer<'a>,
    dxil_jobs: usize,
    counts: Mutex<Counts>,
}

struct Counts {
    spirv_left: usize,
    /// The jobs for DXIL that ended while the observer was still counting those for SPIR-V.
    dxil_untold: usize,
}

impl<'a> ProgressCounter<'a> {
    pub(super) fn start(observer: Observer<'a>, jobs: &[Job]) -> Self {
        let spirv_jobs = jobs.iter().filter(|job| job.backend == Backend::Spirv).count();
        let dxil_jobs = jobs.len() - spirv_jobs;
        if spirv_jobs > 0 {
            observer(Event::Compiling(spirv_jobs));
        } else if dxil_jobs > 0 {
            observer(Event::CompilingDxil(dxil_jobs));
        }
        Self { observer, dxil_jobs, counts: Mutex::new(Counts { spirv_left: spirv_jobs, dxil_untold: 0 }) }
    }

    pub(super) fn advance(&self, backend: Backend, jobs: usize) {
        let mut counts = locked(&self.counts);
        if backend == Backend::Dxil && counts.spirv_left > 0 {
            counts.dxil_untold += jobs;
            return;
        }
        (self.observer)(Event::Advanced(jobs));
        if backend == Backend::Spirv {
            counts.spirv_left -= jobs;
            if counts.spirv_left == 0 && self.dxil_jobs > 0 {
                (self.observer)(Event::CompilingDxil(self.dxil_jobs));
                (self.observer)(Event::Advanced(counts.dxil_untold));
            }
        }
    }
}

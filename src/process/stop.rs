//! Tells a failure of one job from an error that ends the whole run.

/// Why work on one job ended early.
#[derive(Debug)]
pub(crate) enum Stop<Failure, Error> {
    /// This job failed, and the other jobs go on.
    Job(Failure),
    /// No job can go on.
    Run(Error),
}

impl<Failure, Error> From<Failure> for Stop<Failure, Error> {
    fn from(failure: Failure) -> Self {
        Self::Job(failure)
    }
}

/// Makes a job's failure an ordinary value, so that `?` passes on only what ends the run.
pub(crate) fn contain<T, Failure, Error>(
    result: Result<T, Stop<Failure, Error>>,
) -> Result<Result<T, Failure>, Error> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Job(failure)) => Ok(Err(failure)),
        Err(Stop::Run(error)) => Err(error),
    }
}

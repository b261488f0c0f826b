use std::fmt;
use std::marker::PhantomData;

use crate::JobId;

/// A job that has been enqueued. `T` is what its handler returns. Dropping it does nothing to the job.
pub struct JobHandle<T = ()> {
    id: JobId,
    output: PhantomData<fn() -> T>,
}

impl<T> JobHandle<T> {
    pub(super) fn new(id: JobId) -> Self {
        Self { id, output: PhantomData }
    }

    /// The job's id.
    pub fn id(&self) -> &JobId {
        &self.id
    }
}

impl<T> Clone for JobHandle<T> {
    fn clone(&self) -> Self {
        Self::new(self.id.clone())
    }
}

impl<T> fmt::Debug for JobHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JobHandle({})", self.id)
    }
}

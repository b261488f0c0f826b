use serde::Serialize;

/// Each field has the name of its counter in the queue's `meta` hash.
macro_rules! totals {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What has happened in a queue since it was created.
        #[derive(Debug, Clone, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub struct QueueTotals {
            $($(#[$doc])* pub $name: u64,)*
        }

        const COUNT: usize = [$(stringify!($name)),*].len();

        impl QueueTotals {
            pub(super) const NAMES: [&str; COUNT] = [$(stringify!($name)),*];

            pub(super) fn new([$($name),*]: [u64; COUNT]) -> Self {
                Self { $($name),* }
            }

            pub(super) fn by_name(&self) -> [(&'static str, u64); COUNT] {
                [$((stringify!($name), self.$name)),*]
            }
        }
    };
}

totals! {
    /// Jobs that succeeded.
    done,
    /// Attempts that ended in an error, a panic or a timeout.
    failed,
    /// Jobs that went dead.
    died,
    /// Jobs that ended because they were cancelled.
    cancelled,
    /// Jobs that were made ready again because their lease ran out.
    recovered,
    /// Dead jobs that were deleted for being past their retention.
    evicted,
    /// Enqueues that made no job, because another had the unique key.
    duplicates,
    /// Times that a worker saw Redis lose the queue. The other totals start again then.
    data_losses,
    /// Ticks of schedules that made no job.
    skipped_ticks,
}

use std::fmt;
use std::time::Duration;

use humantime::format_duration;

use super::time::MAX_SPAN;

/// How long a job waits after a failed attempt.
#[derive(Debug, Clone, Copy)]
pub enum Backoff {
    /// n⁴ seconds after attempt n, which spreads twenty retries over about nine days.
    Quartic,
    /// The same wait each time.
    Fixed(Duration),
    /// A wait that doubles.
    Exponential {
        /// The wait after the first attempt.
        first: Duration,
        /// The longest wait.
        max: Duration,
    },
    /// A function of the number of the attempt that failed.
    Custom(fn(u32) -> Duration),
}

impl Backoff {
    /// The wait after `attempt`, plus up to a quarter, so that jobs that failed together do not return together.
    pub(crate) fn after(self, attempt: u32) -> Duration {
        self.without_jitter(attempt).min(MAX_SPAN).mul_f64(1.0 + fastrand::f64() / 4.0)
    }

    fn without_jitter(self, attempt: u32) -> Duration {
        match self {
            Self::Quartic => Duration::from_secs(u64::from(attempt).saturating_pow(4)),
            Self::Fixed(wait) => wait,
            Self::Exponential { first, max } => {
                first.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1))).min(max)
            }
            // A panic in the user's function must not lose the job's outcome.
            Self::Custom(wait) => std::panic::catch_unwind(|| wait(attempt))
                .unwrap_or_else(|_| Self::Quartic.without_jitter(attempt)),
        }
    }
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Quartic => f.write_str("n^4 s"),
            Self::Fixed(wait) => write!(f, "{}", format_duration(wait)),
            Self::Exponential { first, max } if max >= MAX_SPAN => {
                write!(f, "{} doubling", format_duration(first))
            }
            Self::Exponential { first, max } => {
                write!(f, "{} doubling to {}", format_duration(first), format_duration(max))
            }
            Self::Custom(_) => f.write_str("a function"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn first_waits(backoff: Backoff) -> [u64; 4] {
        [1, 2, 3, 4].map(|attempt| backoff.without_jitter(attempt).as_secs())
    }

    #[test]
    fn each_kind_gives_its_series() {
        let secs = Duration::from_secs;
        assert_eq!(first_waits(Backoff::Quartic), [1, 16, 81, 256]);
        assert_eq!(first_waits(Backoff::Fixed(secs(5))), [5; 4]);
        assert_eq!(first_waits(Backoff::Exponential { first: secs(2), max: secs(10) }), [2, 4, 8, 10]);
        assert_eq!(first_waits(Backoff::Custom(|n| Duration::from_secs(7) * n)), [7, 14, 21, 28]);
    }

    #[test]
    fn a_function_that_panics_gives_the_default() {
        assert_eq!(first_waits(Backoff::Custom(|_| panic!("no"))), first_waits(Backoff::Quartic));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn jitter_adds_at_most_a_quarter_and_nothing_overflows(attempt: u32, secs: u64, shift in 0..64) {
            let wait = Duration::from_secs(secs >> shift);
            let exponential = Backoff::Exponential { first: wait, max: Duration::MAX };
            for backoff in [Backoff::Quartic, Backoff::Fixed(wait), exponential] {
                let base = backoff.without_jitter(attempt).min(MAX_SPAN);
                prop_assert!((base..=base.mul_f64(1.25)).contains(&backoff.after(attempt)));
            }
        }
    }
}

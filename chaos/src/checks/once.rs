//! A job may run twice, but it is made once, and only its one owner can end a run.

use std::collections::{HashMap, HashSet};

use super::Finding;
use crate::drain::Totals;
use crate::evidence::Evidence;
use crate::history::Answer;

pub(super) fn no_job_for_a_failure(evidence: &Evidence) -> Finding {
    let failed = evidence.enqueues.iter().filter(|enqueue| enqueue.answer == Answer::NotStored);
    let failed: HashSet<_> = failed.map(|enqueue| enqueue.origin).collect();
    let made = evidence.runs.iter().filter(|(_, runs)| failed.contains(&runs[0].origin));
    let made =
        made.map(|(id, runs)| format!("{id} ran, although {:?} was said not to be stored", runs[0].origin));
    Finding::new(evidence.enqueues.len(), "enqueues", made)
}

pub(super) fn one_job_each(evidence: &Evidence) -> Finding {
    let (mut jobs, mut violations) = (HashMap::new(), Vec::new());
    for (id, runs) in &evidence.runs {
        if let Some(other) = jobs.insert(runs[0].origin, id) {
            violations.push(format!("{:?} made both {id} and {other}", runs[0].origin));
        }
    }
    for enqueue in &evidence.enqueues {
        match (&enqueue.answer, jobs.get(&enqueue.origin)) {
            (Answer::Stored(told), Some(&made)) if told == made => {}
            (answer @ (Answer::Stored(_) | Answer::Duplicate(_)), Some(made)) => {
                violations.push(format!("{:?} was answered {answer:?}, and made {made}", enqueue.origin));
            }
            _ => {}
        }
    }
    Finding::new(evidence.runs.len(), "jobs", violations)
}

/// A resend that stored a finished job again, or an outcome taken from a former owner, shows in the totals.
pub(super) fn outcomes(evidence: &Evidence) -> Finding {
    let (dead, Totals { done, failed, died, .. }) = (&evidence.remains.dead, &evidence.remains.totals);
    let succeeded = evidence.runs.iter().filter(|(id, _)| !dead.contains_key(id));
    let planned_failures = succeeded.clone().map(|(_, runs)| runs[0].failures);
    let failures: u32 = planned_failures.chain(dead.values().map(|dead| dead.attempts)).sum();
    let totals = [
        ("done", done, succeeded.count()),
        ("failed", failed, failures as usize),
        ("died", died, dead.len()),
    ];
    let wrong = totals.into_iter().filter(|&(_, &counted, real)| counted != real as u64);
    let wrong =
        wrong.map(|(total, counted, real)| format!("Redis counts {counted} {total}, the history {real}"));
    Finding::new((done + failed) as usize, "outcomes", wrong)
}

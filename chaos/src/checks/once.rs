//! A job may run twice, but it is made once, and only its one owner can end a run.

use std::collections::{HashMap, HashSet};

use super::Finding;
use crate::drain::Totals;
use crate::evidence::{Evidence, may_be_cancelled};
use crate::history::Answer;
use crate::workloads::batches::is_cancelled;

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
    for (id, origin) in evidence.jobs() {
        if let Some(other) = jobs.insert(origin, id) {
            violations.push(format!("{origin:?} made both {id} and {other}"));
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
    let (dead, Totals { done, failed, died, cancelled, .. }) =
        (&evidence.remains.dead, &evidence.remains.totals);
    // No run shows whether it or a cancellation came first, so there the batch's counts stand in for the history.
    let cut_short =
        evidence.remains.batches.iter().filter(|(batch, _)| is_cancelled(**batch)).map(|(_, it)| it);
    let succeeded =
        evidence.runs.iter().filter(|(id, runs)| !dead.contains_key(id) && !may_be_cancelled(runs[0].origin));
    let planned_failures = succeeded.clone().map(|(_, runs)| runs[0].failures);
    let failures: u32 = planned_failures.chain(dead.values().map(|dead| dead.attempts)).sum();
    let totals = [
        ("done", done, succeeded.count() as u64 + cut_short.clone().map(|it| it.done).sum::<u64>()),
        ("failed", failed, failures.into()),
        ("died", died, dead.len() as u64),
        ("cancelled", cancelled, cut_short.map(|it| it.cancelled).sum()),
    ];
    let wrong = totals.into_iter().filter(|&(_, &counted, real)| counted != real);
    let wrong =
        wrong.map(|(total, counted, real)| format!("Redis counts {counted} {total}, the history {real}"));
    Finding::new((done + failed) as usize, "outcomes", wrong)
}

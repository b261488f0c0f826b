//! Compares what was enqueued with what the handlers produced.

use std::collections::BTreeMap;

use anyhow::bail;

use super::evidence::Evidence;

/// Every job that was enqueued, by id.
pub(super) type Ledger = BTreeMap<String, Expected>;

pub(super) enum Expected {
    /// An email, a report or a webhook holding this text, which no other job's holds.
    OutputWith(String),
    Dead,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Audit {
    pub(super) enqueued: usize,
    pub(super) done: usize,
    pub(super) dead: usize,
    /// Jobs that left no trace.
    pub(super) lost: Vec<String>,
    /// Jobs that left the wrong trace, and traces of jobs that were never enqueued.
    pub(super) wrong: Vec<String>,
}

impl Audit {
    pub(super) fn compare(ledger: &Ledger, evidence: &Evidence) -> Self {
        let mut audit = Self { enqueued: ledger.len(), ..Self::default() };
        for (id, expected) in ledger {
            match (expected, evidence.outputs.get(id), evidence.dead.contains(id)) {
                (Expected::OutputWith(text), Some(output), false) if output.contains(text) => audit.done += 1,
                (Expected::Dead, None, true) => audit.dead += 1,
                (_, None, false) => audit.lost.push(id.clone()),
                _ => audit.wrong.push(id.clone()),
            }
        }
        let traces = evidence.outputs.keys().chain(&evidence.dead);
        audit.wrong.extend(traces.filter(|&id| !ledger.contains_key(id)).cloned());
        audit
    }

    pub(super) fn verdict(&self) -> anyhow::Result<()> {
        if let Some(first) = self.lost.first() {
            bail!("{} of the jobs got lost, such as {first}", self.lost.len());
        }
        if let Some(first) = self.wrong.first() {
            bail!("{} of the jobs ended in the wrong way, such as {first}", self.wrong.len());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Audits one job that should succeed and one that should die, after `tamper` has changed a faultless run.
    fn audit_after(tamper: impl FnOnce(&mut Evidence)) -> Audit {
        let ledger = [("good".into(), Expected::OutputWith("Ada".into())), ("doomed".into(), Expected::Dead)];
        let mut evidence = Evidence {
            outputs: [("good".into(), "Hello Ada".into())].into(),
            dead: ["doomed".into()].into(),
        };
        tamper(&mut evidence);
        Audit::compare(&ledger.into(), &evidence)
    }

    #[test]
    fn a_faultless_run_passes() {
        let audit = audit_after(|_| {});
        assert_eq!(audit, Audit { enqueued: 2, done: 1, dead: 1, lost: vec![], wrong: vec![] });
        assert!(audit.verdict().is_ok());
    }

    #[test]
    fn a_job_without_output_is_lost() {
        let audit = audit_after(|evidence| evidence.outputs.clear());
        assert_eq!(audit.lost, ["good"]);
        assert_eq!(audit.verdict().unwrap_err().to_string(), "1 of the jobs got lost, such as good");
    }

    #[test]
    fn a_failing_job_that_is_not_among_the_dead_is_lost() {
        assert_eq!(audit_after(|evidence| evidence.dead.clear()).lost, ["doomed"]);
    }

    #[test]
    fn the_output_of_another_job_is_wrong() {
        let audit = audit_after(|evidence| evidence.outputs.extend([("good".into(), "Hello Eve".into())]));
        assert_eq!(audit.wrong, ["good"]);
        assert!(audit.verdict().is_err());
    }

    #[test]
    fn the_death_of_a_sound_job_is_wrong() {
        assert_eq!(audit_after(|evidence| evidence.dead.extend(["good".into()])).wrong, ["good"]);
    }

    #[test]
    fn an_output_that_no_job_accounts_for_is_wrong() {
        let audit = audit_after(|evidence| evidence.outputs.extend([("invented".into(), String::new())]));
        assert_eq!(audit.wrong, ["invented"]);
    }
}

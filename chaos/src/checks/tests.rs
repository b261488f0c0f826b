//! Each check fails on evidence that breaks its rule.

use windlass::JobId;

use super::{Finding, judge, rules};
use crate::drain::Dead;
use crate::evidence::Evidence;
use crate::history::{Answer, Ending, Enqueue, Event, Hold, Origin, Run};
use crate::workloads::Kind;

fn id(number: u64) -> JobId {
    format!("{number:026}-bulk").parse().unwrap()
}

fn success(origin: Origin, at: u64) -> Run {
    Run { origin, process: 1, attempt: 1, failures: 0, early_by: None, ending: Ending::Succeeded, at }
}

/// Two jobs with one unique key, two holds of one lock, and a tick.
fn sound() -> Evidence {
    let mut evidence = Evidence { ticks: 7..8, inspections: 1, ..Evidence::default() };
    (evidence.remains.totals.done, evidence.remains.keys, evidence.mishaps.processes) = (3, 1, 1);
    evidence.absences.called = 1;
    for number in [1, 2] {
        let (origin, from, until) = (Origin::Enqueue(number), number * 10, number * 10 + 5);
        let (answer, lock) = (Answer::Stored(id(number)), "row".into());
        evidence.add(Event::Enqueued(Enqueue {
            origin,
            kind: Kind::Unique,
            is_durable: number == 1,
            answer,
            unique_key: Some(0),
            at: from,
        }));
        evidence.add(Event::Ran(id(number), success(origin, until)));
        evidence.add(Event::Held(Hold {
            lock,
            process: 1,
            by_singleton: number == 1,
            fence: number,
            from,
            until,
        }));
    }
    evidence.add(Event::Ran(id(3), success(Origin::Tick(7), 30)));
    evidence
}

fn first_run(evidence: &mut Evidence) -> &mut Run {
    &mut evidence.runs.get_mut(&id(1)).unwrap()[0]
}

fn violated(evidence: &Evidence) -> Vec<&'static str> {
    let is_violated = |(_, finding): &(_, Finding)| !finding.violations.is_empty();
    judge(evidence).filter(is_violated).map(|(rule, _)| rule.name).collect()
}

#[test]
fn each_check_alone_objects_to_a_breach_of_its_rule() {
    let breaches: [fn(&mut Evidence); _] = [
        |it| first_run(it).ending = Ending::Snoozed,
        |it| it.ticks.end += 1,
        |it| {
            it.remains.dead.insert(id(4), Dead { attempts: 0, crashes: 3 });
            it.remains.totals.died += 1;
        },
        |it| it.enqueues[0].answer = Answer::NotStored,
        |it| {
            it.add(Event::Ran(id(4), success(Origin::Tick(7), 31)));
            it.remains.totals.done += 1;
        },
        |it| it.remains.totals.done += 1,
        |it| first_run(it).at = 21,
        |it| it.holds[0].until = 21,
        |it| it.holds[1].fence = 1,
        |it| first_run(it).attempt = 2,
        |it| first_run(it).early_by = Some(1),
        |it| it.remains.stuck.push("a job".into()),
        |it| it.disagreements.push("a gate".into()),
        |it| it.remains.stray_keys.push("a key".into()),
        |it| it.mishaps.found.push("a panic".into()),
        |it| it.absences.found.push("a worker".into()),
    ];
    assert_eq!(breaches.len(), rules().count());
    for (breach, rule) in breaches.into_iter().zip(rules()) {
        let mut evidence = sound();
        breach(&mut evidence);
        assert_eq!(violated(&evidence), [rule.name]);
    }
}

#[test]
fn a_lossy_failover_excuses_a_second_holder_but_no_lost_job() {
    let mut evidence = Evidence { may_have_lost_writes: true, ..sound() };
    evidence.holds[0].until = 21;
    evidence.runs.remove(&id(1));
    assert_eq!(violated(&evidence), ["no confirmed job is lost"]);
}

#[test]
fn only_a_lossy_failover_excuses_the_loss_of_a_job_that_waited_for_no_replica() {
    let mut evidence = sound();
    evidence.runs.get_mut(&id(2)).unwrap()[0].ending = Ending::Snoozed;
    assert_eq!(violated(&evidence), ["no confirmed job is lost"]);
    evidence.may_have_lost_writes = true;
    assert_eq!(violated(&evidence), [""; 0]);
}

#[test]
fn a_trial_in_which_nothing_happened_passes_no_check() {
    assert_eq!(violated(&Evidence::default()).len(), rules().count());
}

//! Gates and rates. Every job joins the line, and the first in a line goes on as soon as there is room.

use std::collections::BTreeSet;

use super::{Job, Model, Place};
use crate::Priority;
use crate::job::{Gate, Rate};
use crate::model::step::{Key, Number, declared_rate};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Line {
    Singleton(Key),
    Concurrency(Key),
    Rate(Key),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// It was let in, and then refused at its start.
    Returning,
    High,
    Normal,
    Low,
}

impl Job {
    fn gate(&self) -> Option<Line> {
        self.terms.gate.map(|(key, gate)| match gate {
            Gate::Singleton { .. } => Line::Singleton(key),
            Gate::Concurrency(_) => Line::Concurrency(key),
        })
    }

    pub(super) fn rank(&self) -> Rank {
        match self.terms.priority.unwrap_or_default() {
            Priority::High => Rank::High,
            Priority::Normal => Rank::Normal,
            Priority::Low => Rank::Low,
        }
    }

    /// The lines in which others may get further once it is gone.
    pub(super) fn lines_held_or_awaited(&self) -> Vec<Line> {
        let reserved = self.terms.rate.filter(|_| self.has_reservation).map(Line::Rate);
        let awaited = if let Place::Waiting { line, .. } = self.place { Some(line) } else { None };
        [reserved, awaited, self.gate().filter(|_| self.is_through_gate)].into_iter().flatten().collect()
    }
}

impl Model {
    pub(super) fn pass_gate(&mut self, number: Number) {
        let job = &self.jobs[&number];
        match job.gate().filter(|_| !job.is_through_gate) {
            Some(gate) => self.join(gate, number, Rank::Normal),
            None => self.pass_rate(number),
        }
    }

    pub(super) fn leave_gate(&mut self, number: Number) {
        if std::mem::take(&mut self.job(number).is_through_gate) {
            self.review(self.jobs[&number].gate().expect("it was through one"));
        }
    }

    pub(super) fn free_reservation(&mut self, number: Number) {
        if std::mem::take(&mut self.job(number).has_reservation) {
            self.review(Line::Rate(self.jobs[&number].terms.rate.expect("it had a reservation")));
        }
    }

    /// Charges a running job's rate. If it may not start after all, it goes back to the head of a line.
    pub(super) fn clear_for_start(&mut self, number: Number) -> bool {
        if let Some(gate) = self.jobs[&number].gate()
            && self.gate_override(gate).is_some_and(|limit| self.through(gate) > limit)
        {
            self.reach("a gate sent a job back");
            self.take_back(number);
            self.job(number).is_through_gate = false;
            self.join(gate, number, Rank::Returning);
            return false;
        }
        let Some(key) = self.jobs[&number].terms.rate else { return true };
        self.forget_old_starts(key);
        let ahead = if self.jobs[&number].has_reservation { 0 } else { self.reserved(key) };
        if self.used(key) + ahead >= self.rate(key).limit {
            self.reach("a rate sent a job back");
            self.take_back(number);
            self.join(Line::Rate(key), number, Rank::Returning);
            return false;
        }
        self.starts.entry(key).or_default().push(self.now);
        let job = self.job(number);
        (job.has_reservation, job.has_started) = (false, true);
        self.review(Line::Rate(key));
        true
    }

    pub(super) fn review_every_line(&mut self) {
        let mut lines: BTreeSet<_> = self.jobs.values().flat_map(Job::lines_held_or_awaited).collect();
        lines.extend(self.starts.keys().copied().map(Line::Rate));
        lines.into_iter().for_each(|line| self.review(line));
    }

    pub(super) fn review(&mut self, line: Line) {
        if let Line::Rate(key) = line {
            self.forget_old_starts(key);
        }
        while let Some(first) = self.first_in(line).filter(|&first| self.has_room(line, first)) {
            if let Line::Rate(_) = line {
                self.job(first).has_reservation = true;
                self.put(first, Place::Ready);
            } else {
                self.job(first).is_through_gate = true;
                self.pass_rate(first);
            }
        }
    }

    fn pass_rate(&mut self, number: Number) {
        let job = &self.jobs[&number];
        let Some(key) = job.terms.rate else { return self.put(number, Place::Ready) };
        self.join(Line::Rate(key), number, job.rank());
        if self.jobs[&number].is_through_gate && !self.jobs[&number].has_reservation {
            self.reach("a job waited for its rate inside its gate");
        }
    }

    fn join(&mut self, line: Line, number: Number, rank: Rank) {
        self.turns += 1;
        self.put(number, Place::Waiting { line, turn: (rank, self.turns) });
        self.review(line);
    }

    fn first_in(&self, wanted: Line) -> Option<Number> {
        let turns = self.jobs.iter().filter_map(|(&number, job)| match job.place {
            Place::Waiting { line, turn } if line == wanted && !job.is_deleted => Some((turn, number)),
            _ => None,
        });
        turns.min().map(|(_, number)| number)
    }

    fn has_room(&self, line: Line, number: Number) -> bool {
        match (line, self.jobs[&number].terms.gate) {
            (Line::Rate(key), _) => self.used(key) + self.reserved(key) < self.rate(key).limit,
            (_, Some((_, Gate::Concurrency(own)))) => {
                self.through(line) < self.gate_override(line).unwrap_or(own)
            }
            _ => self.through(line) == 0,
        }
    }

    fn through(&self, gate: Line) -> u32 {
        self.jobs.values().filter(|job| job.is_through_gate && job.gate() == Some(gate)).count() as u32
    }

    fn gate_override(&self, gate: Line) -> Option<u32> {
        let Line::Concurrency(key) = gate else { return None };
        self.gate_overrides.get(&Some(key)).or(self.gate_overrides.get(&None)).copied()
    }

    fn rate(&self, key: Key) -> Rate {
        let overridden = self.rate_overrides.get(&Some(key)).or(self.rate_overrides.get(&None));
        overridden.copied().unwrap_or(declared_rate(key))
    }

    fn used(&self, key: Key) -> u32 {
        let period_start = self.now - self.rate(key).per_ms;
        self.starts.get(&key).into_iter().flatten().filter(|&&start| start >= period_start).count() as u32
    }

    fn reserved(&self, key: Key) -> u32 {
        self.jobs.values().filter(|job| job.has_reservation && job.terms.rate == Some(key)).count() as u32
    }

    fn forget_old_starts(&mut self, key: Key) {
        let oldest_kept = self.now - self.rate(key).per_ms.max(declared_rate(key).per_ms);
        self.starts.entry(key).or_default().retain(|&start| start >= oldest_kept);
    }
}

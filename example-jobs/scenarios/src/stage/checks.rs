//! What a story found, against what it should have found.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use anyhow::ensure;
use console::style;

#[derive(Default)]
pub(crate) struct Checks(Vec<Check>);

struct Check {
    what: String,
    found: String,
    /// What should have been found, if this is not it.
    wanted: Option<String>,
}

impl Checks {
    pub(crate) fn equal<T: PartialEq + Display>(&mut self, what: &str, found: T, wanted: T) {
        self.add(what, &found, (found != wanted).then(|| wanted.to_string()));
    }

    pub(crate) fn at_least<T: PartialOrd + Display>(&mut self, what: &str, found: T, least: T) {
        self.add(what, &found, (found < least).then(|| format!("at least {least}")));
    }

    pub(crate) fn at_most<T: PartialOrd + Display>(&mut self, what: &str, found: T, most: T) {
        self.add(what, &found, (found > most).then(|| format!("at most {most}")));
    }

    /// Prints them all, and fails if any did.
    pub(super) fn conclude(self, out: &mut impl Write, elapsed: Duration) -> anyhow::Result<()> {
        writeln!(out)?;
        for Check { what, found, wanted } in &self.0 {
            let (mark, found) =
                (if wanted.is_some() { style("✗").red() } else { style("✓").green() }, style(found).bold());
            let wanted = wanted.as_ref().map(|wanted| format!(" (should be {wanted})")).unwrap_or_default();
            writeln!(out, "  {mark} {found:>5}  {what}{wanted}")?;
        }
        let (failed, total) = (self.0.iter().filter(|check| check.wanted.is_some()).count(), self.0.len());
        ensure!(failed == 0, "{failed} of {total} checks failed");
        let verdict = style(format!("All {total} checks passed.")).green().bold();
        Ok(writeln!(out, "\n{verdict} The run took {:.1} s.", elapsed.as_secs_f64())?)
    }

    fn add(&mut self, what: &str, found: &impl Display, wanted: Option<String>) {
        self.0.push(Check { what: what.into(), found: found.to_string(), wanted });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_check_fails_just_past_its_bound() {
        let mut checks = Checks::default();
        for found in [99, 100, 101] {
            checks.equal("sold", found, 100);
            checks.at_least("sold", found, 100);
            checks.at_most("sold", found, 100);
        }
        let failed: Vec<_> =
            checks.0.iter().filter_map(|check| Some((&*check.found, check.wanted.as_deref()?))).collect();
        assert_eq!(failed, [("99", "100"), ("99", "at least 100"), ("101", "100"), ("101", "at most 100")]);
        let verdict = checks.conclude(&mut Vec::new(), Duration::ZERO);
        assert_eq!(verdict.unwrap_err().to_string(), "4 of 9 checks failed");
    }
}

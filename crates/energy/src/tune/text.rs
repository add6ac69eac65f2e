//! A search's result for people to read.

use std::fmt::{self, Formatter};

use super::tuning::{Point, points};
use super::{End, Estimate, Outcome, Tuning};
use crate::report::plain;

/// The most ties that are named.
const NAMED: usize = 5;

/// Four figures or so, and the interval as a share.
fn figures(estimate: Estimate) -> String {
    let decimals = (3.0 - estimate.mean.log10().floor()).clamp(0.0, 9.0) as usize;
    let margin = estimate.margin.map(|margin| format!("±{:.1}%", 100.0 * margin / estimate.mean));
    format!("{:>11.decimals$} {:<7}", estimate.mean, margin.unwrap_or_default())
}

fn percent_over(value: Estimate, base: Estimate) -> f64 {
    100.0 * (value.mean / base.mean - 1.0)
}

impl fmt::Display for Tuning {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let points = points(&self.outcomes);
        if let Some(best) = points.iter().find(|point| Some(point.place) == self.best) {
            self.table(out, &points, best)?;
            writeln!(out, "\n{:<13}{}", "Best", self.verdict())?;
            if let Some(share) = self.max_slowdown
                && best.place != points[0].place
                && best.seconds.high() > points[0].seconds.low() * (1.0 + share)
            {
                writeln!(
                    out,
                    "{:<13}noise leaves open whether it is within the allowed slowdown",
                    ""
                )?;
            }
        }
        if !self.ties.is_empty() {
            let named =
                self.ties.iter().take(NAMED).map(|&tie| self.outcomes[tie].setting.to_string());
            let mut ties: Vec<_> = named.collect();
            ties.extend(
                (self.ties.len() > NAMED).then(|| format!("{} more", self.ties.len() - NAMED)),
            );
            writeln!(out, "{:<13}its lead over these is noise: {}", "Ties", ties.join("; "))?;
        }
        for Outcome { setting, failure, .. } in &self.outcomes {
            for (number, line) in failure.iter().flat_map(|failure| failure.lines()).enumerate() {
                match number {
                    0 => writeln!(out, "{:<13}{setting}: {}", "Failed", plain(line))?,
                    _ => writeln!(out, "{:<15}{}", "", plain(line))?,
                }
            }
        }
        self.notes().iter().try_for_each(|note| writeln!(out, "{:<13}{note}", "Note"))
    }
}

impl Tuning {
    fn table(&self, out: &mut Formatter, points: &[Point], best: &Point) -> fmt::Result {
        let name = |point: &Point| self.outcomes[point.place].setting.to_string();
        let width = points.iter().map(|point| name(point).chars().count()).fold(7, usize::max);
        let titles = format!(
            "{:>11}{:>19}{:>15}{:>9}{:>9}{:>7}",
            "Seconds", "Joules", "Watts", "Time", "Energy", "Rounds"
        );
        writeln!(out, "{:width$}{titles}", "Setting")?;
        for point in points {
            let mark = match self.frontier.contains(&point.place) {
                true if point.place == best.place => "  frontier, best",
                true => "  frontier",
                false => "",
            };
            writeln!(
                out,
                "{:width$}{}{}{:>7.0}{:>+8.1}%{:>+8.1}%{:>7}{mark}",
                name(point),
                figures(point.seconds),
                figures(point.joules),
                point.joules.mean / point.seconds.mean,
                percent_over(point.seconds, points[0].seconds),
                percent_over(point.joules, best.joules),
                self.outcomes[point.place].measurements,
            )?;
        }
        Ok(())
    }

    /// The best setting, and how it compares with the fastest.
    pub(super) fn verdict(&self) -> String {
        let points = points(&self.outcomes);
        let Some(best) = points.iter().find(|point| Some(point.place) == self.best) else {
            return "none was measured".into();
        };
        let fastest = &points[0];
        let [name, other] = [best, fastest].map(|point| &self.outcomes[point.place].setting);
        if best.place == fastest.place {
            return format!("{name}, which is also the fastest");
        }
        let noise = |low: Estimate, high| if low.is_clearly_below(&high) { "" } else { " (noise)" };
        format!(
            "{name}: {:.1}% less energy{} and {:.1}% more time{} than the fastest, {other}",
            -percent_over(best.joules, fastest.joules),
            noise(best.joules, fastest.joules),
            percent_over(best.seconds, fastest.seconds),
            noise(fastest.seconds, best.seconds),
        )
    }

    fn notes(&self) -> Vec<&'static str> {
        let any = |is: fn(&Outcome) -> bool| self.outcomes.iter().any(is);
        let notes = [
            (self.end == End::MaxRounds, "the rounds ran out before the intervals were tight"),
            (self.end == End::MaxTime, "the time ran out before the intervals were tight"),
            (self.end == End::Aborted, "the search was stopped early"),
            (
                any(|of| of.measurements == 0 && of.failure.is_none()),
                "some settings were not reached",
            ),
            (
                any(|of| of.integrated),
                "the joules are integrated power: no energy counter could be read",
            ),
            (any(|of| of.throttled), "power or heat held the clock down at times"),
            (any(|of| of.shared), "the GPU was shared, and the joules include its other users"),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }
}

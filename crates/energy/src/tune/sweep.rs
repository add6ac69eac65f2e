//! What `woodlot tune` does: a search over a program's settings, and the card's.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::program::{CLOCK, Harness, POWER_LIMIT, Runner};
use super::ranges::{self, RangeTuning};
use super::template::Template;
use super::{End, Failure, Options, Setting, Space, Trial, Tuning, search};
use crate::sensors::Sensors;
use crate::settings::{Held, Settings, Supported};
use crate::{Error, Result, profile, record};

/// A program, and what to try on it.
pub struct Sweep {
    /// The program and its arguments, with `{NAME}` where values go.
    pub command: Vec<OsString>,
    /// The program's own settings.
    pub space: Space,
    /// SM clocks to try, in MHz. An empty list leaves the choice to us.
    pub clocks: Option<Vec<u32>>,
    /// Power limits to try, in watts, in the same way.
    pub power_limits: Option<Vec<u32>>,
    /// How to search.
    pub options: Options,
}

/// What a sweep found. It prints as the command's report.
#[derive(Serialize)]
pub struct Swept {
    format: &'static str,
    version: u32,
    command: Vec<String>,
    /// The search itself.
    #[serde(flatten)]
    pub tuning: Tuning,
    ranges: Vec<RangeTuning>,
    /// Why a clock sweep has no ranges.
    #[serde(skip)]
    no_ranges: Option<String>,
    /// Whether the cards are as they were found.
    #[serde(skip)]
    pub restored: Result<()>,
    /// While it lasts, a further signal cannot cost the report.
    #[serde(skip)]
    runner: Runner,
}

impl Sweep {
    /// Searches, and tells `progress` of each setting's round and measurement, if it gave one.
    pub fn run(&self, mut progress: impl FnMut(&Setting, u32, Option<&Trial>)) -> Result<Swept> {
        let options = &self.options;
        options.check()?;
        let template = Template::new(&self.command, &self.space)?;
        let (space, held) = self.take_cards()?;
        let sensors = Sensors::for_launcher()?;
        sensors.start()?;
        let mut harness = Harness { template, runner: Runner::new(), held };

        let tuning = search(&space, options, |setting, round| {
            let trial = harness.prepare(setting).and_then(|()| {
                Trial::of(&sensors, options, round, || {
                    harness.runner.run(harness.template.command(setting))
                })
            });
            if trial != Err(Failure::Abort) {
                progress(setting, round, trial.as_ref().ok());
            }
            trial
        })?;
        let by_range = match tuning.end {
            _ if self.clocks.is_none() => Ok(Vec::new()),
            End::Aborted | End::MaxTime => Err("the search ended before they were traced".into()),
            _ => ranges::tune(&mut harness, &tuning),
        };
        Ok(Swept {
            format: "woodlot-tune",
            version: 1,
            command: self.command.iter().map(|word| word.to_string_lossy().into()).collect(),
            tuning,
            no_ranges: by_range.as_ref().err().cloned(),
            ranges: by_range.unwrap_or_default(),
            restored: harness.held.map_or(Ok(()), Held::release),
            runner: harness.runner,
        })
    }

    /// Adds the card's settings to the program's, and takes control of the cards, if any were asked for.
    fn take_cards(&self) -> Result<(Space, Option<Held>)> {
        let mut space = self.space.clone();
        if self.clocks.is_none() && self.power_limits.is_none() {
            return Ok((space, None));
        }
        let supported = Supported::find()?;
        let mut add = |name, asked: &Option<Vec<u32>>, some: fn(&Supported) -> Result<Vec<u32>>| {
            let Some(asked) = asked else { return Ok(Vec::new()) };
            let values = if asked.is_empty() { some(&supported)? } else { asked.clone() };
            // A saving means most beside the card as it is.
            let texts = ["default".into()].into_iter().chain(values.iter().map(u32::to_string));
            space = std::mem::take(&mut space).with(name, texts)?;
            Ok::<_, Error>(values)
        };
        let clocks = add(CLOCK, &self.clocks, Supported::some_clocks)?;
        let limits = add(POWER_LIMIT, &self.power_limits, Supported::some_power_limits)?;
        let pair = |place: usize| Settings {
            clock: clocks.get(place).copied(),
            power_limit: limits.get(place).copied(),
        };
        (0..clocks.len().max(limits.len())).try_for_each(|place| supported.check(&pair(place)))?;

        // A lack of privilege shows now, and not after the first long run.
        let mut held = Held::take()?;
        held.change(&pair(0))?;
        Ok((space, Some(held)))
    }
}

impl Swept {
    /// Writes it as JSON. An earlier file is replaced whole, or not at all.
    pub fn save(&self, path: &Path) -> Result<(), profile::Error> {
        profile::replace(path, |out| {
            serde_json::to_writer_pretty(&mut *out, self)?;
            writeln!(out)
        })
    }

    /// If a signal stopped the search, ends this process by it, so that a shell's loop ends too.
    pub fn pass_on_signal(&self) {
        self.runner.stopped_by().map(record::die_of);
    }
}

impl fmt::Display for Swept {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.tuning)?;
        if let Some(reason) = &self.no_ranges {
            writeln!(out, "{:<13}no best clock for each NVTX range: {reason}", "Note")?;
        }
        if !self.ranges.is_empty() {
            writeln!(out, "\nThe best clock for each NVTX range")?;
        }
        self.ranges.iter().try_for_each(|range| writeln!(out, "{range}"))
    }
}

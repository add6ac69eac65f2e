//! A clock and a power limit, and which values of them the cards accept.

use serde::Serialize;

use crate::{Error, Result};

/// How many clocks or limits a sweep tries when it is given none.
const SWEEP: u32 = 5;

/// What to change on every visible GPU. `None` is the card as it was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Settings {
    /// The SM clock to lock, in MHz.
    pub clock: Option<u32>,
    /// The power limit, in watts.
    pub power_limit: Option<u32>,
}

/// The settings that every visible GPU takes, in rising order.
pub struct Supported {
    pub(super) clocks: Vec<u32>,
    pub(super) power_limits: Vec<u32>,
}

impl Supported {
    /// Fails, with the nearest values that would do, unless the cards take `settings`.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        let check = |value: Option<u32>, offered: &[u32], what, unit| {
            let Some(value) = value.filter(|value| !offered.contains(value)) else { return Ok(()) };
            let (least, most) = ends(offered, what)?;
            let nearest = nearest(offered, value);
            Err(Error::Settings(format!(
                "the GPU has no {what} of {value} {unit}; its range is {least} to {most}, and the \
                 nearest is {nearest}"
            )))
        };
        check(settings.clock, &self.clocks, "clock", "MHz")?;
        check(settings.power_limit, &self.power_limits, "power limit", "W")
    }

    /// A few clocks to try.
    pub fn some_clocks(&self) -> Result<Vec<u32>> {
        spread(&self.clocks, "clock")
    }

    /// A few power limits to try.
    pub fn some_power_limits(&self) -> Result<Vec<u32>> {
        spread(&self.power_limits, "power limit")
    }
}

fn ends(offered: &[u32], what: &str) -> Result<(u32, u32)> {
    let ends = offered.first().copied().zip(offered.last().copied());
    ends.ok_or_else(|| Error::Settings(format!("there is no {what} that every visible GPU takes")))
}

fn nearest(offered: &[u32], value: u32) -> u32 {
    offered.iter().copied().min_by_key(|other| other.abs_diff(value)).unwrap_or(value)
}

/// Even steps up from half the highest value. They stop short of the top, where a card already is.
fn spread(offered: &[u32], what: &str) -> Result<Vec<u32>> {
    let (least, most) = ends(offered, what)?;
    let least = least.max(most / 2);
    let step = |step| nearest(offered, least + (most - least) * step / SWEEP);
    let mut values: Vec<_> = (0..SWEEP).map(step).collect();
    values.dedup();
    Ok(values)
}

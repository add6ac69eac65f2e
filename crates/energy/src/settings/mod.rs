//! Changes the visible GPUs' clocks and power limits, and restores them.
//!
//! Only the feature `gpu-settings` compiles the code that can change a card.

#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod control;
#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod guardian;
#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod holder;
#[cfg(not(all(feature = "gpu-settings", target_os = "linux")))]
#[path = "absent.rs"]
mod holder;

use serde::Serialize;

use crate::{Error, Result};
use holder::Holder;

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
    clocks: Vec<u32>,
    power_limits: Vec<u32>,
}

impl Supported {
    /// Asks the cards, and changes nothing.
    pub fn find() -> Result<Self> {
        holder::supported()
    }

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

/// Control of the cards. Dropping it restores the earlier settings.
pub struct Held(Option<Holder>);

/// Applies `settings` until the result is dropped or this process dies. With none, it does nothing.
/// On an error, nothing is left changed. See [`Held::take`] for when to call it.
pub fn hold(settings: &Settings) -> Result<Held> {
    if *settings == Settings::default() {
        return Ok(Held(None));
    }
    Supported::find()?.check(settings)?;
    let mut held = Held::take()?;
    held.change(settings)?;
    Ok(held)
}

impl Held {
    /// Takes control, and changes nothing yet. No sensors may be open: it forks a guardian, which
    /// must start NVML afresh.
    pub fn take() -> Result<Self> {
        Ok(Self(Some(Holder::start()?)))
    }

    pub(crate) fn change(&mut self, settings: &Settings) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |holder| holder.change(settings))
    }

    /// As dropping it, but says if a setting could not be restored.
    pub fn release(mut self) -> Result<()> {
        self.change(&Settings::default())
    }
}

//! Changes the visible GPUs' clocks and power limits, and restores them.
//!
//! Only the feature `gpu-settings` compiles the code that can change a card.

#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod control;
#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod guardian;
#[cfg(all(feature = "gpu-settings", target_os = "linux"))]
mod setter;
#[cfg(not(all(feature = "gpu-settings", target_os = "linux")))]
#[path = "absent.rs"]
mod setter;
mod values;

pub use values::{Settings, Supported};

use crate::Result;
use setter::Setter;

/// Control of the cards. Dropping it restores the earlier settings.
pub struct Held(Option<Setter>);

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
        Ok(Self(Some(Setter::start()?)))
    }

    pub(crate) fn change(&mut self, settings: &Settings) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |setter| setter.change(settings))
    }

    /// As dropping it, but says if a setting could not be restored.
    pub fn release(mut self) -> Result<()> {
        self.change(&Settings::default())
    }
}

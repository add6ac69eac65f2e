//! Changes a GPU's clocks and power limit, and restores them.

use serde::Serialize;

use crate::{Error, Result};

/// What to change on every visible GPU. `None` leaves a setting alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Settings {
    /// The SM clock to lock, in MHz.
    pub clock: Option<u32>,
    /// The power limit, in watts.
    pub power_limit: Option<u32>,
}

/// Settings in force. Dropping it restores the earlier ones.
pub struct Held(());

/// Applies `settings` until the result is dropped or this process dies. With none, it does nothing.
/// Call it before any sampler starts: it forks a guardian, which must start NVML afresh.
pub fn hold(settings: &Settings) -> Result<Held> {
    if *settings == Settings::default() {
        return Ok(Held(()));
    }
    Err(Error::Settings("this build cannot change a GPU's settings".into()))
}

impl Held {
    /// As dropping it, but says if a setting could not be restored.
    pub fn release(self) -> Result<()> {
        Ok(())
    }
}

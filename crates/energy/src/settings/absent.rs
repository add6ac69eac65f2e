//! Replaces `setter.rs` without Linux or the feature `gpu-settings`. It refuses every change.

use super::{Settings, Supported};
use crate::{Error, Result};

pub(super) enum Setter {}

fn refuse<T>() -> Result<T> {
    let reason = "this build of woodlot cannot change a GPU's clock or power limit; that takes \
                  Linux, and the cargo feature gpu-settings";
    Err(Error::Settings(reason.into()))
}

impl Supported {
    /// Asks the cards, and changes nothing.
    pub fn find() -> Result<Self> {
        refuse()
    }
}

impl Setter {
    pub fn start() -> Result<Self> {
        refuse()
    }

    pub fn change(&mut self, _: &Settings) -> Result<()> {
        match *self {}
    }
}

//! What stands for `holder.rs` in a build that must not or cannot change a card.

use super::{Settings, Supported};
use crate::{Error, Result};

pub(super) enum Holder {}

fn refuse<T>() -> Result<T> {
    let reason = "this build of woodlot cannot change a GPU's clock or power limit; that takes \
                  Linux, and the cargo feature gpu-settings";
    Err(Error::Settings(reason.into()))
}

pub(super) fn supported() -> Result<Supported> {
    refuse()
}

impl Holder {
    pub fn start() -> Result<Self> {
        refuse()
    }

    pub fn change(&mut self, _: &Settings) -> Result<()> {
        match *self {}
    }
}

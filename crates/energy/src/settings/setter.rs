//! Changes the cards, and tells the guardian how to undo each change before it is made.

use super::control::{Control, Undo};
use super::guardian::Guardian;
use super::{Settings, Supported};
use crate::Result;

impl Supported {
    /// Asks the cards, and changes nothing.
    pub fn find() -> Result<Self> {
        let cards = Control::of_visible_cards()?;
        let common = |offered: fn(&Control) -> Vec<u32>| {
            let mut values = offered(&cards[0]);
            for others in cards[1..].iter().map(offered) {
                values.retain(|value| others.contains(value));
            }
            values.sort_unstable();
            values
        };
        Ok(Self { clocks: common(Control::clocks), power_limits: common(Control::limits) })
    }
}

pub(super) struct Setter {
    cards: Vec<Control>,
    /// One for each card.
    undo: Vec<Undo>,
    guardian: Guardian,
}

impl Setter {
    pub fn start() -> Result<Self> {
        let guardian = Guardian::start()?;
        let cards = Control::of_visible_cards()?;
        Ok(Self { undo: vec![Undo::default(); cards.len()], cards, guardian })
    }

    pub fn change(&mut self, settings: &Settings) -> Result<()> {
        self.restore()?;
        // Limits go first: if a card refuses one, no clock has been touched, and those cannot be
        // read back.
        if let Some(watts) = settings.power_limit {
            for card in 0..self.cards.len() {
                let undo = Undo { limit: Some(self.cards[card].limit()?), ..self.undo[card] };
                self.guarded(card, undo, |card| card.set_limit(watts.saturating_mul(1000)))?;
            }
        }
        if settings.clock.is_some() {
            for card in 0..self.cards.len() {
                let undo = Undo { locked: true, ..self.undo[card] };
                self.guarded(card, undo, |card| card.set_clock(settings.clock))?;
            }
        }
        Ok(())
    }

    fn guarded(
        &mut self,
        card: usize,
        undo: Undo,
        change: impl Fn(&Control) -> Result<()>,
    ) -> Result<()> {
        let control = &self.cards[card];
        self.guardian.note(&control.card.uuid, undo)?;
        let outcome = change(control);
        match outcome {
            Ok(()) => self.undo[card] = undo,
            Err(_) => self.guardian.note(&control.card.uuid, self.undo[card])?,
        }
        outcome
    }

    /// Tries every card. The guardian tries again for any that fails.
    fn restore(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for (control, undo) in self.cards.iter().zip(&mut self.undo) {
            match control.restore(*undo) {
                Ok(()) => {
                    *undo = Undo::default();
                    // A guardian that has died need not be told.
                    let _ = self.guardian.note(&control.card.uuid, *undo);
                }
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

impl Drop for Setter {
    fn drop(&mut self) {
        // The guardian reports what is still wrong.
        let _ = self.restore();
    }
}

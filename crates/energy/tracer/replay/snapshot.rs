//! The program's memory before and after its own launch, and the repeats in between the two.
//!
//! Every repeat starts from the memory before, and the program goes on with the memory after.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::bursts::Bursts;
use super::device::Device;
use super::launch::Launch;
use super::layout::Layout;
use super::refusal::{Result, TOO_LONG, UNSAVED, WANDERS};
use super::store::{Store, Version};

/// How many repeats are checked for writing only where the program's own launch did.
const CHECKS: usize = 3;
const LONGEST: Duration = Duration::from_millis(200);

pub struct Snapshot {
    pub layout: Layout,
    pub device: Device,
    pub store: Store,
    before: Vec<Version>,
    /// Known once the memory may differ from it.
    after: Option<Vec<Version>>,
    /// Addresses that the launch wrote to, and that were not saved.
    pub missed: Vec<usize>,
}

/// What each chunk holds now.
pub fn versions(device: &Device, layout: &Layout) -> Result<Vec<Version>> {
    Ok(layout.chunks.iter().copied().zip(device.fingerprints(&layout.chunks)?).collect())
}

fn differences(old: &[Version], new: &[Version]) -> Vec<usize> {
    (0..old.len()).filter(|&chunk| old[chunk].1 != new[chunk].1).collect()
}

fn some(versions: &[Version], chunks: &[usize]) -> Vec<Version> {
    chunks.iter().map(|&chunk| versions[chunk]).collect()
}

impl Snapshot {
    pub fn new(layout: Layout, device: Device, store: Store, before: Vec<Version>) -> Self {
        Self { layout, device, store, before, after: None, missed: Vec::new() }
    }

    /// Saves all the memory if the GPU has room for that, and else the chunks that are `reached`.
    pub fn save(&mut self, reached: &[usize]) -> Result<()> {
        match self.store.fits_on_device(&self.before)? {
            true => self.store.save(&self.device, &self.before),
            false => self.store.save(&self.device, &some(&self.before, reached)),
        }
    }

    /// Runs the bursts, once the program's own launch has ended. `restore` must follow.
    pub fn repeat<'a>(
        &'a mut self,
        launch: &Launch,
        with_idle: bool,
        bursts: impl FnOnce(&'a Device) -> Bursts<'a>,
    ) -> Result<()> {
        let Self { layout, device, store, before, .. } = self;
        let after = versions(device, layout)?;
        let written = differences(before, &after);
        let undo = some(before, &written);
        self.missed = undo.iter().filter(|own| !store.has(own)).map(|own| own.0.address).collect();
        if !self.missed.is_empty() {
            return Err(UNSAVED);
        }
        store.stage(&undo)?;
        store.save(device, &some(&after, &written))?;
        let after = &*self.after.insert(after);

        let written = HashSet::<_>::from_iter(written);
        for _ in 0..CHECKS {
            store.restore(device, &undo)?;
            let began = Instant::now();
            launch.repeat(device.stream)?;
            device.wait()?;
            if began.elapsed() > LONGEST {
                return Err(TOO_LONG);
            }
            if !differences(after, &versions(device, layout)?).iter().all(|at| written.contains(at))
            {
                return Err(WANDERS);
            }
        }

        let (copies, bursts) = (store.plan(device, &undo)?, bursts(device));
        if with_idle {
            bursts.idle();
        }
        if !undo.is_empty() {
            bursts.restoring(copies)?;
        }
        bursts.repeating(copies, launch)
    }

    /// Puts back what the program's own launch left, and returns whether all is then as it was.
    pub fn restore(&self) -> Result<bool> {
        let Some(after) = &self.after else { return Ok(true) };
        let changed = || Ok(differences(after, &versions(&self.device, &self.layout)?));
        self.store.restore(&self.device, &some(after, &changed()?))?;
        Ok(changed()?.is_empty())
    }
}

//! Keeps copies of chunks: on the GPU while it has room, and then on the host.
//!
//! A copy is known by its contents. So equal chunks share one, and the host's copies, which are slow
//! to make, serve the later replays too.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::device::{Buffer, Copies, Device, Fingerprint, Stretch, download, free_bytes, upload};
use super::refusal::{NO_DEVICE_ROOM, NO_HOST_ROOM, NO_TIME, Result};

/// A chunk, and what it held at some moment.
pub type Version = (Stretch, Fingerprint);

type Key = (usize, Fingerprint);

/// Copies on the GPU start at multiples of this.
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub struct HostCopies(HashMap<Key, Vec<u8>>);

pub struct Store {
    pub on_host: HostCopies,
    on_device: HashMap<Key, usize>,
    buffers: Vec<Buffer>,
    /// The most bytes that the host's copies may take, and when to give up making them.
    host_room: usize,
    deadline: Instant,
}

fn key(&(stretch, fingerprint): &Version) -> Key {
    (stretch.bytes, fingerprint)
}

fn padded(version: &Version) -> usize {
    version.0.bytes.next_multiple_of(ALIGNMENT)
}

/// Half of the GPU's free memory. The rest is for the program, should it have to go on meanwhile.
fn device_room() -> Result<usize> {
    Ok(free_bytes()? / 2)
}

impl Store {
    /// Keeps those of the host's copies that are of the `current` memory.
    pub fn new(
        mut on_host: HostCopies,
        current: &[Version],
        host_room: usize,
        deadline: Instant,
    ) -> Self {
        let current = HashSet::<_>::from_iter(current.iter().map(key));
        on_host.0.retain(|key, _| current.contains(key));
        Self { on_host, on_device: HashMap::new(), buffers: Vec::new(), host_room, deadline }
    }

    pub fn has(&self, version: &Version) -> bool {
        self.on_device.contains_key(&key(version)) || self.on_host.0.contains_key(&key(version))
    }

    /// Whether saving these would leave the host out of it.
    pub fn fits_on_device(&self, versions: &[Version]) -> Result<bool> {
        Ok(distinct(versions, |own| !self.has(own)).iter().map(padded).sum::<usize>()
            <= device_room()?)
    }

    /// Copies chunks that hold these versions now.
    pub fn save(&mut self, device: &Device, versions: &[Version]) -> Result<()> {
        let (missing, room, mut bytes) =
            (distinct(versions, |own| !self.has(own)), device_room()?, 0);
        let fitting = missing.iter().take_while(|version| {
            bytes += padded(version);
            bytes <= room
        });
        let (near, far) = missing.split_at(fitting.count());
        let held: usize = self.on_host.0.values().map(Vec::len).sum();
        if held + far.iter().map(padded).sum::<usize>() > self.host_room && !far.is_empty() {
            return Err(NO_HOST_ROOM);
        }
        let places = self.allot(near)?;
        device.copy(&Vec::from_iter(near.iter().map(|version| version.0).zip(places.clone())))?;
        self.on_device.extend(near.iter().map(key).zip(places));
        for version in far {
            let mut copy = Vec::new();
            copy.try_reserve_exact(version.0.bytes).map_err(|_| NO_HOST_ROOM)?;
            copy.resize(version.0.bytes, 0);
            download(&mut copy, version.0.address)?;
            self.on_host.0.insert(key(version), copy);
            if Instant::now() > self.deadline {
                return Err(NO_TIME);
            }
        }
        Ok(())
    }

    /// Brings saved versions to the GPU, from where they can be restored quickly.
    pub fn stage(&mut self, versions: &[Version]) -> Result<()> {
        let missing = distinct(versions, |version| !self.on_device.contains_key(&key(version)));
        for (version, place) in missing.iter().zip(self.allot(&missing)?) {
            upload(place, self.on_host.0.get(&key(version)).ok_or(NO_DEVICE_ROOM)?)?;
            self.on_device.insert(key(version), place);
        }
        Ok(())
    }

    /// The copies that restore those of `versions` that are on the GPU.
    pub fn plan(&self, device: &Device, versions: &[Version]) -> Result<Copies> {
        let copy = |version: &Version| {
            let address = *self.on_device.get(&key(version))?;
            Some((Stretch { address, ..version.0 }, version.0.address))
        };
        device.plan(&Vec::from_iter(versions.iter().filter_map(copy)))
    }

    /// Restores those of `versions` that were saved.
    pub fn restore(&self, device: &Device, versions: &[Version]) -> Result<()> {
        device.queue(self.plan(device, versions)?)?;
        device.wait()?;
        for version in versions.iter().filter(|own| !self.on_device.contains_key(&key(own))) {
            self.on_host
                .0
                .get(&key(version))
                .map_or(Ok(()), |copy| upload(version.0.address, copy))?;
        }
        Ok(())
    }

    /// A place on the GPU for each.
    fn allot(&mut self, versions: &[Version]) -> Result<Vec<usize>> {
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        let buffer = Buffer::new(versions.iter().map(padded).sum())?;
        let mut next = buffer.address;
        self.buffers.push(buffer);
        let place = |version| {
            next += padded(version);
            next - padded(version)
        };
        Ok(versions.iter().map(place).collect())
    }
}

/// One of each content among the `wanted` versions.
fn distinct(versions: &[Version], wanted: impl Fn(&Version) -> bool) -> Vec<Version> {
    let mut seen = HashSet::new();
    versions.iter().filter(|&own| wanted(own) && seen.insert(key(own))).copied().collect()
}

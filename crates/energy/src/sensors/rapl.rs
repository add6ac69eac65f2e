//! The CPU packages' energy counters, from Linux's powercap folder or the one `WOODLOT_RAPL` names.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::series::push_count;
use crate::readings::{PackageReadings, Span, now};

/// Between readings. A counter takes minutes to wrap.
const TICK: Duration = Duration::from_millis(250);

pub(super) struct Packages(Vec<Package>);

struct Package {
    zone: PathBuf,
    /// Where its counter wraps.
    range: u64,
    last: u64,
    total: u64,
    readings: PackageReadings,
}

impl Packages {
    /// Takes the first readings. If any package is unreadable there are none, since a part would
    /// pass for the whole.
    pub fn open() -> Self {
        let root = std::env::var_os("WOODLOT_RAPL").unwrap_or("/sys/class/powercap".into());
        let packages = fs::read_dir(root).into_iter().flatten().flatten().filter_map(|zone| {
            // A zone such as intel-rapl:0:1 is a part of a package, and intel-rapl-mmio:0 a second
            // view of one. AMD's zones have Intel's name too.
            zone.file_name().to_str()?.strip_prefix("intel-rapl:")?.parse::<u32>().ok()?;
            let name = fs::read_to_string(zone.path().join("name")).ok()?;
            name.starts_with("package-").then(|| Package::open(zone.path(), name.trim()))
        });
        let mut packages = packages.collect::<Option<Vec<_>>>().unwrap_or_default();
        packages.sort_by(|a, b| a.readings.name.cmp(&b.readings.name));
        Self(packages)
    }

    pub fn run(mut self, end: &Receiver<Option<Span>>) -> Vec<PackageReadings> {
        while !self.0.is_empty() {
            let is_last = end.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
            self.0.iter_mut().for_each(Package::read);
            if is_last {
                break;
            }
        }
        self.0.into_iter().map(|package| package.readings).collect()
    }
}

impl Package {
    fn open(zone: PathBuf, name: &str) -> Option<Self> {
        let (range, last) = (number(&zone, "max_energy_range_uj")?, number(&zone, "energy_uj")?);
        let readings = PackageReadings { name: name.into(), counter: vec![(now(), 0)] };
        Some(Self { zone, range, last, total: 0, readings })
    }

    fn read(&mut self) {
        let Some(count) = number(&self.zone, "energy_uj") else { return };
        let wrapped = || self.range.saturating_sub(self.last) + count;
        self.total =
            self.total.saturating_add(count.checked_sub(self.last).unwrap_or_else(wrapped));
        self.last = count;
        push_count(&mut self.readings.counter, (now(), self.total));
    }
}

fn number(zone: &Path, file: &str) -> Option<u64> {
    fs::read_to_string(zone.join(file)).ok()?.trim().parse().ok()
}

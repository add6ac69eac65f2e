//! The time that each kernel takes, measured when `WOODLOT_PROFILE=1`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use crate::context::{Current, Event};
use crate::driver::Handle;
use crate::{Kernel, Result, lock};

/// Launches whose events are kept. Older ones have long ended, and are added to the totals.
const MAX_PENDING: usize = 4096;

#[derive(Default)]
pub(crate) struct Profile(Mutex<Timings>);

#[derive(Default)]
struct Timings {
    pending: VecDeque<(Kernel, Event, Event)>,
    /// Calls and milliseconds, by kernel name.
    totals: BTreeMap<String, (u64, f64)>,
}

impl Timings {
    /// Adds the oldest launches to the totals until `keep` are left.
    fn add_to_totals(&mut self, cuda: &Current, keep: usize) -> Result<()> {
        for (kernel, start, end) in self.pending.drain(..self.pending.len().saturating_sub(keep)) {
            let (calls, total) = self.totals.entry(kernel.name().to_owned()).or_default();
            *calls += 1;
            *total += f64::from(end.milliseconds_since(cuda, &start)?);
        }
        Ok(())
    }
}

impl Profile {
    /// Runs `launch` between two events.
    pub fn time(
        &self,
        cuda: &Current,
        stream: Handle,
        kernel: &Kernel,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (start, end) = (Event::timed(cuda)?, Event::timed(cuda)?);
        start.record(cuda, stream)?;
        launch()?;
        end.record(cuda, stream)?;
        let mut timings = lock(&self.0);
        timings.pending.push_back((kernel.clone(), start, end));
        timings.add_to_totals(cuda, MAX_PENDING)
    }

    /// Each kernel's calls and total time since the last table, slowest first.
    pub fn table(&self, cuda: &Current) -> Result<String> {
        let mut timings = lock(&self.0);
        timings.add_to_totals(cuda, 0)?;
        let mut rows: Vec<_> = std::mem::take(&mut timings.totals).into_iter().collect();
        rows.sort_by(|(_, a), (_, b)| b.1.total_cmp(&a.1));
        let all = rows.iter().fold((0, 0.0), |sum, (_, row)| (sum.0 + row.0, sum.1 + row.1));
        rows.push(("all".into(), all));

        let mut table = format!("{:<32} {:>8} {:>12}\n", "kernel", "calls", "total ms");
        for (name, (calls, milliseconds)) in rows {
            table += &format!("{name:<32} {calls:>8} {milliseconds:>12.3}\n");
        }
        Ok(table)
    }
}

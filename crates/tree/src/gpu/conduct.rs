//! Has the GPU launch a batch's levels by itself. kernels/conduct.cu does the launching.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use woodlot_gpu::{Beacon, Grid};

use super::args::{Batch, Conductor};
use super::batch::Worker;
use super::kernels::Part;
use super::on_chip::most_parts;
use crate::error::Result;
use crate::options::Watch;

/// How often a request to stop is passed on to the GPU.
const RELAY: Duration = Duration::from_millis(20);

impl Worker<'_> {
    /// Grows the batch from its open roots to its last leaf.
    pub fn grow_from_device(&self, batch: Batch, watch: &Watch) -> Result<()> {
        let (workspace, plan, gpu) = (&self.workspace, self.plan, self.stream.gpu());
        let (stop, failure) = (&Beacon::new(gpu)?, workspace.failure);
        let conductor = Conductor {
            large: self.large_args(batch),
            chip_columns: self.chip_columns,
            chip_cuts: workspace.chip_cuts,
            sort: self.sort.buffers(),
            stop: stop.ptr(),
            failure,
            busy_threads: plan.busy_threads as u32,
            most_parts: most_parts(self.job) as u32,
            chunk_spans: workspace.chunk_spans as u32,
            chunk_tiles: workspace.chunk_tiles as u32,
            tree_slots: plan.tree_slots as u32,
            max_depth: self.job.max_depth,
            shelves: plan.shelves.map(|shelves| shelves as u32),
            thread_bytes: [false, true].map(|whole_block| self.thread_bytes(whole_block) as u32),
            step: 0,
            depth: 0,
        };
        let shared = self.block_search_bytes(plan.largest_size_on_chip);
        self.kernels.kernel((Part::BlockSearch, "search_by_block"))?.reserve_shared(gpu, shared)?;
        self.clear(failure, 1)?;
        self.launch((Part::Conduct, "conduct"), Grid::new(1, 1), &conductor)?;

        let (growing, ended) = channel::<()>();
        let relay = move || {
            while ended.recv_timeout(RELAY) == Err(RecvTimeoutError::Timeout) {
                if watch.check().is_err() {
                    stop.light();
                }
            }
        };
        let failure = std::thread::scope(|scope| {
            // Without the relay a stop only comes later, at the end of the batch.
            let _relay = std::thread::Builder::new().spawn_scoped(scope, relay);
            let _growing = growing;
            // SAFETY: the workspace holds one.
            unsafe { self.stream.download_vec(failure, 1) }
        })?;
        watch.check()?;
        match failure[0] {
            0 => Ok(()),
            code => Err(woodlot_gpu::Error::Launch {
                kernel: "conduct".into(),
                reason: format!(
                    "a launch from the device failed with CUDA error {code}; launch from the host \
                     instead"
                ),
            }
            .into()),
        }
    }
}

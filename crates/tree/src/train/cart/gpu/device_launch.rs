//! Has the GPU launch a batch's levels by itself. kernels/cart/device_launch.cu does the launching.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use woodlot_gpu::{Grid, StopFlag};

use super::args::{Batch, DeviceLaunch};
use super::batch::Worker;
use super::kernels::File;
use super::sizes::most_parts;
use crate::error::Result;
use crate::runtime::control::Control;

/// How often a request to stop is passed on to the GPU.
const RELAY: Duration = Duration::from_millis(20);

impl Worker<'_> {
    /// Grows the batch to its last leaf.
    ///
    /// # Safety
    /// `batch` is the workspace's, and its roots have been opened.
    pub unsafe fn grow_from_device(
        &self,
        batch: Batch,
        graded: usize,
        control: &Control,
    ) -> Result<()> {
        let (workspace, plan, gpu) = (&self.workspace, self.plan, self.stream.gpu());
        let (stop, failure) = (&StopFlag::new(gpu)?, workspace.failure);
        let state = DeviceLaunch {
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
            graded: graded as u32,
            rank_buffers: plan.rank_buffers.map(|rank_buffers| rank_buffers as u32),
            thread_bytes: [false, true].map(|whole_block| self.thread_bytes(whole_block) as u32),
            step: 0,
            depth: 0,
        };
        let shared = self.block_search_bytes(plan.largest_size_on_chip);
        gpu.reserve_shared(&self.kernels.kernel((File::BlockSearch, "search_by_block"))?, shared)?;

        let (growing, ended) = channel::<()>();
        let relay = move || {
            while ended.recv_timeout(RELAY) == Err(RecvTimeoutError::Timeout) {
                if control.check().is_err() {
                    stop.set();
                }
            }
        };
        let failure = std::thread::scope(|scope| {
            // It starts first, because a launch may wait for another thread's kernels. Without it a stop
            // only comes later, at the end of the batch.
            let _relay = std::thread::Builder::new().spawn_scoped(scope, relay);
            let _growing = growing;
            // SAFETY: the workspace holds one failure, and the caller vouches for the batch.
            unsafe {
                self.stream.fill(failure, 0, 1)?;
                self.launch((File::DeviceLaunch, "launch_step"), Grid::new(1, 1), &state)?;
                Result::<_>::Ok(self.stream.download_vec(failure, 1)?)
            }
        })?;
        control.check()?;
        match failure[0] {
            0 => Ok(()),
            code => Err(woodlot_gpu::Error::Launch {
                kernel: "launch_step".into(),
                reason: format!(
                    "a launch from the device failed with error {code}; launch from the host \
                     instead"
                ),
            }
            .into()),
        }
    }
}

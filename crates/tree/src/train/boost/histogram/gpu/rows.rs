//! The training or the validation rows, in device memory.

use woodlot_gpu::{Buffer, Grid, Ptr, Stream};

use super::args::{RowArgs, Status};
use super::kernels::Kernels;
use crate::error::Result;
use crate::model::Link;
use crate::numeric::lanes::LANES;
use crate::train::boost::histogram::split::GrowingNode;
use crate::train::boost::job::Job;
use crate::train::boost::loss::{CHUNK, Objective, Slope};
use crate::train::boost::params::Loss;
use crate::train::boost::rows::Rows;

pub(super) struct DeviceRows {
    pub args: RowArgs,
    /// The weight of them all.
    pub weight: f64,
    _numbers: [Buffer<f64>; 4],
    _slopes: Buffer<Slope>,
}

/// The number of its `LossKind` in kernels/boost/loss.cuh.
fn kind_of(objective: Objective) -> u32 {
    match objective.loss {
        Loss::SquaredError => 0,
        Loss::AbsoluteError => 1,
        Loss::Quantile(_) => 2,
        Loss::Poisson => 3,
        Loss::Gamma => 4,
        Loss::Exponential => 5,
        Loss::Log if objective.link == Link::Logistic => 6,
        Loss::Log => 7,
        Loss::Huber(_) => unreachable!("its parameters were refused"),
    }
}

impl DeviceRows {
    pub fn upload(
        stream: &Stream,
        job: &Job,
        rows: &Rows,
        (by_column, status): (Ptr<u8>, Ptr<Status>),
        are_training: bool,
    ) -> Result<Self> {
        let sums = if are_training { 1 + 2 * job.width } else { 1 };
        let numbers = [
            stream.to_device(&rows.targets)?,
            stream.to_device(rows.weights.as_deref().unwrap_or_default())?,
            stream.to_device(&rows.scores)?,
            stream.zeros(sums * rows.len().div_ceil(CHUNK))?,
        ];
        let slopes = stream.alloc(if are_training { rows.scores.len() } else { 0 })?;
        let [targets, weights, scores, partial_sums] = numbers.each_ref().map(Buffer::ptr);
        let args = RowArgs {
            by_column,
            targets,
            weights,
            scores,
            slopes: slopes.ptr(),
            partial_sums,
            leaves: Ptr::NULL,
            status,
            nodes: Ptr::NULL,
            share: job.objective.loss.leaf_quantile().unwrap_or(0.0),
            kind: kind_of(job.objective),
            measures_loss: job.measures_loss().into(),
            rows: rows.len() as u32,
            width: job.width as u32,
        };
        Ok(Self { args, weight: rows.weight, _numbers: numbers, _slopes: slopes })
    }

    /// Queues the adding of the trees in `nodes`, if there are any and all are done.
    ///
    /// # Safety
    /// `nodes` is null or has a tree for each score, and the bins and the status are still there.
    pub unsafe fn update(
        &self,
        stream: &Stream,
        kernels: &Kernels,
        nodes: Ptr<GrowingNode>,
    ) -> Result<()> {
        let args = RowArgs { nodes, ..self.args };
        let grid = Grid::new((args.rows as usize).div_ceil(CHUNK), LANES);
        // SAFETY: the rows' own buffers have a place for each chunk. The caller vouches for the rest.
        unsafe {
            stream.launch(&kernels.update_rows, grid, &args)?;
            if args.measures_loss != 0 {
                stream.launch(&kernels.sum_loss, Grid::new(1, LANES), &args)?;
            }
        }
        Ok(())
    }
}

//! The GPU trainer.
//!
//! A booster has one tree at a time, or one a class, so what decides its speed is latency. All state
//! stays on the device. The host queues as many steps as the last round took, waits once a round, and
//! queues the next round before it turns this one's nodes into trees.

mod args;
mod grow;
mod kernels;
mod plan;
mod rows;
mod table;

use woodlot_gpu::{Gpu, Grid, Ptr, Range, Stream};

use super::finish::{Refit, to_tree};
use super::interactions::Interactions;
use super::split::{GrowingNode, Rules};
use crate::error::Result;
use crate::model::{Link, Model, Sum, Tree};
use crate::numeric::lanes::LANES;
use crate::runtime::budget::{Budget, trim};
use crate::runtime::control::Control;
use crate::runtime::stopwatch::Stopwatch;
use crate::train::boost::job::{Job, Start};
use crate::train::boost::params::Histogram;
use crate::train::boost::rounds::{Losses, Rounds, Trainer, diverged};
use crate::train::boost::rows::Rows;
use crate::train::boost::sample::RoundKey;
use args::{RowArgs, Status};
use grow::{Copied, Grower, Report};
use kernels::{Counting, Kernels};
use plan::Plan;
use rows::DeviceRows;
use table::{Binner, Table};

/// The steps that are queued for a first round, and the most that are queued at once.
const FIRST_STEPS: usize = 6;
const MOST_STEPS: usize = 64;

pub(in crate::train::boost) fn train(
    rounds: &Rounds,
    histogram: &Histogram,
    gpu: &'static Gpu,
    limit: Option<usize>,
    stopwatch: &Stopwatch,
) -> Result<Model> {
    let job = rounds.job;
    let made = rounds.workers.run(|control| GpuTrainer::new(gpu, job, histogram, limit, control));
    stopwatch.end("upload and bin");
    let model = made.and_then(|(mut trainer, sum)| rounds.run(&mut trainer, &sum));
    let trimmed = trim(gpu);
    gpu.report_profile();
    model.and_then(|model| trimmed.map(|()| model))
}

struct GpuTrainer<'a> {
    job: &'a Job<'a>,
    stream: Stream,
    kernels: Kernels,
    table: Table,
    report: Report,
    /// The training rows, and any validation rows.
    rows: Vec<DeviceRows>,
    grower: Grower,
    /// For losses that refit their leaves, the host keeps the training rows' scores too.
    on_host: Option<Rows<'a>>,
    /// How many steps of the round under way have been queued.
    queued: usize,
}

impl<'a> GpuTrainer<'a> {
    fn new(
        gpu: &'static Gpu,
        job: &'a Job<'a>,
        histogram: &Histogram,
        limit: Option<usize>,
        control: &Control,
    ) -> Result<(Self, Sum)> {
        let _range = Range::new(c"woodlot: upload and bin");
        let (features, rules) = (job.data.x.features(), Rules::new(job, histogram));
        let interactions = Interactions::new(&histogram.interactions, features);
        let are_hessians_one = job.objective.link == Link::Identity && job.data.weights.is_none();
        let counting = Counting::new(gpu, features, are_hessians_one);
        let kernels = Kernels::load(gpu, counting)?;
        let plan = Plan::new(job, (&rules, &interactions), counting, Budget::new(gpu, limit, 0)?)?;
        let stream = gpu.stream()?;
        let binner = Binner {
            stream: &stream,
            kernels: &kernels.binning,
            job,
            max_bins: histogram.max_bins,
        };
        let (table, start) = rayon::join(|| binner.table(&plan, control), || job.start(control));
        let (Start { sum, training, validation }, table) = (start?, table?);
        let by_group = binner.by_group(&table, counting.group)?;
        let report = Report::new(&stream, job.width, plan.nodes)?;
        let upload = |(set, rows): (usize, &Rows)| {
            let shared = (table.by_column[set].ptr(), report.status());
            DeviceRows::upload(&stream, job, rows, shared, set == 0)
        };
        let rows = [&training].into_iter().chain(&validation).enumerate().map(upload);
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let grower = Grower::new(
            &stream,
            (rules, &interactions),
            (&plan, counting),
            (&table, by_group),
            (&rows[0].args, &report),
        )?;
        let on_host = job.objective.loss.leaf_quantile().map(|_| training);
        Ok((Self { job, stream, kernels, table, report, rows, grower, on_host, queued: 0 }, sum))
    }

    fn update(&self, nodes: Ptr<GrowingNode>) -> Result<()> {
        // SAFETY: the trainer holds the bins and the report.
        self.rows
            .iter()
            .try_for_each(|rows| unsafe { rows.update(&self.stream, &self.kernels, nodes) })
    }

    /// Queues the start of `round`, if there is one, for trees that may take this many `steps`.
    fn start(&mut self, round: usize, steps: usize) -> Result<()> {
        if round >= self.job.params.rounds {
            return Ok(());
        }
        let key = RoundKey::new(self.job.params.tree.seed, round);
        // SAFETY: the trainer holds all that the grower was made with.
        unsafe { self.grower.start(&self.stream, &self.kernels, key) }?;
        self.queued = 0;
        let depth = self.grower.args.rules.max_depth as usize;
        self.go_on(if steps <= depth { depth.min(steps + 1) } else { steps + 1 })
    }

    /// Queues more steps, and then the adding of the trees, which waits if they are not done.
    fn go_on(&mut self, steps: usize) -> Result<()> {
        for _ in 0..steps.min(MOST_STEPS) {
            // SAFETY: as above.
            unsafe { self.grower.step(&self.stream, &self.kernels, self.queued) }?;
            self.queued += 1;
        }
        if self.on_host.is_none() { self.update(self.report.nodes()) } else { Ok(()) }
    }

    fn wait(&mut self, round: usize, control: &Control) -> Result<Copied> {
        loop {
            let copied = self.report.read(&self.stream)?;
            match copied.status() {
                Status { has_diverged: 1.., .. } => return Err(diverged(round)),
                Status { unfinished: 0, .. } => return Ok(copied),
                _ => control.check().and_then(|()| self.go_on(2 + self.queued / 4))?,
            }
        }
    }

    /// Gives the leaves of the round's one tree their quantiles, and adds it.
    fn refit(&mut self, round: usize, nodes: &mut [GrowingNode]) -> Result<()> {
        let Some(rows) = &mut self.on_host else { return Ok(()) };
        let (job, stream) = (self.job, &self.stream);
        let found = stream.alloc::<u32>(rows.len())?;
        let args = RowArgs { leaves: found.ptr(), nodes: self.report.nodes(), ..self.rows[0].args };
        // SAFETY: the tree is done, and each row has a place.
        unsafe {
            stream.launch(
                &self.kernels.find_leaves,
                Grid::new(rows.len().div_ceil(LANES), LANES),
                &args,
            )
        }?;
        let (leaves, tree) = (found.to_vec()?, &job.params.tree);
        let refit =
            Refit { share: args.share, rules: &self.grower.args.rules, signs: &tree.monotonic };
        refit.apply(nodes, rows, &leaves, RoundKey::new(tree.seed, round).rows());
        rows.add(|row, _| nodes[leaves[row] as usize].step);
        // SAFETY: these nodes came from there.
        unsafe { stream.upload(nodes, self.report.nodes()) }?;
        self.update(self.report.nodes())
    }

    fn losses(&self, status: &Status) -> Losses {
        let mean = |set: usize| self.rows.get(set).map(|rows| status.losses[set] / rows.weight);
        let training = mean(0).filter(|_| self.job.measures_loss());
        Losses { training, validation: mean(1), out_of_bag: None }
    }
}

impl Trainer for GpuTrainer<'_> {
    fn begin(&mut self) -> Result<Losses> {
        self.update(Ptr::NULL)?;
        let losses = self.losses(self.report.read(&self.stream)?.status());
        self.start(self.job.first_round(), FIRST_STEPS).map(|()| losses)
    }

    fn boost(&mut self, round: usize, control: &Control) -> Result<(Vec<Tree>, Losses)> {
        let copied = self.wait(round, control)?;
        let mut status = *copied.status();
        let mut grown: Vec<_> = (0..self.job.width).map(|tree| copied.tree(tree)).collect();
        if self.on_host.is_some() {
            self.refit(round, &mut grown[0].0)?;
            status = *self.report.read(&self.stream)?.status();
        }
        self.start(round + 1, status.steps as usize)?;
        let trees = grown.iter().map(|(nodes, units)| to_tree(nodes, units, &self.table.bins));
        Ok((trees.collect::<Result<_>>()?, self.losses(&status)))
    }
}

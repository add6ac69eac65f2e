//! `woodlot bench tree`.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use woodlot_energy::{Measurement, Meter};
use woodlot_gpu::Gpu;
use woodlot_tree::{Criterion, Dataset, Device, Launch, Matrix, Options, Params, fit};

use super::common::{Common, is_a_limit, time};
use super::keys::Key;
use super::report::{Report, Row};
use crate::joules;
use crate::report::note;

/// The last is no builder of its own: it is the third, with the start of CUDA added.
const CONTENDERS: [&str; 5] =
    ["One CPU thread", "All CPU threads", "Host launches", "Device launches", "Host, from cold"];

const FEATURES: usize = 28;

/// The power sensor needs this long for a fair figure.
const METERED: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub struct Arguments {
    /// The smallest table has 10^N rows
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=9))]
    from: u32,
    /// The largest table has 10^N rows
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u32).range(1..=9))]
    to: u32,
    /// The trees in the forest
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    trees: u32,
    /// Stop a builder before a size at which one fit would take longer than this
    #[arg(long, value_name = "N", default_value_t = 300)]
    max_seconds: u32,
    #[command(flatten)]
    common: Common,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Result<()> {
    let &Arguments { from, to, trees, max_seconds, ref common } = arguments;
    ensure!(from <= to, "--from, {from}, is larger than --to, {to}");
    let jobs = common.choose(&[
        ("tree", Params::tree(Criterion::Gini)),
        ("forest", Params::random_forest(Criterion::Gini, trees as usize)),
    ])?;
    let opening = Instant::now();
    let gpu = common.gpu()?;
    let builders = builders(gpu);
    let cold = gpu.map(|_| cold_seconds(opening, &builders[2])).transpose()?;
    let contenders = &CONTENDERS[..if gpu.is_some() { 5 } else { 2 }];
    let unit = format!("rows of {FEATURES} features");
    let mut report = Report::start("tree", unit, gpu, contenders, common.output("tree"), out)?;
    report.baselines = 3;
    let has_meter = Meter::start().inspect_err(|why| note(format!("no joules: {why}"))).is_ok();

    let sizes = (from..to).flat_map(|power| [1, 3].map(|times| times * 10usize.pow(power)));
    for size in sizes.chain([10usize.pow(to)]) {
        let table = Table::new(size)?;
        let data = table.dataset()?;
        for (job, params) in &jobs {
            let (mut rows, mut agreed) = (Vec::new(), None);
            for (&contender, options) in contenders.iter().zip(&builders) {
                let expected = report.series(job, contender).last().map(|row| row.scaled_to(size));
                if report.has_stopped(job, contender) {
                    continue;
                } else if let Some(seconds) = expected.filter(|&s| s > max_seconds.into()) {
                    let why = format!("a fit would take over {seconds:.0} s; see --max-seconds");
                    report.stop(job, contender, size, why);
                    continue;
                }
                match measure(&data, params, options, common.budget(), has_meter) {
                    Ok(Timed { fingerprint, seconds, runs, joules }) => {
                        let (first, right) = agreed.get_or_insert((contender, fingerprint.clone()));
                        ensure!(
                            fingerprint == *right,
                            "the {job} of {size} rows differs between {first} and {contender}"
                        );
                        rows.push(Row { job, contender, size, seconds, runs, joules });
                    }
                    Err(woodlot_tree::Error::Gpu(error)) if is_a_limit(&error) => {
                        report.stop(job, contender, size, error);
                    }
                    Err(error) => bail!("the {job} of {size} rows failed ({contender}): {error}"),
                }
            }
            let warm = rows.iter().find(|row| row.contender == CONTENDERS[2]);
            rows.extend(warm.zip(cold).map(|(warm, cold)| Row {
                contender: CONTENDERS[4],
                seconds: warm.seconds + cold,
                joules: None,
                ..*warm
            }));
            report.add(rows, out)?;
        }
        report.save()?;
    }
    report.finish(out)
}

/// In the order of [`CONTENDERS`].
fn builders(gpu: Option<&Gpu>) -> Vec<Options<'static>> {
    let builder = |device, threads, launch| {
        let mut options = Options::default();
        (options.device, options.threads, options.launch) = (device, threads, launch);
        options
    };
    let on_cpu = [Some(1), None].map(|threads| builder(Device::Cpu, threads, Launch::Auto));
    let on_gpu = gpu.into_iter().flat_map(|gpu| {
        [Launch::Host, Launch::Device]
            .map(|launch| builder(Device::Cuda(gpu.ordinal()), None, launch))
    });
    on_cpu.into_iter().chain(on_gpu).collect()
}

/// What a process's first fit on the GPU takes beyond a later one, if it began at `opening`.
fn cold_seconds(opening: Instant, options: &Options) -> Result<f64> {
    let table = Table::new(10)?;
    let (data, params) = (table.dataset()?, Params::tree(Criterion::Gini));
    fit(&data, &params, options)?;
    let first = opening.elapsed().as_secs_f64();
    Ok(first - time(Duration::ZERO, || fit(&data, &params, options))?.0)
}

struct Timed {
    fingerprint: String,
    seconds: f64,
    runs: usize,
    joules: Option<f64>,
}

fn measure(
    data: &Dataset,
    params: &Params,
    options: &Options,
    budget: Duration,
    has_meter: bool,
) -> woodlot_tree::Result<Timed> {
    let work = || fit(data, params, options);
    // The CPU needs no warming up, and its slowest fits are too long to repeat.
    if options.device != Device::Cpu {
        work()?;
    }
    let meter = has_meter.then(Meter::start).and_then(Result::ok);
    let budget = if meter.is_some() && !budget.is_zero() { budget.max(METERED) } else { budget };
    let mut last = None;
    let (seconds, runs) = time(budget, || work().map(|fit| last.replace(fit.model)))?;
    let watts = meter.and_then(|meter| watts(&meter.stop(), options.device));
    let fingerprint = last.map(|model| model.fingerprint()).unwrap_or_default();
    Ok(Timed { fingerprint, seconds, runs, joules: watts.map(|watts| watts * seconds) })
}

/// The GPU's power if it was used, and the CPU's wherever that can be read.
fn watts(measured: &Measurement, device: Device) -> Option<f64> {
    let [gpu, cpu] = joules::parts(measured, device).map(|part| part?.joules());
    let joules = if device == Device::Cpu { cpu? } else { gpu? + cpu.unwrap_or(0.0) };
    Some(joules / measured.seconds)
}

/// Uniform features, and two classes that depend on eight of them, with noise.
struct Table {
    cells: Vec<f32>,
    labels: Vec<u32>,
}

impl Table {
    fn new(rows: usize) -> Result<Self> {
        let mut cells = Vec::new();
        ensure!(cells.try_reserve(rows * FEATURES).is_ok(), "no memory for {rows} rows");
        cells.extend((0..rows * FEATURES).map(f32::at));
        let label = |(row, x): (usize, &[f32])| {
            let signal: f32 = x[..8].chunks(2).map(|x| (x[0] - 0.3) * (x[1] - 0.5)).sum();
            u32::from(signal + 0.5 * (f32::at(cells.len() + row) - 0.5) > 0.0)
        };
        let labels = cells.chunks(FEATURES).enumerate().map(label).collect();
        Ok(Self { cells, labels })
    }

    fn dataset(&self) -> woodlot_tree::Result<Dataset<'_>> {
        Dataset::classification(Matrix::from_rows(&self.cells, FEATURES)?, &self.labels)
    }
}

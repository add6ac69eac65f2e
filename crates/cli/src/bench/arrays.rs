//! `woodlot bench arrays` and `woodlot bench sort`.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use woodlot_array::{Algorithm, Array, Device, Error, Options, to_device};
use woodlot_gpu::Gpu;

use super::common::{Common, is_a_limit, time};
use super::jobs::{Data, Job};
use super::keys::Key;
use super::report::{Report, Row};

const CONTENDERS: [&str; 3] = ["CPU", "GPU with copies", "GPU without copies"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The smallest size is 2^N keys
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u8).range(..=32))]
    from: u8,
    /// The largest size is 2^N keys
    #[arg(long, value_name = "N", default_value_t = 28, value_parser = value_parser!(u8).range(..=32))]
    to: u8,
    /// Each size is 2^N times the one before
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..))]
    step: u8,
    /// The type of the keys
    #[arg(long, value_enum, default_value_t = KeyType::Uint32)]
    dtype: KeyType,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KeyType {
    Uint32,
    Uint64,
    Float32,
    Float64,
}

type Jobs = [(&'static str, Job)];

pub fn run(name: &str, jobs: &Jobs, arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let Arguments { from, to, common, .. } = arguments;
    ensure!(from <= to, "--from, {from}, is larger than --to, {to}");
    let jobs = common.choose(jobs)?;
    match arguments.dtype {
        KeyType::Uint32 => sweep::<u32>(name, &jobs, arguments, out),
        KeyType::Uint64 => sweep::<u64>(name, &jobs, arguments, out),
        KeyType::Float32 => sweep::<f32>(name, &jobs, arguments, out),
        KeyType::Float64 => sweep::<f64>(name, &jobs, arguments, out),
    }
}

fn sweep<K: Key>(
    name: &str,
    jobs: &Jobs,
    arguments: &Arguments,
    out: &mut dyn Write,
) -> Result<()> {
    let gpu = arguments.common.gpu()?;
    let contenders = &CONTENDERS[..if gpu.is_some() { 3 } else { 1 }];
    let output = arguments.common.output(name);
    let unit = format!("uniform {} keys", K::DTYPE);
    let mut report = Report::start(name, unit, gpu, contenders, output, out)?;

    let budget = arguments.common.budget();
    let on_gpu = Device::Cuda(gpu.map_or(0, Gpu::ordinal));
    // Each contender's device, and whether its input is there before the clock starts.
    let places = [(Device::Cpu, false), (on_gpu, false), (on_gpu, true)];
    for power in (arguments.from..arguments.to).step_by(arguments.step.into()).chain([arguments.to])
    {
        let size = 1 << power;
        let data = Data::<K>::new(size)?;
        for &(job, work) in jobs {
            let mut rows = Vec::new();
            for (&contender, (device, resident)) in contenders.iter().zip(places) {
                if report.has_stopped(job, contender) {
                    continue;
                }
                match measure(&data, work, device, resident, budget) {
                    Ok(Some((seconds, runs))) => {
                        rows.push(Row { job, contender, size, seconds, runs, joules: None });
                    }
                    Ok(None) => bail!("{job} of {size} keys gave a wrong result ({contender})"),
                    Err(error @ Error::OutOfMemory(_)) => report.stop(job, contender, size, error),
                    Err(Error::Gpu(error)) if is_a_limit(&error) => {
                        report.stop(job, contender, size, error)
                    }
                    Err(error) => bail!("{job} of {size} keys failed ({contender}): {error}"),
                }
            }
            report.add(rows, out)?;
        }
        report.save()?;
    }
    report.finish(out)
}

/// The seconds and the number of runs, or `None` if the first run, which also warms up, is wrong.
fn measure<K: Key>(
    data: &Data<K>,
    job: Job,
    device: Device,
    resident: bool,
    budget: Duration,
) -> Result<Option<(f64, usize)>, Error> {
    // The CPU has no bitonic network, so its default sort stands in.
    let stands_in = (job, device) == (Job::Sort(Algorithm::Bitonic), Device::Cpu);
    let job = if stands_in { Job::Sort(Algorithm::Auto) } else { job };
    let mut options = Options::default();
    options.device = device;

    let (mut inputs, copies) = (data.inputs(job), &mut Vec::new());
    if resident {
        *copies = inputs.iter().map(|view| to_device(view, &options)).collect::<Result<_, _>>()?;
        inputs = copies.iter().map(Array::view).collect();
    }
    let work = || data.run(job, &inputs, options);
    let is_right = data.is_right(job, &work()?)?;
    is_right.then(|| time(budget, work)).transpose()
}

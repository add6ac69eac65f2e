//! Chooses where an operation runs, and moves its input there and its results back.

use std::sync::OnceLock;

use woodlot_gpu::{Attempt, Device, Gpu, Stream, try_gpu};
use woodlot_memory::Reserve;

use crate::array::Items;
use crate::cpu::Cpu;
use crate::engine::Engine;
use crate::error::require;
use crate::gpu::{Cuda, default_stream};
use crate::{Array, Error, Options, Result, View};

/// The input that is worth a CPU thread, if each item takes a nanosecond.
const NANOSECONDS_A_THREAD: f64 = 400_000.0;

// These, and each operation's `Cost`, are fitted to `woodlot bench arrays` on an H100.

/// What a job on the GPU takes, however small.
const GPU_SECONDS: f64 = 50e-6;

/// What each CPU thread after the first adds to the speed.
const FURTHER_THREAD: f64 = 0.5;

/// The bytes a second that one thread moves to or from the GPU, and that the bus does.
const COPY_RATES: (f64, f64) = (7e9, 25e9);

/// Work on host arrays keeps at most this share of the GPU's memory for the next call. Their user
/// may not even know that a GPU was taken.
const KEPT_SHARE: usize = 8;

/// The most that a thread allocates besides the buffers that it may be refused.
const THREAD_BYTES: usize = 1 << 20;

/// What an operation costs, for choosing the device and the number of threads.
pub(crate) struct Cost {
    /// One CPU thread's time for an item.
    pub nanoseconds: f64,
    /// The size of the results.
    pub bytes_out: usize,
}

/// The side on which an operation runs.
pub(crate) struct Side<'a> {
    pub engine: &'a dyn Engine,
    stream: Option<&'a Stream>,
    /// A stream of the GPU that holds input, if one does.
    holder: Option<&'a Stream>,
}

impl Side<'_> {
    /// The view's items in C order, on this side.
    pub fn fetch(&self, view: &View) -> Result<Items> {
        let stream = view.gpu.and(self.holder);
        let items = match stream {
            _ if view.is_packed() => Items::borrowed(view, stream),
            Some(stream) => Cuda(stream).pack(view)?,
            None => Cpu.pack(view)?,
        };
        items.moved(self.stream)
    }
}

/// Runs `work` where the options say. Its results go to the GPU that holds input, if one does.
pub(crate) fn run<const N: usize>(
    inputs: &[&View],
    cost: Cost,
    options: &Options,
    work: impl Fn(&Side) -> Result<[Array; N]> + Sync,
) -> Result<[Array; N]> {
    let results = place(inputs, cost, options, &|side| work(side).map(Vec::from))?;
    Ok(results.try_into().expect("each result is returned"))
}

fn place(
    inputs: &[&View],
    cost: Cost,
    options: &Options,
    work: &(dyn Fn(&Side) -> Result<Vec<Array>> + Sync),
) -> Result<Vec<Array>> {
    let named = if let Device::Cuda(number) = options.device { Some(number) } else { None };
    let holder = inputs.iter().find_map(|view| view.gpu);
    let streamed = options.stream.map(|stream| stream.gpu().ordinal());
    let number = holder.or(named).or(streamed).unwrap_or(0);
    for other in inputs.iter().map(|view| view.gpu).chain([named, streamed]).flatten() {
        require!(
            other == number,
            "the arrays, the device and the stream must be on one GPU, not on cuda:{number} and \
             cuda:{other}"
        );
    }

    let bytes = cost.bytes_out + inputs.iter().map(|a| a.len() * a.dtype.size()).sum::<usize>();
    let nanoseconds = cost.nanoseconds * inputs[0].len() as f64;
    let copy_threads = threads(options, bytes as f64 / COPY_RATES.0 * 1e9);
    let cpu_threads = threads(options, nanoseconds);
    let attempt = |on_gpu: bool| {
        let stream = match options.stream {
            Some(stream) => Some(stream.clone()),
            None if on_gpu || holder.is_some() => Some(default_stream(Gpu::open(number)?)?),
            None => None,
        };
        let (home, stream) = (holder.and(stream.as_ref()), stream.as_ref().filter(|_| on_gpu));
        let copies = inputs.iter().any(|view| view.gpu.is_none());
        let threads = if on_gpu { if copies { copy_threads } else { 1 } } else { cpu_threads };
        let results = on_threads(threads, || {
            let cuda = stream.map(Cuda);
            let engine = cuda.as_ref().map_or(&Cpu as &dyn Engine, |cuda| cuda);
            let results = work(&Side { engine, stream, holder: home })?.into_iter();
            let moved = results.map(|a| Ok(Array { items: a.items.moved(home)?, shape: a.shape }));
            moved.collect::<Result<Vec<_>>>()
        })?;
        if let (Some(stream), None) = (home, options.stream) {
            stream.synchronize()?;
        } else if let (None, Some(stream)) = (home, stream) {
            give_back(stream, bytes)?;
        }
        Ok(results)
    };

    let copy_rate = (COPY_RATES.0 * copy_threads as f64).min(COPY_RATES.1);
    let cpu_speed = 1.0 + FURTHER_THREAD * (cpu_threads - 1) as f64;
    let saving = nanoseconds * 1e-9 / cpu_speed - GPU_SECONDS - bytes as f64 / copy_rate;
    match options.device {
        Device::Cpu => attempt(false),
        _ if holder.or(named).is_some() => attempt(true),
        _ => {
            let calls_for_the_cpu =
                |error: &Error| matches!(error, Error::Gpu(error) if error.calls_for_the_cpu());
            match try_gpu(number, saving, |_| attempt(true), calls_for_the_cpu)? {
                Attempt::Done(results) => Ok(results),
                Attempt::UseCpu { notice } => {
                    notice.zip(options.notify).inspect(|(notice, notify)| notify(notice));
                    attempt(false)
                }
            }
        }
    }
}

/// Hands back what a job with this many `bytes` of input and results has left in the pool.
fn give_back(stream: &Stream, bytes: usize) -> Result<()> {
    let (gpu, kept) = (stream.gpu(), stream.gpu().limits().total_bytes / KEPT_SHARE);
    // With its scratch, a job takes a few times its bytes. A small one is spared the calls.
    if bytes > kept / 16 {
        stream.synchronize()?;
        gpu.trim(gpu.held_bytes() + kept)?;
    }
    Ok(())
}

/// The threads that are worth starting for work that takes one of them this long.
fn threads(options: &Options, nanoseconds: f64) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = || *CORES.get_or_init(woodlot_memory::cores);
    ((nanoseconds / NANOSECONDS_A_THREAD) as usize)
        .min(options.threads.unwrap_or_else(cores))
        .max(1)
}

/// The pool lives for this call only, so a forked child never meets one that has lost its threads.
fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let threads = woodlot_memory::threads_with_room(threads, THREAD_BYTES);
    let _reserve = Reserve::new(threads * THREAD_BYTES)?;
    if threads == 1 {
        return work();
    }
    let pool = woodlot_memory::pool(threads).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::OutOfMemory => Error::OutOfMemory(threads * THREAD_BYTES),
        _ => Error::Threads(cause.to_string()),
    });
    pool?.install(work)
}

/// A copy of `a` on the GPU that `options` name; else on the one that holds it, or the first.
pub fn to_device(a: &View, options: &Options) -> Result<Array> {
    require!(options.device != Device::Cpu, "to_device needs a GPU, not the device \"cpu\"");
    let streamed = options.stream.map(|stream| stream.gpu().ordinal());
    let number = match options.device {
        Device::Cuda(number) => number,
        _ => a.gpu.or(streamed).unwrap_or(0),
    };
    // An empty input on that GPU keeps the result there.
    let anchor = View::packed(0, a.dtype, &[0], Some(number));
    let [copy] = run(&[a, &anchor], Cost { nanoseconds: 0.0, bytes_out: 0 }, options, |side| {
        let items = if a.gpu.is_some() { side.engine.pack(a) } else { side.fetch(a) }?;
        Ok([Array { items, shape: a.shape.clone() }])
    })?;
    Ok(copy)
}

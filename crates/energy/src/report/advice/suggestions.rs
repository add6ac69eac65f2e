//! What the figures suggest doing.

use crate::profile::{Memory, Operation, Profile};
use crate::report::attribution::{Reason, Sparse};
use crate::report::rows::{self, Kind, Row};
use crate::report::summary::{Rule, Summary};
use crate::report::units::{counted, figure, percent, time};

pub const RULES: [Rule; 7] = [
    ("idle", idle),
    ("unused_gpus", unused_gpus),
    ("pageable", pageable),
    ("launch_bound", launch_bound),
    ("dominant", dominant),
    ("throttled", throttled),
    ("group", grouped),
];

fn idle(_: &Profile, summary: &Summary) -> Option<String> {
    let row = summary.rows.iter().find(|row| row.kind == Kind::Idle)?;
    let share = summary.share(row.joules).filter(|&share| share >= 0.3)?;
    Some(format!(
        "{} of the energy went on an idle GPU, at {} W. Shorten the host's work, or overlap it \
         with the GPU's.",
        percent(share),
        figure(row.watts?)
    ))
}

fn unused_gpus(profile: &Profile, summary: &Summary) -> Option<String> {
    let unused = profile.gpus().filter(|(_, gpu)| gpu.users == 0).count();
    (unused > 0 && unused < summary.gpus.len()).then(|| {
        format!(
            "The total includes {} with no work. Set CUDA_VISIBLE_DEVICES to count only those in use.",
            counted(unused, "GPU")
        )
    })
}

fn pageable(profile: &Profile, summary: &Summary) -> Option<String> {
    let copies = (0..).zip(&profile.names.operations);
    let copies =
        copies.filter(|(_, operation)| matches!(operation, Operation::Copy(_, Memory::Pageable)));
    let seconds: f64 = copies.map(|(index, _)| rows::operation(profile, index).seconds).sum();
    let used: f64 =
        summary.gpus.iter().filter(|gpu| gpu.busy_seconds > 0.0).map(|gpu| gpu.seconds).sum();
    // A long start-up, such as importing PyTorch, hides them from the first test.
    let of_busy = seconds / summary.gpus.iter().map(|gpu| gpu.busy_seconds).sum::<f64>();
    (seconds > 0.05 * used || (seconds > 0.05 && of_busy > 0.25)).then(|| {
        format!(
            "Copies with pageable memory took {}, or {} of the GPU's busy time. Pinned memory \
             (cudaMallocHost, or pin_memory in PyTorch) copies faster, and can overlap with kernels.",
            time(seconds),
            percent(of_busy.min(1.0))
        )
    })
}

fn launch_bound(_: &Profile, summary: &Summary) -> Option<String> {
    summary.gpus.iter().find_map(|gpu| {
        let Sparse { seconds, busy_seconds, calls } = gpu.sparse;
        (calls >= 1000.0 && calls >= 5000.0 * seconds && seconds >= 0.1 * gpu.seconds).then(|| {
            format!(
                "For {} the work looks launch-bound: {} launches a second, of {} each, kept the \
                 GPU only {} busy. Fuse kernels, use larger batches, or replay a CUDA graph.",
                time(seconds),
                figure(calls / seconds),
                time(busy_seconds / calls),
                percent(busy_seconds / seconds)
            )
        })
    })
}

fn dominant(_: &Profile, summary: &Summary) -> Option<String> {
    let all = summary.total.joules?.value;
    let mut kernels =
        summary.rows.iter().flat_map(Row::with_members).filter(|row| row.kind == Kind::Kernel);
    kernels.find_map(|row| {
        let (hedge, joules) = match row.bounds {
            Some([low, _]) => ("at least ", low),
            None => ("", row.joules?.value),
        };
        (joules >= 0.5 * all).then(|| {
            format!(
                "One kernel used {hedge}{} of the energy, so tune it first: {}",
                percent(joules / all),
                row.label
            )
        })
    })
}

fn throttled(_: &Profile, summary: &Summary) -> Option<String> {
    (summary.throttled_part() >= 0.1).then(|| {
        "The GPU often ran at its limit, where a lower clock tends to save more energy than it \
         costs in time. `woodlot tune --clocks` looks for one."
            .into()
    })
}

fn grouped(profile: &Profile, summary: &Summary) -> Option<String> {
    let row = summary.rows.iter().find(|row| row.reason == Some(Reason::Together))?;
    (summary.share(row.joules)? >= 0.25 && !profile.replay).then(|| {
        "To give each costly kernel of the group its own joules, run the program with `woodlot \
         energy --replay`."
            .into()
    })
}

//! What a reader should know before trusting the figures, and what the figures suggest.

use super::attribution::Reason;
use super::names::shorten;
use super::rows::{self, Kind};
use super::summary::{Remark, Summary};
use super::units::{count, counted, figure, percent, time};
use crate::Energy;
use crate::profile::{Exit, Memory, Operation, Profile};

type Rule = (&'static str, fn(&Profile, &Summary) -> Option<String>);

pub(super) fn notes(profile: &Profile, summary: &Summary) -> Vec<Remark> {
    let rules: [Rule; 9] = [
        ("too_short", too_short),
        ("no_power", no_power),
        ("failed", failed),
        ("ranks", odd_ranks),
        ("dropped", dropped),
        ("throttled", throttled),
        ("other_users", other_users),
        ("mig", sliced),
        ("unexplained", unexplained),
    ];
    let gaps = profile.gaps.iter().map(|gap| Remark { kind: "gap", text: gap.to_string() });
    gaps.chain(apply(&rules, profile, summary)).collect()
}

pub(super) fn suggestions(profile: &Profile, summary: &Summary) -> Vec<Remark> {
    let rules: [Rule; 7] = [
        ("idle", idle),
        ("unused_gpus", unused_gpus),
        ("pageable", pageable),
        ("launch_bound", launch_bound),
        ("dominant", dominant),
        ("throttled", held_back),
        ("group", grouped),
    ];
    apply(&rules, profile, summary)
}

fn apply(rules: &[Rule], profile: &Profile, summary: &Summary) -> Vec<Remark> {
    let remark = |&(kind, rule): &Rule| Some(Remark { kind, text: rule(profile, summary)? });
    rules.iter().filter_map(remark).collect()
}

fn too_short(_: &Profile, summary: &Summary) -> Option<String> {
    (summary.total.energy == Energy::TooShort)
        .then(|| "The sensors resolve nothing under 0.2 s. Repeat the work to measure it.".into())
}

fn no_power(profile: &Profile, _: &Summary) -> Option<String> {
    let blind = profile.gpus().any(|(_, gpu)| gpu.users > 0 && gpu.readings.power.is_empty());
    blind.then(|| "A GPU gave no power samples, so its joules cannot be shared out.".into())
}

fn failed(profile: &Profile, _: &Summary) -> Option<String> {
    let failed = profile.ranks.iter().find(|rank| rank.exit != Exit::Code(0))?;
    let who = failed.rank.map_or("The program".into(), |rank| format!("Rank {rank}"));
    Some(match failed.exit {
        Exit::Code(code) => format!("{who} exited with status {code}."),
        Exit::Signal(signal) => format!("{who} was ended by signal {signal}."),
    })
}

fn odd_ranks(profile: &Profile, _: &Summary) -> Option<String> {
    let mut numbers: Vec<u32> = profile.ranks.iter().filter_map(|rank| rank.rank).collect();
    numbers.sort_unstable();
    let (due, &found) = (0..).zip(&numbers).find(|(due, found)| due != *found)?;
    (numbers.len() > 1).then(|| match found < due {
        true => format!("Rank {found} comes twice, so these files hold more than one job."),
        false => format!("Rank {due} left no file, so its work is missing."),
    })
}

fn dropped(profile: &Profile, _: &Summary) -> Option<String> {
    (profile.dropped > 0).then(|| {
        format!(
            "Dropped records: {}. Their calls are missing, and their joules fall to other rows.",
            count(profile.dropped)
        )
    })
}

/// The part of its time that the most throttled GPU was held down.
fn throttled_part(summary: &Summary) -> f64 {
    summary.gpus.iter().map(|gpu| gpu.throttled_seconds / gpu.seconds.max(1e-9)).fold(0.0, f64::max)
}

fn throttled(_: &Profile, summary: &Summary) -> Option<String> {
    let part = throttled_part(summary);
    (part > 0.0).then(|| {
        format!(
            "Power or heat throttled a GPU for {} of the run. A kernel that reaches the limit \
             draws more in a burst than it would alone.",
            percent(part)
        )
    })
}

fn other_users(profile: &Profile, _: &Summary) -> Option<String> {
    let most =
        profile.gpus().map(|(_, gpu)| gpu.readings.other_users).max().filter(|&most| most > 0)?;
    let others =
        if most == 1 { "Another process".into() } else { format!("{most} other processes") };
    Some(format!(
        "{others} held a GPU. The sensors see the whole card, so these joules include theirs."
    ))
}

fn sliced(profile: &Profile, _: &Summary) -> Option<String> {
    let sliced = profile.gpus().any(|(_, gpu)| gpu.readings.sliced);
    sliced.then(|| "A GPU is split by MIG, so its joules are those of every slice.".into())
}

fn unexplained(_: &Profile, summary: &Summary) -> Option<String> {
    let share = summary.share(summary.rows.last()?.joules)?.abs();
    (share >= 0.1)
        .then(|| format!("The traced work leaves {} of the energy unexplained.", percent(share)))
}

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
    (seconds > 0.05 * used).then(|| {
        format!(
            "Copies with pageable memory took {}. Pinned memory (cudaMallocHost, or pin_memory in \
             PyTorch) copies faster, and can overlap with kernels.",
            time(seconds)
        )
    })
}

fn launch_bound(profile: &Profile, summary: &Summary) -> Option<String> {
    profile.gpus().zip(&summary.gpus).find_map(|((_, gpu), row)| {
        let calls = rows::sum(gpu.activity.operations.values().map(|track| track.calls)) as f64;
        let (rate, busy) = (calls / row.active_seconds, row.busy_seconds / row.active_seconds);
        (calls >= 1000.0 && rate >= 10_000.0 && busy < 0.6 && row.active_seconds >= 0.1 * row.seconds).then(|| {
            format!(
                "The work looks launch-bound: {} launches a second, of {} each, keep the GPU only \
                 {} busy. Fuse kernels, use larger batches, or replay a CUDA graph.",
                figure(rate),
                time(row.busy_seconds / calls),
                percent(busy)
            )
        })
    })
}

fn dominant(_: &Profile, summary: &Summary) -> Option<String> {
    let all = summary.total.joules?.value;
    let mut kernels = summary
        .rows
        .iter()
        .flat_map(|row| row.members.iter().chain([row]))
        .filter(|row| row.kind == Kind::Kernel);
    kernels.find_map(|row| {
        let (hedge, joules) = match row.bounds {
            Some([low, _]) => ("at least ", low),
            None => ("", row.joules?.value),
        };
        (joules >= 0.5 * all).then(|| {
            format!(
                "One kernel used {hedge}{} of the energy, so tune it first: {}",
                percent(joules / all),
                shorten(&row.name, 60)
            )
        })
    })
}

fn held_back(_: &Profile, summary: &Summary) -> Option<String> {
    (throttled_part(summary) >= 0.1).then(|| {
        "The GPU often ran at its limit, where a lower clock tends to save more energy than it \
         costs in time. `woodlot tune --clocks` looks for one."
            .into()
    })
}

fn grouped(_: &Profile, summary: &Summary) -> Option<String> {
    let row = summary.rows.iter().find(|row| row.reason == Some(Reason::Together))?;
    (summary.share(row.joules)? >= 0.5).then(|| {
        "To get the watts of one kernel in a group, run it by itself for 0.1 s or more.".into()
    })
}

//! What a reader should know before trusting the figures.

use crate::Energy;
use crate::profile::{Exit, Gpu, Outcome, Profile, SHARED_GPU};
use crate::report::summary::{Rule, Summary};
use crate::report::units::{count, counted, figure, percent, time};

pub const RULES: [Rule; 11] = [
    ("too_short", too_short),
    ("no_power", no_power),
    ("failed", failed),
    ("ranks", odd_ranks),
    ("dropped", dropped),
    ("throttled", throttled),
    ("other_users", other_users),
    ("mig", sliced),
    ("unexplained", unexplained),
    ("above_peak", above_peak),
    ("replay", replay),
];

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
    // After the last rank, the next number due is the job's size.
    let size = profile.ranks.iter().filter_map(|rank| rank.job_size).max();
    if let ([rank], Some(size @ 2..)) = (&numbers[..], size) {
        return Some(format!(
            "This is only rank {rank} of {size}, so the others' work is missing."
        ));
    }
    let mut numbered = (0..).zip(numbers.iter().chain(&size));
    let (due, &found) = numbered.find(|(due, found)| due != *found)?;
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

fn throttled(_: &Profile, summary: &Summary) -> Option<String> {
    let part = summary.throttled_part();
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

fn above_peak(_: &Profile, summary: &Summary) -> Option<String> {
    let peak = summary.gpus.iter().filter_map(|gpu| gpu.peak_watts).reduce(f32::max)?;
    let large = summary.rows.iter().filter(|row| summary.share(row.joules) >= Some(0.05));
    large.filter_map(|row| row.watts).any(|watts| watts > 1.1 * f64::from(peak)).then(|| {
        "A row's watts are above the peak. They count only the moments when it ran, and the \
         sensor's samples include the gaps between those."
            .into()
    })
}

fn replay(profile: &Profile, summary: &Summary) -> Option<String> {
    let replays = || summary.gpus.iter().filter_map(|gpu| gpu.replay.as_ref());
    let splits = || replays().flat_map(|replay| &replay.groups);
    let mut sentences = Vec::new();
    if let Some(largest) = splits().max_by(|a, b| a.joules.total_cmp(&b.joules)) {
        sentences.push(format!(
            "Replay measured {}, with {} of their group's time. The parts came to {} {} than the \
             group's {} J. They are scaled to fit, and their intervals are wider by as much.",
            counted(largest.kernels, "kernel"),
            percent(largest.time_share),
            percent(largest.gap.abs()),
            if largest.gap < 0.0 { "less" } else { "more" },
            figure(largest.joules)
        ));
        if let all @ 2.. = splits().count() {
            let widest = splits().map(|split| split.gap.abs()).fold(0.0, f64::max);
            sentences.push(format!(
                "It split {all} groups in all, with gaps of up to {}.",
                percent(widest)
            ));
        }
    } else if !summary.rows.is_empty() {
        sentences.push(
            "Replay split no group. It needs kernels that take turns for a few seconds, and that \
             can be repeated."
                .into(),
        );
    }
    let seconds = replays().map(|replay| replay.seconds).fold(0.0, f64::max);
    if seconds > 0.0 {
        let joules = replays().map(|replay| replay.joules).sum::<Option<f64>>();
        let joules = joules.map_or(String::new(), |joules| format!(" and {} J", figure(joules)));
        sentences
            .push(format!("Replay's own {}{joules} are in none of the figures.", time(seconds)));
        if profile.gpus().any(|(_, gpu)| was_paused_while_shared(gpu)) {
            sentences.push(
                "Processes shared a GPU, so the total lacks their work during each other's \
                 replays. Measure this program without --replay."
                    .into(),
            );
        }
    }
    (profile.replay && !sentences.is_empty()).then(|| sentences.join(" "))
}

fn was_paused_while_shared(gpu: &Gpu) -> bool {
    let shared = Outcome::Refused(SHARED_GPU.into());
    let mut replays = gpu.activity.replays.values().flatten();
    !gpu.activity.pauses.is_empty() && (gpu.users > 1 || replays.any(|own| own.outcome == shared))
}

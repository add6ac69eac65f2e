//! One GPU's power over time, as SVG. It holds no text from the traced program.

use super::attribution::{Timeline, Window};
use super::units::{figure, percent, time};
use crate::profile::Gpu;

const LEFT: f64 = 56.0;
const WIDTH: f64 = 1000.0;
const TOP: f64 = 12.0;
const HEIGHT: f64 = 220.0;
/// The strip below the plot that shows how busy the GPU was.
const STRIP: f64 = 22.0;
/// A run with more samples than this is drawn as means, inside the band of their extremes.
const POINTS: usize = 500;

pub(super) fn chart(gpu: &Gpu, bin_log2: u32) -> Option<String> {
    let line = Timeline::new(gpu, bin_log2);
    let seconds = line.seconds(gpu.spans.last()?.end);
    let samples =
        gpu.readings.power.iter().map(|&(time, watts)| (line.seconds(time), f64::from(watts)));
    let samples: Vec<_> = samples.filter(|sample| (0.0..=seconds).contains(&sample.0)).collect();
    if samples.len() < 2 || seconds <= 0.0 {
        return None;
    }
    let limit = gpu.readings.limit.map(f64::from);
    let most = 1.05 * samples.iter().map(|sample| sample.1).chain(limit).fold(1.0, f64::max);
    let x = |at: f64| LEFT + WIDTH * (at / seconds).clamp(0.0, 1.0);
    let y = |watts: f64| TOP + HEIGHT * (1.0 - watts / most);
    let (right, base) = (LEFT + WIDTH, TOP + HEIGHT + 8.0 + STRIP);

    let mut svg = format!(
        "<svg viewBox='0 0 {} {}' role='img' aria-label='Power over time'>",
        right + 24.0,
        base + 24.0
    );
    for watts in ticks(most, 5.0) {
        let (y, label) = (y(watts), figure(watts));
        svg += &format!(
            "<path class='grid' d='M{LEFT} {y:.1}H{right}'/><text class='end' x='{}' y='{y:.1}' dy='4'>{label} W</text>",
            LEFT - 8.0
        );
    }
    for at in ticks(seconds, 10.0) {
        let label = (at * 1e9).round() / 1e9;
        svg += &format!("<text x='{:.1}' y='{}'>{label} s</text>", x(at), base + 18.0);
    }
    for (class, spans) in [("held", &gpu.readings.throttled), ("paused", &gpu.activity.pauses)] {
        let windows = spans.iter().map(|&span| line.window(span));
        let mut edges =
            Vec::from_iter(windows.map(|own| (x(own.start).floor(), x(own.end).ceil())));
        edges.dedup();
        let shade = |(from, to): &(f64, f64)| format!("M{from} {TOP}H{to}v{HEIGHT}H{from}z");
        svg +=
            &format!("<path class='{class}' d='{}'/>", String::from_iter(edges.iter().map(shade)));
    }
    if let Some(limit) = limit {
        svg += &format!("<path class='limit' d='M{LEFT} {:.1}H{right}'/>", y(limit));
    }

    let (mut means, mut highs, mut lows, mut tips) =
        (Vec::new(), Vec::new(), Vec::new(), String::new());
    let (mut from, mut strip) = (0.0, format!("M{LEFT} {base}"));
    for samples in samples.chunks(samples.len().div_ceil(POINTS)) {
        let (to, watts) = (samples[samples.len() - 1].0, samples.iter().map(|sample| sample.1));
        let mean = watts.clone().sum::<f64>() / samples.len() as f64;
        let point = |watts: f64| format!("{:.1},{:.1}", x(to.midpoint(from)), y(watts));
        means.push(point(mean));
        highs.push(point(watts.clone().fold(mean, f64::max)));
        lows.push(point(watts.fold(mean, f64::min)));
        let busy = line.busy.share(Window { start: from, end: to }).min(1.0);
        let (left, width, bar) = (x(from), x(to) - x(from), STRIP * busy);
        strip += &format!("V{:.1}H{:.1}", base - bar, x(to));
        let busy = if gpu.users > 0 { format!(", {} busy", percent(busy)) } else { String::new() };
        tips += &format!(
            "<path class='tip' d='M{left:.2} {TOP}h{width:.2}V{base}h-{width:.2}z'><title>{}: {} W{busy}</title></path>",
            time(to),
            figure(mean)
        );
        from = to;
    }
    svg += &format!("<path class='busy' d='{strip}V{base}z'/>");
    highs.extend(lows.into_iter().rev());
    svg += &format!("<polygon class='band' points='{}'/>", highs.join(" "));
    svg += &format!("<polyline class='power' points='{}'/>", means.join(" "));
    if gpu.users > 0 {
        svg += &format!("<text class='end' x='{}' y='{}'>busy</text>", LEFT - 8.0, base - 6.0);
    }
    Some(svg + &tips + "</svg>")
}

/// Round numbers from 0 to `most`, no more than `count` steps apart.
fn ticks(most: f64, count: f64) -> impl Iterator<Item = f64> {
    let decade = 10f64.powf((most / count).log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|step| step * decade);
    let step = steps.into_iter().find(|step| most / step <= count).unwrap_or(10.0 * decade);
    (0..=(most / step) as u32).map(move |tick| f64::from(tick) * step)
}

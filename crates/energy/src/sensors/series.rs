//! Readings that grow with time, kept to a bounded size.

use crate::readings::{Span, Time};

/// The most power samples of a card: 87 minutes of the driver's log, in 4 MiB.
pub const MAX_SAMPLES: usize = 1 << 18;

/// The most counts of a package, and the most throttled spans of a card.
pub const MAX_MARKS: usize = 1 << 14;

/// Adds a sample, unless it is no later than the last. Merging keeps the integral.
pub fn push_power(power: &mut Vec<(Time, f32)>, sample: (Time, f32)) {
    if power.last().is_some_and(|last| last.0 >= sample.0) {
        return;
    }
    power.push(sample);
    if power.len() < MAX_SAMPLES {
        return;
    }
    let width = (sample.0 - power[0].0) / (MAX_SAMPLES as Time / 2);
    let mut merged = vec![power[0]];
    let (mut start, mut sum) = (power[0].0, 0.0);
    for pair in power.windows(2) {
        let (end, watts) = pair[1];
        sum += f64::from(watts) * (end - pair[0].0) as f64;
        if end - start >= width || end == sample.0 {
            merged.push((end, (sum / (end - start) as f64) as f32));
            (start, sum) = (end, 0.0);
        }
    }
    *power = merged;
}

/// Adds a count. Thinning keeps the first and the last.
pub fn push_count(counter: &mut Vec<(Time, u64)>, count: (Time, u64)) {
    if counter.len() + 1 >= MAX_MARKS {
        let width = count.0.saturating_sub(counter[0].0) / (MAX_MARKS as Time / 2);
        counter.dedup_by(|next, kept| next.0 <= kept.0 + width);
    }
    counter.push(count);
}

/// Adds a span. Merging keeps the total time, and moves it to the start of its neighbourhood.
pub fn push_span(spans: &mut Vec<Span>, span: Span) {
    match spans.last_mut() {
        Some(last) if last.end >= span.start => last.end = last.end.max(span.end),
        _ => spans.push(span),
    }
    if spans.len() >= MAX_MARKS {
        let width = (span.start - spans[0].start) / (MAX_MARKS as Time / 2);
        spans.dedup_by(|next, kept| {
            let is_near = next.start <= kept.start + width;
            kept.end += if is_near { next.end - next.start } else { 0 };
            is_near
        });
    }
}

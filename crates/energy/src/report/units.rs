//! Formats counts, times, percentages and intervals.

/// A whole number, in thousands.
pub(super) fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A count, and the noun in the form that suits it.
pub(super) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// Three figures, or all the whole ones. What is small is never shown as 0.
pub(super) fn figure(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match value.abs() {
        0.0 => "0".into(),
        size @ 99.95.. => format!("{sign}{}", count(size.round() as u64)),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        0.001.. => format!("{value:.3}"),
        _ => format!("{value:.0e}"),
    }
}

pub(super) fn interval(low: f64, high: f64) -> String {
    format!("{} to {}", figure(low), figure(high))
}

pub(super) fn time(seconds: f64) -> String {
    match seconds {
        0.0 | 0.9995.. => format!("{} s", figure(seconds)),
        0.0009995.. => format!("{} ms", figure(seconds * 1e3)),
        _ => format!("{} us", figure(seconds * 1e6)),
    }
}

pub(super) fn percent(part: f64) -> String {
    let decimals = usize::from(part.abs() < 0.0995);
    format!("{:.decimals$}%", (1000.0 * part).round() / 10.0 + 0.0)
}

//! The lines that the command prints for people to read.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use woodlot_tree::Progress;

/// The most characters of a name that a report shows.
const LONGEST_NAME: usize = 40;

/// Writes one labelled line.
pub fn line(out: &mut impl Write, label: &str, value: impl Display) -> io::Result<()> {
    writeln!(out, "{label:<13}{value}")
}

/// Writes lines, of which the first is labelled.
pub fn lines(out: &mut impl Write, label: &str, values: &[String]) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(values).try_for_each(|(label, value)| line(out, label, value))
}

pub fn json(out: &mut impl Write, value: &Value) -> io::Result<()> {
    writeln!(out, "{value:#}")
}

/// "1 row", "2,000 rows", "3 classes".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", HumanCount(number as u64), if number == 1 { "" } else { plural })
}

/// Whether a terminal would obey `character`, or let it turn the text around.
pub fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A user's text, on one short line that a terminal will not obey.
pub fn shown(text: &str) -> String {
    match text.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => text[..end].replace(steers, " ") + "...",
        None => text.replace(steers, " "),
    }
}

/// A number to about four digits.
pub fn rounded(number: f64) -> String {
    if number != 0.0 && !(1e-4..1e12).contains(&number.abs()) {
        return format!("{number:.3e}");
    }
    let places = (3.0 - number.abs().log10().floor()).clamp(0.0, 7.0) as usize;
    let digits = format!("{number:.places$}");
    if places > 0 { digits.trim_end_matches('0').trim_end_matches('.').into() } else { digits }
}

/// Reports an error, and returns the exit status for it.
pub fn fail(error: impl Display) -> u8 {
    let _ = writeln!(io::stderr(), "error: {error}");
    1
}

/// Tells the user something that is not part of the result.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "note: {message}");
}

/// Tells the user something that may make the result worse than it could be.
pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {message}");
}

/// Shown only if stderr is a terminal.
pub fn progress(template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A monitor that moves `bar`, and never stops the work.
pub fn monitor_of(bar: ProgressBar) -> impl Fn(Progress) -> bool {
    move |progress| {
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        if let Some(loss) = progress.validation_loss() {
            bar.set_message(format!(", validation loss {}", rounded(loss)));
        }
        true
    }
}

//! A column's SHAP values against its own, as SVG.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use woodlot_table::{Encoding, Features, Kind};

use crate::report::{rounded, shown};
use crate::saved::Saved;

const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 240.0;
const MOST_CATEGORIES: usize = 14;
/// The most characters of a category that fit beside its dots.
const LABEL_LENGTH: usize = 18;

/// A user's text, to stand between tags.
pub fn text(text: &str) -> String {
    quick_xml::escape::escape(shown(text)).into()
}

/// From values to places on the page.
struct Scale {
    ends: [f64; 2],
    places: [f64; 2],
}

impl Scale {
    fn place(&self, value: f64) -> f64 {
        let ([low, high], [from, to]) = (self.ends, self.places);
        let share = if high > low { (value - low) / (high - low) } else { 0.5 };
        from + (to - from) * share.clamp(0.0, 1.0)
    }
}

#[derive(Default)]
struct Drawing {
    marks: String,
    dots: String,
}

impl Drawing {
    fn dot(&mut self, x: f64, y: f64) -> fmt::Result {
        write!(self.dots, "M{x:.0} {y:.0}h0")
    }

    fn label(&mut self, [x, y]: [f64; 2], anchor: &str, words: &str) -> fmt::Result {
        writeln!(
            self.marks,
            "<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}'>{}</text>",
            text(words)
        )
    }

    fn line(&mut self, class: &str, [x, y]: [f64; 2], [right, down]: [f64; 2]) -> fmt::Result {
        writeln!(self.marks, "<path class='{class}' d='M{x:.0} {y:.0}l{right:.0} {down:.0}'/>")
    }
}

/// From -0.5 to 0.5, so that the dots of rows that are alike do not hide one another.
fn jitter(row: usize) -> f64 {
    (row as f64 * 0.618_034).fract() - 0.5
}

pub fn dependence(
    saved: &Saved,
    rows: &Features,
    column: usize,
    values: &[f64],
) -> Result<String, fmt::Error> {
    let encoding = &saved.encodings.features[column];
    let ends = values.iter().fold([0.0; 2], |[low, high], own| [own.min(low), own.max(high)]);
    let mut drawing = Drawing::default();
    let cells = (0..rows.rows).map(|row| rows.cell(column, row));
    if matches!(encoding.kind(), Kind::Text | Kind::Boolean)
        || saved.model.params().categorical.contains(&(column as u32))
    {
        let name = |cell: woodlot_table::Cell| match (encoding, encoding.place(cell)) {
            _ if cell.rounded.is_nan() => None,
            (Encoding::Text(own), Some(place)) => Some(own.values()[place].clone()),
            _ => encoding.spell(cell.rounded as i128).or(Some(cell.rounded.to_string())),
        };
        by_category(&mut drawing, cells.map(name).collect(), values, ends)?;
    } else {
        let numbers = cells.map(|cell| f64::from(cell.rounded) + cell.remainder as f64);
        by_number(&mut drawing, encoding, numbers.collect(), values, ends)?;
    }
    let Drawing { marks, dots } = drawing;
    Ok(format!(
        "<svg viewBox='0 0 {WIDTH} {HEIGHT}'>\n{marks}<path class='dots' d='{dots}'/></svg>"
    ))
}

fn by_number(
    drawing: &mut Drawing,
    encoding: &Encoding,
    numbers: Vec<f64>,
    values: &[f64],
    ends: [f64; 2],
) -> fmt::Result {
    let mut known: Vec<f64> = numbers.iter().copied().filter(|own| own.is_finite()).collect();
    known.sort_unstable_by(f64::total_cmp);
    let has_missing = numbers.iter().any(|own| own.is_nan());
    let mut inner = &known[known.len() / 100..known.len() - known.len() / 100];
    if inner.first() == inner.last() {
        inner = &known;
    }
    let (left, bottom, missing_at) = (60.0, HEIGHT - 26.0, WIDTH - 24.0);
    let right = if has_missing { WIDTH - 60.0 } else { WIDTH - 8.0 };
    let range = [inner.first(), inner.last()].map(|end| end.copied().unwrap_or(0.0));
    let (x, y) =
        (Scale { ends: range, places: [left, right] }, Scale { ends, places: [bottom, 10.0] });
    drawing.line("axis", [left, bottom + 6.0], [right - left, 0.0])?;
    drawing.line("zero", [left, y.place(0.0)], [WIDTH - left, 0.0])?;
    for value in
        ends.into_iter().filter(|&end| (y.place(end) - y.place(0.0)).abs() > 12.0).chain([0.0])
    {
        drawing.label([left - 8.0, y.place(value) + 4.0], "end", &rounded(value))?;
    }
    for ((value, place), anchor) in range.into_iter().zip(x.places).zip(["start", "end"]) {
        let words = encoding.spell(value as i128).unwrap_or_else(|| rounded(value));
        drawing.label([place, HEIGHT - 4.0], anchor, &words)?;
    }
    if has_missing {
        drawing.label([missing_at, HEIGHT - 4.0], "middle", "missing")?;
    }
    numbers.iter().zip(values).enumerate().try_for_each(|(row, (number, &value))| {
        let across =
            if number.is_nan() { missing_at + 16.0 * jitter(row) } else { x.place(*number) };
        drawing.dot(across, y.place(value))
    })
}

/// The commonest categories each get a line, in order of their mean value, and the rest share one.
fn by_category(
    drawing: &mut Drawing,
    names: Vec<Option<String>>,
    values: &[f64],
    ends: [f64; 2],
) -> fmt::Result {
    let mut groups = BTreeMap::<_, Vec<f64>>::new();
    names
        .into_iter()
        .zip(values)
        .for_each(|(name, &value)| groups.entry(name).or_default().push(value));
    let named = groups.into_iter().map(|(name, own)| (name.unwrap_or("(missing)".into()), own));
    let mut groups = Vec::from_iter(named);
    groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
    if groups.len() > MOST_CATEGORIES {
        let rest = groups.split_off(MOST_CATEGORIES - 1);
        groups.push((
            format!("({} others)", rest.len()),
            rest.into_iter().flat_map(|own| own.1).collect(),
        ));
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    groups.sort_by(|a, b| mean(&b.1).total_cmp(&mean(&a.1)));

    let (x, bottom) = (Scale { ends, places: [126.0, WIDTH - 8.0] }, HEIGHT - 20.0);
    drawing.line("axis", [x.places[0], bottom], [x.places[1] - x.places[0], 0.0])?;
    drawing.line("zero", [x.place(0.0), 0.0], [0.0, bottom])?;
    for (end, anchor) in ends.into_iter().zip(["start", "end"]) {
        drawing.label([x.place(end), HEIGHT - 4.0], anchor, &rounded(end))?;
    }
    let step = bottom / groups.len() as f64;
    for ((name, values), line) in groups.iter().zip(0..) {
        let (y, mut label) = ((f64::from(line) + 0.5) * step, name.clone());
        if let Some((end, _)) = name.char_indices().nth(LABEL_LENGTH) {
            label.replace_range(end.., "…");
        }
        drawing.label([x.places[0] - 8.0, y + 4.0], "end", &label)?;
        for (row, &value) in values.iter().enumerate() {
            drawing.dot(x.place(value), y + step.min(40.0) * 0.6 * jitter(row))?;
        }
    }
    Ok(())
}

//! A report as an SVG picture: a panel for each job, of time against size on logarithmic axes.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::*;

const PANEL: (u32, u32) = (400, 300);
const HEADING: u32 = 36;
/// The room for one contender in the legend.
const KEY: (u32, u32) = (156, 24);
const MAX_COLUMNS: usize = 4;
const FONT: &str = "sans-serif";

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 5] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

/// A job's name, and each contender's seconds by size.
pub type Panel = (&'static str, Vec<Vec<(f64, f64)>>);

pub fn svg(title: &str, contenders: &[&str], jobs: Vec<Panel>) -> Result<String> {
    let mut text = String::new();
    draw(title, contenders, jobs, &mut text)?;
    Ok(text)
}

fn draw(title: &str, contenders: &[&str], jobs: Vec<Panel>, text: &mut String) -> Result<()> {
    let columns = jobs.len().clamp(2, MAX_COLUMNS);
    let rows = jobs.len().div_ceil(columns).max(1);
    let size = (PANEL.0 * columns as u32, PANEL.1 * rows as u32 + HEADING + KEY.1);
    let picture = SVGBackend::with_string(text, size).into_drawing_area();
    picture.fill(&WHITE)?;
    let (legend, panels) = picture.titled(title, (FONT, 20))?.split_vertically(KEY.1);
    for ((contender, colour), x) in
        contenders.iter().zip(COLOURS).zip((16..).step_by(KEY.0 as usize))
    {
        legend.draw(&PathElement::new([(x, 12), (x + 18, 12)], colour.stroke_width(3)))?;
        legend.draw(&Text::new(*contender, (x + 24, 6), (FONT, 16)))?;
    }
    let panels = panels.split_evenly((rows, columns));

    for ((job, lines), panel) in jobs.into_iter().zip(&panels) {
        let sizes = decades(lines.iter().flatten().map(|point| point.0));
        let seconds = decades(lines.iter().flatten().map(|point| point.1));
        let mut chart = ChartBuilder::on(panel)
            .caption(job, (FONT, 18))
            .margin(12)
            .margin_right(20)
            .x_label_area_size(24)
            .y_label_area_size(52)
            .build_cartesian_2d(sizes.log_scale(), seconds.log_scale())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .label_style((FONT, 14))
            .x_label_formatter(&|&size| scaled(size, ["", "k", "M", "G"]))
            .y_label_formatter(&|&seconds| scaled(seconds * 1e9, [" ns", " µs", " ms", " s"]))
            .draw()?;
        for (line, colour) in lines.into_iter().zip(COLOURS) {
            let style = colour.filled().stroke_width(2);
            chart.draw_series(LineSeries::new(line, style).point_size(2))?;
        }
    }
    Ok(picture.present()?)
}

/// The powers of ten around some positive values.
fn decades(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let low = values.clone().fold(f64::MAX, f64::min).log10().floor();
    let high = values.fold(f64::MIN_POSITIVE, f64::max).log10().ceil().max(low + 1.0);
    10f64.powf(low)..10f64.powf(high)
}

/// A number of at least one, in the largest of four units that are each 1,000 times the last.
fn scaled(value: f64, units: [&str; 4]) -> String {
    let step = (((value.log10() + 1e-6) / 3.0) as usize).min(units.len() - 1);
    format!("{:.0}{}", value / 1e3f64.powi(step as i32), units[step])
}

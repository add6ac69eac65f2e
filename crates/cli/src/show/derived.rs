//! Splits on derived features, spelled by the categories, days or months that go each way.

use std::ops::Range;

use woodlot_table::{Derived, Encoding, Encodings, Rule};

use super::condition::{Side, among, with_missing};

const WEEKDAYS: &str = "Mon Tue Wed Thu Fri Sat Sun";
const MONTHS: &str = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec";

/// The named values of a derived feature, in rising order.
pub struct Scale<'a> {
    pub names: Vec<&'a str>,
    values: Vec<f32>,
    /// An effect is never NaN: a missing category has 0.
    is_effect: bool,
}

impl<'a> Scale<'a> {
    /// `None` for a feature that reads best as a number.
    pub fn of(Derived { column, rule }: &Derived, encodings: &'a Encodings) -> Option<Self> {
        let counted = |names: &'a str, first: u8| names.split(' ').zip((first..).map(f32::from));
        let mut pairs: Vec<(&str, f32)> = match (rule, &encodings.features[*column]) {
            (Rule::Weekday, _) => counted(WEEKDAYS, 0).collect(),
            (Rule::Month, _) => counted(MONTHS, 1).collect(),
            (Rule::Effect { values }, Encoding::Text(own)) => {
                own.values().iter().map(String::as_str).zip(values.iter().copied()).collect()
            }
            _ => return None,
        };
        pairs.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (names, values) = pairs.into_iter().unzip();
        Some(Self { names, values, is_effect: matches!(rule, Rule::Effect { .. }) })
    }

    /// The left and the right side of a split that the values at the places `codes` can reach.
    pub fn sides(&self, codes: &Range<usize>, threshold: f64, missing_left: bool) -> [Side; 2] {
        let first_right = self.values.partition_point(|&own| f64::from(own) <= threshold);
        let first_right = first_right.clamp(codes.start, codes.end);
        let ranges = [codes.start..first_right, first_right..codes.end];
        let missing_left = if self.is_effect { 0.0 <= threshold } else { missing_left };
        with_missing(ranges.clone().map(|own| among(&self.names[own])), ranges, missing_left)
    }
}

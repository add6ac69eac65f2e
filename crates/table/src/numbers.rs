//! Numbers that keep every digit of a long whole number.

/// From here on, `f64` cannot tell neighbouring whole numbers apart.
pub const INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Whole numbers are kept exactly below this, which covers any date in nanoseconds.
pub const LONGEST: f64 = (1u128 << 80) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    /// The nearest `f64`. NaN is missing.
    pub value: f64,
    /// What a long whole number has more than `value`.
    pub lost: i32,
}

impl From<f64> for Number {
    #[inline]
    fn from(value: f64) -> Self {
        Self { value, lost: 0 }
    }
}

impl Number {
    pub const MISSING: Self = Self { value: f64::NAN, lost: 0 };

    #[inline]
    pub fn whole(whole: i128) -> Self {
        if whole.unsigned_abs() < INEXACT as u128 {
            return (whole as i64 as f64).into();
        }
        let value = whole as f64;
        Self { value, lost: if value.abs() < LONGEST { (whole - value as i128) as i32 } else { 0 } }
    }

    /// `count / divisor`. A long quotient keeps its digits rather than its fraction.
    #[inline]
    pub fn ratio(count: i128, divisor: i128) -> Self {
        let (whole, rest) = (count.div_euclid(divisor), count.rem_euclid(divisor));
        match whole.unsigned_abs() < 1 << 32 && rest != 0 {
            true => (count as f64 / divisor as f64).into(),
            false => Self::whole(whole + i128::from(2 * rest > divisor)),
        }
    }

    /// The nearest whole number; of two, the lower.
    #[inline]
    pub fn nearest_whole(self) -> i128 {
        match self.value.abs() < INEXACT / 2.0 {
            true => ((self.value - 0.5).ceil() as i64).into(),
            false => (self.value as i128).saturating_add(self.lost.into()),
        }
    }
}

/// A list of [`Number`]s.
#[derive(Clone, Debug, Default)]
pub struct Numbers {
    pub values: Vec<f64>,
    /// Ends with the last number that has any.
    lost: Vec<i32>,
}

impl Numbers {
    #[inline]
    pub fn get(&self, at: usize) -> Number {
        Number { value: self.values[at], lost: self.lost.get(at).copied().unwrap_or(0) }
    }

    pub fn iter(&self) -> impl Iterator<Item = Number> {
        (0..self.values.len()).map(|at| self.get(at))
    }
}

impl From<Vec<f64>> for Numbers {
    fn from(values: Vec<f64>) -> Self {
        Self { values, lost: Vec::new() }
    }
}

impl FromIterator<Number> for Numbers {
    fn from_iter<I: IntoIterator<Item = Number>>(numbers: I) -> Self {
        let mut lost = Vec::new();
        let value = |(at, number): (usize, Number)| {
            if number.lost != 0 {
                lost.resize(at, 0);
                lost.push(number.lost);
            }
            number.value
        };
        Self { values: numbers.into_iter().enumerate().map(value).collect(), lost }
    }
}

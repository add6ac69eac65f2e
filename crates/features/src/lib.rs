//! Lets the target decide what trees get from a table's text and dates.
//!
//! This serves woodlot's command and Python package, and may change in any release.
//!
//! `woodlot-table` gives one feature for each column, without a look at the target. Then:
//!
//! - A forest gets the weekday, month and hour of each date, and the *effect* of each column of text:
//!   how far the target lies from its mean in a category's rows. It gets either kind only if a small
//!   *trial* forest does not do worse with it.
//! - A single tree keeps one feature for each column, with categories in the order of their effects.
//!
//! Nothing here depends on the fit's seed, its device or its threads. docs/tables.md has the rules.

mod effect;
mod trial;
mod truth;

use woodlot_table::{Cell, Derived, Encoding, Encodings, Features, Order, Rule};
use woodlot_tree::{Dataset, Matrix, Options, Params, Result};

use effect::{Effects, Signal};
use trial::{CALENDAR_TOLERANCE, Trial};
use truth::Truth;
pub use truth::Y;

/// With fewer rows, a trial cannot tell whether the calendar helps.
const FEWEST_ROWS: usize = 30;

/// How the trees take a table's features.
pub fn matrix(features: &Features) -> Result<Matrix<'_>> {
    let Features { cells, remainders, .. } = features;
    Matrix::from_columns(cells, remainders.len())?.with_remainders(remainders)
}

/// The columns whose features [`choose`] may add to or change.
pub fn open_columns(encodings: &Encodings, params: &Params) -> Vec<usize> {
    let is_forest = params.forest.is_some();
    let is_open = |&column: &usize| match &encodings.features[column] {
        _ if params.monotonic.get(column).is_some_and(|&sign| sign != 0) => false,
        _ if params.categorical.contains(&(column as u32)) => false,
        // One split parts two categories in the only way there is.
        Encoding::Text(own) if own.values().len() > 2 => {
            own.order() == Order::Letters || is_forest && own.order() == Order::Numbers
        }
        Encoding::Timestamp { .. } => is_forest,
        _ => false,
    };
    (0..encodings.features.len()).filter(is_open).collect()
}

/// What a fit learns, besides its features.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What is predicted.
    pub y: Y<'a>,
    /// Each row's weight, with those of its classes.
    pub weights: Option<&'a [f64]>,
}

impl<'a> Job<'a> {
    /// Checks it against `x`.
    pub fn dataset(self, x: Matrix<'a>) -> Result<Dataset<'a>> {
        self.y.dataset(x, self.weights)
    }

    fn truth(self, features: &Features) -> Result<Truth<'a>> {
        self.y.dataset(matrix(features)?, self.weights)?;
        Truth::new(self.y, self.weights, features.rows)
    }
}

/// Turns the columns' own `features` into those of a new fit, and notes how in `encodings`. Of
/// `params`, only the kind of model, its splitter, and what they say of single columns count.
pub fn choose(
    features: &mut Features,
    encodings: &mut Encodings,
    job: Job,
    params: &Params,
    options: &Options,
) -> Result<()> {
    let columns = open_columns(encodings, params);
    if columns.is_empty() {
        return Ok(());
    }
    let truth = job.truth(features)?;
    let (mut calendar, mut signals) = (Vec::new(), Vec::new());
    for column in columns {
        let encoding = &mut encodings.features[column];
        if matches!(encoding, Encoding::Timestamp { .. }) {
            calendar.extend(calendar_of(features, column, encoding));
        } else if let Some(signal) = Signal::find(features, column, encoding, &truth)? {
            if params.forest.is_some() {
                signals.push((column, signal));
            } else if let Some(codes) = signal.order(&truth)? {
                reorder(features, column, encoding, &codes)?;
            }
        }
    }
    if calendar.is_empty() && signals.is_empty() {
        return Ok(());
    }

    let mut trial = Trial::new(features, &truth, params, options)?;
    let mut kept = accepted(&mut trial, calendar, CALENDAR_TOLERANCE, features, encodings)?;
    let (is_noisy, tolerance) = (trial.is_noisy(), trial.tolerance());
    let effects = signals
        .into_iter()
        .map(|(column, signal)| Ok(Extra::of_effects(column, signal.cross_fit(&truth, is_noisy)?)));
    kept.extend(accepted(
        &mut trial,
        effects.collect::<Result<_>>()?,
        tolerance,
        features,
        encodings,
    )?);
    features.make_room(kept.len())?;
    for extra in kept {
        extra.push(features, encodings);
        encodings.derived.push(extra.derived);
    }
    Ok(())
}

/// Adds the derived features of an earlier forest to the columns' own, for trees that join it.
///
/// Its effects hold only for the rows and targets that gave them. On any others they are 0 in every
/// row, so that the new trees split on the codes alone.
pub fn repeat(features: &mut Features, encodings: &Encodings, job: Job) -> Result<()> {
    if encodings.derived.is_empty() {
        return Ok(());
    }
    let truth = job.truth(features)?;
    features.make_room(encodings.derived.len())?;
    for derived in &encodings.derived {
        let column = derived.column;
        let mut extras = Vec::new();
        if !matches!(derived.rule, Rule::Effect { .. }) {
            extras.push(Extra { derived: derived.clone(), effects: None });
        } else if let Some(signal) =
            Signal::find(features, column, &encodings.features[column], &truth)?
        {
            for is_noisy in [false, true] {
                extras.push(Extra::of_effects(column, signal.cross_fit(&truth, is_noisy)?));
            }
        }
        match extras.into_iter().find(|extra| extra.derived == *derived) {
            Some(extra) => extra.push(features, encodings),
            None => features.push(column, |_, _| 0.0),
        }
    }
    Ok(())
}

/// A derived feature, as the rows of the fit get it.
struct Extra {
    derived: Derived,
    effects: Option<Effects>,
}

impl Extra {
    fn of_effects(column: usize, effects: Effects) -> Self {
        let rule = Rule::Effect { values: effects.medians() };
        Self { derived: Derived { column, rule }, effects: Some(effects) }
    }

    fn of(&self, encoding: &Encoding, row: usize, cell: Cell) -> f32 {
        match &self.effects {
            Some(effects) => encoding.place(cell).map_or(0.0, |code| effects.for_row(code, row)),
            None => self.derived.rule.apply(encoding, cell),
        }
    }

    fn push(&self, features: &mut Features, encodings: &Encodings) {
        let column = self.derived.column;
        features.push(column, |row, cell| self.of(&encodings.features[column], row, cell));
    }
}

/// All of `extras`, or none if the `trial` loses more than `tolerance` with them.
fn accepted(
    trial: &mut Trial,
    extras: Vec<Extra>,
    tolerance: f64,
    features: &Features,
    encodings: &Encodings,
) -> Result<Vec<Extra>> {
    let cell = |at: usize, row| {
        let column = extras[at].derived.column;
        extras[at].of(&encodings.features[column], row, features.cell(column, row))
    };
    let is_kept = !extras.is_empty() && trial.accepts(extras.len(), tolerance, cell)?;
    Ok(if is_kept { extras } else { Vec::new() })
}

/// The parts of a column of dates that vary.
fn calendar_of(features: &Features, column: usize, encoding: &Encoding) -> Vec<Extra> {
    let varies = |rule: &Rule| {
        let parts = (0..features.rows).map(|row| rule.apply(encoding, features.cell(column, row)));
        let mut parts = parts.filter(|part| !part.is_nan());
        features.rows >= FEWEST_ROWS
            && parts.next().is_some_and(|own| parts.any(|next| next != own))
    };
    let rules = [Rule::Weekday, Rule::Month, Rule::Hour].into_iter().filter(varies);
    rules.map(|rule| Extra { derived: Derived { column, rule }, effects: None }).collect()
}

/// Gives a column of text new codes: each category's place among `codes`.
fn reorder(
    features: &mut Features,
    column: usize,
    encoding: &mut Encoding,
    codes: &[u32],
) -> Result<()> {
    let Encoding::Text(categories) = encoding else { return Ok(()) };
    let mut places = woodlot_memory::zeros::<f32>(codes.len())?;
    codes.iter().enumerate().for_each(|(place, &code)| places[code as usize] = place as f32);
    let cells = features.cells[column * features.rows..][..features.rows].iter_mut();
    cells.filter(|cell| !cell.is_nan()).for_each(|cell| *cell = places[*cell as usize]);
    *categories = categories.reordered(codes);
    Ok(())
}

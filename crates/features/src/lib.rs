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

mod copies;
mod effect;
mod trial;
mod truth;

use std::collections::HashMap;

use woodlot_memory::zeros;
use woodlot_table::{Cell, Derived, Encoding, Encodings, Features, Order, Rule};
use woodlot_tree::{Dataset, Matrix, Options, Params, Result};

use copies::Copies;
use effect::{Effects, Signal};
use trial::{CALENDAR_TOLERANCE, Candidate, Trial};
use truth::Truth;
pub use truth::{Y, scramble};

/// With fewer rows, a trial cannot tell whether the calendar helps.
const FEWEST_ROWS: usize = 30;

/// A column with so many categories may well bring new ones later.
const MANY_CATEGORIES: usize = 10;

/// A column that explains less of the target's variance takes the place of no other in a single tree.
const HARMLESS_SHARE: f64 = 0.2;

/// How the trees take a table's features.
pub fn matrix(features: &Features) -> Result<Matrix<'_>> {
    let Features { cells, remainders, reals, .. } = features;
    Matrix::from_columns(cells, remainders.len())?.with_remainders(remainders)?.with_reals(reals)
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
    let (copies, mut calendar, mut signals) = (Copies::default(), Vec::new(), Vec::new());
    for column in columns {
        let encoding = &encodings.features[column];
        if matches!(encoding, Encoding::Timestamp { .. }) {
            calendar.extend(calendar_of(features, column, encoding));
        } else if let Some(signal) = Signal::find(features, column, encoding, &truth, &copies)? {
            signals.push((column, signal));
        }
    }
    if calendar.is_empty() && signals.is_empty() {
        return Ok(());
    }
    let new_trial = |features: &Features| Trial::new(features, &truth, params, options);

    if params.forest.is_none() {
        let (mut sure, mut doubtful) = (Vec::new(), Vec::new());
        for (column, signal) in &signals {
            let Some(codes) = signal.order(&truth)? else { continue };
            let is_sure = codes.len() < MANY_CATEGORIES || signal.share() < HARMLESS_SHARE;
            let order = NewOrder::new(features, *column, codes)?;
            if is_sure { sure.push(order) } else { doubtful.push(order) }
        }
        if !doubtful.is_empty() {
            sure.extend(new_trial(features)?.accepted(doubtful, f64::INFINITY)?);
        }
        sure.into_iter().for_each(|order| order.apply(features, encodings));
        return Ok(());
    }

    let mut trial = new_trial(features)?;
    let on_trial = |extra| OnTrial { extra, features, encodings };
    let mut kept =
        trial.accepted(calendar.into_iter().map(on_trial).collect(), CALENDAR_TOLERANCE)?;
    let effects = signals.into_iter().map(|(column, signal)| {
        Ok(on_trial(Extra::of_effects(column, signal.cross_fit(&truth, trial.is_noisy())?)))
    });
    let effects = effects.collect::<Result<_>>()?;
    kept.extend(trial.accepted(effects, trial.tolerance())?);
    let kept: Vec<_> = kept.into_iter().map(|own| own.extra).collect();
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
    // The copies among rows are those of the columns' own features.
    let (copies, mut found) = (Copies::default(), Vec::new());
    for derived in &encodings.derived {
        let column = derived.column;
        let mut extras = Vec::new();
        if !matches!(derived.rule, Rule::Effect { .. }) {
            extras.push(Extra { derived: derived.clone(), effects: None });
        } else if let Some(signal) =
            Signal::find(features, column, &encodings.features[column], &truth, &copies)?
        {
            for is_noisy in [false, true] {
                extras.push(Extra::of_effects(column, signal.cross_fit(&truth, is_noisy)?));
            }
        }
        found.push((column, extras.into_iter().find(|extra| extra.derived == *derived)));
    }
    features.make_room(found.len())?;
    for (column, extra) in found {
        match extra {
            Some(extra) => extra.push(features, encodings),
            None => features.push(column, |_, _| 0.0),
        }
    }
    Ok(())
}

/// Gives `held_out` rows of a table the features that a new table's would get, once [`choose`] has made
/// `chosen` from the `learned` rows and the table's own encodings.
pub fn as_new_rows(
    held_out: &mut Features,
    (learned, own): (&Features, &Encodings),
    chosen: &Encodings,
) -> Result<()> {
    for (column, pair) in own.features.iter().zip(&chosen.features).enumerate() {
        let (Encoding::Text(before), Encoding::Text(after)) = pair else { continue };
        if before.order() != Order::Letters {
            continue;
        }
        // A category that only the held-out rows have is missing.
        let mut codes = vec![f32::NAN; before.values().len()];
        let places: HashMap<&String, usize> = after.values().iter().zip(0..).collect();
        let seen = learned.column(column).iter().filter(|cell| !cell.is_nan());
        for code in seen.map(|&cell| cell as usize) {
            if codes[code].is_nan() {
                codes[code] = places[&before.values()[code]] as f32;
            }
        }
        let cells = &mut held_out.cells[column * held_out.rows..][..held_out.rows];
        cells
            .iter_mut()
            .filter(|cell| !cell.is_nan())
            .for_each(|cell| *cell = codes[*cell as usize]);
    }
    Ok(chosen.derive(held_out)?)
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

struct OnTrial<'a> {
    extra: Extra,
    features: &'a Features,
    encodings: &'a Encodings,
}

impl Candidate for OnTrial<'_> {
    fn cell(&self, row: usize) -> f32 {
        let column = self.extra.derived.column;
        self.extra.of(&self.encodings.features[column], row, self.features.cell(column, row))
    }

    fn unseen(&self) -> Option<(usize, f32)> {
        let Derived { column, rule: Rule::Effect { values } } = &self.extra.derived else {
            return None;
        };
        (values.len() >= MANY_CATEGORIES).then_some((*column, 0.0))
    }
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

/// New codes for a column of text.
struct NewOrder {
    column: usize,
    /// The present codes, in their new order.
    codes: Vec<u32>,
    cells: Vec<f32>,
}

impl NewOrder {
    fn new(features: &Features, column: usize, codes: Vec<u32>) -> Result<Self> {
        let (mut places, mut cells) = (zeros::<f32>(codes.len())?, zeros(features.rows)?);
        codes.iter().enumerate().for_each(|(place, &code)| places[code as usize] = place as f32);
        for (new, &cell) in cells.iter_mut().zip(features.column(column)) {
            *new = if cell.is_nan() { cell } else { places[cell as usize] };
        }
        Ok(Self { column, codes, cells })
    }

    fn apply(self, features: &mut Features, encodings: &mut Encodings) {
        if let Encoding::Text(categories) = &mut encodings.features[self.column] {
            features.cells[self.column * features.rows..][..features.rows]
                .copy_from_slice(&self.cells);
            *categories = categories.reordered(&self.codes);
        }
    }
}

impl Candidate for NewOrder {
    fn cell(&self, row: usize) -> f32 {
        self.cells[row]
    }

    fn unseen(&self) -> Option<(usize, f32)> {
        Some((self.column, f32::NAN))
    }
}

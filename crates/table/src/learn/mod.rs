//! From a table's cells to the features of a fit, and the encodings that made them.
//!
//! Each column is [gathered](gather) on its own. When its last cell has come, its encoding is
//! [inferred](infer), and applied by the code that applies it to later tables.

mod gather;
mod infer;
mod summary;
mod tally;
mod target;

use crate::batch::{Batch, ReadAs};
use crate::categories::Categories;
use crate::column::Declared;
use crate::encode::Context;
use crate::encoding::Encoding;
use crate::encodings::Encodings;
use crate::error::{Result, listed, quoted};
use crate::faults::{Faults, Purpose};
use crate::features::{Feature, Features};
use crate::kind::Kind;
use crate::origin::{Lines, Origin};
use crate::totals::{RunningTotal, SuspectRow, refusal, summed_up};
pub(crate) use gather::Gatherer;
use gather::Store;
use infer::Role;
pub use summary::Summary;
use target::Spellings;
pub use target::{Classes, Target};
use woodlot_memory::map_each;

/// What a target holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Numbers, words, or both.
    Classification,
    /// Numbers.
    Regression,
}

/// Which columns a fit takes, by their numbers.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each with its kind, if that is not left to its values.
    pub features: Vec<(usize, Option<Kind>)>,
    /// The columns that get subset splits. Unless their kind is given, they are read as text.
    pub categorical: Vec<usize>,
    /// A row that lacks any of them is skipped. As text, each spelling is a class of its own.
    pub targets: Vec<(usize, Option<Kind>)>,
    /// Without one, a target holds either numbers or words.
    pub task: Option<Task>,
    /// Each row's weight.
    pub weights: Option<usize>,
    /// The encodings to keep, for trees that join earlier ones.
    pub known: Option<Encodings>,
}

impl Plan {
    /// Features, then targets, then weights.
    pub(crate) fn columns(&self) -> impl Iterator<Item = usize> {
        self.features.iter().chain(&self.targets).map(|&(at, _)| at).chain(self.weights)
    }
}

/// What a fit learns from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Table {
    /// The rows, without those that were skipped, and with no derived feature yet.
    pub features: Features,
    /// The rows that lacked a target, counted from 0.
    pub skipped: Vec<usize>,
    /// For each feature.
    pub summaries: Vec<Summary>,
    /// How to make the same features from another table.
    pub encodings: Encodings,
    /// Each target.
    pub targets: Vec<Target>,
    /// Each row's weight.
    pub weights: Option<Vec<f64>>,
}

/// A feature's column, once it is encoded.
pub(crate) struct Finished {
    encoding: Encoding,
    summary: Summary,
    purpose: Purpose,
    faults: Faults,
    total: Option<RunningTotal>,
}

impl Gatherer<Feature> {
    pub fn for_feature(
        at: usize,
        name: &str,
        wanted: Option<Kind>,
        declared: Declared,
        context: &Context,
    ) -> Self {
        let known = context.known.map(|known| known.features[at].clone());
        let purpose = if known.is_some() { Purpose::Fixed } else { Purpose::Feature };
        let is_in_frame = matches!(context.origin, Origin::Frame);
        let role = Role {
            name: name.into(),
            purpose,
            is_feature: true,
            wanted,
            has_classes: false,
            declared,
            known,
            is_in_frame,
            is_categorical: false,
        };
        Self::new(
            role,
            context.notation(name, Some(at)),
            Feature::for_fit(context.options.keeps_float64),
        )
    }

    /// Ends the column, without the rows that are `skipped`.
    pub fn into_feature(mut self, skipped: &[usize], origin: &Origin) -> (Feature, Finished) {
        let mut encoding = self.finish(skipped);
        let total = (encoding.kind() == Kind::Number && !matches!(origin, Origin::Frame))
            .then(|| RunningTotal::of(self.store.cells.iter().map(|&cell| cell.into())));
        self.store.remove(skipped);
        let Self { role, store, faults, .. } = self;
        let is_open = role.wanted.is_none() && role.known.is_none();
        let is_guessed = is_open && matches!(role.declared, Declared::Nothing | Declared::Strings);
        let summary = Summary::new(role.name, &encoding, &store.cells, is_guessed, origin);
        // With no value, a column shows no kind. As text it accepts whatever comes later.
        if summary.missing == store.cells.len() && is_guessed {
            encoding = Encoding::Text(Categories::default());
        }
        (store, Finished { encoding, summary, purpose: role.purpose, faults, total })
    }
}

impl Table {
    /// Fails if any cell could not be read.
    pub(crate) fn new(
        features: Features,
        finished: Vec<Finished>,
        context: &Context,
        lines: &Lines,
    ) -> Result<Self> {
        context.origin.check(lines, finished.iter().map(Finished::faults))?;
        let (encodings, summaries) =
            finished.into_iter().map(|own| (own.encoding, own.summary)).unzip();
        let delimiter = context.known.map_or(context.origin.delimiter(), |known| known.delimiter);
        let derived = context.known.map(|known| known.derived.clone()).unwrap_or_default();
        let missing = (*context.missing).clone();
        let encodings = Encodings { features: encodings, derived, missing, delimiter };
        Ok(Self {
            features,
            skipped: Vec::new(),
            summaries,
            encodings,
            targets: Vec::new(),
            weights: None,
        })
    }
}

impl Finished {
    fn faults(&self) -> (&str, Purpose, &Faults) {
        (&self.summary.name, self.purpose, &self.faults)
    }
}

/// Gathers a file's batches.
pub(crate) struct Builder {
    features: Vec<Gatherer<Feature>>,
    /// The targets, and then any weights.
    others: Vec<Gatherer<Vec<f64>>>,
    pub rows: usize,
    lines: Lines,
}

impl Builder {
    /// `about` gives a column's name, and what the file declares of it. The columns at the `held`
    /// places among the plan's are never read early.
    pub fn new<'a>(
        plan: &Plan,
        about: impl Fn(usize) -> (&'a str, Declared),
        held: &[usize],
        context: &Context,
    ) -> Self {
        let feature = |(place, &(at, wanted)): (usize, &(usize, Option<Kind>))| {
            let (name, declared) = about(at);
            let is_categorical = plan.known.is_none() && plan.categorical.contains(&at);
            let wanted = wanted.or(is_categorical.then_some(Kind::Text));
            let mut gatherer = Gatherer::for_feature(place, name, wanted, declared, context);
            gatherer.role.is_categorical = is_categorical;
            gatherer
        };
        let other = |at, purpose, wanted, has_classes| {
            let (name, declared) = about(at);
            let role = Role {
                name: name.into(),
                purpose,
                is_feature: false,
                wanted,
                has_classes,
                declared,
                known: None,
                is_in_frame: false,
                is_categorical: false,
            };
            Gatherer::new(role, context.notation(name, None), Vec::new())
        };
        let into_numbers = (plan.task == Some(Task::Regression)).then_some(Kind::Number);
        let has_classes = plan.task == Some(Task::Classification);
        let targets = plan
            .targets
            .iter()
            .map(|&(at, wanted)| other(at, Purpose::Target, wanted.or(into_numbers), has_classes));
        let weights = plan.weights.map(|at| other(at, Purpose::Fixed, Some(Kind::Number), false));
        let mut features: Vec<_> = plan.features.iter().enumerate().map(feature).collect();
        let mut others: Vec<_> = targets.chain(weights).collect();
        let flags = features
            .iter_mut()
            .map(|own| &mut own.is_held)
            .chain(others.iter_mut().map(|own| &mut own.is_held));
        flags
            .enumerate()
            .for_each(|(place, is_held)| *is_held = held.binary_search(&place).is_ok());
        Self { features, others, rows: 0, lines: Lines::default() }
    }

    /// How each column of the next batch should come.
    pub fn forms(&self) -> impl Iterator<Item = ReadAs> {
        self.features.iter().map(Gatherer::form).chain(self.others.iter().map(Gatherer::form))
    }

    /// The places of the columns that were read too early, so that the table must be read again.
    pub fn misjudged(&self) -> Vec<usize> {
        let all = self
            .features
            .iter()
            .map(Gatherer::is_misjudged)
            .chain(self.others.iter().map(Gatherer::is_misjudged));
        all.zip(0..).filter_map(|(is_misjudged, place)| is_misjudged.then_some(place)).collect()
    }

    pub fn take(&mut self, batch: &Batch) {
        fn take<S: Store>(gatherers: &mut [Gatherer<S>], first: usize, batch: &Batch) {
            map_each(gatherers.iter_mut().zip(first..), |(gatherer, at)| {
                batch.parts(at).for_each(|(part, _)| gatherer.take(part));
                if !batch.is_last {
                    gatherer.choose_early_encoding();
                }
            });
        }
        let width = self.features.len();
        rayon::join(|| take(&mut self.features, 0, batch), || take(&mut self.others, width, batch));
        batch.add_lines(&mut self.lines);
        self.rows += batch.rows();
    }

    pub fn finish(self, suspects: &[SuspectRow], context: &Context) -> Result<Table> {
        let (Self { features, mut others, rows, lines }, origin) = (self, context.origin);
        let encodings: Vec<_> = others.iter_mut().map(|own| own.finish(&[])).collect();
        let is_target = |own: &&Gatherer<_>| own.role.purpose == Purpose::Target;
        let lacks_target =
            |&row: &usize| others.iter().filter(is_target).any(|own| own.store[row].is_nan());
        let skipped: Vec<usize> = (0..rows).filter(lacks_target).collect();
        let is_used = |own: &&SuspectRow| {
            skipped.binary_search_by_key(&own.line, |&row| lines.of(row)).is_err()
        };
        if let Some(suspect) = suspects.iter().find(is_used) {
            return Err(suspect.error(origin));
        }
        let finish = |own: Gatherer<Feature>| Ok(own.into_feature(&skipped, origin));
        let (features, finished) = Features::new(rows - skipped.len(), features, finish)?;
        let other_faults =
            others.iter().map(|own| (own.role.name.as_str(), own.role.purpose, &own.faults));
        origin.check(&lines, finished.iter().map(Finished::faults).chain(other_faults))?;

        if features.rows == 0 {
            let names: Vec<_> = others.iter().filter(is_target).map(|own| &own.role.name).collect();
            let columns = if names.len() > 1 { "each of the columns" } else { "the column" };
            return Err(origin.error(format!("no row has a value in {columns} {}", listed(&names))));
        }
        if let Some(weights) = others.iter().find(|own| !is_target(own))
            && let Some(row) = (0..rows).find(|row| {
                (weights.store[*row].is_nan() || weights.store[*row] < 0.0) && !lacks_target(row)
            })
        {
            let (place, name) = (origin.place(row, &lines), quoted(&weights.role.name));
            let problem = "a weight cannot be missing or negative; 0 leaves a row out";
            return Err(origin.error(format!("{place}, column {name}: {problem}")));
        }
        let mut totals: Vec<RunningTotal> = finished.iter().filter_map(|own| own.total).collect();
        for (own, _) in
            others.iter().zip(&encodings).filter(|(_, encoding)| encoding.kind() == Kind::Number)
        {
            totals.push(RunningTotal::of(own.store.iter().copied()));
        }
        if let Some(cause) =
            summed_up(&totals).filter(|_| !context.options.all_rows && !lacks_target(&(rows - 1)))
        {
            return Err(refusal(
                origin,
                &origin.place(rows - 1, &lines),
                origin.line(rows - 1, &lines),
                cause,
            ));
        }

        let mut table =
            Table { skipped: skipped.clone(), ..Table::new(features, finished, context, &lines)? };
        for (mut own, encoding) in others.into_iter().zip(encodings) {
            own.store.remove_rows(&skipped);
            if own.role.purpose != Purpose::Target {
                table.weights = Some(own.store);
                continue;
            }
            let words = own.tally.words().iter().take_while(|_| encoding.kind() == Kind::Number);
            let spellings = Spellings::of(words, &own.notation);
            let spellings =
                if own.role.wanted.is_some() { spellings.into_numbers() } else { spellings };
            table.targets.push(Target {
                name: own.role.name,
                values: own.store,
                encoding,
                spellings,
            });
        }
        Ok(table)
    }
}

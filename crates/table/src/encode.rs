//! Applies a model's encodings to new rows.

use std::borrow::Cow;
use std::sync::Arc;

use crate::batch::ReadAs;
use crate::categories::{Categories, Order};
use crate::cell::{Missing, Notation, boolean};
use crate::column::Column;
use crate::convert::{Converter, label};
use crate::encoding::Encoding;
use crate::encodings::Encodings;
use crate::error::quoted;
use crate::faults::{Faults, Problem};
use crate::kind::Kind;
use crate::numbers::{Number, Numbers};
use crate::options::Options;
use crate::origin::Origin;

/// How many columns the warning about unseen values names.
const WARNED_COLUMNS: usize = 10;

/// What a column is turned into.
enum Output<'a> {
    Feature(&'a Encoding),
    /// Numbers in full precision.
    Values,
    /// The place among these classes.
    Labels(Box<Categories>),
}

/// What all columns of a table are read with.
pub struct Context<'a> {
    pub options: &'a Options,
    pub origin: &'a Origin,
    pub missing: Arc<Missing>,
    /// The model's, if there is one already.
    pub known: Option<&'a Encodings>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, origin: &'a Origin, known: Option<&'a Encodings>) -> Self {
        let earlier = known.map_or_else(Cow::default, |known| Cow::Borrowed(&known.missing));
        Self { options, origin, missing: earlier.and(&options.missing).into(), known }
    }

    /// For the column called `name`, which may be the model's feature of that number.
    pub fn notation(&self, name: &str, feature: Option<usize>) -> Notation {
        let own = Notation::new(self.options, name, &self.missing, self.origin);
        match self.known.zip(feature) {
            Some((known, at)) => own.after(&known.features[at], known.delimiter, self.origin),
            None => own,
        }
    }
}

/// Encodes one column, block after block.
pub struct Encoder<'a> {
    pub name: Cow<'a, str>,
    output: Output<'a>,
    notation: Notation,
    pub faults: Faults,
    unseen: Faults,
}

impl<'a> Encoder<'a> {
    pub fn for_feature(
        name: impl Into<Cow<'a, str>>,
        at: usize,
        encodings: &'a Encodings,
        context: &Context,
    ) -> Self {
        Self::new(name.into(), Output::Feature(&encodings.features[at]), Some(at), context)
    }

    /// For numbers, unless there are `classes`.
    pub fn for_target(name: String, classes: Option<&[String]>, context: &Context) -> Self {
        let labels = |names: &[String]| {
            Output::Labels(Categories::new(names.into(), Order::Declared).into())
        };
        Self::new(name.into(), classes.map_or(Output::Values, labels), None, context)
    }

    fn new(
        name: Cow<'a, str>,
        output: Output<'a>,
        feature: Option<usize>,
        context: &Context,
    ) -> Self {
        let notation = context.notation(&name, feature);
        Self { name, output, notation, faults: Faults::default(), unseen: Faults::default() }
    }

    pub fn kind(&self) -> Kind {
        match self.output {
            Output::Feature(encoding) => encoding.kind(),
            Output::Values => Kind::Number,
            Output::Labels(_) => Kind::Text,
        }
    }

    pub fn form(&self) -> ReadAs {
        ReadAs::of(self.kind(), &self.notation)
    }

    /// Whether the model has `word` as a category or a class.
    pub fn knows(&self, word: &str) -> bool {
        match &self.output {
            Output::Feature(Encoding::Text(categories)) => categories.find(word).is_some(),
            Output::Labels(classes) => classes.find(word).is_some(),
            _ => false,
        }
    }

    /// Looks at all `words` of a batch before any is encoded.
    pub fn learn<'w>(&mut self, words: impl Iterator<Item = &'w str>) {
        self.notation.learn(self.kind(), words);
    }

    /// The numbers of the rows from `start` on. A cell that has none is NaN, and is noted.
    pub fn encode<'c>(&mut self, column: &'c Column, start: usize) -> Cow<'c, Numbers> {
        let (encoding, is_feature) = match &self.output {
            // A model that was fitted on an array knows booleans as numbers.
            Output::Feature(Encoding::Number { .. }) if self.holds_booleans(column) => {
                (&Encoding::Boolean, true)
            }
            Output::Feature(encoding) => (*encoding, true),
            Output::Values => (&Encoding::NUMBER, false),
            Output::Labels(classes) => {
                let text = column.spelled();
                let labels =
                    text.words.iter().map(|word| label(classes, &self.notation, word).into());
                return Cow::Owned(text.expand(&labels.collect::<Vec<_>>()));
            }
        };
        let converter = Converter::new(encoding, &self.notation, is_feature);
        if let Some(numbers) = converter.typed(column) {
            return numbers;
        }
        let (text, mut occurrences) = (column.spelled(), None);
        let number = |(code, word)| {
            converter.word(word, text.is_respelled).unwrap_or_else(|problem| {
                let is_new = matches!(problem, Problem::Unseen | Problem::Not(Kind::Boolean));
                let noted = if is_new { &mut self.unseen } else { &mut self.faults };
                noted.add(
                    word,
                    problem,
                    occurrences.get_or_insert_with(|| text.occurrences(start))[code],
                );
                Number::MISSING
            })
        };
        Cow::Owned(text.expand(&text.words.iter().enumerate().map(number).collect::<Vec<_>>()))
    }

    fn holds_booleans(&self, column: &Column) -> bool {
        let missing = &self.notation.missing;
        let mut cells =
            column.words().map(str::trim).filter(|cell| !missing.outside_text(cell)).peekable();
        cells.peek().is_some() && cells.all(|cell| boolean(cell).is_some())
    }

    /// The values so far that were not seen in training, if there were any.
    pub fn unseen(&self) -> Option<String> {
        let (name, rows) = (&self.name, self.unseen.rows);
        let noun = if rows == 1 { "row" } else { "rows" };
        (rows > 0).then(|| {
            format!("{} in {rows} {noun}, such as {}", quoted(name), self.unseen.examples(0))
        })
    }
}

/// One warning for the `columns`, each with its values that were not seen in training.
pub fn unseen_warning(columns: &[String]) -> Option<String> {
    let mut named = columns[..columns.len().min(WARNED_COLUMNS)].to_vec();
    if let more @ 1.. = columns.len().saturating_sub(WARNED_COLUMNS) {
        named.push(format!("{more} more columns"));
    }
    let lead = "values that were not seen in training count as missing";
    (!named.is_empty()).then(|| format!("{lead}: {}", named.join("; ")))
}

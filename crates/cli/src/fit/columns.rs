//! The arguments that say what each of the table's columns is for.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use clap::Args;
use woodlot_table::{Kind, Plan, Reader, Task, quoted};

use crate::input::{columns, names};

#[derive(Args)]
#[command(next_help_heading = "Columns (repeat a flag, or put commas between names)")]
pub struct Columns {
    /// Leave this column out
    #[arg(long, value_name = "COLUMN")]
    drop: Vec<String>,
    /// The column that says how much each row counts
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Read this column as categories or classes, one for each spelling, whatever it looks like
    #[arg(long, value_name = "COLUMN")]
    text: Vec<String>,
    /// Read this column as numbers
    #[arg(long, value_name = "COLUMN")]
    number: Vec<String>,
    /// Read this column as true and false
    #[arg(long, value_name = "COLUMN")]
    boolean: Vec<String>,
    /// Read this column as dates, which may have times
    #[arg(long, value_name = "COLUMN")]
    date: Vec<String>,
    /// Read this column as times of day, or durations
    #[arg(long, value_name = "COLUMN")]
    time: Vec<String>,
    /// Split this column by any subset of its values, and not by a threshold
    #[arg(long, value_name = "COLUMN")]
    categorical: Vec<String>,
    /// The prediction, or the chance of the second of two classes, may only rise with this column
    #[arg(long, value_name = "COLUMN")]
    increasing: Vec<String>,
    /// The prediction may only fall with this column
    #[arg(long, value_name = "COLUMN")]
    decreasing: Vec<String>,
}

/// The flag that names each column, and what that flag says of it.
type Claims<T> = HashMap<usize, (&'static str, T)>;

/// Each of `flags` comes with its values. No two may name one column, or one that is `taken`.
fn claims<T: Copy>(
    reader: &Reader,
    flags: &[(&'static str, &[String], T)],
    taken: &Claims<()>,
) -> Result<Claims<T>> {
    let mut claims = Claims::new();
    for &(flag, values, meaning) in flags {
        // A join often leaves two columns of one name, and both can be dropped.
        let named = match flag {
            "--drop" => reader.find_all(&names(reader, values))?,
            _ => columns(reader, values)?,
        };
        for column in named {
            let earlier = claims.insert(column, (flag, meaning)).map(|claim| claim.0);
            if let Some(other) = earlier.or(taken.get(&column).map(|claim| claim.0)) {
                bail!("{other} and {flag} both name {}; choose one", quoted(reader.name(column)));
            }
        }
    }
    Ok(claims)
}

impl Columns {
    /// Every named column with no other use is a feature. Also returns the features' monotonic
    /// constraints, if any has one.
    pub fn plan(
        &self,
        reader: &Reader,
        targets: &[String],
        task: Option<Task>,
    ) -> Result<(Plan, Vec<i8>)> {
        let uses = [
            ("--target", targets, ()),
            ("--weights", self.weights.as_slice(), ()),
            ("--drop", &self.drop[..], ()),
        ];
        let others = claims(reader, &uses, &Claims::new())?;
        let kinds = [
            ("--text", &self.text[..], Kind::Text),
            ("--number", &self.number, Kind::Number),
            ("--boolean", &self.boolean, Kind::Boolean),
            ("--date", &self.date, Kind::Date),
            ("--time", &self.time, Kind::Time),
        ];
        let (targets, mut untyped) = (columns(reader, targets)?, others.clone());
        let text = columns(reader, &self.text)?;
        let typed = [&text[..], &columns(reader, &self.number)?].concat();
        untyped.retain(|column, _| !(targets.contains(column) && typed.contains(column)));
        ensure!(
            task != Some(Task::Regression) || !text.iter().any(|column| targets.contains(column)),
            "--text makes classes of the target, and a regression needs numbers; choose one"
        );
        let kinds = claims(reader, &kinds, &untyped)?;
        let signs = [
            ("--categorical", &self.categorical[..], 0),
            ("--increasing", &self.increasing, 1),
            ("--decreasing", &self.decreasing, -1),
        ];
        let signs = claims(reader, &signs, &others)?;

        let mut features = reader.columns();
        features.retain(|column| !others.contains_key(column));
        let path = reader.path().display();
        ensure!(!features.is_empty(), "{path} has no column besides the target to learn from");
        // Looking the features up as `predict` will refuses a name that two columns share.
        reader.find(&features.iter().map(|&at| reader.name(at).into()).collect::<Vec<_>>())?;

        let sign = |column| signs.get(column).map_or(0, |claim| claim.1);
        let is_free = signs.values().all(|claim| claim.1 == 0);
        let monotonic = if is_free { Vec::new() } else { features.iter().map(sign).collect() };
        let is_categorical = |at: &usize| signs.get(at).is_some_and(|claim| claim.1 == 0);
        let with_kind = |at: &usize| (*at, kinds.get(at).map(|claim| claim.1));
        let plan = Plan {
            features: features.iter().map(with_kind).collect(),
            categorical: features.iter().copied().filter(is_categorical).collect(),
            targets: targets.iter().map(with_kind).collect(),
            task,
            weights: reader.find(self.weights.as_slice())?.pop(),
            known: None,
        };
        Ok((plan, monotonic))
    }
}

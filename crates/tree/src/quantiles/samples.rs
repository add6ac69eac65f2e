//! One training target for each leaf.
//!
//! Where a leaf's targets differ, each tree takes another quantile of them. Those are spread evenly
//! over the trees, so that a forest of large leaves is less noisy than random draws would make it.

use woodlot_memory::{Reserve, grow};

use crate::data::dataset::Dataset;
use crate::error::{Result, require, try_table};
use crate::model::{Model, Node, Tree};
use crate::numeric::random::GOLDEN;
use crate::runtime::options::Options;
use crate::runtime::threads::try_each;

/// The most leaves, of all rows in some trees, that are held at once.
const MOST_LEAVES: usize = 1 << 26;

/// For each tree, the target of the leaf at each place. Empty if each leaf has only the one that it
/// predicts.
pub(super) struct Samples(Vec<Vec<f64>>);

fn is_mixed(tree: &Tree, node: &Node) -> bool {
    node.is_leaf() && node.details().is_some_and(|at| tree.details[at + 1] > 0.0)
}

fn has_mixed(tree: &Tree) -> bool {
    !tree.details.is_empty() && tree.nodes.iter().any(|node| is_mixed(tree, node))
}

/// The places of the leaves whose targets differ, in an order that does not depend on the places.
fn mixed(tree: &Tree) -> impl Iterator<Item = usize> {
    let all = has_mixed(tree).then(|| tree.depth_first()).into_iter().flatten();
    all.filter(|&at| is_mixed(tree, &tree.nodes[at]))
}

impl Samples {
    pub fn new(model: &Model, data: &Dataset, options: &Options) -> Result<Self> {
        check_targets(model, data)?;
        let (mut samples, rows) = (vec![Vec::new(); model.trees()], data.x.rows());
        let wanted = Vec::from_iter((0..model.trees()).filter(|&at| has_mixed(&model.trees[at])));
        if wanted.is_empty() {
            return Ok(Self(samples));
        }
        let (_reserve, mut rising) = (Reserve::new(16 * rows)?, Vec::new());
        let bootstrap = model.params().bootstrap(data)?;
        grow(&mut rising, data.rows().len())?;
        rising.extend(data.rows().map(|row| (data.y(row as u32, 0), row)));
        rising.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));

        for numbers in wanted.chunks((MOST_LEAVES / rows).max(1)) {
            let trees = numbers.iter().map(|&at| model.trees[at].clone()).collect();
            let part = Model::new(model.schema.clone(), model.training.clone(), trees);
            let leaves: Vec<u32> = part.places(&data.x, options)?;
            let threads = options.thread_limit().min(1 + leaves.len() / 100_000);
            let chosen = options.run(threads, 8 * rows, numbers.len(), |control| {
                try_each(numbers.iter().zip(0..), |(&number, column)| {
                    let tree = &model.trees[number];
                    let places = leaves[column..].iter().step_by(numbers.len());
                    let places: Vec<u32> = places.copied().collect();
                    let counts = bootstrap.as_ref().map(|own| own.counts(tree.seed, control));
                    let counts = counts.transpose()?;
                    let weight = |row: usize| match &counts {
                        Some(counts) => counts[row].into(),
                        None => data.weights.map_or(1.0, |all| all[row]),
                    };
                    control.check()?;
                    control.advance(1);
                    choose(
                        tree,
                        number,
                        rising.iter().map(|&(y, row)| (y, places[row], weight(row))),
                    )
                })
            })?;
            numbers.iter().zip(chosen).for_each(|(&number, own)| samples[number] = own);
        }
        Ok(Self(samples))
    }

    #[inline]
    pub fn get(&self, model: &Model, tree: usize, place: u32) -> f64 {
        let own = self.0[tree].get(place as usize);
        *own.unwrap_or(&model.trees[tree].nodes[place as usize].value)
    }

    /// How many numbers a file keeps.
    pub fn count(model: &Model) -> usize {
        let of = |tree: &Tree| tree.nodes.iter().filter(|node| is_mixed(tree, node)).count();
        model.map_trees(of).into_iter().sum()
    }

    pub fn to_numbers(&self, model: &Model) -> impl Iterator<Item = f64> {
        model.trees.iter().zip(&self.0).flat_map(|(tree, own)| mixed(tree).map(|at| own[at]))
    }

    /// There are [`Samples::count`] `numbers`.
    pub fn from_numbers(model: &Model, numbers: &[f64]) -> Self {
        let mut numbers = numbers.iter();
        let of_tree = |tree: &Tree| {
            let nodes = if has_mixed(tree) { &tree.nodes[..] } else { &[] };
            let mut own: Vec<f64> = nodes.iter().map(|node| node.value).collect();
            mixed(tree).zip(&mut numbers).for_each(|(at, &number)| own[at] = number);
            own
        };
        Self(model.trees.iter().map(AsRef::as_ref).map(of_tree).collect())
    }
}

/// Refuses other targets than those of the fit, as far as the mean of the first tree tells. Medians and
/// clipped leaves tell nothing.
fn check_targets(model: &Model, data: &Dataset) -> Result<()> {
    let tree = &model.trees[0];
    let weighted = |row: usize| (data.y(row as u32, 0), data.weights.map_or(1.0, |all| all[row]));
    let leaves = tree.nodes.iter().filter(|node| node.is_leaf());
    let grown = means(leaves.map(|leaf| (leaf.value, tree.leaf_weight(leaf))));
    let given = match model.params().bootstrap(data)? {
        Some(bootstrap) => means(bootstrap.draw(tree.seed).map(|row| (data.y(row, 0), 1.0))),
        None => means(data.rows().map(weighted)),
    };
    require!(
        !tree.as_leaves.is_empty() || (grown[0] - given[0]).abs() <= 1e-6 * given[1],
        "quantiles need the targets and weights that all the trees were grown on"
    );
    Ok(())
}

/// Those of some weighted numbers, and of their sizes.
fn means(numbers: impl Iterator<Item = (f64, f64)>) -> [f64; 2] {
    let add = |[sum, sizes, total]: [f64; 3], (own, weight): (f64, f64)| {
        [sum + own * weight, sizes + own.abs() * weight, total + weight]
    };
    let [sum, sizes, total] = numbers.fold([0.0; 3], add);
    [sum / total, sizes / total]
}

/// `rows` has each row's target, leaf and weight, in rising order of the targets.
fn choose(
    tree: &Tree,
    number: usize,
    rows: impl Iterator<Item = (f64, u32, f64)>,
) -> Result<Vec<f64>> {
    let share = (GOLDEN.wrapping_mul(number as u64).wrapping_add(1 << 63) >> 11) as f64;
    let share = share / (1u64 << 53) as f64;
    // For each leaf: its target so far, and the weight that must still pass before it stays.
    let mut states: Vec<[f64; 2]> = try_table(tree.nodes.len(), 1)?;
    for (state, node) in states.iter_mut().zip(&tree.nodes) {
        *state = match is_mixed(tree, node) {
            true => [f64::NAN, share * tree.leaf_weight(node)],
            false => [if node.is_leaf() { node.value } else { 0.0 }, -1.0],
        };
    }
    for (y, place, weight) in rows {
        let [target, left] = &mut states[place as usize];
        if weight > 0.0 && *left >= 0.0 {
            (*target, *left) = (y, *left - weight);
        }
    }
    require!(
        states.iter().all(|state| !state[0].is_nan()),
        "quantiles need the rows that the forest was grown on, in their order"
    );
    Ok(states.into_iter().map(|state| state[0]).collect())
}

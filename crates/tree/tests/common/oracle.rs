//! Checks a tree by brute force, from the textbook definitions and nothing of the product's.

use woodlot_tree::{Criterion, Model, Params, Splitter, TreeTable};

use super::Problem;

/// Panics unless every node of the single tree `model` is what `params` calls for.
pub fn check(problem: &Problem, params: &Params, model: &Model) {
    let weights = problem.weights.clone().unwrap_or_else(|| vec![1.0; problem.rows()]);
    let rows: Vec<usize> = (0..problem.rows()).filter(|&row| weights[row] > 0.0).collect();
    let tree = model.tree_table(0).unwrap();
    let oracle = Oracle { problem, params, model, weights, tree };
    let mut stack = vec![(0, rows, 0)];
    while let Some((node, rows, depth)) = stack.pop() {
        oracle.check_figures(node, &rows);
        if oracle.tree.left[node] < 0 {
            oracle.check_leaf(&rows, depth);
        } else {
            let [left, right] = oracle.check_split(node, &rows, depth);
            stack.push((oracle.tree.left[node] as usize, left, depth + 1));
            stack.push((oracle.tree.right[node] as usize, right, depth + 1));
        }
    }
}

struct Oracle<'a> {
    problem: &'a Problem,
    params: &'a Params,
    model: &'a Model,
    weights: Vec<f64>,
    tree: TreeTable,
}

fn assert_close(a: f64, b: f64, what: &str) {
    assert!((a - b).abs() <= 1e-9 * (1.0 + b.abs()), "{what}: {a} should be {b}");
}

impl Oracle<'_> {
    fn x(&self, row: usize, feature: usize) -> f64 {
        self.problem.cells[row * self.problem.features + feature].into()
    }

    fn y(&self, row: usize, output: usize) -> f64 {
        self.problem.y[row * self.model.outputs() + output]
    }

    fn weight(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.weights[row]).sum()
    }

    fn mean(&self, rows: &[usize], output: usize, of: impl Fn(f64) -> f64) -> f64 {
        let terms = rows.iter().map(|&row| self.weights[row] * of(self.y(row, output)));
        terms.sum::<f64>() / self.weight(rows)
    }

    fn fractions(&self, rows: &[usize], output: usize) -> Vec<f64> {
        let fraction = |class| self.mean(rows, output, |y| f64::from(y == f64::from(class)));
        (0..self.model.classes()[output]).map(fraction).collect()
    }

    fn impurity(&self, rows: &[usize]) -> f64 {
        let of_output = |output| {
            let mean = self.mean(rows, output, |y| y);
            let fractions = || self.fractions(rows, output).into_iter().filter(|&p| p > 0.0);
            let distance =
                |&to: &usize| self.mean(rows, output, |y| (y - self.y(to, output)).abs());
            match self.params.criterion {
                Criterion::Gini => 1.0 - fractions().map(|p| p * p).sum::<f64>(),
                Criterion::Entropy => fractions().map(|p| -p * p.log2()).sum(),
                Criterion::SquaredError => self.mean(rows, output, |y| (y - mean).powi(2)),
                Criterion::Poisson => {
                    self.mean(rows, output, |y| if y > 0.0 { y * (y / mean).ln() } else { 0.0 })
                }
                _ => rows.iter().map(distance).fold(f64::INFINITY, f64::min),
            }
        };
        (0..self.model.outputs()).map(of_output).sum::<f64>() / self.model.outputs() as f64
    }

    fn sides(&self, rows: &[usize], feature: usize, at: f64, nan_left: bool) -> [Vec<usize>; 2] {
        self.parted(rows, feature, |x| if x.is_nan() { nan_left } else { x <= at })
    }

    fn parted(
        &self,
        rows: &[usize],
        feature: usize,
        is_left: impl Fn(f64) -> bool,
    ) -> [Vec<usize>; 2] {
        let goes_left = |&row: &usize| is_left(self.x(row, feature));
        <[_; 2]>::from(rows.iter().copied().partition::<Vec<_>, _>(goes_left))
    }

    /// The fall in impurity as a share of the tree's weight, if the limits allow these sides.
    fn decrease(&self, rows: &[usize], sides: &[Vec<usize>; 2]) -> Option<f64> {
        let total: f64 = self.weights.iter().sum();
        let allowed = |side: &Vec<usize>| {
            let positive = |output| self.mean(side, output, |y| y) > 0.0;
            side.len() >= self.params.min_samples_leaf
                && self.weight(side) >= self.params.min_weight_fraction_leaf * total
                && (self.params.criterion != Criterion::Poisson
                    || (0..self.model.outputs()).all(positive))
        };
        let cost = |rows: &[usize]| self.weight(rows) * self.impurity(rows) / total;
        sides.iter().all(allowed).then(|| cost(rows) - cost(&sides[0]) - cost(&sides[1]))
    }

    fn best_decrease(&self, rows: &[usize], features: impl Iterator<Item = usize>) -> Option<f64> {
        let mut best = None;
        for feature in features {
            if self.params.categorical.contains(&(feature as u32)) {
                // NaN is one more category.
                let mut all: Vec<u64> =
                    rows.iter().map(|&row| self.x(row, feature).to_bits()).collect();
                all.sort();
                all.dedup();
                for subset in 1..1u32 << (all.len() - 1) {
                    let is_in =
                        |x: f64| subset >> all.binary_search(&x.to_bits()).unwrap() & 1 == 1;
                    let decrease = self.decrease(rows, &self.parted(rows, feature, is_in));
                    best = if decrease > best { decrease } else { best };
                }
                continue;
            }
            for at in rows.iter().map(|&row| self.x(row, feature)).filter(|x| !x.is_nan()) {
                for nan_left in [false, true] {
                    let decrease = self.decrease(rows, &self.sides(rows, feature, at, nan_left));
                    best = if decrease > best { decrease } else { best };
                }
            }
        }
        best
    }

    /// Whether every threshold of a drawn feature is tried, and whether every feature is drawn.
    fn tries_all(&self) -> (bool, bool) {
        let features = self.problem.features;
        let thresholds = self.params.splitter == Splitter::Best && self.params.monotonic.is_empty();
        // The best subset is a cut of the order only for one sum, and with no limit on the sides.
        let subsets = self.model.width() == 1 || self.model.classes() == [2];
        let has_zeros =
            self.params.criterion == Criterion::Poisson && self.problem.y.contains(&0.0);
        let is_free =
            self.params.min_samples_leaf == 1 && self.params.min_weight_fraction_leaf == 0.0;
        let thresholds =
            thresholds && (self.params.categorical.is_empty() || subsets && is_free && !has_zeros);
        (thresholds, self.params.max_features.of(features) == features)
    }

    fn may_split(&self, rows: &[usize], depth: usize) -> bool {
        let differs = |row| (0..self.model.outputs()).any(|k| self.y(row, k) != self.y(rows[0], k));
        rows.iter().any(|&row| differs(row))
            && rows.len() >= self.params.min_samples_split
            && self.params.max_depth.is_none_or(|limit| depth < limit)
    }

    fn check_figures(&self, node: usize, rows: &[usize]) {
        assert_eq!(self.tree.rows[node] as usize, rows.len());
        assert_close(self.tree.weight[node], self.weight(rows), "weight");
        assert_close(self.tree.impurity[node], self.impurity(rows), "impurity");
        if !self.params.monotonic.is_empty() {
            return;
        }
        let values = &self.tree.values[node * self.model.width()..][..self.model.width()];
        let outputs = 0..self.model.outputs();
        let expected: Vec<f64> = match self.params.criterion {
            Criterion::Gini | Criterion::Entropy => {
                outputs.flat_map(|k| self.fractions(rows, k)).collect()
            }
            Criterion::AbsoluteError => {
                let loss: f64 =
                    outputs.map(|k| self.mean(rows, k, |y| (y - values[k]).abs())).sum();
                return assert_close(loss / values.len() as f64, self.impurity(rows), "median");
            }
            _ => outputs.map(|output| self.mean(rows, output, |y| y)).collect(),
        };
        values
            .iter()
            .zip(expected)
            .for_each(|(&value, expected)| assert_close(value, expected, "value"));
    }

    fn check_leaf(&self, rows: &[usize], depth: usize) {
        let leaves = self.tree.left.len().div_ceil(2);
        assert!(self.params.max_leaf_nodes.is_none_or(|limit| leaves <= limit));
        if !self.may_split(rows, depth) || self.params.max_leaf_nodes == Some(leaves) {
            return;
        }
        // With no limit on a cut, any feature that varies gives one, and drawing must find it.
        let any_cut_will_do = self.params.min_samples_leaf == 1
            && self.params.min_weight_fraction_leaf == 0.0
            && self.params.min_impurity_decrease == 0.0
            && self.params.monotonic.is_empty()
            && self.params.criterion != Criterion::Poisson;
        if self.tries_all() == (true, true) || any_cut_will_do {
            let best = self.best_decrease(rows, 0..self.problem.features);
            let limit = self.params.min_impurity_decrease;
            assert!(
                best.is_none_or(|best| best < limit && limit > 0.0),
                "missed a split: {best:?}"
            );
        }
    }

    fn check_split(&self, node: usize, rows: &[usize], depth: usize) -> [Vec<usize>; 2] {
        assert!(self.may_split(rows, depth));
        let (feature, at) = (self.tree.feature[node] as usize, self.tree.threshold[node]);
        let (subset, nan_left) = (self.tree.subsets.get(&node), self.tree.missing_left[node]);
        assert_eq!(subset.is_some(), self.params.categorical.contains(&(feature as u32)));
        let sides = match subset {
            Some(listed) => {
                self.parted(rows, feature, |x| listed.contains(&(x as f32)) != nan_left)
            }
            None => self.sides(rows, feature, at, nan_left),
        };
        let decrease = self.decrease(rows, &sides).expect("the split breaks a limit");
        assert!(decrease >= self.params.min_impurity_decrease - 1e-12);

        let values =
            |side: &[usize]| side.iter().map(|&row| self.x(row, feature)).collect::<Vec<_>>();
        if !values(rows).iter().any(|x| x.is_nan()) {
            assert_eq!(self.tree.missing_left[node], sides[0].len() > sides[1].len());
        }
        if self.params.splitter == Splitter::Best && subset.is_none() {
            let below = values(&sides[0]).into_iter().fold(f64::NEG_INFINITY, f64::max);
            let above = values(&sides[1]).into_iter().fold(f64::INFINITY, f64::min);
            assert_eq!(at, below / 2.0 + above / 2.0);
        }
        let features = match self.tries_all() {
            (false, _) => return sides,
            (true, false) => feature..feature + 1,
            (true, true) => 0..self.problem.features,
        };
        assert_close(decrease, self.best_decrease(rows, features).unwrap(), "decrease");
        sides
    }
}

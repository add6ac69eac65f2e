//! Boosting by brute force, in plain floating point. It shares no code with the product.

use woodlot_tree::TreeTable;

use super::*;

/// A row's gradient and hessian for one of its scores.
pub fn slope(loss: Loss, y: f64, scores: &[f64], class: usize) -> [f64; 2] {
    let s = scores[class];
    match loss {
        Loss::SquaredError => [s - y, 1.0],
        Loss::Poisson => [s.exp() - y, s.exp()],
        Loss::Gamma => [1.0 - y / s.exp(), y / s.exp()],
        Loss::Exponential => {
            [if y > 0.0 { -(-s).exp() } else { s.exp() }, ((1.0 - 2.0 * y) * s).exp()]
        }
        _ if scores.len() == 1 => {
            let (p, q) = (1.0 / (1.0 + (-s).exp()), 1.0 / (1.0 + s.exp()));
            [if y > 0.0 { -q } else { p }, p * q]
        }
        _ => {
            let p = s.exp() / scores.iter().map(|own| own.exp()).sum::<f64>();
            [p - f64::from(y == class as f64), p * (1.0 - p)]
        }
    }
}

struct Oracle<'a> {
    problem: &'a Problem,
    params: &'a BoostParams,
    /// With the weights. Under exact splits, the hessian is the weight.
    slopes: Vec<[f64; 2]>,
    l2: f64,
}

impl Oracle<'_> {
    fn cell(&self, row: usize, feature: usize) -> f32 {
        self.problem.cells[row * self.problem.features + feature]
    }

    fn sums(&self, rows: &[usize]) -> [f64; 2] {
        [0, 1].map(|at| rows.iter().map(|&row| self.slopes[row][at]).sum())
    }

    fn fall(&self, rows: &[usize]) -> f64 {
        let [gradient, hessian] = self.sums(rows);
        gradient * gradient / (hessian + self.l2)
    }

    fn score(&self, sides: &(Vec<usize>, Vec<usize>)) -> f64 {
        let least = if self.params.histogram.is_some() { 1e-3 } else { f64::MIN_POSITIVE };
        let is_allowed = |rows: &[usize]| {
            rows.len() >= self.params.tree.min_samples_leaf && self.sums(rows)[1] >= least
        };
        let are_allowed = is_allowed(&sides.0) && is_allowed(&sides.1);
        if are_allowed { self.fall(&sides.0) + self.fall(&sides.1) } else { 0.0 }
    }

    /// The best score of every threshold, with missing values on each side.
    fn best(&self, rows: &[usize], features: &[usize]) -> f64 {
        let mut best = 0.0;
        for &feature in features {
            for threshold in rows.iter().map(|&row| self.cell(row, feature)) {
                for missing_left in [false, true] {
                    let cell = |row: usize| self.cell(row, feature);
                    let left =
                        |&row: &usize| cell(row) <= threshold || missing_left && cell(row).is_nan();
                    best = self.score(&rows.iter().copied().partition(left)).max(best);
                }
            }
        }
        best
    }

    /// Checks every split of `table`, and returns each leaf with its rows.
    fn check(&self, table: &TreeTable) -> Vec<(usize, Vec<usize>)> {
        let groups = self.params.histogram.as_ref().map_or(&[][..], |own| &own.interactions);
        let (mut leaves, mut most_left) = (Vec::new(), 0f64);
        let counts = |&row: &usize| self.params.histogram.is_some() || self.slopes[row][1] > 0.0;
        let mut stack =
            vec![(0, (0..self.problem.rows()).filter(counts).collect::<Vec<_>>(), vec![])];
        while let Some((node, rows, path)) = stack.pop() {
            let together = |feature: usize, group: &Vec<u32>| {
                path.iter().chain([&feature]).all(|&own| group.contains(&(own as u32)))
            };
            let usable =
                |&own: &usize| groups.is_empty() || groups.iter().any(|all| together(own, all));
            let features: Vec<usize> = (0..self.problem.features).filter(usable).collect();
            let (best, own) = (self.best(&rows, &features), self.fall(&rows));
            assert_eq!(table.rows[node] as usize, rows.len());
            if table.left[node] < 0 {
                if self.params.tree.max_depth.is_none_or(|depth| path.len() < depth) {
                    most_left = most_left.max(best - own);
                }
                leaves.push((node, rows));
                continue;
            }
            let feature = table.feature[node] as usize;
            let sides = rows.iter().partition(|&&row| match f64::from(self.cell(row, feature)) {
                cell if cell.is_nan() => table.missing_left[node],
                cell => cell <= table.threshold[node],
            });
            assert!(features.contains(&feature) && self.score(&sides) >= best * (1.0 - 1e-9));
            let path = [&path[..], &[feature]].concat();
            stack.push((table.left[node] as usize, sides.0, path.clone()));
            stack.push((table.right[node] as usize, sides.1, path));
        }
        let is_full = self.params.tree.max_leaf_nodes == Some(leaves.len());
        assert!(is_full || most_left < 1e-9, "a gain of {most_left} was left");
        leaves
    }
}

#[test]
fn every_split_is_the_best_and_every_leaf_a_newton_step() {
    let losses =
        [Loss::SquaredError, Loss::Poisson, Loss::Gamma, Loss::Exponential, Loss::Log, Loss::Log];
    for seed in 0..36 {
        let (mut random, loss) = (Rng::with_seed(seed), losses[seed as usize % 6]);
        let weights = [Weights::None, Weights::Fractional][seed as usize / 6 % 2];
        let mut problem = problem(seed, loss, if seed % 6 == 5 { 3 } else { 2 }, weights, [90, 6]);
        // A value that only rows without weight have gets no bin.
        problem.weights.iter_mut().flatten().for_each(|weight| *weight += 0.01);
        let mut params = both_methods(loss, 3)[usize::from(seed >= 24)].clone();
        params.tree.min_samples_leaf = random.usize(1..8);
        params.tree.max_depth = random.bool().then(|| random.usize(1..5));
        params.tree.max_leaf_nodes = Some(random.usize(2..12));
        if let Some(histogram) = &mut params.histogram {
            histogram.l2_regularization = [0.0, 2.5][random.usize(..2)];
            histogram.interactions = vec![vec![0, 1, 3], vec![1, 2], vec![4, 5]];
            histogram.interactions.truncate(3 * random.usize(..2));
        }
        let model = boosted(&problem, &params);
        let width = model.baseline().len();
        let mut scores = model.baseline().repeat(problem.rows());
        for round in 0..3 {
            let before = scores.clone();
            for class in 0..width {
                let weight = |row: usize| problem.weights.as_ref().map_or(1.0, |all| all[row]);
                let of = |row: usize| {
                    slope(loss, problem.y[row], &before[row * width..][..width], class)
                        .map(|own| own * weight(row))
                };
                let l2 = params.histogram.as_ref().map_or(0.0, |own| own.l2_regularization);
                let newton = Oracle {
                    problem: &problem,
                    params: &params,
                    slopes: (0..90).map(of).collect(),
                    l2,
                };
                assert!(
                    round > 0 || newton.sums(&Vec::from_iter(0..90))[0].abs() < 1e-9,
                    "the baseline"
                );
                let (mut slopes, mut factor) = (newton.slopes.clone(), 0.1);
                if params.histogram.is_none() {
                    (0..90).for_each(|row| slopes[row][1] = weight(row));
                    factor *= if width > 1 { 1.0 - 1.0 / width as f64 } else { 1.0 };
                }
                let table = model.tree_table(round * width + class).unwrap();
                for (leaf, rows) in (Oracle { slopes, ..newton }).check(&table) {
                    let [gradient, hessian] = newton.sums(&rows);
                    let step = -factor * gradient / (hessian + l2);
                    assert!(
                        (table.values[leaf] - step).abs() < 1e-10 * (1.0 + step.abs()),
                        "{seed}"
                    );
                    rows.iter().for_each(|row| scores[row * width + class] += step);
                }
            }
        }
        let predicted = super::scores(&problem, &model);
        assert!(predicted.iter().zip(&scores).all(|(a, b)| (a - b).abs() < 1e-8), "{seed}");
    }
}

#[test]
fn leaves_are_made_in_the_order_of_their_gains() {
    let problem = problem(0, Loss::SquaredError, 0, Weights::None, [200, 6]);
    let mut params = BoostParams::histogram(Loss::SquaredError, 1);
    params.tree.min_samples_leaf = 4;
    let mean = problem.y.iter().sum::<f64>() / 200.0;
    let mut expected = None;
    for leaves in 2..14 {
        params.tree.max_leaf_nodes = Some(leaves);
        let slopes = problem.y.iter().map(|y| [mean - y, 1.0]).collect();
        let oracle = Oracle { problem: &problem, params: &params, slopes, l2: 0.0 };
        let found = oracle.check(&boosted(&problem, &params).tree_table(0).unwrap());
        let total: f64 = found.iter().map(|(_, rows)| oracle.fall(rows)).sum();
        assert!(expected.is_none_or(|own: f64| (own - total).abs() < 1e-9), "{leaves}");
        let gain = |rows: &[usize]| oracle.best(rows, &[0, 1, 2, 3, 4, 5]) - oracle.fall(rows);
        expected = Some(total + found.iter().map(|(_, rows)| gain(rows)).fold(0.0, f64::max));
    }
}

#[test]
fn a_split_on_categories_is_the_best_of_all_subsets() {
    let mut random = Rng::with_seed(0);
    for _ in 0..10 {
        let means: Vec<f64> = (0..8).map(|_| random.f64()).collect();
        // With as many rows each, the smoothed order is that of the means.
        let cell = |row: usize| if row % 8 == 7 { f32::NAN } else { (row % 8 * 100) as f32 };
        let y: Vec<f64> = (0..240).map(|row| means[row % 8] + random.f64()).collect();
        let problem = Problem::new(1, Vec::from_iter((0..240).map(cell)), y);
        let mut params = BoostParams::histogram(Loss::SquaredError, 1);
        (params.tree.categorical, params.tree.max_depth, params.learning_rate) =
            (vec![0], Some(1), 1.0);
        let model = boosted(&problem, &params);
        let slopes = problem.y.iter().map(|y| [model.baseline()[0] - y, 1.0]).collect();
        let oracle = Oracle { problem: &problem, params: &params, slopes, l2: 0.0 };
        let score =
            |subset: u32| oracle.score(&(0..240).partition(|row| subset >> (row % 8) & 1 == 1));
        let made: f64 =
            scores(&problem, &model).iter().map(|own| (own - model.baseline()[0]).powi(2)).sum();
        assert!((made - (0..256).map(score).fold(0.0, f64::max)).abs() < 1e-9);
    }
}

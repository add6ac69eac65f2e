//! Small dense least squares.

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Adds `scale` times `b` to `a`.
pub fn add_scaled(a: &mut [f64], scale: f64, b: &[f64]) {
    a.iter_mut().zip(b).for_each(|(a, b)| *a += scale * b);
}

/// The lower triangle of a symmetric matrix, row by row.
pub type Triangle = Vec<Vec<f64>>;

/// Extends the products of every pair of columns to the columns that it lacks.
pub fn extend_gram(gram: &mut Triangle, columns: &[Vec<f64>]) {
    for i in gram.len()..columns.len() {
        gram.push(columns[..=i].iter().map(|other| dot(&columns[i], other)).collect());
    }
}

/// The Cholesky factor of a matrix, with a ridge on its diagonal.
pub struct Factor(Triangle);

impl Factor {
    pub fn new(mut rows: Triangle, ridge: &[f64]) -> Self {
        for i in 0..rows.len() {
            let (above, [row, ..]) = rows.split_at_mut(i) else { break };
            for (j, earlier) in above.iter().enumerate() {
                row[j] = (row[j] - dot(&row[..j], earlier)) / earlier[j];
            }
            row[i] = (row[i] + ridge[i] - dot(&row[..i], &row[..i])).max(1e-12).sqrt();
        }
        Self(rows)
    }

    pub fn solve(&self, mut x: Vec<f64>) -> Vec<f64> {
        for (i, row) in self.0.iter().enumerate() {
            x[i] = (x[i] - dot(&row[..i], &x)) / row[i];
        }
        for (i, row) in self.0.iter().enumerate().rev() {
            x[i] /= row[i];
            let known = x[i];
            add_scaled(&mut x[..i], -known, row);
        }
        x
    }
}

/// Solves `(gram + ridge) x = target` as nearly as it can with no negative `x`, by Lawson and
/// Hanson's active set. `x` starts as any guess with no negative entry.
pub fn non_negative(gram: &Triangle, ridge: &[f64], target: &[f64], mut x: Vec<f64>) -> Vec<f64> {
    let entry = |i: usize, j: usize| gram[i.max(j)][i.min(j)];
    let mut free: Vec<usize> = (0..x.len()).collect();
    for _ in 0..4 * x.len() {
        let pick = |all: &[f64]| free.iter().map(|&i| all[i]).collect::<Vec<_>>();
        let rows = (1..).zip(&free).map(|(n, &i)| free[..n].iter().map(|&j| entry(i, j)).collect());
        let goal = Factor::new(rows.collect(), &pick(ridge)).solve(pick(target));
        let blocked = free.iter().zip(&goal).filter(|(_, goal)| **goal < 0.0);
        let first =
            blocked.map(|(&i, goal)| (x[i] / (x[i] - goal), i)).min_by(|a, b| a.0.total_cmp(&b.0));
        let step = first.map_or(1.0, |first| first.0);
        free.iter().zip(&goal).for_each(|(&i, goal)| x[i] = (x[i] + step * (goal - x[i])).max(0.0));
        if let Some((_, stopped)) = first {
            x[stopped] = 0.0;
            free.retain(|&i| i != stopped);
            continue;
        }
        let pull = |i: usize| target[i] - (0..x.len()).map(|j| entry(i, j) * x[j]).sum::<f64>();
        match (0..x.len()).find(|i| !free.contains(i) && pull(*i) > 1e-9 * target[*i].abs()) {
            Some(released) => free.push(released),
            None => break,
        }
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coefficient_that_would_be_negative_is_held_at_zero() {
        let columns = [vec![1.0, 1.0, 0.0], vec![0.0, 1.0, 1.0]];
        let mut gram = Vec::new();
        extend_gram(&mut gram, &columns);
        let solve = |y: [f64; 3]| {
            let target = [dot(&columns[0], &y), dot(&columns[1], &y)];
            non_negative(&gram, &[0.0; 2], &target, vec![1.0; 2])
        };
        for (y, right) in [([2.0, 5.0, 3.0], [2.0, 3.0]), ([4.0, 2.0, -2.0], [3.0, 0.0])] {
            let x = solve(y);
            assert!((x[0] - right[0]).abs() < 1e-9 && (x[1] - right[1]).abs() < 1e-9, "{x:?}");
        }
    }
}

//! Random draws as pure functions of a key, so that the order of growth cannot matter.
//!
//! kernels/common/random.cuh does the same on the GPU.

pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The SplitMix64 finaliser: a one-to-one scramble.
#[inline]
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Stands for a tree's rows, or for a node by its path from the root.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key(pub u64);

// What a node's key is used for. Each feature takes two numbers from `FEATURES` on.
const CHILDREN: u64 = 0;
const ORDER: u64 = 2;
const FEATURES: u64 = 4;

impl Key {
    /// The seed of a forest's tree. It has 31 bits, so that it is also a valid `random_state`.
    pub fn tree_seed(forest_seed: u64, tree: usize) -> u64 {
        Self(mix(forest_seed)).at(2 + tree as u64) >> 33
    }

    pub fn root(tree_seed: u64) -> Self {
        Self(Self(mix(tree_seed)).at(0))
    }

    pub fn bootstrap(tree_seed: u64) -> Self {
        Self(Self(mix(tree_seed)).at(1))
    }

    /// The key for shuffling a tree's out-of-bag rows.
    pub fn shuffle(tree_seed: u64) -> Self {
        Self(Self(mix(tree_seed)).at(2))
    }

    #[inline]
    pub fn at(self, counter: u64) -> u64 {
        mix(self.0.wrapping_add((counter + 1).wrapping_mul(GOLDEN)))
    }

    /// Draw number `counter`, even over `0..bound`.
    #[inline]
    pub fn below(self, counter: u64, bound: u64) -> u64 {
        ((u128::from(self.at(counter)) * u128::from(bound)) >> 64) as u64
    }

    pub fn child(self, right: bool) -> Self {
        Self(self.at(CHILDREN + u64::from(right)))
    }

    /// Of features with equal scores, the one with the lowest priority wins. No two are equal.
    pub fn priority(self, feature: u32) -> u64 {
        self.at(FEATURES + 2 * u64::from(feature))
    }

    /// The key for ordering the categories of `feature` in this node.
    pub fn categories(self, feature: u32) -> Self {
        Self(self.at(FEATURES + 2 * u64::from(feature) + 1))
    }

    /// A threshold in `low..high`, and whether missing values go left.
    pub fn random_cut(self, feature: u32, low: f32, high: f32) -> (f64, bool) {
        let bits = self.at(FEATURES + 2 * u64::from(feature) + 1);
        let (low, high) = (f64::from(low), f64::from(high));
        let threshold = low + (bits >> 11) as f64 / (1u64 << 53) as f64 * (high - low);
        (if threshold < high { threshold } else { low }, bits & 1 == 1)
    }
}

/// The order in which one node draws the features: a shuffle that is never stored.
pub(crate) struct Draws {
    rounds: u64,
    offset: u32,
    features: u32,
    /// The width of the numbers that are scrambled; 0 leaves the features in order.
    bits: u32,
}

impl Draws {
    /// Where every feature is drawn the order cannot matter, and is left as it is.
    #[inline]
    pub fn new(key: Key, features: u32, max_features: u32) -> Self {
        if max_features == features {
            return Self { rounds: 0, offset: 0, features, bits: 0 };
        }
        let offset = key.below(ORDER + 1, features.into()) as u32;
        Self { rounds: key.at(ORDER), offset, features, bits: (features - 1).ilog2() + 1 }
    }

    #[inline]
    pub fn feature(&self, draw: u32) -> u32 {
        if self.bits == 0 {
            return draw;
        }
        // Each round is one-to-one on numbers of `bits` bits, so repeating the scramble until the
        // number is a feature again is one-to-one on features.
        let mask = (1 << self.bits) - 1;
        let mut x = draw;
        loop {
            for round in 0..4 {
                let key = self.rounds.rotate_right(16 * round);
                x = x.wrapping_mul((key >> 8) as u32 | 1).wrapping_add(key as u32) & mask;
                x ^= x >> self.bits.div_ceil(2);
            }
            if x < self.features {
                // The offset makes every feature exactly as likely at every draw.
                let shifted = x + self.offset;
                return if shifted < self.features { shifted } else { shifted - self.features };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_visit_every_feature_once() {
        for features in 2..300 {
            let draws = Draws::new(Key::root(features.into()), features, 1);
            let mut seen: Vec<u32> = (0..features).map(|draw| draws.feature(draw)).collect();
            seen.sort();
            assert_eq!(seen, (0..features).collect::<Vec<_>>());
        }
    }

    #[test]
    fn every_pair_of_features_is_drawn_about_as_often() {
        for features in [3u32, 4, 5, 8, 11, 28, 54] {
            let each = 1000;
            let mut counts = vec![0u32; (features * features) as usize];
            for seed in 0..each * features * (features - 1) {
                let draws = Draws::new(Key::root(seed.into()), features, 1);
                counts[(draws.feature(0) * features + draws.feature(1)) as usize] += 1;
            }
            let pairs = counts
                .iter()
                .enumerate()
                .filter(|(at, _)| !at.is_multiple_of(features as usize + 1));
            for (_, &count) in pairs {
                assert!(count.abs_diff(each) < 160, "{count} of {each} with {features} features");
            }
        }
    }
}

//! Quantiles, for the losses that predict one. Each of scikit-learn's two definitions has its uses.

/// Values with their weights.
pub(super) type Weighted = [(f64, f64)];

/// The least value at which the weight so far reaches `share` of all. The weights may all be zero.
pub(super) fn by_weight(items: &mut Weighted, share: f64) -> f64 {
    // scikit-learn passes the share as a percentage, which may round it.
    let share = 100.0 * share / 100.0;
    if items.iter().all(|item| item.1 == 1.0) {
        let place = (share * items.len() as f64).ceil() as usize;
        return nth(items, place.saturating_sub(1));
    }
    items.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (wanted, mut so_far) = (share * items.iter().map(|item| item.1).sum::<f64>(), 0.0);
    let found = items.iter().find(|item| {
        so_far += item.1;
        so_far >= wanted && so_far > 0.0
    });
    found.map_or(0.0, |item| item.0)
}

/// As [`by_weight`] if `is_weighted`. Otherwise it lies between two values, as NumPy's does.
pub(super) fn quantile(items: &mut Weighted, share: f64, is_weighted: bool) -> f64 {
    if is_weighted || items.is_empty() {
        return by_weight(items, share);
    }
    let place = share * (items.len() - 1) as f64;
    let low = nth(items, place as usize);
    let above = items[place as usize + 1..].iter().map(|item| item.0);
    low + (above.reduce(f64::min).unwrap_or(low) - low) * place.fract()
}

fn nth(items: &mut Weighted, place: usize) -> f64 {
    if items.is_empty() {
        return 0.0;
    }
    items.select_nth_unstable_by(place, |a, b| a.0.total_cmp(&b.0)).1.0
}

//! The cards that CUDA would show a program, worked out without starting CUDA.

use std::cmp::Reverse;
use std::env;

use super::nvml::Card;
use crate::{Error, Result};

/// The visible cards, in CUDA's order. There is at least one.
pub(crate) fn cards() -> Result<Vec<Card>> {
    let mut all = Card::all()?;
    if all.is_empty() {
        return Err(Error::NoGpu("the NVIDIA driver finds none".into()));
    }
    let by_bus = env::var_os("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID");
    let order_is_known = by_bus || put_fastest_first(&mut all);
    let Some(list) = env::var_os("CUDA_VISIBLE_DEVICES") else { return Ok(all) };
    let list = list.to_string_lossy();

    // CUDA stops at the first entry that names no card.
    let mut visible: Vec<Card> = Vec::new();
    for card in list.split(',').map_while(|entry| find(&all, entry.trim())) {
        if visible.iter().all(|other| other.uuid != card.uuid) {
            visible.push(card.clone());
        }
    }
    if visible.is_empty() {
        return Err(Error::NoGpu(format!("CUDA_VISIBLE_DEVICES={list:?} hides them all")));
    }
    if !order_is_known && visible.len() < all.len() && index(list.trim()).is_some() {
        return Err(Error::Sensors(format!(
            "these GPUs differ, and only CUDA knows which it numbers {list}; set \
             CUDA_DEVICE_ORDER=PCI_BUS_ID, or put UUIDs in CUDA_VISIBLE_DEVICES"
        )));
    }
    Ok(visible)
}

/// Sorts as CUDA does by default. Its measure of speed is not published, so this returns whether
/// the order is beyond doubt: of any two different cards, one is both faster and no older.
fn put_fastest_first(cards: &mut [Card]) -> bool {
    if cards.iter().all(|card| card.name == cards[0].name) {
        return true;
    }
    cards.sort_by_cached_key(|card| Reverse(card.speed()));
    cards.is_sorted_by(|a, b| {
        let is_faster = b.speed().is_some() && a.speed() > b.speed();
        a.name == b.name || is_faster && a.capability() >= b.capability()
    })
}

/// The number that `entry` starts with; CUDA ignores what follows.
fn index(entry: &str) -> Option<usize> {
    let entry = entry.strip_prefix('+').unwrap_or(entry);
    entry.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// The card that has this index, or the only one whose UUID, or a slice's, starts so.
fn find<'a>(all: &'a [Card], entry: &str) -> Option<&'a Card> {
    if let Some(index) = index(entry) {
        return all.get(index);
    }
    // An older spelling of a slice is MIG-GPU-UUID/instance/instance.
    let entry = entry.to_ascii_lowercase();
    let prefix = entry.split('/').next()?.replace("mig-gpu-", "gpu-");
    let starts = |uuid: &String| uuid.to_ascii_lowercase().starts_with(&prefix);
    let mut named = all.iter().filter(|card| match prefix.get(..4) {
        Some("gpu-") => starts(&card.uuid),
        Some("mig-") => card.slices().iter().any(starts),
        _ => false,
    });
    named.next().filter(|_| named.next().is_none())
}

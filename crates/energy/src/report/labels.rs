//! Short names for kernels, which keep what tells one from another.
//!
//! A library often wraps a kernel's work in a general launcher, and names the work only deep in its
//! template arguments. A *label* is then the words that name the work, and the first number type. Where
//! labels agree, each gets the first words in which the whole names differ.

use super::names::{clip, without_parameters, without_scopes};
use std::collections::{BTreeMap, BTreeSet};

/// The most characters of a label, and of what is added to tell it from others.
pub(super) const WIDTH: usize = 62;
const ADDED: usize = 22;
/// The most words that name the work.
const WORDS: usize = 3;

/// Launchers, whose own name says nothing of the work.
const LAUNCHERS: [&str; 5] = [
    "elementwise_kernel",
    "gpu_kernel_impl",
    "multi_tensor_apply_kernel",
    "Kernel2",
    "device_kernel",
];
/// Parts of a name that say nothing.
const FILLERS: &str = "cuda fn func functor gpu helper impl internal kernel launch math op operator ops t void wrapper";
/// A word only carries the work's arguments if it has no parts but the first, or ends in one of the second.
const CARRIERS: &str = "a array b binary const false lambda list pair pointwise scalar signed tensor ternary true \
    tuple unary unsigned void";
const CARRIER_ENDS: &str = "base calculator cast iterator metadata mode traits type";
const TYPES: [(&str, &str); 14] = [
    ("BFloat16", "bf16"),
    ("__nv_bfloat16", "bf16"),
    ("bfloat16_t", "bf16"),
    ("Half", "f16"),
    ("__half", "f16"),
    ("half_t", "f16"),
    ("float", "f32"),
    ("double", "f64"),
    ("complex", "complex"),
    ("long", "i64"),
    ("int", "i32"),
    ("short", "i16"),
    ("char", "i8"),
    ("bool", "bool"),
];

/// A label for each of the demangled `names`. Only equal names get equal labels.
pub(super) fn labels(names: &[&str]) -> Vec<String> {
    let mut alike = BTreeMap::<String, Vec<&str>>::new();
    names.iter().for_each(|name| alike.entry(label(name)).or_default().push(name));
    let mut labels = BTreeMap::new();
    for (label, mut names) in alike {
        names.sort_unstable();
        names.dedup();
        let parts = Vec::from_iter(names.iter().map(|name| telling_parts(&without_scopes(name))));
        let added = differences(&Vec::from_iter(parts.iter().map(Vec::as_slice)));
        let whole = |added: &String| match added.is_empty() {
            true => label.clone(),
            false => format!("{} ({added})", clip(&label, WIDTH - added.chars().count() - 3)),
        };
        labels.extend(names.into_iter().zip(added.iter().map(whole)));
    }
    // What is still alike is numbered.
    let (mut taken, mut counts) = (BTreeSet::new(), BTreeMap::<String, usize>::new());
    for label in labels.values_mut() {
        let stem = clip(label, WIDTH - 6);
        while !taken.insert(label.clone()) {
            let count = counts.entry(stem.clone()).or_insert(1);
            *count += 1;
            *label = format!("{stem} #{count}");
        }
    }
    names.iter().map(|name| labels[name].clone()).collect()
}

fn label(name: &str) -> String {
    let bare = without_scopes(without_parameters(name.strip_prefix("void ").unwrap_or(name)));
    let is_launcher = |word: &str| LAUNCHERS.iter().any(|launcher| word.contains(launcher));
    let template = bare.split_once('<').filter(|(outer, _)| words(outer).eq([*outer]));
    let Some((outer, arguments)) = template else { return clip(&bare, WIDTH) };
    if bare.len() <= WIDTH && !is_launcher(outer) {
        return clip(&bare, WIDTH);
    }
    let mut kept = Vec::from_iter((!is_launcher(outer)).then(|| outer.to_string()));
    let mut said = without_fillers(&clip(&kept.concat(), WIDTH));
    for word in words(arguments).filter(|&word| type_of(word).is_none() && !is_launcher(word)) {
        let word = without_fillers(word);
        let is_name = word.starts_with(char::is_alphabetic) && !is_carrier(&word);
        if kept.len() < WORDS && is_name && !said.contains(&word) {
            said += &format!(" {}", clip(&word, WIDTH));
            kept.push(word);
        }
    }
    if kept.is_empty() {
        return clip(&bare, WIDTH);
    }
    // Indexes are whole numbers too, so a real type goes first.
    let types = || words(arguments).filter_map(type_of);
    let number =
        types().find(|own| own.starts_with(['b', 'f', 'c']) && *own != "bool").or(types().next());
    let number = number.map_or(String::new(), |own| format!(" {own}"));
    clip(&kept.join(" "), WIDTH - number.len()) + &number
}

fn is_among(list: &str, part: &str) -> bool {
    list.split(' ').any(|known| known == part)
}

fn is_carrier(word: &str) -> bool {
    word.split('_').all(|part| is_among(CARRIERS, part))
        || word.rsplit('_').take(1).any(|last| is_among(CARRIER_ENDS, last))
}

fn type_of(word: &str) -> Option<&'static str> {
    TYPES.iter().find(|(name, _)| *name == word).map(|(_, short)| *short)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// The parts of a name, in lower case: `GeluCUDAKernel<4>` has `gelu`, `cuda`, `kernel` and `4`.
pub(super) fn parts(name: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for word in words(name) {
        if let Some(short) = type_of(word) {
            parts.push(short.into());
            continue;
        }
        for piece in word.split('_').filter(|piece| !piece.is_empty()) {
            let letters = Vec::from_iter(piece.chars());
            let starts = |&at: &usize| {
                let is_before_lower = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
                letters[at].is_uppercase() && (letters[at - 1].is_lowercase() || is_before_lower)
            };
            let mut start = 0;
            for end in (1..letters.len()).filter(starts).chain([letters.len()]) {
                parts.push(String::from_iter(&letters[start..end]).to_lowercase());
                start = end;
            }
        }
    }
    parts
}

fn telling_parts(name: &str) -> Vec<String> {
    parts(name).into_iter().filter(|part| !is_among(FILLERS, part)).collect()
}

fn without_fillers(word: &str) -> String {
    telling_parts(word).join("_")
}

/// For each name, given as its parts, the first few in which it differs from the others.
fn differences(names: &[&[String]]) -> Vec<String> {
    let mut added = vec![String::new(); names.len()];
    let mut waiting = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((group, start)) = waiting.pop() {
        let longest = group.iter().map(|&own| names[own].len()).max().unwrap_or(0);
        let differs =
            |&at: &usize| group.iter().any(|&own| names[own].get(at) != names[group[0]].get(at));
        let Some(at) = (start..longest).find(differs) else { continue };
        let mut by_part = BTreeMap::<_, Vec<usize>>::new();
        group.iter().for_each(|&own| by_part.entry(names[own].get(at)).or_default().push(own));
        for (part, group) in by_part {
            let more = format!("{} {}", added[group[0]], part.map_or("", String::as_str));
            if more.len() <= ADDED {
                group.iter().for_each(|&own| added[own] = more.trim().into());
                waiting.push((group, at + 1));
            }
        }
    }
    added
}

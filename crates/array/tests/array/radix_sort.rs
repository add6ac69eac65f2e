use woodlot_array::{RadixSort, TILE, Tile, Word, radix_passes};

use crate::{random, stream};

trait Key: Word + Into<u64> {
    fn narrow(key: u64) -> Self;
}

impl Key for u32 {
    fn narrow(key: u64) -> Self {
        key as u32
    }
}

impl Key for u64 {
    fn narrow(key: u64) -> Self {
        key
    }
}

/// Keys, and the low bits to sort them by. One with no keys stands for an unused tile.
struct Segment {
    keys: Vec<u64>,
    bits: u32,
}

/// The keys' high bits are random too, which shows whether equal keys keep their order.
fn uniform(len: usize, bits: u32) -> Segment {
    let keys = std::iter::repeat_with(random(len as u64 * 65 + u64::from(bits)));
    Segment { keys: keys.take(len).collect(), bits }
}

fn table(segments: &[Segment]) -> Vec<Tile> {
    let mut table = Vec::new();
    for Segment { keys, bits } in segments {
        let (first, tiles, bits) = (table.len() as u32, keys.len().div_ceil(TILE) as u32, *bits);
        table.extend(keys.chunks(TILE).map(|tile| Tile {
            rows: tile.len() as u32,
            first,
            tiles,
            bits,
        }));
        // Nothing but `rows` means anything in an unused tile.
        table.extend(keys.is_empty().then_some(Tile { rows: 0, first: !0, tiles: !0, bits: !0 }));
    }
    table
}

/// Sorts the segments with their positions as values, and compares each with std's stable sort.
fn check_with<K: Key>(sort: &RadixSort<K>, stream: &woodlot_gpu::Stream, segments: &[Segment]) {
    let (table, with_values) = (table(segments), !sort.values(0).is_null());
    let mut end = 0;
    let placed: Vec<_> = segments
        .iter()
        .map(|segment| {
            let start = end;
            end += segment.keys.len().max(1).next_multiple_of(TILE);
            (start, segment.bits, segment.keys.iter().copied().map(K::narrow).collect::<Vec<_>>())
        })
        .collect();

    // SAFETY: the sort has room for the table's tiles, which cover every segment.
    unsafe {
        stream.upload(&table, sort.tiles()).unwrap();
        for (start, bits, keys) in &placed {
            let side = radix_passes(*bits) as usize & 1;
            let values: Vec<u32> = (0..keys.len() as u32).filter(|_| with_values).collect();
            stream.upload(keys, sort.keys(side).add(*start)).unwrap();
            stream.upload(&values, sort.values(side).add(*start)).unwrap();
        }
        let max_bits = segments.iter().map(|segment| segment.bits).max().unwrap_or(0);
        sort.sort(stream, table.len(), max_bits).unwrap();
    }

    for (start, bits, keys) in placed {
        let len = keys.len();
        let mut order: Vec<u32> = (0..len as u32).collect();
        order.sort_by_key(|&at| u128::from(keys[at as usize].into()) % (1 << bits));
        // SAFETY: as above.
        let found = unsafe { stream.download_vec(sort.keys(0).add(start), len) }.unwrap();
        let expected = order.iter().map(|&at| keys[at as usize].into());
        assert!(found.into_iter().map(K::into).eq(expected), "{len} keys of {bits} bits");
        if with_values {
            // SAFETY: as above.
            let found = unsafe { stream.download_vec(sort.values(0).add(start), len) }.unwrap();
            assert!(found == order, "the values of {len} keys of {bits} bits");
        }
    }
}

fn check<K: Key>(segments: &[Segment], with_values: bool) {
    let stream = stream();
    let sort = RadixSort::<K>::new(&stream, table(segments).len(), with_values).unwrap();
    check_with(&sort, &stream, segments);
}

#[test]
fn lengths_round_warp_and_tile_boundaries_are_sorted() {
    let lengths = [1, 2, 31, 33, 511, 512, 513, TILE - 1, TILE, TILE + 1, 2 * TILE, 3 * TILE + 77];
    let segments = lengths.map(|len| uniform(len, 13));
    for with_values in [false, true] {
        check::<u32>(&segments, with_values);
        check::<u64>(&segments, with_values);
    }
}

#[test]
fn segments_of_every_width_are_sorted_together() {
    let widths = |most| (0..=most).map(|bits| uniform(TILE + 99, bits)).collect::<Vec<_>>();
    check::<u32>(&widths(32), true);
    check::<u64>(&widths(64), true);
}

#[test]
fn few_valued_and_ordered_keys_are_sorted() {
    let shapes: [fn(u64, u64) -> u64; 6] = [
        |_, _| 0,
        |_, _| u64::MAX,
        |at, _| at,
        |at, _| !at,
        |_, random| random % 3 * 0x5_5555,
        |_, random| u64::from(random % 1000 == 0) << 19,
    ];
    let mut random = random(1);
    let segments = shapes.map(|shape| {
        let keys = (0..2 * TILE as u64 + 5).map(|at| shape(at, random())).collect();
        Segment { keys, bits: 20 }
    });
    check::<u32>(&segments, true);
}

#[test]
fn unused_tiles_are_skipped() {
    let unused = || uniform(0, 0);
    check::<u32>(
        &[unused(), uniform(5000, 9), unused(), unused(), uniform(9000, 1), unused()],
        true,
    );
    check::<u32>(&[unused()], true);
    check::<u32>(&[], true);
}

#[test]
fn long_segments_are_sorted() {
    let len = if woodlot_emulator::is_emulated() { 300_001 } else { 10_000_001 };
    check::<u32>(&[uniform(len, 1), uniform(len, 20), uniform(4097, 8), uniform(len, 16)], true);
}

#[test]
fn a_sort_is_reused_with_other_tables() {
    let stream = stream();
    let sort = RadixSort::<u32>::new(&stream, 8, true).unwrap();
    check_with(&sort, &stream, &[uniform(8 * TILE, 16)]);
    check_with(&sort, &stream, &[uniform(100, 3), uniform(0, 0), uniform(2 * TILE + 1, 10)]);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_planned_bytes_cover_what_is_allocated() {
    woodlot_emulator::isolated(&[], || {
        let stream = stream();
        for with_values in [false, true] {
            let _sort = RadixSort::<u32>::new(&stream, 100, with_values).unwrap();
            let (held, planned) =
                (stream.gpu().held_bytes(), RadixSort::<u32>::bytes(100, with_values));
            assert!(
                held <= planned && planned < held + held / 100,
                "{held} held, {planned} planned"
            );
        }
    });
}

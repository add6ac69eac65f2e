//! Copies through the staging lanes.

use rayon::prelude::*;
use woodlot_gpu::Stream;

use crate::stream;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn pattern(at: usize) -> u8 {
    (at.wrapping_mul(0x9e37_79b9) >> 16) as u8
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Copies `len` bytes there and back, between two bytes that must stay as they are.
fn round_trip(stream: &Stream, len: usize) {
    let expected: Vec<u8> = [0].into_iter().chain((0..len).map(pattern)).chain([0]).collect();
    let buffer = stream.zeros::<u8>(len + 2).unwrap();
    let mut found = vec![0; len + 2];
    // SAFETY: the buffer has `len + 2` bytes.
    unsafe {
        stream.upload(&expected[1..=len], buffer.ptr().add(1)).unwrap();
        stream.download(buffer.ptr().add(1), &mut found[1..=len]).unwrap();
        assert!(found == expected, "{len} bytes");
        assert!(stream.download_vec(buffer.ptr(), len + 2).unwrap() == expected, "{len} bytes");
    }
}

#[test]
fn copies_round_chunk_boundaries_arrive_whole() {
    let stream = stream();
    for boundary in [1, 32 * KIB, MIB, 2 * MIB, 3 * MIB] {
        (boundary - 1..=boundary + 1).for_each(|len| round_trip(&stream, len));
    }
}

#[test]
fn copies_spread_over_a_pool_arrive_whole() {
    let stream = stream();
    for (threads, len) in
        [(1, 5 * MIB), (3, 4 * MIB - 1), (3, 4 * MIB), (3, 9 * MIB + 1), (20, 41 * MIB)]
    {
        pool(threads).install(|| round_trip(&stream, len));
    }
}

#[test]
fn items_that_do_not_divide_a_chunk_are_made_and_copied_whole() {
    let (stream, len) = (stream(), 700_001);
    let item = |at: usize| [at as u32, !at as u32, 3];
    let buffer = stream.alloc::<[u32; 3]>(len).unwrap();
    let fill = |offset: usize, chunk: &mut [[u32; 3]]| {
        chunk.iter_mut().zip(offset..).for_each(|(place, at)| *place = item(at));
    };
    // SAFETY: the buffer has `len` items.
    let found = pool(3).install(|| unsafe {
        stream.upload_with(buffer.ptr(), len, fill).unwrap();
        stream.download_vec(buffer.ptr(), len).unwrap()
    });
    assert!(found.into_iter().eq((0..len).map(item)));
}

#[test]
fn the_source_may_change_as_soon_as_an_upload_returns() {
    let stream = stream();
    let buffer = stream.alloc::<usize>(100).unwrap();
    let mut source = [0];
    for at in 0..100 {
        source[0] = at;
        // SAFETY: the buffer has this item.
        unsafe { stream.upload(&source, buffer.ptr().add(at)) }.unwrap();
    }
    // SAFETY: the buffer has these items.
    assert_eq!(unsafe { stream.download_vec(buffer.ptr(), 100) }.unwrap(), Vec::from_iter(0..100));
}

#[test]
fn more_workers_than_lanes_download_from_one_stream() {
    let stream = stream();
    let bytes = Vec::from_iter((0..6 * MIB).map(pattern));
    let buffer = stream.to_device(&bytes).unwrap();
    pool(24).install(|| {
        (0..60).into_par_iter().with_max_len(1).for_each(|start| {
            let len = [100, 3 * MIB, 5 * MIB][start % 3];
            // SAFETY: the range is within the buffer.
            let found = unsafe { stream.download_vec(buffer.ptr().add(start), len) }.unwrap();
            assert!(found == bytes[start..start + len]);
        });
    });
}

#[test]
fn a_panic_while_filling_gives_the_lane_back() {
    let stream = stream();
    let buffer = stream.alloc::<u8>(10).unwrap();
    for _ in 0..20 {
        let upload = std::panic::AssertUnwindSafe(|| {
            // SAFETY: the buffer has these items.
            unsafe {
                stream.upload_with(buffer.ptr(), 10, |_, _| std::panic::resume_unwind(Box::new(())))
            }
        });
        assert!(std::panic::catch_unwind(upload).is_err());
    }
    round_trip(&stream, 10);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_copy_outside_a_pool_does_not_start_the_global_one() {
    woodlot_emulator::isolated(&[], || {
        round_trip(&stream(), 9 * MIB);
        rayon::ThreadPoolBuilder::new().build_global().expect("it has not been started");
    });
}

//! Buffers, and running out of room for them.

use woodlot_emulator::{fail_allocation, isolated, live_allocations, set_memory};
use woodlot_gpu::{Buffer, Error, Gpu, Grid, Kernel, Module, Program, Ptr, Stream};

use crate::{AddArgs, adder, assert_says, gpu, stream};

const MIB: usize = 1 << 20;

/// Every public type may cross threads, whatever it points at.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Gpu, Stream, Module, Kernel, Program, Error, Buffer<*mut u8>, Ptr<*mut u8>)>();
};

#[test]
fn fill_sets_only_its_range() {
    let stream = stream();
    let buffer = stream.zeros::<u32>(4).unwrap();
    // SAFETY: the buffer has four items.
    let found = unsafe {
        stream.fill(buffer.ptr().add(1), 0x12, 2).unwrap();
        stream.download_vec(buffer.ptr(), 4).unwrap()
    };
    assert_eq!(found, [0, 0x1212_1212, 0x1212_1212, 0]);
}

#[test]
fn an_empty_buffer_is_null() {
    let stream = stream();
    for buffer in [stream.alloc::<u32>(0), stream.zeros(0), stream.to_device(&[])] {
        assert!(buffer.is_ok_and(|buffer| buffer.is_empty() && buffer.ptr().is_null()));
    }
}

#[test]
fn a_buffer_outlives_its_stream() {
    let buffer = {
        let first = stream();
        let buffer = first.to_device(&[1, 2, 3]).unwrap();
        first.synchronize().unwrap();
        buffer
    };
    // SAFETY: the buffer has three items.
    assert_eq!(unsafe { stream().download_vec(buffer.ptr(), 3) }.unwrap(), [1, 2, 3]);
}

fn drop_buffers_in_use() {
    let (stream, kernel) = (stream(), gpu().module(&adder(1)).unwrap().kernel("add").unwrap());
    for _ in 0..10 {
        let doomed = stream.zeros(10_000).unwrap();
        let args = AddArgs { len: 10_000, items: doomed.ptr(), times: 1 };
        // SAFETY: the kernel stays below `len`.
        unsafe { stream.launch(&kernel, Grid::new(40, 256), &args) }.unwrap();
        drop(doomed);
        let next = stream.zeros::<u32>(10_000).unwrap();
        // SAFETY: the buffer has these items.
        assert_eq!(unsafe { stream.download_vec(next.ptr(), 10_000) }.unwrap(), [0; 10_000]);
    }
}

#[test]
fn a_buffer_may_be_dropped_while_a_kernel_uses_it() {
    drop_buffers_in_use();
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_device_without_pools_works_the_same() {
    isolated(&[("WOODLOT_EMULATOR_POOLS", "0")], || {
        let free = gpu().free_bytes().unwrap();
        drop_buffers_in_use();
        gpu().trim(0).unwrap();
        assert_eq!((live_allocations(), gpu().free_bytes().unwrap()), (0, free));
    });
}

#[test]
fn more_than_the_device_has_is_an_error() {
    let stream = stream();
    let total = gpu().limits().total_bytes;
    for (len, bytes) in [(total / 8 + 1, total / 8 * 8 + 8), (usize::MAX, usize::MAX)] {
        let error = stream.alloc::<u64>(len).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { needed, free } if needed == bytes && free <= total)
        );
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_failed_allocation_leaks_nothing_and_the_next_works() {
    isolated(&[], || {
        let stream = stream();
        let three = || (0..3).map(|_| stream.zeros::<u8>(2 * MIB)).collect::<Result<Vec<_>, _>>();
        for nth in 1..=3 {
            fail_allocation(nth);
            assert!(matches!(three(), Err(Error::OutOfMemory { .. })));
            assert_eq!((live_allocations(), gpu().held_bytes()), (0, 0));
            three().unwrap();
        }
        set_memory(5 * MIB);
        let error = three().unwrap_err();
        assert_eq!(error, Error::OutOfMemory { needed: 2 * MIB, free: MIB });
        assert_says(error, &["out of memory", "2.0 MiB", "1.0 MiB free"]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn freed_memory_counts_as_free_and_the_peak_is_kept() {
    isolated(&[], || {
        let (gpu, stream) = (gpu(), stream());
        let free = gpu.free_bytes().unwrap();
        let figures = || (free - gpu.free_bytes().unwrap(), gpu.held_bytes(), gpu.peak_bytes());
        let (_kept, dropped) =
            (stream.alloc::<u8>(MIB).unwrap(), stream.alloc::<u32>(MIB).unwrap());
        assert_eq!(figures(), (5 * MIB, 5 * MIB, 5 * MIB));
        drop(dropped);
        assert_eq!(figures(), (MIB, MIB, 5 * MIB));
        gpu.trim(0).unwrap();
        gpu.reset_peak_bytes();
        assert_eq!(figures(), (MIB, MIB, MIB));
    });
}

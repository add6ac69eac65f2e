//! The sorts.

use woodlot_gpu::Device;

use crate::array::Items;
use crate::engine::{Payload, Segments, Sort, bad_offsets};
use crate::error::require;
use crate::place::{Cost, Side, run};
use crate::{Algorithm, Array, Dtype, Options, Result, View};

/// Sorts along an axis; -1 is the last. NaN counts as largest, and -0.0 comes before 0.0.
pub fn sort(a: &View, axis: isize, options: &Options) -> Result<Array> {
    sort_along_axis(&[a], axis, [a.dtype], options, &|_, _| Ok(Payload::Nothing)).map(|[keys]| keys)
}

/// The `i64` indices that sort along an axis. Equal keys keep their order: all NaNs are equal, and
/// so are -0.0 and 0.0.
pub fn argsort(a: &View, axis: isize, options: &Options) -> Result<Array> {
    sort_along_axis(&[a], axis, [Dtype::I64], options, &|_, _| Ok(Payload::Indices))
        .map(|[indices]| indices)
}

/// The keys and the values, both in the order that [`argsort`] gives the keys.
pub fn sort_by_key(
    keys: &View,
    values: &View,
    axis: isize,
    options: &Options,
) -> Result<(Array, Array)> {
    let (shape, other) = (&keys.shape, &values.shape);
    require!(shape == other, "keys and values must have one shape, not {shape:?} and {other:?}");
    let payload =
        |side: &Side, axis| side.fetch(&values.clone().swapped(axis)).map(Payload::Values);
    sort_along_axis(&[keys, values], axis, [keys.dtype, values.dtype], options, &payload)
        .map(Into::into)
}

/// Sorts each `a[offsets[i]..offsets[i + 1]]` as [`sort`] does. The offsets are integers of 32 or
/// 64 bits that start at 0, never fall, and end at the length of `a`.
pub fn segmented_sort(a: &View, offsets: &View, options: &Options) -> Result<Array> {
    require!(
        a.shape.len() == 1 && offsets.shape.len() == 1,
        "the array and its offsets must have one axis each, not shapes {:?} and {:?}",
        a.shape,
        offsets.shape
    );
    let (dtype, algorithm) = (offsets.dtype, options.algorithm);
    require!(
        !dtype.is_float() && dtype.size() >= 4,
        "offsets must be integers of 32 or 64 bits, not {dtype}"
    );
    require!(
        matches!(algorithm, Algorithm::Auto | Algorithm::Radix),
        "segmented_sort has no algorithm \"{algorithm}\"; choose \"auto\" or \"radix\""
    );
    if offsets.len() == 0 {
        return Err(bad_offsets(0, a.len()));
    }
    let cost = cost(a, a.len() / offsets.len(), &[a.dtype]);
    let [sorted] = run(&[a, offsets], cost, options, |side| {
        let (keys, segments) = (side.fetch(a)?, Segments::Offsets(side.fetch(offsets)?));
        let descending = options.descending;
        let sort = Sort {
            keys,
            payload: Payload::Nothing,
            segments,
            descending,
            algorithm,
            recursion: None,
        };
        Ok([Array { items: side.engine.sort(sort)?.remove(0), shape: a.shape.clone() }])
    })?;
    Ok(sorted)
}

fn cost(a: &View, row: usize, results: &[Dtype]) -> Cost {
    let size: usize = results.iter().map(|dtype| dtype.size()).sum();
    let nanoseconds = f64::from(row.max(2).ilog2()) * (0.5 + size as f64 / 16.0);
    Cost { nanoseconds, bytes_out: a.len() * size }
}

/// Sorts `inputs[0]` along an axis, by making that the last one and then putting it back.
fn sort_along_axis<const N: usize>(
    inputs: &[&View],
    axis: isize,
    results: [Dtype; N],
    options: &Options,
    payload: &(dyn Fn(&Side, usize) -> Result<Payload> + Sync),
) -> Result<[Array; N]> {
    let (a, axes) = (inputs[0], inputs[0].shape.len() as isize);
    require!((-axes..axes).contains(&axis), "an array with {axes} axes has no axis {axis}");
    let axis = axis.rem_euclid(axes) as usize;
    let (rows, row) = (a.clone().swapped(axis), a.shape[axis]);

    let mut options = *options;
    let Options { algorithm, descending, recursion, .. } = options;
    if algorithm == Algorithm::Bitonic {
        require!(options.device != Device::Cpu, "the algorithm \"bitonic\" runs only on a GPU");
        if options.device == Device::Auto && inputs.iter().all(|view| view.gpu.is_none()) {
            options.device = Device::Cuda(options.stream.map_or(0, |s| s.gpu().ordinal()));
        }
    }
    run(inputs, cost(a, row, &results), &options, |side| {
        let sorted = if a.len() == 0 {
            results.iter().map(|&dtype| Items::on_host(dtype, 0)).collect::<Result<_>>()?
        } else {
            let (keys, payload, segments) =
                (side.fetch(&rows)?, payload(side, axis)?, Segments::Rows(row));
            side.engine.sort(Sort { keys, payload, segments, descending, algorithm, recursion })?
        };
        let put_back = |items: Items| {
            let view = items.view(&rows.shape).swapped(axis);
            let items = if view.is_packed() { items } else { side.engine.pack(&view)? };
            Ok(Array { items, shape: a.shape.clone() })
        };
        let arrays: Vec<_> = sorted.into_iter().map(put_back).collect::<Result<_>>()?;
        Ok(arrays.try_into().expect("a sort has a result for each type"))
    })
}

//! Prediction on the GPU, for rows and models of any size.

mod args;
mod predictor;
mod trees;

use woodlot_gpu::{Buffer, Gpu, Ptr, Stream};

use super::request::{Request, TILE_ROWS, TakeLeaves};
use crate::data::matrix::Matrix;
use crate::error::{Result, try_table};
use crate::model::Model;
use crate::runtime::control::Control;
use crate::runtime::threads::try_each;
use predictor::Predictor;
pub(super) use trees::is_resident;

/// The sums among which one host thread chooses classes at a time.
const CHOSEN_SUMS: usize = 1 << 17;

/// One prediction, and what it runs with.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub gpu: &'static Gpu,
    pub model: &'a Model,
    pub x: &'a Matrix<'a>,
    pub request: Request<'a>,
    pub limit: Option<usize>,
    pub control: &'a Control,
}

impl Call<'_> {
    pub fn values(&self, values: &mut [f64]) -> Result<()> {
        self.by_chunk(values, &|stream, sums, own| {
            // SAFETY: the sums of this chunk's rows have just been written.
            Ok(unsafe { stream.download(sums.cast(), own) }?)
        })
    }

    pub fn classes(&self, classes: &mut [u32]) -> Result<()> {
        let (outputs, width) = (self.model.outputs(), self.model.width());
        let step = (CHOSEN_SUMS / width).max(1);
        self.by_chunk(classes, &|stream, sums, classes| {
            try_each(classes.chunks_mut(step * outputs).enumerate(), |(number, classes)| {
                let first = sums.cast::<f64>().add(number * step * width);
                // SAFETY: the sums of this chunk's rows have just been written.
                let sums = unsafe { stream.download_vec(first, classes.len() / outputs * width) }?;
                classes.copy_from_slice(&self.model.most_likely(&sums));
                Ok(())
            })
            .map(drop)
        })
    }

    pub fn by_leaves<T: Send>(&self, result: &mut [T], take: TakeLeaves<T>) -> Result<()> {
        let (items, trees) = (result.len() / self.x.rows().max(1), self.model.trees());
        self.by_chunk(result, &|stream, all, result| {
            try_each(result.chunks_mut(TILE_ROWS * items).enumerate(), |(tile, own)| {
                self.control.check()?;
                let mut places = try_table(own.len() / items, trees)?;
                // SAFETY: the leaves of this chunk's rows have just been written.
                unsafe { stream.download(all.cast().add(tile * TILE_ROWS * trees), &mut places) }?;
                take(&places, own);
                Ok(())
            })
            .map(drop)
        })
    }

    pub fn in_place(&self) -> Result<Buffer<f64>> {
        let (stream, width) = (self.gpu.stream()?, self.model.width());
        let values = stream.alloc::<f64>(self.x.rows() * width)?;
        let predictor = Predictor::new(&stream, self.model, (self.x, Request::Values), self.limit)?;
        for first in (0..self.x.rows()).step_by(predictor.chunk) {
            // SAFETY: the buffer has room for all rows.
            unsafe {
                predictor.predict(first, values.ptr().add(first * width).cast(), self.control)
            }?;
        }
        Ok(values)
    }

    /// `take` makes each chunk's part of the `result` from what the kernel gave.
    fn by_chunk<T>(&self, result: &mut [T], take: TakeChunk<T>) -> Result<()> {
        let stream = self.gpu.stream()?;
        let predictor = Predictor::new(&stream, self.model, (self.x, self.request), self.limit)?;
        let given = stream.alloc(predictor.chunk * self.request.row_bytes(self.model))?;
        let items = (result.len() / self.x.rows().max(1)).max(1);
        for (number, part) in result.chunks_mut(predictor.chunk * items).enumerate() {
            // SAFETY: the buffer has room for a chunk.
            unsafe { predictor.predict(number * predictor.chunk, given.ptr(), self.control) }?;
            take(&stream, given.ptr(), part)?;
        }
        Ok(())
    }
}

type TakeChunk<'a, T> = &'a dyn Fn(&Stream, Ptr<u8>, &mut [T]) -> Result<()>;

//! The operations on a GPU.
use crate::{
    Error, Result, View,
    array::Items,
    engine::{Engine, Sort},
};
use woodlot_gpu::{Gpu, Stream};
pub(crate) struct Cuda<'a>(pub &'a Stream);
pub(crate) fn default_stream(gpu: &'static Gpu) -> Result<Stream> {
    Ok(gpu.stream()?)
}
impl Cuda<'_> {
    fn refuse<T>(&self) -> Result<T> {
        Err(Error::Invalid(format!("{:?} has no array kernels", self.0.gpu())))
    }
}
impl Engine for Cuda<'_> {
    fn pack(&self, _: &View) -> Result<Items> {
        self.refuse()
    }
    fn sort(&self, _: Sort) -> Result<Vec<Items>> {
        self.refuse()
    }
    fn topk(&self, _: &Items, _: usize) -> Result<[Items; 2]> {
        self.refuse()
    }
    fn compress(&self, _: &Items, _: &Items) -> Result<Items> {
        self.refuse()
    }
    fn sum(&self, _: &Items) -> Result<Items> {
        self.refuse()
    }
    fn cumsum(&self, _: &Items) -> Result<Items> {
        self.refuse()
    }
    fn extreme(&self, _: &Items, _: bool) -> Result<[Items; 2]> {
        self.refuse()
    }
    fn histogram(&self, _: &Items, _: &[f64]) -> Result<Items> {
        self.refuse()
    }
}

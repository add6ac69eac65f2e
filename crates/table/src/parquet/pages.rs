//! A column's pages, unpacked and checked.
//!
//! They are unpacked here, and not by the `parquet` crate, so that memory follows what a page holds
//! rather than what it claims, and so that Zstandard needs no C library.

use std::io::Read;
use std::sync::Arc;

use brotli_decompressor::Decompressor;
use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use lz4_flex::block::DecompressError;
use lz4_flex::frame::FrameDecoder;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::error::{damaged, unsupported};
use super::file::{SharedFile, varint};

/// The most bytes in an unpacked page, and the most values in a page of delta-encoded text.
const MAX_PAGE_BYTES: usize = 1 << 30;
const MAX_DELTAS: u32 = 1 << 26;

/// No Snappy or LZ4 data grows more.
const MOST_GROWTH: usize = 256;

pub struct Pages {
    packed: SerializedPageReader<SharedFile>,
    codec: Compression,
    has_nulls: bool,
}

impl Pages {
    pub fn new(file: Arc<SharedFile>, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let as_is = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
        let packed = SerializedPageReader::new(file, &as_is.build()?, rows, None)?;
        let has_nulls = chunk.column_descr().max_def_level() > 0;
        Ok(Self { packed, codec: chunk.compression(), has_nulls })
    }

    /// The strings of the first page, if that is a dictionary.
    pub fn dictionary(mut self) -> Result<Option<Vec<String>>> {
        let Some(Page::DictionaryPage { buf, num_values, .. }) = self.get_next_page()? else {
            return Ok(None);
        };
        let mut rest = &buf[..];
        let next = |_| {
            let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
            str::from_utf8(rest.split_off(..length as usize)?).ok().map(String::from)
        };
        Ok((0..num_values).map(next).collect())
    }

    /// Unpacks all but the first `plain` bytes.
    fn unpack(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        let (levels, packed) =
            page.split_at_checked(plain).ok_or(damaged("a page is too short"))?;
        let mut bytes = levels.to_vec();
        let most = (MOST_GROWTH * packed.len()).min(MAX_PAGE_BYTES);
        match self.codec {
            _ if packed.is_empty() => return Ok(()),
            Compression::UNCOMPRESSED => return Ok(()),
            Compression::GZIP(_) => unpack_stream(MultiGzDecoder::new(packed), &mut bytes)?,
            Compression::BROTLI(_) => {
                unpack_stream(Decompressor::new(packed, 1 << 12), &mut bytes)?
            }
            Compression::ZSTD(_) => unpack_zstd(packed, &mut bytes)?,
            Compression::SNAPPY => {
                bytes.resize(
                    plain + snap::raw::decompress_len(packed).map_err(external)?.min(most),
                    0,
                );
                snap::raw::Decoder::new()
                    .decompress(packed, &mut bytes[plain..])
                    .map_err(external)?;
            }
            Compression::LZ4_RAW => unpack_lz4(packed, most, &mut bytes)?,
            Compression::LZ4 => unpack_old_lz4(packed, most, &mut bytes)?,
            Compression::LZO => {
                return Err(unsupported(
                    "it is compressed by LZO; save it with snappy, zstd or gzip",
                ));
            }
        }
        if bytes.len() >= MAX_PAGE_BYTES {
            return Err(unsupported("a page is over the limit of 1 GiB; save smaller row groups"));
        }
        *page = bytes.into();
        Ok(())
    }

    /// Returns whether the counts that the decoders allocate by are those of the page.
    fn open(&self, page: &mut Page) -> Result<bool> {
        let (count, encoding) = (page.num_values(), page.encoding());
        let values = match page {
            Page::DictionaryPage { buf, .. } => {
                self.unpack(buf, 0)?;
                return Ok(count as usize <= buf.len().max(2));
            }
            Page::DataPage { buf, def_level_encoding, .. } => {
                self.unpack(buf, 0)?;
                match (self.has_nulls, *def_level_encoding, buf.first_chunk()) {
                    (false, ..) => Some(&buf[..]),
                    (_, Encoding::RLE, Some(&size)) => {
                        buf.get(4 + u32::from_le_bytes(size) as usize..)
                    }
                    _ => buf.get(count.div_ceil(8) as usize..),
                }
            }
            Page::DataPageV2 {
                buf,
                def_levels_byte_len,
                rep_levels_byte_len,
                is_compressed,
                ..
            } => {
                let levels = *def_levels_byte_len as usize + *rep_levels_byte_len as usize;
                if *is_compressed {
                    self.unpack(buf, levels)?;
                }
                buf.get(levels..)
            }
        };
        let runs = match encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => 0,
        };
        let mut values = values.unwrap_or_default();
        Ok(values.is_empty() || (0..runs).all(|_| pass_deltas(&mut values, count).is_some()))
    }
}

fn external(cause: impl std::fmt::Display) -> ParquetError {
    damaged(&cause.to_string())
}

fn unpack_stream(stream: impl Read, bytes: &mut Vec<u8>) -> Result<()> {
    let room = MAX_PAGE_BYTES.saturating_sub(bytes.len());
    stream.take(room as u64).read_to_end(bytes).map(drop).map_err(external)
}

/// A page may hold several frames, and frames that are only to be skipped.
fn unpack_zstd(mut packed: &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    while !packed.is_empty() && bytes.len() < MAX_PAGE_BYTES {
        if let &[0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ref rest @ ..] = packed {
            packed = rest.get(u32::from_le_bytes([a, b, c, d]) as usize..).unwrap_or_default();
        } else {
            unpack_stream(
                ruzstd::decoding::StreamingDecoder::new(&mut packed).map_err(external)?,
                bytes,
            )?;
        }
    }
    Ok(())
}

/// Writers have meant three things by the codec `LZ4`: Hadoop's blocks, each after its two sizes; a
/// frame; and a bare block.
fn unpack_old_lz4(packed: &[u8], most: usize, bytes: &mut Vec<u8>) -> Result<()> {
    let (start, mut rest) = (bytes.len(), packed);
    let mut hadoop_block = |rest: &mut &[u8]| {
        let mut size = || Some(u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?) as usize);
        let (length, packed_length) = (size()?, size()?);
        let (block, end) = (rest.split_off(..packed_length)?, bytes.len() + length);
        (end <= start + most).then(|| bytes.resize(end, 0))?;
        (lz4_flex::block::decompress_into(block, &mut bytes[end - length..]).ok()? == length)
            .then_some(())
    };
    while hadoop_block(&mut rest).is_some() {
        if rest.is_empty() {
            return Ok(());
        }
    }
    bytes.truncate(start);
    match packed {
        [0x04, 0x22, 0x4d, 0x18, ..] => unpack_stream(FrameDecoder::new(packed), bytes),
        _ => unpack_lz4(packed, most, bytes),
    }
}

/// An LZ4 block does not tell its size, so its room is doubled until it fits.
fn unpack_lz4(packed: &[u8], most: usize, bytes: &mut Vec<u8>) -> Result<()> {
    let (start, mut room) = (bytes.len(), 4 * packed.len());
    loop {
        bytes.resize(start + room.min(most), 0);
        match lz4_flex::block::decompress_into(packed, &mut bytes[start..]) {
            Err(DecompressError::OutputTooSmall { .. }) if room < most => room *= 2,
            outcome => {
                return outcome.map(|length| bytes.truncate(start + length)).map_err(external);
            }
        }
    }
}

/// Passes a run of delta-encoded lengths, if it has no more than `most`.
fn pass_deltas(bytes: &mut &[u8], most: u32) -> Option<()> {
    let [block, parts, count, _first] = [(); 4].map(|()| varint(bytes));
    let part = block?.checked_div(parts?).filter(|&part| part > 0)?;
    let mut left = count.filter(|&count| count <= most.min(MAX_DELTAS).into())?.saturating_sub(1);
    while left > 0 {
        varint(bytes)?;
        for &bits in bytes.split_off(..usize::try_from(parts?).ok()?)? {
            if left > 0 {
                let length = usize::try_from(part.checked_mul(bits.into())? / 8).ok()?;
                bytes.split_off(..length.min(bytes.len()))?;
                left = left.saturating_sub(part);
            }
        }
    }
    Some(())
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.packed.get_next_page()? else { return Ok(None) };
        match self.open(&mut page)? {
            true => Ok(Some(page)),
            false => Err(damaged("a page claims more values than it holds")),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.packed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.packed.skip_next_page()
    }
}

//! Hadoop's framing of Snappy and LZ4. A block is its length, then pieces that each have their
//! compressed length before them. Lengths are 32 bits, big-endian.

use std::io::{self, BufRead, Cursor, Read, Write};

/// Hadoop reads a piece into a buffer of 256 KiB.
const PIECE: usize = 128 << 10;
/// Neither codec compresses better than this, so a damaged length costs no memory.
const BEST_RATIO: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum BlockCodec {
    Snappy,
    Lz4,
}

impl BlockCodec {
    /// Writes `bytes` as blocks.
    pub fn write(self, bytes: &[u8], output: &mut impl Write) -> io::Result<()> {
        for piece in bytes.chunks(PIECE) {
            let compressed = match self {
                Self::Snappy => snap::raw::Encoder::new().compress_vec(piece)?,
                Self::Lz4 => lz4_flex::block::compress(piece),
            };
            for length in [piece.len(), compressed.len()] {
                output.write_all(&(length as u32).to_be_bytes())?;
            }
            output.write_all(&compressed)?;
        }
        Ok(())
    }

    pub fn reader<R: BufRead>(self, input: R) -> BlockReader<R> {
        BlockReader { codec: self, input, left_in_block: 0, piece: Cursor::default() }
    }
}

pub(super) struct BlockReader<R> {
    codec: BlockCodec,
    input: R,
    left_in_block: usize,
    piece: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockReader<R> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut compressed) = (self.length()?, Vec::new());
        if self.input.by_ref().take(length as u64).read_to_end(&mut compressed)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut piece = vec![0; self.left_in_block.min(length * BEST_RATIO)];
        let length = match self.codec {
            BlockCodec::Snappy => snap::raw::Decoder::new().decompress(&compressed, &mut piece)?,
            BlockCodec::Lz4 => lz4_flex::block::decompress_into(&compressed, &mut piece)
                .map_err(io::Error::other)?,
        };
        piece.truncate(length);
        self.left_in_block -= length;
        Ok(piece)
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.fill_buf()?.is_empty() {
            match self.left_in_block {
                0 if self.input.fill_buf()?.is_empty() => break,
                0 => self.left_in_block = self.length()?,
                _ => self.piece = Cursor::new(self.next_piece()?),
            }
        }
        self.piece.read(buffer)
    }
}

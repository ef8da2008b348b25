//! Writes a Visual Studio `.diagsession` in its OLE form.

use std::io::{self, Cursor, Write};

use cfb::{CompoundFile, Version};

use crate::etl::xpress::{MIN_MATCH, Token, tokens};

const BLOCK_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 4 * BLOCK_BYTES;
/// Each of the 512 symbols gets a code of this length, which is then its own number.
const CODE_BITS: u32 = 9;

/// A session that holds `files`, as the streams `E1`, `E2` and so on.
pub fn write(files: &[&[u8]]) -> io::Result<Vec<u8>> {
    let mut session = CompoundFile::create_with_version(Version::V3, Cursor::new(Vec::new()))?;
    session.create_stream("metadata.xml")?.write_all(b"<Package/>")?;
    session.create_stream("\u{5}Properties")?.write_all(&[0xFE; 48])?;
    for (number, file) in (1..).zip(files) {
        let mut stream = session.create_stream(format!("E{number}"))?;
        for chunk in file.chunks(CHUNK_BYTES) {
            let blocks: Vec<u8> = chunk.chunks(BLOCK_BYTES).flat_map(block).collect();
            stream.write_all(&words([chunk.len() as u32, blocks.len() as u32]))?;
            stream.write_all(&blocks)?;
        }
        stream.flush()?;
    }
    session.flush()?;
    Ok(session.into_inner().into_inner())
}

fn words<const N: usize>(numbers: [u32; N]) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn block(bytes: &[u8]) -> Vec<u8> {
    let packed = compress(bytes);
    let stored = if packed.len() < bytes.len() { &packed } else { bytes };
    let header = [bytes, stored].map(|it| words([crc32fast::hash(it), it.len() as u32]));
    [&header.concat(), stored].concat()
}

/// XPRESS with Huffman codes.
fn compress(bytes: &[u8]) -> Vec<u8> {
    let mut out = vec![CODE_BITS as u8 * 0x11; 256];
    let word_offsets = [out.len(), out.len() + 2];
    out.extend([0; 4]);
    let mut writer = BitWriter { out, word_offsets, bits: 0, count: 0 };
    for token in tokens(bytes) {
        match token {
            Token::Literal(byte) => writer.put(byte.into(), CODE_BITS),
            Token::Match { distance, length } => writer.put_match(distance, length - MIN_MATCH),
        }
    }
    writer.store((writer.bits << (16 - writer.count)) as u16);
    writer.out
}

struct BitWriter {
    out: Vec<u8>,
    /// Where the next two words of bits go. Plain bytes go after both.
    word_offsets: [usize; 2],
    bits: usize,
    count: u32,
}

impl BitWriter {
    fn put_match(&mut self, distance: usize, extra_length: usize) {
        let distance_bits = distance.ilog2();
        self.put(256 + 16 * distance_bits as usize + extra_length.min(15), CODE_BITS);
        if extra_length >= 15 {
            self.out.push((extra_length - 15).min(255) as u8);
        }
        if extra_length >= 15 + 255 {
            self.out.extend((extra_length as u16).to_le_bytes());
        }
        self.put(distance - (1 << distance_bits), distance_bits);
    }

    fn put(&mut self, bits: usize, count: u32) {
        self.bits = self.bits << count | bits;
        self.count += count;
        if self.count > 16 {
            self.count -= 16;
            self.store((self.bits >> self.count) as u16);
            self.word_offsets = [self.word_offsets[1], self.out.len()];
            self.out.extend([0; 2]);
        }
    }

    fn store(&mut self, word: u16) {
        self.out[self.word_offsets[0]..][..2].copy_from_slice(&word.to_le_bytes());
    }
}
